"""How far a halo is from equilibrium: the offset of its centre of mass, and the pressure on its surface."""

import math

import numpy as np

from gasshapes.compiled import kernel

PRESSURE_SHELL = 0.8  # the shell's inner edge, in units of Rvir


def offset_from_moments(moments: np.ndarray, rvir: float | np.ndarray) -> np.ndarray:
    """Return the distance to the centre of mass over Rvir, from all species' `mass_moments` (last axis)."""
    with np.errstate(invalid="ignore"):
        return np.linalg.norm(moments[..., 1:], axis=-1) / (moments[..., 0] * rvir)


@kernel(inline="always")
def mass_moments(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, mass: np.ndarray, rvir: float
) -> tuple[float, float, float, float]:
    """Return Σm, Σmx, Σmy and Σmz inside Rvir."""
    return _moments(x, y, z, mass, x, y, z, 0.0, rvir)[:4]


@kernel(inline="always")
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
    shell = _moments(x, y, z, mass, vx, vy, vz, PRESSURE_SHELL * rvir, rvir)
    if not shell[0] > 0:
        return math.nan
    halo, energy = _moments(x, y, z, mass, vx, vy, vz, 0.0, rvir), shell[4]
    for component in range(1, 4):
        bulk = halo[component] / halo[0]
        energy += bulk * (shell[0] * bulk - 2 * shell[component])
    return energy / (4 * math.pi * rvir**3.0 * (1 - PRESSURE_SHELL**3.0))


@kernel(fastmath={"reassoc", "contract"}, no_cpython_wrapper=True, _nrt=False)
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
