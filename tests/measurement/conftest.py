import numpy as np
import pytest
from reference.universe import make_universe, write_universe

import gasshapes as gs


@pytest.fixture(scope="package")
def universe():
    return make_universe()


@pytest.fixture(scope="package")
def run(universe, tmp_path_factory):
    """The universe in TNG's layout. Tests must not change it."""
    return write_universe(tmp_path_factory.mktemp("run"), universe, files=3)


@pytest.fixture(scope="package")
def catalog(run):
    return gs.measure(run)


@pytest.fixture(scope="package")
def assert_identical():
    def check(catalog, expected):
        assert catalog.columns == expected.columns
        for name in expected.columns:
            np.testing.assert_array_equal(catalog[name], expected[name], err_msg=name)

    return check
