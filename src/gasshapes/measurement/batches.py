"""The second phase: haloes are measured in batches, each of which loads its own buckets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gasshapes.errors import InputError
from gasshapes.measurement.buckets import Segment, bucket_sizes, load_buckets
from gasshapes.measurement.halo import Row, measure_halo
from gasshapes.measurement.particles import Halo, Particles
from gasshapes.measurement.plan import Plan
from gasshapes.measurement.rows import pack_rows
from gasshapes.measurement.settings import Settings

_BYTES_PER_ROW = 30_000  # of a halo's results, until its batch is packed
_WORKING_COPIES = 1.5  # sorted and thinned copies of the halo being measured, in units of its records


@dataclass(frozen=True)
class Batch:
    """Haloes whose buckets are neighbours."""

    first: int
    haloes: list[tuple]  # ID, R200c, R500c, Rvir and complete radius
    softening: float
    settings: Settings
    widths: dict[str, int]
    sizes: dict[str, np.ndarray]  # of the buckets
    segments: Sequence[Segment]
    memory: float

    def load(self) -> Iterator[Halo | str]:
        """Yield each halo with its particles, or the reason why it cannot be measured."""
        loaded, spoilt = [], {}
        for species, width in self.widths.items():
            segments = [segment for segment in self.segments if segment.species == species]
            columns = load_buckets(segments, 2 * self.first, self.sizes[species], width)
            bounds = np.concatenate([[0], np.cumsum(self.sizes[species])])
            loaded.append((species, columns, bounds.tolist()))
            for index in np.searchsorted(bounds[::2], _unphysical(columns), side="right") - 1:
                spoilt[index] = (
                    f"Some {species} particles have negative masses or values that are not finite."
                )
        for index, (halo_id, r200c, r500c, rvir, complete) in enumerate(self.haloes):
            species = {
                name: _view(columns, *bounds[2 * index : 2 * index + 3]) for name, columns, bounds in loaded
            }
            yield spoilt.get(index) or Halo(halo_id, r200c, r500c, rvir, species, complete, self.softening)


def measure_batch(batch: Batch) -> np.ndarray:
    """Return the batch's packed rows. A halo that fails has the reason in its row."""
    rows: list[Row | str] = []
    for halo in batch.load():
        try:
            rows.append(halo if isinstance(halo, str) else measure_halo(halo, batch.settings))
        except Exception as error:
            rows.append(str(error) if isinstance(error, InputError) else repr(error))
    return pack_rows([halo[0] for halo in batch.haloes], rows)


def make_batches(
    plan: Plan, segments: Sequence[Segment], wanted: np.ndarray, count: int, most_bytes: float
) -> list[Batch]:
    """Divide the wanted haloes into about `count` batches, or more if they would pass `most_bytes`."""
    nothing = np.zeros(2 * len(wanted), np.int64)
    sizes = dict.fromkeys(plan.widths, nothing) | bucket_sizes(segments)
    records = sum(4 * width * (sizes[name][::2] + sizes[name][1::2]) for name, width in plan.widths.items())
    costs = np.asarray(records) + _BYTES_PER_ROW
    columns = [*(plan.haloes[name] for name in ("halo_id", "r200c", "r500c", "rvir")), plan.complete_radii]
    return [
        Batch(
            first=run.start,
            haloes=list(zip(*(column[run].tolist() for column in columns), strict=True)),
            softening=plan.simulation.header.softening,
            settings=plan.settings,
            widths=plan.widths,
            sizes={name: size[2 * run.start : 2 * run.stop] for name, size in sizes.items()},
            segments=segments,
            memory=float(costs[run].sum() + _WORKING_COPIES * costs[run].max()),
        )
        for run in _runs(costs, wanted, min(costs[wanted].sum() / count, most_bytes))
    ]


def _runs(costs: np.ndarray, wanted: np.ndarray, most: float) -> Iterator[slice]:
    """Yield runs of wanted haloes that cost `most` at most, unless they are a single halo."""
    total = np.concatenate([[0], np.cumsum(costs)])
    for start, end in np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2).tolist():
        while start < end:
            stop = int(np.clip(np.searchsorted(total, total[start] + most, side="right") - 1, start + 1, end))
            yield slice(start, stop)
            start = stop


def _view(columns: np.ndarray, start: int, own: int, stop: int) -> Particles:
    rows, width = slice(start, stop), len(columns)
    weight = columns[4, rows] if width in (5, 8) else None
    velocity = columns[-3:, rows] if width >= 7 else None
    x, y, z, mass = columns[0, rows], columns[1, rows], columns[2, rows], columns[3, rows]
    return Particles(x, y, z, mass, own - start, weight, velocity)


def _unphysical(columns: np.ndarray) -> np.ndarray:
    """Return the records with a negative mass, or with any value that is not finite."""
    values = columns[3:]
    if not values.size or (values[0].min() >= 0 and np.isfinite(values.min() + values.max())):
        return np.zeros(0, int)
    return np.flatnonzero((values[0] < 0) | ~np.isfinite(values).all(axis=0))
