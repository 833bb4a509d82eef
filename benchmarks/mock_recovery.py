"""How well `measure` recovers the mock's true values, and whether SHAP then finds the planted drivers.

Simulations named on the command line are measured too, to see how closely the global gas shape follows
the shapes of the dark matter and of its potential.
"""

import argparse
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import spearmanr
from timing import print_table

import gasshapes as gs
from gasshapes.columns import EDGES, named_bins

BINS = named_bins(EDGES)
FRACTIONAL = ("c_vir", "p_dm", "rho_dm", "rho_gas")
PROFILES = ("s_dm", "q_dm", "s_gas", "q_gas", "s_potential", "rho_dm", "rho_gas")
GLOBAL = ("s_dm_500c", "q_dm_500c", "s_gas_500c", "q_gas_500c", "s_rockstar", "s_ahf", "s_ahf_200c")
OTHERS = (*GLOBAL, "c_vir", "x_off", "p_dm", "gamma", "a_50", "a_70")


def measure_mock(haloes, particles, workers, **options):
    """Return the measured catalogue and the true one, row for row."""
    with TemporaryDirectory() as folder:
        output = gs.make_mock(folder, haloes, particles, workers=workers, **options)
        measured = gs.measure(output, workers=workers)
        return measured, gs.read_catalog(output.parent / "truth.h5")[measured["halo_id"]]


def errors(measured, truth):
    """Return the mean and rms error of each quantity, as text."""
    cases = {f"{name}, {place}": (name, index) for name in PROFILES for place, index in BINS.items()}
    cases |= {name: (name, ...) for name in OTHERS}
    texts = {}
    for title, (name, index) in cases.items():
        got, true = measured[name].T[index], truth[name].T[index]
        error = got / true - 1 if name in FRACTIONAL else got - true
        style = ".1%" if name in FRACTIONAL else ".4f"
        text = f"{np.nanmean(error):+{style}} / {np.sqrt(np.nanmean(error**2)):{style}}"
        missing = np.isnan(error).mean()
        texts[title] = f"{text} ({missing:.1%} missing)" if missing else text
    return texts


def drivers(measured, workers):
    """Return the two features that SHAP ranks first for S_gas at the inner and outer radius."""
    train, test = measured.split()
    bins = {place: BINS[place] for place in ("inner", "outer")}
    model = gs.train(train, ["s_gas"], "everything", bins=list(bins.values()), workers=workers)
    explanation = gs.explain(model, test, background=train)
    return {
        place: ", ".join(f"{row[0]} {row[1]:.3f}" for row in explanation["s_gas", index].importance()[:2])
        for place, index in bins.items()
    }


def tracers(path, workers, haloes=40):
    """Return rank correlations with the global gas shape, over a simulation's heaviest haloes."""
    catalog = gs.measure(path, min_m500c=1e12, workers=workers)
    catalog = catalog[np.argsort(-catalog["m500c"])[:haloes]]
    candidates = {"s_dm_500c": catalog["s_dm_500c"]}
    for index in (10, 12, 14, 16):
        candidates[f"s_potential({catalog.radii[index]:.2g})"] = catalog["s_potential"][:, index]
    usable = np.isfinite([catalog["s_gas_500c"], *candidates.values()]).all(axis=0)
    gas = catalog["s_gas_500c"][usable]
    ranks = {name: f"{spearmanr(gas, s[usable]).statistic:.2f}" for name, s in candidates.items()}
    return {"simulation": catalog.meta.name, "haloes": usable.sum(), **ranks}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulations", nargs="*")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    workers = arguments.workers

    fine, demo = measure_mock(30, 3e7, workers), measure_mock(300, 1.5e7, workers)
    fine_errors, demo_errors = errors(*fine), errors(*demo)
    print_table(
        "Measured minus true on synthetic haloes: mean / rms",
        [
            {"quantity": name, "30 haloes, 3e7 particles": text, "300 haloes, 1.5e7": demo_errors[name]}
            for name, text in fine_errors.items()
        ],
    )
    swapped, _ = measure_mock(300, 1.5e7, workers, swap_drivers=True)
    print_table(
        "SHAP's first two features for S_gas, on 300 measured synthetic haloes",
        [
            {"drivers": "usual", **drivers(demo[0], workers)},
            {"drivers": "swapped", **drivers(swapped, workers)},
        ],
    )
    if arguments.simulations:
        print_table("Rank correlation with s_gas_500c", [tracers(p, workers) for p in arguments.simulations])


if __name__ == "__main__":
    main()
