import numpy as np
import pytest

from gasshapes.properties.concentration import nfw_concentration


@pytest.mark.parametrize("concentration", [2, 6, 30])
def test_recovers_the_concentration_whatever_lies_outside(nfw, concentration):
    halo = nfw(300_000, concentration, extent=3)
    assert nfw_concentration(*halo, 1000.0, 0.0) == pytest.approx(concentration, rel=0.02)


@pytest.mark.parametrize("concentration", [4, 10])
def test_is_unbiased_with_300_particles(nfw, concentration):
    fits = [nfw_concentration(*nfw(300, concentration, seed=seed), 1000.0, 0.0) for seed in range(500)]
    errors = np.log(np.array(fits) / concentration)
    assert np.isfinite(errors).all()
    assert abs(errors.mean()) < 0.025
    assert errors.std() < 0.22


def test_ignores_the_softened_core(nfw):
    x, y, z, mass = nfw(200_000, 15)
    cored = [values[x * x + y * y + z * z > 50**2] for values in (x, y, z, mass)]
    assert nfw_concentration(*cored, 1000.0, 20.0) == pytest.approx(15, rel=0.04)
    assert nfw_concentration(*cored, 1000.0, 0.0) < 12


def test_does_not_depend_on_units(nfw):
    x, y, z, mass = nfw(3000)
    scaled = nfw_concentration(x / 1024, y / 1024, z / 1024, mass * np.float32(1e-10), 1000 / 1024, 0.0)
    assert scaled == pytest.approx(nfw_concentration(x, y, z, mass, 1000.0, 0.0), rel=1e-3)


def test_is_missing_when_unconstrained(nfw):
    uniform = np.random.default_rng(0).uniform(-1000, 1000, (3, 5000)).astype(np.float32)
    assert np.isnan(nfw_concentration(*uniform, np.ones(5000, np.float32), 1000.0, 0.0))
    for count in (0, 1, 5):
        assert np.isnan(nfw_concentration(*nfw(count), 1000.0, 0.0))
    for rvir, softening in [(1000.0, 300.0), (1000.0, 400.0), (0.0, 0.0), (np.nan, 1.0)]:
        assert np.isnan(nfw_concentration(*nfw(1000), rvir, softening))
