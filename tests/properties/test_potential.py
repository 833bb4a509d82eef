import numpy as np
import pytest
from reference.potential import equipotential_ratios, multipole_shape
from scipy.spatial.transform import Rotation

from gasshapes.properties.potential import PotentialShape, potential_shapes

RADII = np.array([140.0, 500, 2180])
ROTATION = Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix()


def potential_shape(x, y, z, mass, radii, outer_radius, complete_radius=np.inf):
    """Measure one halo as the second of two, with other particles before and after its own."""
    padded = [np.pad(values, 100, constant_values=7) for values in (x, y, z, mass)]
    ranges = np.array([[0, 100], [100, 100 + len(x)]])
    limits = np.full(2, outer_radius), np.full(2, complete_radius)
    shapes = potential_shapes(*padded, ranges, np.array([radii / 2, radii]), *limits)
    return PotentialShape(*(values[1] for values in vars(shapes).values()))


def test_equals_the_multipoles_summed_particle_by_particle(nfw):
    x, y, z, mass = nfw(20_000, extent=7, stretch=(1, 0.8, 0.6), rotation=ROTATION)
    mass *= np.random.default_rng(1).uniform(0.5, 2, len(x)).astype(np.float32)
    x[0] = y[0] = z[0] = 0
    shape = potential_shape(x, y, z, mass, RADII, 5000.0)
    for k, radius in enumerate(RADII):
        s, q, axes = multipole_shape(np.array([x, y, z], float).T, mass.astype(float), radius, 5000)
        np.testing.assert_allclose([shape.s[k], shape.q[k]], [s, q], rtol=1e-5)
        np.testing.assert_allclose(np.abs(shape.axes[k] @ axes.T), np.eye(3), atol=1e-4)


@pytest.mark.parametrize("stretch", [(1, 0.8, 0.6), (1, 0.5, 0.45)])
def test_agrees_with_the_surfaces_of_the_directly_summed_potential(nfw, stretch):
    x, y, z, mass = nfw(150_000, extent=5, stretch=stretch, rotation=ROTATION)
    shape = potential_shape(x, y, z, mass, RADII, 5000.0)
    for k, radius in enumerate(RADII):
        true = equipotential_ratios(np.array([x, y, z], float).T, mass, ROTATION, radius)
        np.testing.assert_allclose([shape.s[k], shape.q[k]], true, atol=0.015)
    assert np.abs(shape.axes[:, 0] @ ROTATION[0]).min() > 0.998


def test_errors_match_the_scatter_between_realizations(nfw):
    halo = {"extent": 5, "stretch": (1, 0.75, 0.55)}
    shapes = [potential_shape(*nfw(5000, seed=seed, **halo), RADII, 5000.0) for seed in range(150)]
    for ratio in ("s", "q"):
        scatter = np.std([getattr(shape, ratio) for shape in shapes], axis=0)
        error = np.mean([getattr(shape, f"{ratio}_error") for shape in shapes], axis=0)
        np.testing.assert_allclose(error, scatter, rtol=0.25)


@pytest.mark.parametrize(("length", "weight"), [(2.0**-20, 1e10), (2.0**20, 1e-10)])
def test_does_not_depend_on_units(nfw, length, weight):
    x, y, z, mass = nfw(5000, extent=5, stretch=(1, 0.8, 0.6))
    plain = potential_shape(x, y, z, mass, RADII, 5000.0)
    scaled = potential_shape(x * length, y * length, z * length, mass * weight, RADII * length, 5000 * length)
    np.testing.assert_allclose([scaled.s, scaled.s_error], [plain.s, plain.s_error], rtol=1e-5)


def test_failures_are_missing_and_say_why(nfw):
    shape = potential_shape(*nfw(1000), np.array([0.01, 40, 300, 900]), 1000.0, complete_radius=800.0)
    assert list(shape.status) == ["empty", "too_few", "ok", "incomplete"]
    for values in (shape.s, shape.q, shape.s_error, shape.axes[:, 0, 0]):
        assert list(np.isfinite(values)) == [False, False, True, False]
    assert list(potential_shape(*nfw(0), RADII, 5000.0).status) == ["empty"] * 3


def test_a_heavy_clump_at_the_radius_is_no_shape(nfw):
    x, y, z, mass = nfw(1000)
    x[0], y[0], z[0], mass[0] = 520, 0, 0, 1e12
    assert potential_shape(x, y, z, mass, np.array([500.0]), 5000.0).status[0] == "collapsed"
