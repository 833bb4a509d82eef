import numpy as np
import pytest
from scipy.stats import ks_2samp, spearmanr

import gasshapes as gs


def trend(mass):
    return 0.8 - 0.1 * (np.log10(mass) - 13)


def population(count, seed, pearson=0.6):
    """Synthetic haloes with a steep mass function, and a trend with mass in both properties."""
    rng = np.random.default_rng(seed)
    mass = 10 ** (13 + rng.exponential(0.35, count))
    first, second = rng.normal(size=(2, count))
    target = trend(mass) + 0.03 * (pearson * first + np.sqrt(1 - pearson**2) * second)
    return gs.Catalog.from_columns({"m500c": mass, "x": trend(mass) + 0.05 * first, "y": target})


def at_fixed_mass(catalog, values):
    return spearmanr(catalog["x"] - trend(catalog["m500c"]), values - trend(catalog["m500c"])).statistic


@pytest.mark.parametrize("request_", [-1, -0.7, 0, 0.485, 0.9, 1])
def test_achieves_the_requested_correlation(request_):
    haloes = population(20_000, 2)
    model = gs.AbundanceMatching.fit(population(20_000, 1), "y", "x", correlation=request_)
    assert at_fixed_mass(haloes, model.apply(haloes)) == pytest.approx(request_, abs=0.02)


def test_learns_the_correlation_at_fixed_mass_and_the_distribution():
    train, test = population(5000, 1, -0.6), population(5000, 2, -0.6)
    model = gs.AbundanceMatching.fit(train, "y", "x")
    assert model.correlation == pytest.approx(at_fixed_mass(train, train["y"]), abs=0.02)
    assert ks_2samp(model.apply(test), test["y"]).pvalue > 0.05
    assert gs.AbundanceMatching.fit(train, "y", "x", reshuffle=False).correlation == -1


def test_the_mass_trend_holds_in_the_heaviest_percent():
    biases = []
    for seed in range(10):
        haloes = population(2000, seed)
        predicted = gs.AbundanceMatching.fit(haloes, "y", "x").apply(haloes, seed)
        biases.append((predicted - haloes["y"])[np.argsort(haloes["m500c"])[-20:]].mean())
    assert abs(np.mean(biases)) < 0.006


def test_safe_with_missing_values_and_ties():
    haloes = population(3000, 3)
    haloes["x"], haloes["m500c"] = haloes["x"].round(1), 10 ** np.log10(haloes["m500c"]).round(1)
    haloes["x"][::100], haloes["y"][5::100] = np.nan, np.nan
    predicted = gs.AbundanceMatching.fit(haloes, "y", "x").apply(haloes)
    np.testing.assert_array_equal(np.isnan(predicted), np.isnan(haloes["x"]))
    assert ks_2samp(predicted, haloes["y"], nan_policy="omit").pvalue > 0.05


def test_depends_on_the_seed_and_not_on_row_order():
    haloes, order = population(500, 4), np.random.default_rng(1).permutation(500)
    model, shuffled = (gs.AbundanceMatching.fit(rows, "y", "x") for rows in (haloes, haloes[order]))
    np.testing.assert_array_equal(shuffled.apply(haloes[order], 7), model.apply(haloes, 7)[order])
    assert not np.array_equal(model.apply(haloes, 8), model.apply(haloes, 7))


def test_refuses_other_units_and_too_few_haloes():
    haloes = population(100, 5)
    model = gs.AbundanceMatching.fit(haloes, "y", "x")
    with pytest.raises(gs.InputError, match="Only 10 haloes"):
        gs.AbundanceMatching.fit(haloes[:10], "y", "x")
    haloes.set("m500c", haloes["m500c"], unit="Msun / h")
    with pytest.raises(gs.InputError, match="Convert it"):
        model.apply(haloes)
