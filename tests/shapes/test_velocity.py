import numpy as np
import pytest
from numpy.testing import assert_allclose

from gasshapes import InputError, velocity_profile


def test_it_is_the_weighted_covariance_in_each_shell(sparse, edges, rng):
    radius, masses = np.linalg.norm(sparse, axis=1), rng.uniform(1, 3, len(sparse))
    velocities = rng.normal(size=sparse.shape) * [100, 300, 200] + 1000 * radius[:, None] ** [0, 0, 0.2]
    fit = velocity_profile(sparse, velocities, edges, masses)
    for bin in range(4):
        inside = (radius >= edges[bin]) & (radius < edges[bin + 1])
        values, vectors = np.linalg.eigh(np.cov(velocities[inside].T, aweights=masses[inside], ddof=0))
        assert_allclose(fit.dispersion[bin], np.sqrt(values[::-1]), rtol=1e-4)
        assert_allclose(np.abs(fit.axes[bin] @ vectors[:, ::-1]), np.eye(3), atol=1e-3)
        assert fit.count[bin] == inside.sum()
    assert (np.abs(fit.s - 1 / 3) < 4 * fit.s_error).all()


def test_its_error_is_its_scatter(sparse, rng):
    fits = [
        velocity_profile(sparse[:1000], rng.normal(size=(1000, 3)) * [1, 2, 3], [0, 9]) for _ in range(200)
    ]
    assert np.std([fit.s for fit in fits]) == pytest.approx(np.mean([fit.s_error for fit in fits]), rel=0.15)


def test_failed_shells_say_why(sparse, rng):
    fit = velocity_profile(sparse, rng.normal(size=sparse.shape), [0, 1e-3, 1, 2], complete_radius=1)
    assert list(fit.status) == ["empty", "ok", "incomplete"]
    assert np.isnan(fit.dispersion[[0, 2]]).all()
    assert np.isnan(velocity_profile(sparse, np.ones_like(sparse), [0, 1]).s).all()
    assert velocity_profile([], [], [0, 1]).status[0] == "empty"


def test_bad_velocities_are_refused(sparse):
    for velocities in (sparse[1:], sparse * np.nan):
        with pytest.raises(InputError, match="velocities"):
            velocity_profile(sparse, velocities, [0, 1])
