"""The search for XGBoost settings over the paper's Table 2."""

import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

import numpy as np
from astropy.table import Table
from threadpoolctl import threadpool_limits

from gasshapes.catalog.formats import read_catalog
from gasshapes.catalog.table import Catalog
from gasshapes.errors import InputError, check_choice, import_optional
from gasshapes.files import PathLike, atomic_output, existing_file, provenance
from gasshapes.learning.feature_sets import FeatureChoice
from gasshapes.learning.recipes import PAPER_PARAMETERS, Recipe
from gasshapes.learning.targets import choose_targets
from gasshapes.learning.validation import Fold, make_folds, tuned_bins
from gasshapes.parallel import run_tasks

SEARCH_SPACE: dict[str, tuple[float, ...]] = {
    "learning_rate": (1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0),
    "n_estimators": (10, 50, 100, 300, 500, 700, 1000),
    "max_depth": (3, 4, 5, 6, 7),
    "min_child_weight": (3, 4, 5, 6),
    "gamma": (0.0, 0.1, 0.2, 0.3),
    "subsample": (0.5, 0.6, 0.7, 0.8, 0.9),
    "colsample_bytree": (0.4, 0.5, 0.6, 0.7, 0.8),
    "reg_alpha": (1e-9, 1e-7, 1e-5, 1e-3, 1e-2, 0.1, 1.0, 100.0),
}
MAX_FITS = 5000  # points of a grid, not counting tree counts
_RECIPE = "paper"  # The default recipe sets its own penalties, and has nothing to tune.
_TRIALS_AT_ONCE = 4  # Fixed, so that the search does not depend on the number of workers.

Settings = dict[str, float]


@dataclass(frozen=True)
class Tuning:
    """The best settings found for a recipe, and how much each mattered.

    A parameter's `gain` in `ranking` is the share by which the RMSE at its best value is below the median over
    its other values, with the rest held at their best. `trials` has every point tried, best first.
    """

    recipe: str
    parameters: Settings
    rmse: float
    untuned_rmse: float
    ranking: Table
    trials: Table
    provenance: dict[str, Any]

    def __str__(self) -> str:
        settings = self.provenance["settings"]
        label = " (synthetic data)" if settings["synthetic"] else ""
        rows = (f"{row['parameter']:<18}{row['best']:>8g}{row['gain']:>9.1%}" for row in self.ranking)
        return "\n".join(
            [
                f"Cross-validated RMSE of {settings['target']}{label}, recipe {self.recipe}: "
                f"{self.rmse:.4g} tuned, {self.untuned_rmse:.4g} untuned; {len(self.trials)} points tried.",
                f"{'parameter':<18}{'best':>8}{'gain':>9}",
                *rows,
            ]
        )

    def write(self, path: PathLike) -> None:
        """Write JSON, for `train` and `study`."""
        tables = {name: getattr(self, name).columns for name in ("ranking", "trials")}
        lists = {
            name: {key: values.tolist() for key, values in table.items()} for name, table in tables.items()
        }
        with atomic_output(path) as temporary:
            temporary.write_text(json.dumps(vars(self) | lists, indent=1), encoding="utf-8")


def read_tuning(path: PathLike) -> Tuning:
    """Read what `Tuning.write` wrote."""
    file = existing_file(path)
    try:
        stored = json.loads(file.read_bytes())
        return Tuning(**stored | {name: Table(stored[name]) for name in ("ranking", "trials")})
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a tuning file. Make one with: gasshapes tune") from error


