import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.shapes import random_rotation

from gasshapes import InputError, misalignment, shapes_from_tensors


def test_every_layout_and_kind_gives_the_same_ellipsoid(rng):
    axes = random_rotation(rng)
    tensor = axes.T @ np.diag([1, 0.8**2, 0.5**2]) @ axes * 1e20
    packed = tensor[[0, 1, 1, 2, 2, 2], [0, 0, 1, 0, 1, 2]]
    for shapes in (
        shapes_from_tensors([tensor] * 3),
        shapes_from_tensors([tensor.ravel()] * 2),
        shapes_from_tensors([packed] * 2, order="xx, yx, yy, zx, zy, zz"),
        shapes_from_tensors([np.trace(tensor) * np.eye(3) - tensor], kind="inertia"),
    ):
        assert_allclose([shapes.s[0], shapes.q[0]], [0.5, 0.8])
        assert_allclose(np.abs(shapes.axes[0] @ axes.T), np.eye(3), atol=1e-9)


def test_tensors_of_no_solid_body_give_nan():
    shapes = shapes_from_tensors([np.zeros((3, 3)), np.diag([1, 1, 0]), np.full((3, 3), np.nan), np.eye(3)])
    assert_allclose(shapes.s, [np.nan, np.nan, np.nan, 1])
    assert np.isnan(shapes.axes[:3]).all()


@pytest.mark.parametrize(
    ("tensors", "message"), [(np.ones((2, 6)), "order"), (np.ones((2, 5)), "shape"), (np.tri(3), "symmetric")]
)
def test_unclear_tensors_are_refused(tensors, message):
    with pytest.raises(InputError, match=message):
        shapes_from_tensors(tensors)


def test_misalignment_ignores_signs_and_keeps_failures():
    cos, sin = np.cos(np.radians(150)), np.sin(np.radians(150))
    turned = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    assert_allclose(misalignment(np.eye(3), [turned, -np.eye(3), turned * np.nan]), [30, 0, np.nan])
