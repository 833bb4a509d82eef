"""The second phase: haloes are measured in batches, each of which loads its own buckets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gasshapes.measurement.buckets import Segment, bucket_sizes, load_buckets
from gasshapes.measurement.fields import Record
from gasshapes.measurement.particles import Haloes, Particles
from gasshapes.measurement.plan import Plan
from gasshapes.measurement.rows import measure_rows
from gasshapes.measurement.settings import Settings

_BYTES_PER_ROW = 30_000  # of a halo's results and indices, while its batch is under way


@dataclass(frozen=True)
class Batch:
    """Haloes whose buckets are neighbours."""

    first: int
    haloes: Haloes  # without their particles
    settings: Settings
    records: dict[str, Record]
    sizes: dict[str, np.ndarray]  # of the buckets
    segments: Sequence[Segment]
    memory: float

    def load(self) -> Haloes:
        """Return the haloes with their particles."""
        species = {}
        for name, record in self.records.items():
            segments = [segment for segment in self.segments if segment.species == name]
            columns = load_buckets(segments, 2 * self.first, self.sizes[name], record.width)
            x, y, z, mass = columns[:4]
            weight = columns[4] if record.weight else None
            velocity = columns[-3:] if record.velocity else None
            bounds = np.concatenate([[0], np.cumsum(self.sizes[name])])
            species[name] = Particles(x, y, z, mass, bounds, weight, velocity)
        return replace(self.haloes, species=species)


def measure_batch(batch: Batch) -> np.ndarray:
    """Return the batch's rows."""
    return measure_rows(batch.load(), batch.settings)


def make_batches(
    plan: Plan, segments: Sequence[Segment], wanted: np.ndarray, count: int, most_bytes: float
) -> list[Batch]:
    """Divide the wanted haloes into about `count` batches, or more if they would pass `most_bytes`."""
    nothing = np.zeros(2 * len(wanted), np.int64)
    sizes = dict.fromkeys(plan.records, nothing) | bucket_sizes(segments)
    bucket_bytes = np.sum([4 * record.width * sizes[name] for name, record in plan.records.items()], axis=0)
    costs = bucket_bytes[::2] + bucket_bytes[1::2] + _BYTES_PER_ROW
    runs = list(_runs(costs, wanted, min(costs[wanted].sum() / count, most_bytes)))
    return [
        Batch(
            first=run.start,
            haloes=plan.bare_haloes(run),
            settings=plan.settings,
            records=plan.records,
            sizes={name: size[2 * run.start : 2 * run.stop] for name, size in sizes.items()},
            segments=sources,
            memory=float(costs[run].sum() * plan.settings.copies),
        )
        for run, sources in zip(runs, _sources(runs, segments), strict=True)
    ]


def _sources(runs: list[slice], segments: Sequence[Segment]) -> list[list[Segment]]:
    """Return the segments that hold anything of each run. A large snapshot has too many to open them all."""
    buckets = 2 * np.array([(run.start, run.stop) for run in runs])
    sources: list[list[Segment]] = [[] for _ in runs]
    for segment in segments:
        for run in np.flatnonzero(np.diff(segment.index(0, segment.buckets)[buckets])).tolist():
            sources[run].append(segment)
    return sources


def _runs(costs: np.ndarray, wanted: np.ndarray, most: float) -> Iterator[slice]:
    """Yield runs of wanted haloes that cost `most` at most, unless they are a single halo."""
    total = np.concatenate([[0], np.cumsum(costs)])
    for start, end in np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2).tolist():
        while start < end:
            stop = int(np.clip(np.searchsorted(total, total[start] + most, side="right") - 1, start + 1, end))
            yield slice(start, stop)
            start = stop
