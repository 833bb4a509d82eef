import numpy as np
import pytest


@pytest.fixture
def nfw():
    """Draw float32 x, y, z, mass from an NFW halo with Rvir = 1000."""

    def draw(count, concentration=6.0, extent=1.0, stretch=(1, 1, 1), rotation=None, seed=0):
        rng = np.random.default_rng(seed)
        grid = np.geomspace(1e-4, extent, 1000)
        enclosed = np.log1p(concentration * grid) - concentration * grid / (1 + concentration * grid)
        radii = 1000 * np.interp(rng.random(count) * enclosed[-1], enclosed, grid)
        points = rng.normal(size=(count, 3))
        points *= (radii / np.linalg.norm(points, axis=1))[:, None] * stretch
        points = points if rotation is None else points @ rotation
        return *np.array(points.T, np.float32, order="C"), np.full(count, 1e9, np.float32)

    return draw
