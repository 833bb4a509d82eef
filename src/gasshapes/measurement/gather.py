"""The pass over the snapshot: each block of rows is read once, and gives its particles to every halo near."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.errors import InputError
from gasshapes.files import atomic_output
from gasshapes.measurement.buckets import Segment, SegmentWriter, stored_segments
from gasshapes.measurement.fields import Record
from gasshapes.measurement.gas import gas_weights
from gasshapes.measurement.settings import Settings
from gasshapes.measurement.spheres import Matches, Spheres
from gasshapes.progress import log
from gasshapes.simulations.header import Header
from gasshapes.simulations.snapshot import FORMATION_TIME
from gasshapes.simulations.tables import Field

_ROWS_AT_ONCE = 2**17  # few enough to stay in the processor's cache from reading to sorting


@dataclass(frozen=True)
class Block:
    """Some rows of one particle type in one file. Ranges of rows count from the start of that file."""

    name: str
    species: str
    start: int
    stop: int
    fields: dict[str, Field]  # those to be read
    fixed_mass: float
    bound: np.ndarray  # (start, stop) of the rows that are bound to subhaloes
    central: np.ndarray  # (start, stop) of each halo's own subhalo, counted through all files
    file_start: int  # the file's first row, counted through all files
    spheres: Spheres
    virial_radii: np.ndarray | None  # kpc, inside which the dark matter's velocities are wanted


@dataclass
class Gatherer:
    """Turns blocks into segments. They stay in memory while there is `room`, and else go to `folder`."""

    header: Header
    settings: Settings
    records: dict[str, Record]
    folder: Path
    room: float  # bytes
    buffer_bytes: float

    def __call__(self, block: Block) -> list[Segment]:
        path = self.folder / f"block-{block.name}.particles"
        if (segments := stored_segments(path)) is not None:
            return segments
        buckets = 2 * len(block.central)
        if self.room > 0:
            return self._gather(block, SegmentWriter(buckets, self.buffer_bytes))
        if not self.folder.is_dir():
            raise InputError(f"A worker cannot see {self.folder}. Put the scratch on a shared file system.")
        with atomic_output(path) as temporary, temporary.open("wb") as file:
            self._gather(block, SegmentWriter(buckets, self.buffer_bytes, file))
        return stored_segments(path) or []

    def _gather(self, block: Block, writer: SegmentWriter) -> list[Segment]:
        coordinates = block.fields["Coordinates"]
        step = -(-_ROWS_AT_ONCE // coordinates.chunk_rows) * coordinates.chunk_rows
        for start in range(block.start, block.stop, step):
            positions = coordinates.read(start, min(start + step, block.stop))
            if not np.isfinite(positions.min() + positions.max()):
                self._spoil_owners(block, start, positions, writer)
            for species, matches in self._matches(block, start, positions):
                writer.add(species, *self._pack(block, species, start, matches))
        writer.close()
        return writer.segments

    def _spoil_owners(self, block: Block, start: int, positions: np.ndarray, writer: SegmentWriter) -> None:
        """Give a NaN record to each halo that owns a particle with no position, so that the halo fails."""
        lost = block.file_start + start + np.flatnonzero(~np.isfinite(positions).all(axis=1))
        field = block.fields["Coordinates"]
        log.warning("%s has %d particles whose %s are not finite.", field.path, len(lost), field.name)
        owners = np.flatnonzero(np.diff(np.searchsorted(lost, block.central))).astype(np.int32)
        writer.add(
            block.species, 2 * owners, np.full((len(owners), self.records[block.species].width), np.nan, "f4")
        )

    def _matches(self, block: Block, start: int, positions: np.ndarray) -> Iterator[tuple[str, Matches]]:
        for matches in block.spheres.match(positions, self.header.kpc):
            if FORMATION_TIME not in block.fields:
                yield block.species, matches
                # The matches have been used by now, so they may be overwritten.
                if block.virial_radii is not None and (count := _keep_inside(*matches, block.virial_radii)):
                    yield "dm_virial", Matches(*(values[:count] for values in matches))
                continue
            wind = _values(block.fields[FORMATION_TIME], start, matches.rows) <= 0
            for species, chosen in (("stars", ~wind), ("gas", wind)):
                if chosen.any() and species in self.records:
                    yield species, Matches(*(values.compress(chosen, axis=0) for values in matches))

    def _pack(
        self, block: Block, species: str, start: int, matches: Matches
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each match's bucket and record: x, y, z, mass, then any weight, then any velocity."""

        def read(name: str) -> np.ndarray:
            return _values(block.fields[name], start, matches.rows)

        record, count = self.records[species], len(matches.rows)
        if block.fixed_mass:
            mass = np.full(count, block.fixed_mass * self.header.msun, np.float32)
        else:
            mass = np.multiply(read("Masses"), self.header.msun, dtype=float).astype(np.float32)
        buckets, records = np.empty(count, np.int32), np.empty((count, record.width), np.float32)
        _fill(*matches, mass, start, block.bound, block.central, block.file_start, buckets, records)
        if record.weight:
            names = list(block.fields)
            is_wind = block.species == "stars"
            records[:, 4] = 0 if is_wind else gas_weights(mass, read, names, self.header, self.settings)
        if record.velocity:
            _set_velocities(
                read("Velocities").astype(np.float32, copy=False), self.header.peculiar_km_s, records
            )
        return buckets, records


def _values(field: Field, start: int, rows: np.ndarray) -> np.ndarray:
    """Return a field at increasing rows counted from `start`, reading no further than they reach."""
    return field.read(start + int(rows[0]), start + int(rows[-1]) + 1).take(rows - rows[0], axis=0)


@kernel(_nrt=False)
def _keep_inside(rows: np.ndarray, haloes: np.ndarray, offsets: np.ndarray, radii: np.ndarray) -> int:
    """Move the matches that lie inside their halo's radius to the front, and count them."""
    kept = np.uint64(0)
    for i in range(len(rows)):
        halo, x, y, z = np.uint32(haloes[i]), offsets[i, 0], offsets[i, 1], offsets[i, 2]
        rows[kept], haloes[kept] = rows[i], halo
        offsets[kept, 0], offsets[kept, 1], offsets[kept, 2] = x, y, z
        kept += np.uint64(x * x + y * y + z * z < radii[halo] ** 2)
    return int(kept)


@kernel(_nrt=False)
def _fill(
    rows: np.ndarray,
    haloes: np.ndarray,
    offsets: np.ndarray,
    mass: np.ndarray,
    start: int,
    bound: np.ndarray,
    central: np.ndarray,
    file_start: int,
    buckets: np.ndarray,
    records: np.ndarray,
) -> None:
    """Copy positions and masses into records, and choose each one's bucket by who owns its row."""
    current = 0  # Rows increase, so the range that could hold the next one only moves on.
    for i in range(len(rows)):
        row, halo = start + rows[i], np.uint32(haloes[i])
        while current < len(bound) and bound[current, 1] <= row:
            current += 1
        in_subhalo = current < len(bound) and bound[current, 0] <= row
        foreign = in_subhalo and not central[halo, 0] <= file_start + row < central[halo, 1]
        buckets[i] = 2 * halo + foreign
        for axis in range(3):
            records[i, axis] = offsets[i, axis]
        records[i, 3] = mass[i]


@kernel(_nrt=False)
def _set_velocities(stored: np.ndarray, km_s: float, records: np.ndarray) -> None:
    first = records.shape[1] - 3
    for i in range(len(stored)):
        for axis in range(3):
            records[i, first + axis] = stored[i, axis] * km_s
