import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gasshapes.cosmology import Cosmology
from gasshapes.properties.accretion import (
    accretion_intervals,
    accretion_rates,
    dynamical_time,
    formation_time,
)

TNG = Cosmology(0.6774, 0.3089, 0.6911)
SCALE_FACTORS = np.geomspace(0.05, 1, 60)


def test_dynamical_times_equal_colossus():
    from colossus.cosmology import cosmology
    from colossus.halo.mass_so import dynamicalTime

    oracle = cosmology.setCosmology(
        "tng",
        flat=True,
        H0=67.74,
        Om0=0.3089,
        Ob0=0.0486,
        sigma8=0.8,
        ns=0.96,
        relspecies=False,
        persistence="",
    )
    starts, ends = accretion_intervals(1.0, TNG)
    expected = dynamicalTime(1 / ends - 1, "200c", "crossing")
    np.testing.assert_allclose(ends, [0.5, 0.6, 0.7, 0.8, 0.9])
    np.testing.assert_allclose(dynamical_time(ends, TNG), expected, rtol=1e-4)
    np.testing.assert_allclose(oracle.age(1 / ends - 1) - oracle.age(1 / starts - 1), expected, rtol=1e-3)


@given(power=st.floats(-2, 5), now=st.floats(0.3, 1), seed=st.integers(0, 1000))
def test_a_power_law_gives_its_power_across_gaps_and_satellite_rows(power, now, seed):
    a, rng = now * SCALE_FACTORS, np.random.default_rng(seed)
    masses = np.tile(1e14 * a**power, (4, 1))
    masses[:, 1:-1] *= rng.choice([1, np.nan, 0], (4, len(a) - 2))
    np.testing.assert_allclose(accretion_rates(a, masses, TNG), power, atol=1e-9)
    if power > 0.3:
        np.testing.assert_allclose(formation_time(a, masses, 0.5), now * 0.5 ** (1 / power))


def test_formation_is_the_first_crossing_despite_mass_loss():
    a, masses = np.array([0.1, 0.4, 0.5, 0.6, 0.8, 1]), np.array([0.25, 1, 0.3, 0.4, 1.5, 1])
    assert formation_time(a, masses, 0.5) == pytest.approx(0.2)


def test_a_branch_too_short_is_missing():
    masses = np.where(SCALE_FACTORS > 0.58, SCALE_FACTORS, np.nan)
    np.testing.assert_allclose(accretion_rates(SCALE_FACTORS, masses, TNG), [np.nan, np.nan, np.nan, 1, 1])
    assert np.isnan(formation_time(SCALE_FACTORS, masses, 0.5))
    assert formation_time(SCALE_FACTORS, masses, 0.7) == pytest.approx(0.7)


@pytest.mark.parametrize(("a", "masses"), [([1.0], [[1e14]]), ([0.1, 0.5, 1], [[np.nan] * 3])])
def test_no_history_is_missing(a, masses):
    assert np.isnan(accretion_rates(np.array(a), np.array(masses), TNG)).all()
    assert np.isnan(formation_time(np.array(a), np.array(masses), 0.5)).all()
