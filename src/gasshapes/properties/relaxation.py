"""How far a halo is from equilibrium: the offset of its centre of mass, and the pressure on its surface."""

import math
from collections.abc import Iterable

import numpy as np

from gasshapes.compiled import kernel

PRESSURE_SHELL = 0.8  # the shell's inner edge, in units of Rvir


def center_offset(species: Iterable[tuple[np.ndarray, ...]], rvir: float) -> float:
    """Return the distance to the centre of mass inside Rvir, over Rvir. Each species is (x, y, z, mass)."""
    mass = moment_x = moment_y = moment_z = 0.0
    for x, y, z, masses in species:
        sums = _moments(x, y, z, masses, x, y, z, 0.0, rvir)
        mass += sums[0]
        moment_x += sums[1]
        moment_y += sums[2]
        moment_z += sums[3]
    return math.hypot(moment_x, moment_y, moment_z) / (mass * rvir) if mass > 0 else math.nan


def surface_pressure(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    mass: np.ndarray,
    vx: np.ndarray,
    vy: np.ndarray,
    vz: np.ndarray,
    rvir: float,
) -> float:
    """Return Σ m v² / 3V between 0.8 and 1 Rvir, with v relative to the mean inside Rvir; NaN if empty."""
    shell_mass, *momentum, energy = _moments(x, y, z, mass, vx, vy, vz, PRESSURE_SHELL * rvir, rvir)
    if not shell_mass > 0:
        return math.nan
    halo_mass, *halo_momentum, _ = _moments(x, y, z, mass, vx, vy, vz, 0.0, rvir)
    for shell_component, halo_component in zip(momentum, halo_momentum, strict=True):
        bulk = halo_component / halo_mass
        energy += bulk * (shell_mass * bulk - 2 * shell_component)
    return energy / (4 * math.pi * rvir**3 * (1 - PRESSURE_SHELL**3))


@kernel(fastmath={"reassoc", "contract"})
def _moments(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    mass: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    inner: float,
    outer: float,
) -> tuple[float, float, float, float, float]:
    """Return Σm, Σmu, Σmv, Σmw and Σm(u² + v² + w²) over the particles in a spherical shell."""
    low, high = np.float32(inner * inner), np.float32(outer * outer)
    total = total_u = total_v = total_w = total_square = 0.0
    for i in range(len(x)):
        squared = x[i] * x[i] + y[i] * y[i] + z[i] * z[i]
        weight = np.float64(mass[i]) * ((squared >= low) & (squared < high))
        along_u, along_v, along_w = weight * u[i], weight * v[i], weight * w[i]
        total += weight
        total_u += along_u
        total_v += along_v
        total_w += along_w
        total_square += along_u * u[i] + along_v * v[i] + along_w * w[i]
    return total, total_u, total_v, total_w, total_square
