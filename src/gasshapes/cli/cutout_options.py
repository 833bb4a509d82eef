"""Options that give a cutout its centre and radius."""

from pathlib import Path
from typing import Annotated

from typer import Option

Branches = Annotated[
    list[Path] | None, Option("--branch", help="A cutout's sublink_mpb file, if it does not lie beside it.")
]
Entries = Annotated[
    list[Path] | None, Option("--entry", help="A cutout's saved catalogue entry (JSON); repeat for more.")
]
Center = Annotated[
    str | None, Option(metavar="X,Y,Z", help="A cutout's centre in the file's own units: comoving kpc/h.")
]
R200c = Annotated[float | None, Option(help="A cutout's R200c in the file's own units: comoving kpc/h.")]
