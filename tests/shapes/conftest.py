import numpy as np
import pytest
from reference.shapes import Halo


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def rich():
    """S = 0.5 and Q = 0.75 along x, y and z, with over 20,000 particles in each bin of `edges`."""
    return Halo(0.5, 0.75, inner=0.02, outer=3).sample(250_000, np.random.default_rng(1))


@pytest.fixture(scope="session")
def sparse(rich):
    return rich[:10_000]


@pytest.fixture(scope="session")
def edges():
    return np.geomspace(0.3, 1.2, 5)
