import numpy as np
import pytest

import gasshapes as gs


def test_scores_equal_a_direct_calculation(model, haloes, new_haloes):
    test = new_haloes[np.arange(500)]
    test["s_gas"][:100, 14] = np.nan
    row = gs.evaluate(model, test)[1]
    actual = test["s_gas"][100:, 14]
    assert (row["target"], row["bin"], row["count"], row["held_out"]) == ("s_gas", 14, 400, True)
    assert row["radius"] == pytest.approx(haloes.radii[14])
    assert row["rmse"] == pytest.approx(
        np.mean((model.predict(test)["s_gas"][100:, 14] - actual) ** 2) ** 0.5
    )
    assert row["rmse_mean"] == pytest.approx(np.mean((haloes["s_gas"][:, 14].mean() - actual) ** 2) ** 0.5)


def test_training_haloes_never_pass_as_held_out(make_table, tmp_path, caplog):
    table = make_table(200)
    train, test = table.split()
    model = gs.train(train, "y", "x0,x1,x2")
    table[::-1].write(tmp_path / "all.csv")
    (mixed,) = gs.evaluate(model, gs.read_catalog(tmp_path / "all.csv"))
    assert (mixed["count"], mixed["rmse"]) == (40, pytest.approx(gs.evaluate(model, test)["rmse"][0]))
    assert "Left out 160 of 200" in caplog.text
    assert not gs.evaluate(model, train)["held_out"][0]


def test_intervals_cover_in_every_third_of_mass_and_widen_with_the_scatter(model, new_haloes):
    bounds, bins = model.intervals(new_haloes), [2, 14, 17, 22]
    actual = new_haloes["s_gas"][:, bins]
    for level, tolerance in ((68, 0.04), (95, 0.025)):
        low, high = (bounds[f"s_gas_{side}{level}"][:, bins] for side in ("low", "high"))
        for third in np.array_split(np.argsort(new_haloes["m500c"]), 3):
            assert ((low <= actual) & (actual <= high))[third].mean() == pytest.approx(
                level / 100, abs=tolerance
            )
    errors = (model.predict(new_haloes)["s_gas"][:, bins] - actual)[np.argsort((high - low)[:, -1]), -1]
    assert errors[-1000:].std() > 1.3 * errors[:1000].std()


def test_training_haloes_are_recognised_when_one_target_is_blank(model, haloes):
    blank = haloes[:200].with_meta()
    blank["s_gas"] = np.full_like(blank["s_gas"], np.nan)
    assert not gs.evaluate(model, blank).meta["held_out"]


def test_a_dark_run_is_named_as_such(model, new_haloes, caplog):
    gs.evaluate(model, new_haloes[:20].with_meta(run="dark"))
    assert "predictions are biased" in caplog.text
    with pytest.raises(gs.InputError, match="no s_gas to score against"):
        gs.evaluate(model, gs.mock_catalog(20, dark=True))


def test_frames_serve_wherever_catalogues_do(make_table):
    table = make_table(100)
    frame, model = table.table.to_pandas(), gs.train(table, "y", "x0,x1")
    np.testing.assert_array_equal(model.predict(frame)["y"], model.predict(table)["y"])
    matched = [gs.AbundanceMatching.fit(form, "y", "x0", "x1").apply(form) for form in (frame, table)]
    np.testing.assert_array_equal(*matched)
