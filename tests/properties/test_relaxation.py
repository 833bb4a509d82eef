import numpy as np
import pytest

from gasshapes.properties.relaxation import mass_moments, offset_from_moments, surface_pressure


def center_offset(species, rvir):
    return offset_from_moments(np.sum([mass_moments(*points, rvir) for points in species], axis=0), rvir)


def test_offset_weighs_all_species_inside_rvir():
    dm = tuple(np.float32([[0, 30, 500], [0, 0, 0], [0, 0, 0], [1, 2, 50]]))
    gas = tuple(np.float32([[0], [80], [0], [1]]))
    assert center_offset([dm, gas], 100.0) == pytest.approx(np.hypot(60, 80) / 4 / 100)


def test_pressure_equals_its_definition_in_any_frame(nfw):
    x, y, z, mass = nfw(20_000, extent=2)
    velocity = np.random.default_rng(1).normal(0, 300, (3, len(x))) + 0.4 * np.abs(x)
    r = np.linalg.norm([x, y, z], axis=0)
    relative = velocity - velocity[:, r < 1000].mean(axis=1, keepdims=True)
    expected = 1e9 * (relative[:, (r >= 800) & (r < 1000)] ** 2).sum() / (4 * np.pi * (1000**3 - 800**3))
    for frame in (0, 5000):
        moved = (velocity + frame).astype(np.float32)
        assert surface_pressure(x, y, z, mass, *moved, 1000.0) == pytest.approx(expected, rel=1e-5)


def test_nothing_to_measure_is_missing(nfw):
    x, y, z, mass = nfw(100, extent=0.5)
    assert np.isnan(surface_pressure(x, y, z, mass, x, y, z, 1000.0))
    assert np.isnan(center_offset([nfw(0)], 1000.0))
    assert np.isnan(center_offset([(x, y, z, mass)], np.nan))
