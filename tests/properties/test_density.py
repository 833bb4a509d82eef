import numpy as np
import pytest

from gasshapes.properties.density import shell_densities


def volumes(edges):
    return 4 / 3 * np.pi * np.diff(edges**3)


@pytest.mark.parametrize("count", [0, 1, 1024, 5001])
@pytest.mark.parametrize(
    "edges", [np.geomspace(50, 5000, 26), np.array([0.0, 300.0]), np.linspace(0, 900, 101)]
)
def test_equals_a_histogram(nfw, count, edges):
    x, y, z, mass = nfw(count, extent=6)
    mass *= np.random.default_rng(1).uniform(0.1, 2, count).astype(np.float32)
    squared = x * x + y * y + z * z
    expected = np.histogram(squared, np.float32(edges**2), weights=mass.astype(float))[0] / volumes(edges)
    np.testing.assert_allclose(shell_densities(x, y, z, mass, edges), expected, rtol=1e-9, atol=1e-9)


def test_a_point_on_an_edge_counts_once():
    x, zero, edges = np.float32([0, 1, 2, 4]), np.zeros(4, np.float32), np.array([0.0, 1, 2, 4])
    masses = shell_densities(x, zero, zero, np.float32([1, 2, 4, 8]), edges) * volumes(edges)
    np.testing.assert_allclose(masses, [1, 2, 4])
