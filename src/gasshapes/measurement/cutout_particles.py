"""From a cutout's files to a halo's centred particles, and how far out they are complete."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.errors import InputError, listing
from gasshapes.measurement.gas import gas_fields, gas_weights
from gasshapes.measurement.particles import Halo, Particles
from gasshapes.measurement.settings import Settings
from gasshapes.simulations.cutout import SPECIES, Cutout
from gasshapes.simulations.groups import MEMBERS_REACH
from gasshapes.simulations.snapshot import FORMATION_TIME, GAS, STARS

# A group ends at a density, not at a radius, and ends sooner at higher redshift. Inside MEMBERS_REACH and
# this limit, its members give the whole snapshot's shapes; benchmarks/cutout_coverage.py measures that.
_COVERED_EXTENT = 0.75  # of the particles' extent in the direction where that is least
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class CutoutHalo:
    """A cutout with all that is needed to measure it. `center` is as stored, and radii are in kpc."""

    cutout: Cutout
    halo_id: int
    center: np.ndarray
    r200c: float
    r500c: float
    own: np.ndarray | None  # a group's first particles of each type are its central subhalo's
    settings: Settings

    def check_fields(self) -> None:
        """Refuse a cutout that was fetched without a field that the settings need."""
        cutout = self.cutout
        for asked, kind in ((self.settings.needs_temperature, GAS), (self.settings.stars, STARS)):
            if asked and kind not in cutout.counts:
                raise InputError(f"{cutout.paths[0]} has no {SPECIES[kind]}. Leave out the options for it.")
        for kind, count in cutout.counts.items():
            if count and (
                missing := [name for name in self._fields(kind) if name not in cutout.fields[kind]]
            ):
                raise InputError(
                    f"{cutout.paths[0]} lacks {listing(missing)} of PartType{kind}. Fetch it with those fields."
                )

    def load(self) -> Halo:
        """Read the particles. Rvir is withheld, since no cutout covers what is defined inside it."""
        cutout, pieces = self.cutout, {}
        for kind in self.cutout.counts:
            pieces[SPECIES[kind]] = list(self._read(kind))
        if FORMATION_TIME in cutout.fields.get(STARS, {}):
            wind = self._take_wind(pieces["stars"])
            if "gas" in pieces:
                pieces["gas"] += wind
        species = {name: _joined(*parts) for name, parts in pieces.items()}
        complete = self._complete_radius(species)
        return Halo(
            *(self.halo_id, self.r200c, self.r500c, np.nan, species, complete),
            source=cutout.run,
            synthetic=cutout.header.synthetic,
        )

    def _fields(self, kind: int) -> list[str]:
        cutout, settings = self.cutout, self.settings
        names = ["Coordinates"] if cutout.fixed_mass(kind) else ["Coordinates", "Masses"]
        if kind == GAS:
            names += gas_fields(settings, cutout.fields[GAS], forms_stars=not cutout.header.synthetic)
        return names + ["Velocities"] * (settings.velocities and SPECIES[kind] in ("gas", "dm", "stars"))

    def _read(self, kind: int) -> Iterator[Particles]:
        """Yield the particles of the halo's own subhalo, and then the rest."""
        count = self.cutout.counts[kind]
        own = count if self.own is None else int(self.own[kind])
        for start, stop in ((0, own), (own, count)):
            yield self._rows(kind, start, stop)

    def _rows(self, kind: int, start: int, stop: int) -> Particles:
        cutout, header, names = self.cutout, self.cutout.header, self._fields(kind)

        def read(name: str) -> np.ndarray:
            field = cutout.fields[kind].get(name)
            values = field.read(start, stop) if field and stop > start else np.zeros(0)
            if not np.isfinite(values.sum(dtype=float)) or (name == "Masses" and np.any(values < 0)):
                raise InputError(f"{cutout.paths[0]} has impossible values in {name}. Fetch it again.")
            return values

        offsets = np.empty((3, stop - start), np.float32)
        for first in range(start, stop, _ROWS_AT_ONCE):
            stored = cutout.fields[kind]["Coordinates"].read(first, min(first + _ROWS_AT_ONCE, stop))
            # Centre in float64: float32 box coordinates are too coarse for halo cores.
            part = np.ascontiguousarray(stored.T, float) - self.center[:, None]
            part -= header.stored_box_size * np.rint(part / header.stored_box_size)
            offsets[:, first - start : first - start + len(stored)] = part * header.kpc
        if not np.isfinite(offsets.sum(dtype=float)):
            raise InputError(f"{cutout.paths[0]} has impossible values in Coordinates. Fetch it again.")
        mass = np.multiply(cutout.fixed_mass(kind) or read("Masses"), header.msun, dtype=float)
        weighted = kind == GAS and self.settings.needs_temperature
        return Particles.from_arrays(
            offsets.T,
            mass,
            weight=gas_weights(mass, read, names, header, self.settings) if weighted else None,
            velocity=read("Velocities").reshape(-1, 3) * header.peculiar_km_s
            if "Velocities" in names
            else None,
        )

    def _take_wind(self, stars: list[Particles]) -> list[Particles]:
        """Remove the wind particles from the stars, and return them."""
        formed = self.cutout.fields[STARS][FORMATION_TIME].read(0, self.cutout.counts[STARS]) > 0
        wind = []
        for index, is_star in enumerate(np.split(formed, [len(stars[0])])):
            wind.append(stars[index].subset(np.flatnonzero(~is_star)))
            stars[index] = stars[index].subset(np.flatnonzero(is_star))
            if self.settings.needs_temperature:
                wind[index].weight = np.zeros(len(wind[index]), np.float32)
        return wind

    def _complete_radius(self, species: dict[str, Particles]) -> float:
        extents = {name: _extents(*particles.points[:3]) for name, particles in species.items()}
        nearest = min(extent[-1] for extent in extents.values())
        farthest = np.max([extent[:-1] for extent in extents.values()], axis=0)
        # Seen from a true centre, particles lie on more than one side.
        if nearest > self.r200c or nearest > farthest.max() / 2:
            raise InputError(
                f"The centre is {nearest / self.cutout.header.kpc:.4g} comoving kpc/h from the nearest particle "
                f"of {self.cutout.paths[0]}. Give this object's centre and R200c, in comoving kpc/h."
            )
        # Stars end where the galaxy does, which says nothing of where the group ends.
        edge = farthest.min() if species.keys() & {"gas", "dm"} else np.inf
        return float(np.clip(_COVERED_EXTENT * edge, 1e-9 * self.r200c, MEMBERS_REACH * self.r200c))


def _joined(*pieces: Particles) -> Particles:
    """Join pieces that alternate between the halo's own particles and the rest, with the own ones first."""
    filled = [piece for piece in (*pieces[::2], *pieces[1::2]) if len(piece)] or [pieces[0]]

    def join(name: str) -> np.ndarray:
        arrays = [getattr(piece, name) for piece in filled]
        return arrays[0] if len(arrays) == 1 or arrays[0] is None else np.concatenate(arrays, axis=-1)

    own = sum(map(len, pieces[::2]))
    return Particles(join("x"), join("y"), join("z"), join("mass"), own, join("weight"), join("velocity"))


@kernel()
def _extents(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the greatest radius in each of 24 equal cones, and then the least radius of all."""
    squares = np.zeros(25)
    least = np.inf
    for i in range(len(x)):
        xx, yy, zz = x[i] * x[i], y[i] * y[i], z[i] * z[i]
        longest = (yy > max(xx, zz)) + 2 * (zz > max(xx, yy))
        cone = 8 * longest + 4 * (x[i] > 0) + 2 * (y[i] > 0) + (z[i] > 0)
        squares[cone] = max(squares[cone], xx + yy + zz)
        least = min(least, xx + yy + zz)
    squares[24] = least
    return np.sqrt(squares)
