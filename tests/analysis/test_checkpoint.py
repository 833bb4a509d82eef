"""An interrupted study continues, and trusts nothing stale or damaged."""

import pickle
from concurrent.futures import Executor, Future

import numpy as np
import pytest

import gasshapes as gs


class Remote(Executor):
    """Sends tasks and results through pickle, as MPI and Dask do, and is interrupted after some."""

    def __init__(self, most=np.inf):
        self.most, self.done = most, 0

    def submit(self, function, *arguments):
        future = Future()
        if self.done < self.most:
            self.done += 1
            function, arguments = pickle.loads(pickle.dumps((function, arguments)))
            future.set_result(pickle.loads(pickle.dumps(function(*arguments))))
        else:
            future.set_exception(KeyboardInterrupt())
        return future


@pytest.fixture
def catalog():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    return gs.Catalog.from_columns({"spin": x, "age": x**2, "t": x + noise})


def run(catalog, folder, executor=None, **options):
    options = {"recipe": "paper", "parameters": {"n_estimators": 5}} | options
    result = gs.study(catalog, "t", checkpoint=folder, executor=executor, **options)
    return [
        table.pformat(max_lines=-1, max_width=-1)
        for table in (result.accuracy, result.importance, result.matching)
    ]


def test_resuming_does_only_the_rest_and_gives_the_same(catalog, tmp_path):
    whole, rest = Remote(), Remote()
    expected = run(catalog, None, whole)
    with pytest.raises(KeyboardInterrupt):
        run(catalog, tmp_path, Remote(most=5))
    cut, flipped, *_ = sorted(tmp_path.iterdir())
    cut.write_bytes(cut.read_bytes()[:200])
    content = bytearray(flipped.read_bytes())
    content[220] ^= 1
    flipped.write_bytes(content)
    assert run(catalog, tmp_path, rest) == expected == run(catalog, None)
    assert rest.done == whole.done - 3


@pytest.mark.parametrize("change", ["value", "seed", "parameters"])
def test_changed_inputs_or_settings_start_afresh(catalog, tmp_path, change):
    (tmp_path / "mine.npz").write_text("kept")
    before, count = run(catalog, tmp_path), len(list(tmp_path.iterdir()))
    options = {"seed": {"seed": 2}, "parameters": {"parameters": {"n_estimators": 6}}}.get(change, {})
    catalog["t"][7] += change == "value"
    assert run(catalog, tmp_path, **options) == run(catalog, None, **options) != before
    assert len(list(tmp_path.iterdir())) == count
    assert (tmp_path / "mine.npz").read_text() == "kept"
