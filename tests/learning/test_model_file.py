import io
import json
import zipfile

import numpy as np
import pytest

import gasshapes as gs
from gasshapes.learning.model_file import MAX_MEMBER_BYTES

BOOSTER = "fits/0/predictor/booster.json"
TREES = "fits/0/predictor/trees"


@pytest.fixture(scope="module")
def stored(haloes, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.model"
    gs.train(haloes[:100], "s_gas", "finder", "paper", {"n_estimators": 5}, bins=[20]).write(path)
    return path


def edited(stored, folder, name, change):
    """Return a copy of a model file in which one member has been changed."""
    with zipfile.ZipFile(stored) as source, zipfile.ZipFile(folder / "edited.model", "w", 8) as copy:
        for member in source.namelist():
            copy.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return folder / "edited.model"


def in_json(change):
    def edit(content):
        change(document := json.loads(content))
        return json.dumps(document)

    return edit


def at_root(value):
    def change(content):
        values = np.load(io.BytesIO(content))
        return as_array(np.append(value, values[1:]))(content)

    return change


def as_array(values):
    np.save(buffer := io.BytesIO(), values)
    return lambda _: buffer.getvalue()


def test_a_model_read_back_paints_the_same(model, new_haloes, tmp_path):
    model.write(tmp_path / "dm.model")
    again = gs.read_model(tmp_path / "dm.model")
    assert again.describe() == model.describe() and again.meta.synthetic
    for mode in ("mean", "matched", "sample"):
        first, second = (gs.paint(item, new_haloes[:50], mode, line_of_sight="x") for item in (model, again))
        for name in first.columns:
            np.testing.assert_array_equal(first[name], second[name])
    assert [path.name for path in tmp_path.iterdir()] == ["dm.model"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.json", in_json(lambda model: model.update(format_version=2)), "newer gasshapes"),
        ("model.json", in_json(lambda model: model.pop("fits")), "damaged"),
        ("model.json", in_json(lambda model: model["fits"][0]["predictor"].update(offset=0.5)), "no longer"),
        (
            "model.json",
            in_json(lambda model: model["features"]["quantities"][0].update(length=10**9)),
            "at most",
        ),
        ("model.json", lambda _: "[" * 100_000, "damaged"),
        (f"{TREES}/left.npy", at_root(0), "damaged"),
        (f"{TREES}/left.npy", at_root(1.5), "damaged"),
        (f"{TREES}/right.npy", at_root(10**6), "damaged"),
        (f"{TREES}/feature.npy", at_root(10**6), "damaged"),
        (f"{TREES}/roots.npy", at_root(-5), "damaged"),
        (BOOSTER, lambda _: bytes(MAX_MEMBER_BYTES + 1), "over the limit"),
        ("standardiser/precision.npy", as_array(np.eye(2)), "damaged"),
        ("features/lowest.npy", as_array(np.array([print], dtype=object)), "damaged"),
    ],
)
def test_an_edited_model_is_refused_by_name(stored, tmp_path, name, change, cause):
    with pytest.raises(gs.InputError, match=f"edited.model.*{cause}"):
        gs.read_model(edited(stored, tmp_path, name, change))


def test_trees_that_are_too_deep_are_refused(stored, monkeypatch):
    monkeypatch.setattr("gasshapes.learning.trees.MAX_DEPTH", 1)
    with pytest.raises(gs.InputError, match=r"small\.model.*deeper than the limit"):
        gs.read_model(stored)


def test_a_cut_or_corrupted_model_is_refused_or_unharmed(stored, haloes, tmp_path):
    content, path = stored.read_bytes(), tmp_path / "bad.model"
    expected = gs.read_model(stored).predict(haloes[:5])["s_gas"]
    for place in range(0, len(content), len(content) // 60):
        path.write_bytes(content[:place])
        with pytest.raises(gs.InputError, match=r"bad\.model"):
            gs.read_model(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        try:
            np.testing.assert_array_equal(gs.read_model(path).predict(haloes[:5])["s_gas"], expected)
        except gs.InputError as error:
            assert "bad.model" in str(error)
