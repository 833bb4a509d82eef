"""Exact SHAP against shap and woodelf-explainer, on one thread, with the whole background."""

import time

import numpy as np
import pandas as pd
import shap
import xgboost
from threadpoolctl import threadpool_limits
from timing import best_time, print_table
from woodelf import WoodelfExplainer

import gasshapes as gs

CASES = [
    # rows, background, features, trees, depth
    (510, 2038, 139, 300, 5),
    (50, 200, 9, 50, 3),
    (5100, 20380, 139, 300, 5),
    (510, 2038, 139, 30, 10),
]
SHAP_ROWS = 20  # shap's cost is proportional to the rows, so it is timed on this many and scaled


def compare(rows, background, features, trees, depth):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows + background, features)).astype(np.float32)
    y = 0.7 + 0.05 * (x[:, 0] * x[:, 1] + np.sin(x[:, 2]) + rng.normal(size=len(x)))
    frame = pd.DataFrame(x, columns=[f"f{index}" for index in range(features)])
    test, train = frame[:rows], frame[rows:]
    model = xgboost.XGBRegressor(n_estimators=trees, max_depth=depth, learning_rate=0.1, n_jobs=1)
    model.fit(train, y[rows:])

    values = gs.tree_shap(model, test, train)
    ours = best_time(lambda: gs.tree_shap(model, test, train), 5)
    woodelf = best_time(lambda: WoodelfExplainer(model, train).shap_values(test), 2)
    explainer = shap.TreeExplainer(model, shap.maskers.Independent(train, max_samples=background))
    start = time.perf_counter()
    expected = explainer.shap_values(test[:SHAP_ROWS], check_additivity=False)
    theirs = (time.perf_counter() - start) * rows / SHAP_ROWS
    return {
        "rows × background × features": f"{rows} × {background} × {features}",
        "trees × depth": f"{trees} × {depth}",
        "gasshapes (s)": ours,
        "woodelf / gasshapes": woodelf / ours,
        "shap / gasshapes": round(theirs / ours),
        "largest difference from shap": float(np.abs(values[:SHAP_ROWS] - expected).max()),
    }


def main():
    with threadpool_limits(1):
        print_table("Exact SHAP, one thread, synthetic data", [compare(*case) for case in CASES])


if __name__ == "__main__":
    main()
