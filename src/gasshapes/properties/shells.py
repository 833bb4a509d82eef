"""Sorting particles into spherical shells, a block at a time."""

import numpy as np

from gasshapes.compiled import kernel

BLOCK = 1024  # particles whose scratch arrays stay in the first-level cache
_SWEEP = 13  # edges held in registers at once: half of the usual 26


@kernel(no_cpython_wrapper=True)
def locate(x: np.ndarray, y: np.ndarray, z: np.ndarray, edges: np.ndarray, slots: np.ndarray) -> None:
    """Fill `slots` with the number of edges at or inside each particle's radius."""
    limits = np.empty(_SWEEP, np.float32)
    for i in range(len(x)):
        slots[i] = 0
    # Comparing with every edge compiles to vector instructions, and beats a search or a logarithm.
    for first in range(0, len(edges), _SWEEP):
        for k in range(_SWEEP):
            limits[k] = edges[first + k] ** 2.0 if first + k < len(edges) else np.nan
        for i in range(len(x)):
            squared, passed = x[i] * x[i] + y[i] * y[i] + z[i] * z[i], slots[i]
            for k in range(_SWEEP):
                passed = np.uint32(passed + np.uint32(squared >= limits[k]))
            slots[i] = passed


@kernel(no_cpython_wrapper=True)
def shell_totals(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, mass: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return the mass and the particle count (columns) in each shell, which includes its inner edge."""
    totals = np.zeros((len(edges) + 1, 2))
    slots = np.empty(BLOCK, np.uint32)
    for start in range(0, len(x), BLOCK):
        block = slice(start, start + BLOCK)
        locate(x[block], y[block], z[block], edges, slots)
        weights = mass[block]
        for i in range(len(weights)):
            totals[slots[i], 0] += weights[i]
            totals[slots[i], 1] += 1
    return totals[1:-1]
