import numpy as np
import pytest

import gasshapes as gs


@pytest.fixture(scope="session")
def haloes():
    return gs.mock_catalog(1200, seed=1)


@pytest.fixture(scope="session")
def new_haloes():
    return gs.mock_catalog(4000, seed=2)


@pytest.fixture(scope="session")
def model(haloes):
    return gs.train(haloes, bins=[2, 14, 17, 22], workers=1)


@pytest.fixture(scope="session")
def finder_model(haloes):
    return gs.train(haloes, features="finder", bins=[14, 20], workers=1)


@pytest.fixture
def make_table():
    """Return a function that makes a plain table in which y = x0 + x1 x2 / 2 + noise."""

    def make(count, seed=0, noise=0.3):
        random = np.random.default_rng(seed)
        x = random.normal(size=(3, count))
        y = x[0] + x[1] * x[2] / 2 + noise * random.normal(size=count)
        return gs.Catalog.from_columns({"x0": x[0], "x1": x[1], "x2": x[2], "y": y})

    return make
