"""The controls must stay quiet when nothing is there, and speak when something is."""

import numpy as np
import pytest

import gasshapes as gs
from gasshapes.analysis.tables import select

HALOES = 600


def table(**columns):
    return gs.Catalog.from_columns(columns)


def study(catalog, *arguments):
    return gs.study(catalog, *arguments, recipe="paper", parameters={"n_estimators": 40, "max_depth": 3})


def test_useless_features_stay_within_the_noise():
    features = np.random.default_rng(1).normal(size=(13, HALOES))
    columns = {f"useless{index}": values for index, values in enumerate(features[2:])}
    result = study(table(driver=features[0], y=features[0] + features[1], **columns), "y")
    assert select(result.importance, above_noise=True)["feature"].tolist() == ["driver"]
    useless = result.importance[1:]
    assert 1 / 3 < useless["importance"].max() / useless["floor"][0] < 3
    assert select(result.accuracy, recipe="paper")["beats_mean"][0]


def test_features_that_cancel_are_marked():
    common, difference, alone, noise = np.random.default_rng(2).normal(size=(4, HALOES))
    catalog = table(
        a=common, b=common + 0.2 * difference, alone=alone, y=alone + 0.5 * difference + 0.3 * noise
    )
    ranking = gs.study(catalog, "y").importance
    assert ranking["feature"][-1] == "alone"
    assert set(select(ranking, cancelled=True)["feature"]) == {"a", "b"}
    assert ranking["feature"][np.argmax(ranking["net"])] == "alone"


@pytest.mark.parametrize(("particles", "slope", "suspect"), [(100, 0, True), (1e5, 0.05, False)])
def test_mass_is_suspect_only_where_counts_could_explain_it(particles, slope, suspect):
    random = np.random.default_rng(3)
    log_mass = random.uniform(0, 2, HALOES)
    counts = particles * 10**log_mass
    errors = 1 / np.sqrt(counts)
    measured = 0.6 + slope * log_mass - errors + random.normal(0, np.hypot(errors / 2, 0.02))
    shape = {"s_gas_500c": measured, "s_gas_500c_error": errors, "count_gas_500c": counts}
    result = study(table(m500c=1e13 * 10**log_mass, c_vir=random.uniform(3, 9, HALOES), **shape))
    row = result.resolution[0]
    assert (row["mass_rank"], row["suspect"]) == (1, suspect)
    assert row["count_mass_spearman"] == pytest.approx(1)
    floor = np.median(result.test["s_gas_500c_error"])
    assert result.accuracy["measurement_error"][0] == pytest.approx(floor)
