"""One halo's particles, as every source of them hands them to the measurement."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


@dataclass(slots=True)
class Particles:
    """One species, centred on the halo, as contiguous float32 in physical kpc, Msun and peculiar km/s.

    The first `own` particles are the halo's or unbound. The rest are bound to other subhaloes.
    """

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    mass: np.ndarray
    own: int
    weight: np.ndarray | None = None  # takes the place of mass in shapes; 0 leaves a particle out
    velocity: np.ndarray | None = None  # (3, particles)

    @classmethod
    def from_arrays(
        cls,
        offsets: ArrayLike,
        mass: ArrayLike,
        weight: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
    ) -> "Particles":
        """Take (particles, 3) offsets and velocities, with no subhalo to leave out."""
        x, y, z = _floats(np.transpose(offsets))
        return cls(
            *(x, y, z, _floats(np.broadcast_to(mass, x.shape)), len(x)),
            weight=None if weight is None else _floats(weight),
            velocity=None if velocity is None else _floats(np.transpose(velocity)),
        )

    def __len__(self) -> int:
        return len(self.x)

    @property
    def positions(self) -> np.ndarray:
        """The offsets from the centre, as (particles, 3)."""
        return np.column_stack([self.x, self.y, self.z])

    @property
    def points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """x, y, z and mass, as the numerical functions take them."""
        return self.x, self.y, self.z, self.mass

    def subset(self, rows: slice | np.ndarray) -> "Particles":
        """Return some of the particles, all of which then count as the halo's own."""
        x = self.x[rows]
        weight = None if self.weight is None else self.weight[rows]
        velocity = None if self.velocity is None else np.ascontiguousarray(self.velocity[:, rows])
        return Particles(x, self.y[rows], self.z[rows], self.mass[rows], len(x), weight, velocity)


@dataclass(slots=True)
class Halo:
    """A halo ready to be measured. Lengths are physical kpc, and a radius that is not known is NaN.

    `species` may hold "dm", "gas" (wind included), "stars", "black_holes" and "low_resolution". Velocities
    for the pressure come from "dm", or from "dm_virial", which need only cover Rvir.
    """

    halo_id: int
    r200c: float
    r500c: float
    rvir: float
    species: dict[str, Particles]
    complete_radius: float  # every particle inside it is present
    softening: float = 0.0
    source: str = ""  # the name of its run, for labels
    synthetic: bool = False


def _floats(values: Any) -> np.ndarray:
    return np.array(values, np.float32, order="C")
