import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.shapes import Halo, plain_shape, pynbody_profile

from gasshapes import InputError, ShapeDefinition, shape_profile


@pytest.fixture(scope="module")
def drifting():
    return Halo(lambda r: 0.55 - 0.07 * np.log(r), 0.9, outer=3).sample(30_000, np.random.default_rng(2))


def test_the_pynbody_preset_is_pynbody(drifting, edges):
    ours, theirs = shape_profile(drifting, edges, preset="pynbody"), pynbody_profile(drifting, edges)
    assert_allclose([ours.s, ours.q], [theirs["s"], theirs["q"]], atol=0.002)


def test_the_rockstar_preset_is_the_reduced_enclosed_tensor(drifting):
    plain = plain_shape(drifting, 0, 1, reduced=True, tolerance=0.01, iterations=10)
    fit = shape_profile(drifting, [0, 1], preset="rockstar")
    assert_allclose([fit.s[0], fit.q[0]], [plain.s, plain.q], atol=1e-4)


def test_the_ahf_preset_is_one_tensor_in_a_sphere_satellites_and_all(drifting, rng):
    positions = np.concatenate([drifting, rng.normal([0.6, 0, 0], 0.02, (2000, 3))])
    inside = positions[np.linalg.norm(positions, axis=1) < 1]
    minor, middle, major = np.sqrt(np.linalg.eigvalsh(inside.T @ inside))
    fit = shape_profile(positions, [0, 1], preset="ahf")
    assert_allclose([fit.s[0], fit.q[0]], [minor / major, middle / major], atol=1e-5)


def test_the_text_names_the_definition():
    assert str(ShapeDefinition()) == "adaptive"
    assert str(ShapeDefinition("shell", "reduced", "volume")) == "shell, weighting=reduced, fixed=volume"
    assert [str(ShapeDefinition.preset(name)) for name in ("rockstar", "ahf")] == ["rockstar", "ahf"]


def test_a_definition_can_stand_for_the_method(sparse, edges):
    given = shape_profile(sparse, edges, method=ShapeDefinition("shell", fixed="volume"))
    assert (given.s == shape_profile(sparse, edges, method="shell", fixed="volume").s).all()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": "shel"}, "shel"),
        ({"weighting": "1/r2"}, "1/r2"),
        ({"fixed": "minor"}, "minor"),
        ({"preset": "sublink"}, "sublink"),
        ({"tolerence": 0.1}, "tolerence"),
        ({"tolerance": 0}, "tolerance"),
        ({"tolerance": "0.1"}, "tolerance"),
        ({"iterations": 2.5}, "iterations"),
        ({"preset": "ahf", "method": "shell"}, "ahf"),
        ({"preset": "ahf", "method": ShapeDefinition()}, "preset"),
    ],
)
def test_unknown_options_are_refused(sparse, edges, options, named):
    with pytest.raises(InputError, match=named):
        shape_profile(sparse, edges, **options)
