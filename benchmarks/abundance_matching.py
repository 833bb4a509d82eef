"""Abundance matching without reshuffling against halotools, on a table of real haloes.

Usage: python benchmarks/abundance_matching.py tng300_haloes.csv
"""

import sys

import numpy as np
from halotools.empirical_models import conditional_abunmatch
from scipy.stats import ks_2samp, spearmanr
from timing import print_table

import gasshapes as gs


def main(path):
    haloes = gs.read_catalog(path, mass="M200")
    ours, theirs = np.empty((2, len(haloes)))
    folds = np.random.default_rng(1).permutation(len(haloes)) % 5
    for fold in range(5):
        train, test = haloes[folds != fold], folds == fold
        model = gs.AbundanceMatching.fit(train, "s_Gas", "s_DM", reshuffle=False, window=101)
        ours[test] = model.apply(haloes[test])
        theirs[test] = conditional_abunmatch(
            haloes["M200"], haloes["s_DM"], train["M200"], train["s_Gas"], 101
        )[test]
    rows = [
        {
            "code": name,
            "RMSE": float(np.sqrt(np.mean((values - haloes["s_Gas"]) ** 2))),
            "KS": ks_2samp(values, haloes["s_Gas"]).statistic,
            "rank correlation with halotools": spearmanr(values, theirs).statistic,
            "rms difference from halotools": float(np.sqrt(np.mean((values - theirs) ** 2))),
        }
        for name, values in (("gasshapes", ours), ("halotools", theirs))
    ]
    print_table("Abundance matching of s_Gas to s_DM at fixed M200, five folds", rows)


if __name__ == "__main__":
    main(sys.argv[1])
