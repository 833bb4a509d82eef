"""`gasshapes evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from gasshapes.cli import options
from gasshapes.cli.train import Dark, Matching


def evaluate(
    model: Annotated[Path, Argument(help="Model file from train.")],
    catalogue: Annotated[Path, Argument(help="Haloes whose targets are known.")],
    dark: Dark = None,
    matching: Matching = None,
    unit: options.Units = None,
) -> None:
    """Print a model's errors against radius, leaving out the haloes that it was trained on."""
    import gasshapes as gs
    from gasshapes.learning.evaluation import format_scores
    from gasshapes.progress import log

    trained = gs.read_model(model)
    haloes = gs.read_catalog(catalogue, **options.table_options(None, None, None, unit))
    twins = gs.read_catalog(dark) if dark else None
    scores = gs.evaluate(trained, haloes, intervals=True, dark=twins, matching=matching)
    for caution in trained.cautions(haloes if twins is None else twins):
        log.warning(caution)
    print(format_scores(scores))
