"""`gasshapes train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gasshapes.cli import options


def train(
    catalogue: Annotated[Path, Argument(help="Haloes to learn from: our catalogue or any table.")],
    output: Annotated[Path, Option("--output", "-o", help="Model file to write.")],
    target: options.Targets = None,
    features: Annotated[
        str, Option(help="A set (dm, everything, halo+shapes, dm+potential, finder, ...) or columns: a,b,c.")
    ] = "dm",
    recipe: Annotated[str | None, Option(help="default, or paper for the paper's XGBoost.")] = None,
    tuning: Annotated[Path | None, Option(metavar="FILE", help="Recipe and settings from tune.")] = None,
    test_fraction: Annotated[float, Option(help="Share of haloes held out; 0 trains on all.")] = 0.2,
    dark: options.Dark = None,
    matching: options.Matching = None,
    hubble: options.Hubble = None,
    mass: options.MassColumn = None,
    s: options.SColumn = None,
    q: options.QColumn = None,
    unit: options.Units = None,
    seed: options.Seed = 1,
    workers: options.Workers = None,
) -> None:
    """Learn gas shapes, or any other columns, and print the errors on held-out haloes."""
    import gasshapes as gs
    from gasshapes.files import check_output
    from gasshapes.learning.evaluation import format_scores
    from gasshapes.learning.recipes import DEFAULT
    from gasshapes.learning.tuning import read_tuning
    from gasshapes.learning.twins import match_twins

    check_output(output, [path for path in (catalogue, dark, matching, tuning) if path])
    settings = None
    if tuning:
        tuned = read_tuning(tuning)
        if recipe not in (None, tuned.recipe):
            raise gs.InputError(f"{tuning} holds settings for recipe {tuned.recipe}. Leave out --recipe.")
        recipe, settings = tuned.recipe, tuned.parameters
    haloes, twins = gs.read_catalog(catalogue, **options.table_options(mass, s, q, unit)), None
    if dark:
        count = len(haloes)
        haloes, twins = match_twins(haloes, gs.read_catalog(dark, hubble=hubble), matching)
        print(f"Matched {len(haloes)} of {count} haloes to a dark twin.")
    training, test = haloes.split(test_fraction, seed) if test_fraction else (haloes, None)
    model = gs.train(
        training,
        target,
        features,
        recipe or DEFAULT,
        settings,
        seed=seed,
        dark=twins,
        matching=matching,
        workers=workers,
    )
    if test is not None:
        print(format_scores(gs.evaluate(model, test, intervals=True, dark=twins, matching=matching)))
    model.write(output)
    print(f"Wrote {output}, trained on {model.describe()['Trained on']}.")
