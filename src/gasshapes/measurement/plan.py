"""What a measurement will read and gather, worked out from the catalogue before any particle is read."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gasshapes.measurement.fields import choose_fields, choose_records, gaps
from gasshapes.measurement.gather import Block
from gasshapes.measurement.particles import Haloes
from gasshapes.measurement.settings import Settings
from gasshapes.measurement.spheres import Spheres
from gasshapes.simulations.groups import MEMBERS_REACH
from gasshapes.simulations.simulation import Simulation
from gasshapes.simulations.snapshot import DARK_MATTER
from gasshapes.simulations.zooms import zoom_count, zoom_of

# Blocks depend on the snapshot alone, so that a run can resume with other workers or memory.
_BLOCKS = 32
_BLOCK_ROWS = (2**19, 2**24)


class Plan:
    """`haloes` holds catalogue columns, heaviest halo first; its order numbers the buckets."""

    def __init__(self, simulation: Simulation, ids: np.ndarray, settings: Settings) -> None:
        self.simulation, self.settings, self.ids = simulation, settings, ids
        self.known = simulation.catalog.haloes(ids, simulation.header)
        self.order = np.argsort(-self.known["m200c"], kind="stable")
        self.haloes = {name: values[self.order] for name, values in self.known.items()}
        self.records = choose_records(simulation, settings)
        snapshot = simulation.snapshot
        self.fields = {kind: choose_fields(snapshot, kind, self.records, settings) for kind in snapshot.types}
        self.notes = list(gaps(simulation, settings))

        self.centers = simulation.catalog.groups.take("GroupPos", ids).astype(float)[self.order]
        self.zooms = zoom_of(simulation, ids)[self.order]
        wanted = np.fmax(settings.radius * self.haloes["r200c"], self.haloes["rvir"])
        # Beyond half the box a sphere would meet its own periodic image.
        self.radii = np.minimum(np.nan_to_num(wanted), simulation.header.box_size / 2)
        self.radii[~np.isfinite(self.centers).all(axis=1)] = 0
        limit = MEMBERS_REACH * self.haloes["r200c"] if simulation.members_only else np.inf
        self.complete_radii = np.fmin(self.radii, limit)

    @cached_property
    def blocks(self) -> list[Block]:
        """The blocks to read, in the snapshot's order. Each feeds the haloes of its own zoom only."""
        snapshot, zooms = self.simulation.snapshot, zoom_count(self.simulation)
        rows = sum(len(snapshot.tables[kind]) for kind in self.fields)
        step = int(np.clip(rows // _BLOCKS, *_BLOCK_ROWS))
        spheres = {
            zoom: self._spheres(self.radii * (self.zooms == zoom)) for zoom in set(self.zooms.tolist())
        }
        virial = 1.001 * np.fmax(self.haloes["rvir"], self.haloes["r200c"])
        blocks = []
        for kind, names in self.fields.items():
            table, membership = snapshot.tables[kind], self.simulation.catalog.membership(kind, self.ids)
            central = membership.central[self.order]
            for file, start, stop in _divide([part.rows for part in table.parts], step):
                if file % zooms not in spheres:
                    continue
                first = int(table.starts[file])
                block = Block(
                    name=f"{kind}-{first + start}",
                    species=snapshot.species(kind),
                    start=start,
                    stop=stop,
                    fields={name: table.parts[file].fields[name] for name in names},
                    fixed_mass=snapshot.fixed_mass(kind),
                    bound=membership.bound_between(first + start, first + stop) - first,
                    central=central,
                    file_start=first,
                    spheres=spheres[file % zooms],
                    virial_radii=virial if kind == DARK_MATTER and "dm_virial" in self.records else None,
                )
                blocks.append(block)
        return blocks

    def bare_haloes(self, rows: slice) -> Haloes:
        """Return some of the haloes, still without particles."""
        ids, r200c, r500c, rvir = (self.haloes[name][rows] for name in ("halo_id", "r200c", "r500c", "rvir"))
        return Haloes(
            ids, r200c, r500c, rvir, self.complete_radii[rows], {}, self.simulation.header.softening
        )

    def _spheres(self, radii: np.ndarray) -> Spheres:
        header = self.simulation.header
        return Spheres(self.centers, radii / header.kpc, header.stored_box_size)

    @cached_property
    def expected_bytes(self) -> float:
        """Estimate the size of all gathered records, from the groups that lie in the spheres."""
        simulation = self.simulation
        groups, lengths = simulation.catalog.groups, simulation.catalog.lengths(DARK_MATTER)
        spheres, members = self._spheres(self.radii), 0.0
        starts = (first for first, part in zip(groups.starts, groups.parts, strict=False) if part.rows)
        for first, positions in zip(starts, groups.pieces("GroupPos"), strict=True):
            members += sum(lengths[first + matches.rows].sum() for matches in spheres.match(positions))
        dark = len(simulation.snapshot.tables[DARK_MATTER])
        volume = 4 / 3 * np.pi * np.sum((self.radii / simulation.header.box_size) ** 3)
        # Particles in no group lie partly as the groups do, and partly evenly.
        loose = (dark - lengths.sum()) * (0.5 * members / max(lengths.sum(), 1) + volume)
        share = (members + loose) / dark
        sizes = (
            len(simulation.snapshot.tables[kind]) * self.records[simulation.snapshot.species(kind)].width
            for kind in self.fields
        )
        virial = (
            self.records["dm_virial"].width * lengths[self.ids].sum() if "dm_virial" in self.records else 0
        )
        return 4 * (share * sum(sizes) + virial)


def _divide(file_rows: list[int], step: int) -> Iterator[tuple[int, int, int]]:
    """Yield the file, start and stop of even blocks of about `step` rows."""
    for file, rows in enumerate(file_rows):
        count = -(-rows // step)
        for block in range(count):
            yield file, rows * block // count, rows * (block + 1) // count
