"""From a cutout's files to a halo's centred particles, and how far out they are complete."""

from dataclasses import dataclass, replace

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.errors import InputError, listing
from gasshapes.measurement.gas import gas_fields, gas_weights
from gasshapes.measurement.particles import Halo, Particles
from gasshapes.measurement.settings import Settings
from gasshapes.simulations.cutout import SPECIES, Cutout
from gasshapes.simulations.groups import MEMBERS_REACH
from gasshapes.simulations.runs import find_run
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
    satellites: np.ndarray | None  # their start and stop among the particles of each type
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
                    f"{cutout.paths[0]} lacks {listing(missing)} of PartType{kind}. Fetch those fields too."
                )

    def load(self) -> Halo:
        """Read the particles. Rvir is withheld, since no cutout covers what is defined inside it."""
        cutout = self.cutout
        species = {SPECIES[kind]: self._read(kind) for kind in cutout.counts}
        if formation_time := cutout.fields.get(STARS, {}).get(FORMATION_TIME):
            is_star = self._satellites_last(formation_time.read(0, cutout.counts[STARS]), STARS) > 0
            if "gas" in species and not is_star.all():
                species["gas"] = _with_wind(species["gas"], species["stars"].where(~is_star))
            species["stars"] = species["stars"].where(is_star)
        if not (covered := covered_radius(species, self.r200c)):
            raise InputError(
                f"The particles of {cutout.paths[0]} do not surround the centre. "
                "Give this object's centre and R200c, in comoving kpc/h."
            )
        return Halo(
            *(self.halo_id, self.r200c, self.r500c, np.nan, species, covered),
            source=cutout.run,
            synthetic=cutout.header.synthetic,
        )

    def _fields(self, kind: int) -> list[str]:
        cutout, settings = self.cutout, self.settings
        names = ["Coordinates"] if cutout.fixed_mass(kind) else ["Coordinates", "Masses"]
        if kind == GAS:
            names += gas_fields(settings, cutout.fields[GAS], forms_stars=find_run(cutout.run) is not None)
        return names + ["Velocities"] * (settings.velocities and SPECIES[kind] in ("gas", "dm", "stars"))

    def _read(self, kind: int) -> Particles:
        cutout, header, names = self.cutout, self.cutout.header, self._fields(kind)
        count = cutout.counts[kind]

        def read(name: str) -> np.ndarray:
            return (
                self._satellites_last(cutout.fields[kind][name].read(0, count), kind)
                if count
                else np.zeros(0)
            )

        mass = np.multiply(cutout.fixed_mass(kind) or read("Masses"), header.msun, dtype=float)
        weighted = kind == GAS and self.settings.needs_temperature
        particles = Particles.from_arrays(
            self._satellites_last(self._offsets(kind).T, kind),
            mass,
            gas_weights(mass, read, names, header, self.settings) if weighted else None,
            read("Velocities").reshape(-1, 3) * header.peculiar_km_s if "Velocities" in names else None,
        )
        start, stop = self._satellite_rows(kind)
        return replace(particles, bounds=np.array([0, count - (stop - start), count]))

    def _satellite_rows(self, kind: int) -> np.ndarray:
        count = self.cutout.counts[kind]
        return np.full(2, count) if self.satellites is None else np.minimum(self.satellites[:, kind], count)

    def _satellites_last(self, values: np.ndarray, kind: int) -> np.ndarray:
        """Move the unbound particles, which count as the halo's own, in front of the satellites."""
        start, stop = self._satellite_rows(kind)
        values[start:] = np.roll(values[start:], start - stop, axis=0)
        return values

    def _offsets(self, kind: int) -> np.ndarray:
        cutout, box = self.cutout, self.cutout.header.stored_box_size
        offsets = np.empty((3, count := cutout.counts[kind]), np.float32)
        for start in range(0, count, _ROWS_AT_ONCE):
            stop = min(start + _ROWS_AT_ONCE, count)
            # Centre in float64: float32 box coordinates are too coarse for halo cores.
            part = np.ascontiguousarray(cutout.fields[kind]["Coordinates"].read(start, stop).T, float)
            if not np.isfinite(part.sum()):
                raise InputError(f"{cutout.paths[0]} has Coordinates that are not finite. Fetch it again.")
            part -= self.center[:, None]
            offsets[:, start:stop] = (part - box * np.rint(part / box)) * cutout.header.kpc
        return offsets


def covered_radius(species: dict[str, Particles], r200c: float) -> float:
    """Return the radius inside which a group's or a subhalo's members stand for the whole snapshot.

    It is 0 if they are not centred.
    """
    extents = np.array([_extents(*particles.points[:3]) for particles in species.values()])
    nearest, farthest = extents[:, -1].min(), extents[:, :-1].max(axis=0)
    # Seen from a true centre, particles lie near as well as far.
    if nearest > min(r200c, farthest.max() / 2):
        return 0.0
    # Stars end where the galaxy does, which says nothing of where the group ends.
    edge = farthest.min() if species.keys() & {"gas", "dm"} else np.inf
    return float(np.clip(_COVERED_EXTENT * edge, 1e-9 * r200c, MEMBERS_REACH * r200c))


def _with_wind(gas: Particles, wind: Particles) -> Particles:
    """Put the wind between the gas's own cells and the rest. It has no temperature, and so no weight."""
    wind = replace(wind, weight=np.zeros(len(wind), np.float32))
    arrays = {
        name: np.concatenate([cells[..., : gas.own], getattr(wind, name), cells[..., gas.own :]], axis=-1)
        for name, cells in vars(gas).items()
        if name != "bounds" and cells is not None
    }
    return replace(gas, bounds=gas.bounds + wind.bounds, **arrays)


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
