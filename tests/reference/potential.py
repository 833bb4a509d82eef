"""The shape of the potential, slowly: by direct summation, with and without the multipole expansion."""

import numpy as np
from scipy.optimize import brentq


def potential(point, positions, masses, softening):
    """Return Φ / G at one point."""
    return -np.sum(masses / np.sqrt(((positions - point) ** 2).sum(axis=1) + softening**2))


def equipotential_ratios(positions, masses, axes, radius):
    """Return S and Q of the true surface that crosses the intermediate axis at a radius, along given axes."""

    def along(axis, distance):
        ends = (sign * distance * axis for sign in (1, -1))
        return sum(potential(end, positions, masses, 0.02 * radius) for end in ends)

    level = along(axes[1], radius)
    major, minor = (
        brentq(lambda r, axis=axis: along(axis, r) - level, radius / 2, 2 * radius, xtol=1e-4 * radius)
        for axis in (axes[0], axes[2])
    )
    return minor / major, radius / major


def multipole_shape(positions, masses, radius, outer_radius):
    """Return S, Q and the axes from the monopole and quadrupole, summed particle by particle."""
    r = np.linalg.norm(positions, axis=1)
    used = (r > 0) & (r < outer_radius)
    direction = positions[used] / r[used, None]
    weight = masses[used] * np.minimum(r[used], radius) ** 2 / np.maximum(r[used], radius) ** 3
    tensor = np.einsum("i,ij,ik", weight, direction, direction)
    logs, vectors = np.linalg.eigh(1.5 * radius * tensor / masses[r < radius].sum())
    return np.exp(logs[0] - logs[2]), np.exp(logs[1] - logs[2]), vectors.T[::-1]
