"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gasshapes.errors import InputError

Seed = Annotated[int, Option(min=0, help="Seed of every random choice.")]
Workers = Annotated[int | None, Option(help="Threads to run. Default: one per core.")]
Mpi = Annotated[bool, Option("--mpi", help="Share the work among the ranks that mpiexec started.")]
Dask = Annotated[
    str | None, Option(metavar="ADDRESS", help="Share the work among a Dask scheduler's workers.")
]

Targets = Annotated[
    list[str] | None, Option("--target", help="Column to predict; repeat for more. Default: gas S and Q.")
]
MassColumn = Annotated[str | None, Option("--mass", metavar="COLUMN", help="A table's halo mass.")]
SColumn = Annotated[str | None, Option("--s", metavar="COLUMN", help="A table's gas axis ratio S = c/a.")]
QColumn = Annotated[str | None, Option("--q", metavar="COLUMN", help="A table's gas axis ratio Q = b/a.")]
Units = Annotated[
    list[str] | None,
    Option("--unit", metavar="COLUMN=UNIT", help="Unit of a column whose file gives none; repeat for more."),
]
Dark = Annotated[
    Path | None, Option(metavar="CATALOGUE", help="Take the features from each halo's twin in this dark run.")
]
Matching = Annotated[
    Path | None,
    Option(metavar="FILE", help="TNG's subhalo_matching_to_dark.hdf5. Default: match by position."),
]
Hubble = Annotated[float | None, Option(help="The Hubble parameter h, for AHF files, which lack it.")]
Redshift = Annotated[float | None, Option(help="The redshift of a table that does not give it.")]


def table_options(
    mass: str | None = None, s: str | None = None, q: str | None = None, units: list[str] | None = None
) -> dict[str, Any]:
    """Turn the options above into keywords for `read_catalog`."""
    for entry in units or ():
        if "=" not in entry:
            raise InputError(f"--unit {entry} lacks '='. Write it like --unit m200c=Msun.")
    return {"mass": mass, "s": s, "q": q, "units": dict(entry.rsplit("=", 1) for entry in units or ())}
