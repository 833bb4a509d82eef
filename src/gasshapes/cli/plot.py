"""`gasshapes plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def plot(
    path: Annotated[
        Path, Argument(help="A simulation, for maps and profiles, or a catalogue, for profiles.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The figure: .png, .pdf or .svg.")],
    halo: Annotated[int | None, Option(metavar="ID", help="Its halo_id. Default: the heaviest.")] = None,
    snapshot: Annotated[int | None, Option(help="Its number. Default: the last.")] = None,
    line_of_sight: Annotated[
        str, Option(metavar="DIRECTION", help="x, y, z or a vector such as 1,1,0.")
    ] = "z",
    extent: Annotated[float, Option(help="Half-width of the maps, in R200c.")] = 1.5,
    method: Annotated[str | None, Option(metavar="NAME", help="adaptive, shell, paper or enclosed.")] = None,
    edges: Annotated[str | None, Option(metavar="RADII", help="In R200c, as for measure.")] = None,
    keep_subhaloes: Annotated[bool, Option("--keep-subhaloes", help="Count subhaloes in shapes.")] = False,
    stars: Annotated[bool, Option("--stars", help="Add the stars' shapes.")] = False,
    min_temperature: Annotated[float | None, Option(metavar="KELVIN", help="Shapes of hot gas only.")] = None,
    gas_weight: Annotated[str | None, Option(metavar="NAME", help="mass, xray or sz, in shapes.")] = None,
) -> None:
    """Draw one halo: gas and dark matter maps with fitted ellipses, beside its shape profiles."""
    from gasshapes.report.halo import write_halo_figure

    write_halo_figure(
        output,
        path,
        halo,
        snapshot=snapshot,
        line_of_sight=line_of_sight,
        extent=extent,
        method=method,
        edges=edges,
        keep_subhaloes=keep_subhaloes or None,
        stars=stars or None,
        min_temperature=min_temperature,
        gas_weight=gas_weight,
    )
    print(f"Wrote {output}.")