def tune(
    catalog: Catalog,
    target: str | None = None,
    features: FeatureChoice = "dm",
    *,
    grid: Sequence[str] | Mapping[str, Sequence[float] | None] | None = None,
    trials: int = 24,
    folds: int = 3,
    test_fraction: float = 0.2,
    seed: int = 1,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Tuning:
    """Find recipe `paper`'s settings with the least cross-validated RMSE, averaged over the three named radii.

    By default optuna spends `trials` on the whole search space. `grid` instead tries every combination of
    the parameters that it names, at Table 2's values or at those that it maps them to. The haloes that
    `catalog.split(test_fraction, seed)` holds out are never used; 0 uses all.
    """
    catalog = read_catalog(catalog)
    catalog = catalog.split(test_fraction, seed)[0] if test_fraction else catalog
    untuned = PAPER_PARAMETERS
    space = _space(grid)
    chosen = choose_targets(catalog, target)[0]
    bins = tuned_bins(catalog, chosen)
    search = _Search(make_folds(catalog, chosen, bins, features, folds, seed), seed, workers, executor)
    counts = space.get("n_estimators", [untuned["n_estimators"]])
    others = {name: values for name, values in space.items() if name != "n_estimators"}

    search.score([untuned], [untuned["n_estimators"]], "Scoring the recipe")
    if grid is None:
        _sample(search, untuned, others, counts, trials)
    else:
        points = [untuned | dict(zip(others, values, strict=True)) for values in product(*others.values())]
        search.score(points, counts, "Searching the grid")
    ranking = _rank(search, space)
    best = search.best(space)
    ranking["best"] = [float(best[name]) for name in ranking["parameter"]]

    settings = {"target": chosen.name, "features": features, "bins": bins, "folds": folds, "seed": seed}
    origin = {
        "catalog": catalog.meta.name,
        "synthetic": catalog.meta.synthetic,
        "test_fraction": test_fraction,
    }
    step = provenance("tune", **settings, **origin)
    return Tuning(
        _RECIPE, best, search.rmse(best), search.rmse(untuned), ranking, search.table(list(bins)), step
    )


def _space(grid: Sequence[str] | Mapping[str, Any] | None) -> Mapping[str, Sequence[float]]:
    if grid is None:
        return SEARCH_SPACE
    given = grid if isinstance(grid, Mapping) else dict.fromkeys([grid] if isinstance(grid, str) else grid)
    space = {}
    for name, values in given.items():
        check_choice("parameter", name, SEARCH_SPACE)
        values = SEARCH_SPACE[name] if values is None else values
        space[name] = [Recipe.choose(_RECIPE, {name: value}, 0).parameters[name] for value in values]
    if not space or not all(space.values()):
        raise InputError("The grid is empty. Name a parameter, and give it at least one value.")
    if (fits := prod(len(values) for name, values in space.items() if name != "n_estimators")) > MAX_FITS:
        raise InputError(f"That grid needs {fits:,} fits; the limit is {MAX_FITS:,}. Name fewer parameters.")
    return space


@dataclass
class _Search:
    """Scores settings, and remembers the RMSE at each radius of all that it has scored."""

    folds: list[Fold]
    seed: int
    workers: int | None
    executor: Executor | None
    scores: dict[frozenset[tuple[str, float]], np.ndarray] = field(default_factory=dict)

    def score(self, points: Iterable[Settings], counts: Sequence[float], description: str) -> None:
        """Score each point at each of the tree counts."""
        keys = {
            tuple(frozenset((point | {"n_estimators": n}).items()) for n in counts): point for point in points
        }
        new = {family: point for family, point in keys.items() if not set(family) <= self.scores.keys()}
        recipes = [Recipe.choose(_RECIPE, point, self.seed) for point in new.values()]
        tasks = [(fold, recipe, counts) for recipe in recipes for fold in self.folds]
        with threadpool_limits(1, "blas"):
            done = dict(run_tasks(_errors, tasks, description, workers=self.workers, executor=self.executor))
        haloes = sum(np.isfinite(fold.truths).sum(axis=1) for fold in self.folds)
        for index, family in enumerate(new):
            sums = sum(done[index * len(self.folds) + fold] for fold in range(len(self.folds)))
            self.scores.update(zip(family, np.sqrt(sums / haloes), strict=True))

    def rmse(self, point: Settings) -> float:
        return float(self.scores[frozenset(point.items())].mean())

    def points(self) -> list[Settings]:
        """Return all that was scored, best first."""
        return sorted((dict(sorted(key)) for key in self.scores), key=self.rmse)

    def best(self, within: Mapping[str, Sequence[float]]) -> Settings:
        return next(p for p in self.points() if all(p[name] in values for name, values in within.items()))

    def table(self, radii: list[str]) -> Table:
        points = self.points()
        table = Table({name: [point[name] for point in points] for name in SEARCH_SPACE})
        table["rmse"] = [self.rmse(point) for point in points]
        for name, scores in zip(
            radii, np.array([self.scores[frozenset(p.items())] for p in points]).T, strict=True
        ):
            table[f"rmse_{name}"] = scores
        return table


def _errors(task: tuple[Fold, Recipe, Any]) -> np.ndarray:
    return Fold.squared_errors(*task)


def _sample(
    search: _Search,
    untuned: Settings,
    space: Mapping[str, Sequence[float]],
    counts: Sequence[float],
    trials: int,
) -> None:
    """Let optuna choose places along each parameter's ordered values, starting at the untuned ones."""
    if trials < 1:
        raise InputError(f"trials must be at least 1, not {trials}.")
    optuna = import_optional("optuna", "Tuning without a grid")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=search.seed, n_startup_trials=8))
    study.enqueue_trial({name: values.index(untuned[name]) for name, values in space.items()})
    for start in range(0, trials, _TRIALS_AT_ONCE):
        asked = [study.ask() for _ in range(min(_TRIALS_AT_ONCE, trials - start))]
        points = [
            {name: values[trial.suggest_int(name, 0, len(values) - 1)] for name, values in space.items()}
            for trial in asked
        ]
        search.score(points, counts, f"Trials {start + 1} to {start + len(asked)} of {trials}")
        for trial, point in zip(asked, points, strict=True):
            study.tell(trial, min(search.rmse(point | {"n_estimators": count}) for count in counts))


def _rank(search: _Search, space: Mapping[str, Sequence[float]]) -> Table:
    """Vary one parameter at a time about the best point. After a grid, all of these are already scored."""
    best = search.best(space)
    lines = {name: [best | {name: value} for value in values] for name, values in space.items()}
    points = [point for name, line in lines.items() if name != "n_estimators" for point in line]
    search.score(points, [best["n_estimators"]], "Ranking the parameters")
    gains = {}
    for name, line in lines.items():
        least, *rest = sorted(map(search.rmse, line))
        gains[name] = 1 - least / float(np.median(rest)) if rest and least else 0.0
    order = sorted(gains, key=gains.__getitem__, reverse=True)
    return Table({"parameter": order, "gain": [gains[name] for name in order]})
