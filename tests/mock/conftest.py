import pytest

import gasshapes as gs


@pytest.fixture(scope="session")
def universe(tmp_path_factory):
    """A small mock in 17 files, some empty; its `output` folder."""
    return gs.make_mock(
        tmp_path_factory.mktemp("mock"), haloes=12, particles=6e5, seed=3, files=17, workers=1
    )
