"""The costly part of a study: many models trained and explained, as plain tasks that can be resumed."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Literal, TypeVar

import numpy as np
import xgboost

from gasshapes.analysis.checkpoint import Arrays, Checkpoint
from gasshapes.analysis.plan import MASS, Place
from gasshapes.catalog.table import Catalog
from gasshapes.learning.explanation import Attribution, explain
from gasshapes.learning.model import Model
from gasshapes.learning.recipes import Recipe
from gasshapes.learning.training import train
from gasshapes.parallel import run_tasks
from gasshapes.progress import log

Key = TypeVar("Key", bound=Hashable)
Fits = dict[Place, Arrays]

BUILTIN_SUMS = ("weight", "total_gain", "total_cover")
_VERSION = version("gasshapes")
_BINS_PER_TASK = 5
_NOISE_COLUMNS = [f"(noise {number})" for number in range(5)]
_NOISE_PROFILE = "(noise profile)"


@dataclass(frozen=True)
class Job:
    """Models of some places from one list of features.

    "predict" gives the test haloes' predictions, "explain" adds the importances, and "noise" fits again with
    pure noise added, for the floors alone. The `detailed` places also keep each halo's SHAP values.
    """

    aim: Literal["predict", "explain", "noise"]
    train: Catalog
    test: Catalog
    features: list[str]
    places: list[Place]
    recipe: Recipe
    mass_family: list[str]
    detailed: tuple[Place, ...] = ()

    def pieces(self) -> Iterator["Job"]:
        """Split the work into tasks that carry only the columns they read. S and Q stay together."""
        for dimensions in (2, 1):
            places = [place for place in self.places if self.train[place.target].ndim == dimensions]
            targets = list(dict.fromkeys(place.target for place in places))
            errors = [f"{name}_error" for name in targets if f"{name}_error" in self.train]
            columns = list(dict.fromkeys([*self.features, *targets, *errors]))
            bins = sorted({place.bin for place in places})
            for start in range(0, len(bins), _BINS_PER_TASK):
                some = [place for place in places if place.bin in bins[start : start + _BINS_PER_TASK]]
                yield replace(self, train=_cut(self.train, columns), test=self.test[columns], places=some)

    def digest(self) -> str:
        """Return a fingerprint of everything that the result depends on."""
        meta, versions = self.train.meta, (_VERSION, xgboost.__version__)
        settings = self.aim, self.features, self.places, self.mass_family, self.detailed, self.recipe
        digest = hashlib.sha256(repr((settings, meta.edges, meta.roles, versions)).encode())
        for catalog in (self.train, self.test):
            for name in catalog:
                digest.update(repr((name, catalog[name].dtype, catalog[name].shape)).encode())
                digest.update(catalog[name].tobytes())
        return digest.hexdigest()

    @property
    def cost(self) -> float:
        """A rough measure of the time that it takes."""
        width = sum(self.train[name][0].size for name in self.features)
        return len(self.places) * len(self.train) * (width + 20) * (5 if self.recipe.name == "paper" else 1)


def _cut(catalog: Catalog, columns: list[str]) -> Catalog:
    """Keep some columns, and the order of haloes that training would find from them all."""
    part = catalog[columns]
    if "halo_id" not in part:
        part["halo_id"] = np.argsort(catalog.canonical_order())
    return part


def run_jobs(
    jobs: Mapping[Key, Job], checkpoint: Checkpoint, workers: int | None, executor: Executor | None
) -> dict[Key, Fits]:
    """Return each job's results by place, doing only the tasks that the checkpoint lacks."""
    pieces = [(key, piece, piece.digest()) for key, job in jobs.items() for piece in job.pieces()]
    tasks = {digest: piece for _, piece, digest in pieces}
    results = {digest: arrays for digest in tasks if (arrays := checkpoint.read(digest)) is not None}
    if results:
        log.info("Resuming: %d of %d tasks are done.", len(results), len(tasks))
    waiting = sorted((digest for digest in tasks if digest not in results), key=lambda d: -tasks[d].cost)
    queue = [tasks[digest] for digest in waiting]
    sizes = [task.cost for task in queue]
    for index, arrays in run_tasks(_run, queue, "Fitting", workers=workers, executor=executor, sizes=sizes):
        checkpoint.write(waiting[index], arrays)
        results[waiting[index]] = arrays
    checkpoint.keep_only(list(tasks))

    fits: dict[Key, Fits] = {key: {place: {} for place in job.places} for key, job in jobs.items()}
    for key, piece, digest in pieces:
        for name, values in results[digest].items():
            index, field = name.split()
            fits[key][piece.places[int(index)]][field] = values
    return fits


def _run(job: Job) -> Arrays:
    job = _with_noise(job) if job.aim == "noise" else job
    targets, bins = (list(dict.fromkeys(part)) for part in zip(*job.places, strict=True))
    recipe, seed = job.recipe, job.recipe.seed
    model = train(job.train, targets, job.features, recipe.name, recipe.parameters, bins, seed, quiet=True)
    predicted, arrays = model.predict(job.test), {}
    explanation = explain(model, job.test, job.train)
    for index, place in enumerate(job.places):
        fields = {"prediction": predicted[place.target].reshape(len(job.test), -1)[:, place.bin]}
        if job.aim != "predict" or place in job.detailed:
            # Haloes without a value here are unlike those that the model learnt from, so they are not ranked.
            whole, known = explanation[place], np.isfinite(place.values(job.test))
            groups = [MASS if len(job.mass_family) > 1 and c in job.mass_family else c for c in whole.columns]
            attribution = replace(whole, values=whole.values[known], data=whole.data[known], columns=groups)
            fields = _floors(attribution) if job.aim == "noise" else fields | _ranking(attribution, seed)
            if place in job.detailed:
                fields |= _details(attribution, model, place)
        arrays |= {f"{index} {field}": np.asarray(values) for field, values in fields.items()}
    return arrays


def _ranking(attribution: Attribution, seed: int) -> Arrays:
    table = attribution.importance(seed=seed)
    table["width"] = [attribution.columns.count(name) for name in table["feature"]]
    return {"ranking": table.as_array()}


def _details(attribution: Attribution, model: Model, place: Place) -> Arrays:
    builtin = model.builtin_importance(*place)
    return vars(attribution) | {name: builtin[name] for name in BUILTIN_SUMS}


def _with_noise(job: Job) -> Job:
    """Add features of pure noise: a few single numbers, and one as wide as the widest real feature."""
    random = np.random.default_rng([job.recipe.seed, job.places[0].bin])
    width = max(job.train[name][0].size for name in job.features)
    shapes = dict.fromkeys(_NOISE_COLUMNS, ()) | ({_NOISE_PROFILE: (width,)} if width > 1 else {})
    training, test = job.train.with_meta(), job.test.with_meta()
    for catalog in (training, test):
        for name, shape in shapes.items():
            catalog[name] = random.standard_normal((len(catalog), *shape))
    return replace(job, train=training, test=test, features=[*job.features, *shapes])


def _floors(attribution: Attribution) -> Arrays:
    """Return the greatest importance that noise gains: as one number per halo, and as a profile."""
    sizes = {name: np.abs(values).mean() for name, values in attribution.grouped.items()}
    single = max(sizes[name] for name in _NOISE_COLUMNS)
    return {"floors": np.array([single, max(single, sizes.get(_NOISE_PROFILE, 0))])}
