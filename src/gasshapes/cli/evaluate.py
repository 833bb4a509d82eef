"""`gasshapes evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from gasshapes.cli import options


def evaluate(
    model: Annotated[Path, Argument(help="Model file from train.")],
    catalogue: Annotated[Path, Argument(help="Haloes whose targets are known.")],
    dark: options.Dark = None,
    matching: options.Matching = None,
    hubble: options.Hubble = None,
    unit: options.Units = None,
) -> None:
    """Print a model's errors against radius, leaving out the haloes that it was trained on."""
    import gasshapes as gs
    from gasshapes.learning.evaluation import format_scores
    from gasshapes.progress import log

    trained = gs.read_model(model)
    haloes = gs.read_catalog(catalogue, **options.table_options(units=unit))
    twins = gs.read_catalog(dark, hubble=hubble) if dark else None
    scores = gs.evaluate(trained, haloes, intervals=True, dark=twins, matching=matching)
    for caution in trained.cautions:
        log.warning(caution)
    print(format_scores(scores))
