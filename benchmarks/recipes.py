"""Accuracy, calibration and training time of the default recipe beside the paper's.

python benchmarks/recipes.py [--table tng300_haloes.csv]
"""

import argparse
import logging
import time

import numpy as np
from scipy.stats import ks_2samp
from timing import print_table

import gasshapes as gs

TABLE_FEATURES = "M200,s_DM,q_DM,c200c,c200c_NoSubs,NFW_chi2,NFW_chi2_NoSubs,z_form,sigma_DM_3D"
TARGETS = ["s_gas", "q_gas"]


def timed_training(catalog, features, recipe, **options):
    start = time.process_time()
    model = gs.train(catalog, TARGETS, features, recipe, workers=1, **options)
    return model, time.process_time() - start


def out_of_fold(table, repeat):
    """Return every halo's predictions from models that did not see it, and the time that training took."""
    fold = np.random.default_rng(100 + repeat).permutation(len(table)) % 5
    columns, seconds = {}, {"paper": 0.0, "default": 0.0}
    for k in range(5):
        test, models = table[fold == k], {}
        for recipe in seconds:
            models[recipe], spent = timed_training(table[fold != k], TABLE_FEATURES, recipe)
            seconds[recipe] += spent
        found = models["default"].intervals(test)
        for target in TARGETS:
            found[f"{target} paper"] = models["paper"].predict(test)[target]
            for mode in ("mean", "matched", "sample"):
                found[f"{target} default, {mode}"] = gs.paint(models["default"], test, mode)[target]
        for name, values in found.items():
            columns.setdefault(name, np.empty(len(table)))[fold == k] = values
    return columns, seconds


def real_table(path, repeats):
    table = gs.read_catalog(path, mass="M200")
    runs, seconds = zip(*(out_of_fold(table, repeat) for repeat in range(repeats)), strict=True)
    found = {name: np.array([run[name] for run in runs]) for name in runs[0]}
    accuracy, coverage = [], []
    thirds = np.argsort(np.argsort(table["M200"])) * 3 // len(table)
    for target in TARGETS:
        actual, rmse = table[target], {}
        for kind in ("paper", "default, mean", "default, matched", "default, sample"):
            values = found[f"{target} {kind}"]
            rmse[kind] = np.sqrt(np.mean((values - actual) ** 2))
            row = {"target": target, "model": kind, "RMSE": f"{rmse[kind]:.4f}"}
            row["below paper"] = f"{1 - rmse[kind] / rmse['paper']:.1%}"
            row["KS"] = f"{np.mean([ks_2samp(run, actual).statistic for run in values]):.3f}"
            accuracy.append(row)
        for level in (68, 95):
            inside = (found[f"{target}_low{level}"] <= actual) & (actual <= found[f"{target}_high{level}"])
            row = {"target": target, "interval": f"{level} %", "all": f"{inside.mean():.1%}"}
            for third, name in enumerate(("lightest third", "middle third", "heaviest third")):
                row[name] = f"{inside[:, thirds == third].mean():.1%}"
            coverage.append(row)
    print_table(f"{len(table)} real haloes, 5-fold, {repeats} repeats", accuracy)
    print(
        f"\nTwo samples of this size differ by a KS distance of up to {1.36 * (2 / len(table)) ** 0.5:.3f}."
    )
    print_table("Coverage of the default recipe's intervals", coverage)
    speedup = sum(run["paper"] for run in seconds) / sum(run["default"] for run in seconds)
    print(f"\nThe default trains {speedup:.1f} times faster than the paper's recipe.")


def residuals(catalog, mean):
    return np.hstack([catalog[target] - mean[target] for target in TARGETS])


def mock_profiles(features):
    train, test = gs.mock_catalog(2038, seed=1), gs.mock_catalog(10_000, seed=2)
    default, default_seconds = timed_training(train, features, "default")
    paper, paper_seconds = timed_training(train, features, "paper")
    scores = gs.evaluate(default, test, intervals=True)
    gain = 1 - scores["rmse"] / gs.evaluate(paper, test)["rmse"]
    mean = default.predict(test)
    drawn, actual = residuals(gs.paint(default, test, "sample"), mean), residuals(test, mean)
    scatter = drawn.std(axis=0) / actual.std(axis=0)
    return {
        "features": features,
        "RMSE below paper": f"{gain.min():.1%} to {gain.max():.1%}",
        "68 % covers": f"{scores['coverage68'].min():.1%} to {scores['coverage68'].max():.1%}",
        "95 % covers": f"{scores['coverage95'].min():.1%} to {scores['coverage95'].max():.1%}",
        "drawn / true scatter": f"{scatter.min():.2f} to {scatter.max():.2f}",
        "worst error in a correlation": f"{np.abs(np.corrcoef(drawn.T) - np.corrcoef(actual.T)).max():.3f}",
        "training, default (s)": default_seconds,
        "paper (s)": paper_seconds,
        "ratio": paper_seconds / default_seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", help="the TNG300 halo table of github.com/afarahi/kllr")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--features", nargs="*", default=["dm", "dm+potential", "finder"])
    arguments = parser.parse_args()
    logging.getLogger("gasshapes").setLevel(logging.ERROR)
    gs.train(gs.mock_catalog(100), bins=[0])  # so that imports and compilation are not timed
    if arguments.table:
        real_table(arguments.table, arguments.repeats)
    if arguments.features:
        rows = [mock_profiles(features) for features in arguments.features]
        print_table("Synthetic profiles: S and Q at 25 radii, 2,038 training and 10,000 test haloes", rows)


if __name__ == "__main__":
    main()
