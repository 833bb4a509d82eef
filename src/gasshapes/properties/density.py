"""Density profiles."""

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.properties.shells import shell_totals


@kernel(inline="always")
def shell_densities(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, mass: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return the mass in each spherical shell over its volume."""
    totals = shell_totals(x, y, z, mass, edges)
    densities = np.empty(len(totals))
    for k in range(len(totals)):
        densities[k] = totals[k, 0] / (4 / 3 * np.pi * (edges[k + 1] ** 3.0 - edges[k] ** 3.0))
    return densities
