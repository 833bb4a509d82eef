"""Accuracy of shape profiles on synthetic haloes. Name parts on the command line to run only those."""

import sys
from pathlib import Path

import numpy as np
from timing import print_table

import gasshapes as gs
from gasshapes.columns import EDGES, bin_centers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference.shapes import Halo, nfw, power_law, pynbody_profile, random_rotation

RADII = bin_centers(EDGES)


def random_halo(rng, density, **extent):
    """Return a halo that flattens and twists outwards."""
    s, q, fall = rng.uniform(0.55, 0.75), rng.uniform(0.3, 0.7), rng.uniform(0.02, 0.05)

    def minor(r):
        return s - fall * np.log(r / 0.5)

    return Halo(minor, lambda r: 1 - q * (1 - minor(r)), rng.uniform(-0.3, 0.3), density, **extent)


def draw(halo, per_shell, rng, bin=12):
    """Sample a halo so that one bin expects `per_shell` particles."""
    count = round(per_shell / halo.share(EDGES[bin], EDGES[bin + 1]))
    return halo.sample(count, rng) @ random_rotation(rng)


def rms(errors):
    return float(np.sqrt(np.nanmean(np.square(errors))))


def against_peers(rng, haloes=12):
    """Use shells that expect 0.7 to 1.4 times the stated count, and the truth at each tool's major axis."""
    rows = []
    for name, density, bin in [
        ("NFW, inner", nfw(), 5),
        ("NFW, outer", nfw(), 18),
        ("slope 2", power_law(2), 12),
        ("slope 3", power_law(3), 12),
    ]:
        for per_shell in (100, 300, 1000):
            errors = {"adaptive": [], "shell": [], "pynbody": []}
            for _ in range(haloes * (1 if name in ("NFW, outer", "slope 3") else 4)):
                halo = random_halo(rng, density, outer=4 * EDGES[bin + 6])
                share = halo.share(EDGES[:-1], EDGES[1:])
                bins = np.flatnonzero(np.abs(np.log(share / share[bin] + 1e-99)) < 0.35)
                bins = bins[np.abs(bins - bin) <= 6]
                positions, edges = draw(halo, per_shell, rng, bin), EDGES[bins[0] : bins[-1] + 2]
                for method in ("adaptive", "shell"):
                    errors[method] += list(
                        gs.shape_profile(positions, edges, method=method).s - halo.s(RADII[bins])
                    )
                peer = pynbody_profile(positions, edges)
                errors["pynbody"] += list(peer["s"] - halo.s(peer["major"]))
            ours, plain, peer = (rms(values) for values in errors.values())
            answered = float(np.isfinite(errors["adaptive"]).mean())
            rows.append(
                {"halo": name, "per shell": per_shell, "adaptive": ours, "shell": plain, "pynbody": peer}
                | {"over shell": ours / plain, "over pynbody": ours / peer, "answered": answered}
            )
    print_table("rms error of S", rows)


def coverage(rng):
    extent = {"inner": 0.01, "outer": 7}
    cases = {
        "NFW, flattening and twisting": lambda: random_halo(rng, nfw(), **extent),
        "the same, masses scattered by a factor e": lambda: random_halo(rng, nfw(), **extent),
        "density slope 1": lambda: random_halo(rng, power_law(1), **extent),
        "density slope 3.5": lambda: random_halo(rng, power_law(3.5), **extent),
        "S = 0.85, Q = 0.92": lambda: Halo(0.85, 0.92, **extent),
        "S = Q = 1": lambda: Halo(1.0, 1.0, **extent),
        "S = Q = 0.6": lambda: Halo(0.6, 0.6, **extent),
        "S = 0.15, Q = 1": lambda: Halo(0.15, 1.0, **extent),
    }
    classes = {"100-500": (100, 500), "500-5,000": (500, 5000), "over 5,000": (5000, np.inf)}
    rows = []
    for name, make in cases.items():
        shells = []
        for count in [8000] * 150 + [60_000] * 40 + [400_000] * 8 + [2_000_000] * 2:
            halo = make()
            masses = rng.lognormal(size=count) if "masses" in name else None
            fit = gs.shape_profile(halo.sample(count, rng) @ random_rotation(rng), EDGES, masses)
            s, q = halo.ratios(RADII)
            expected = count * halo.share(EDGES[:-1], EDGES[1:])
            shells.append([expected, np.abs(fit.s - s) / fit.s_error, np.abs(fit.q - q) / fit.q_error])
        expected, s_miss, q_miss = np.concatenate(shells, axis=1)
        row, good = {"halo": name}, np.isfinite(s_miss)
        for label, (least, most) in classes.items():
            chosen = good & (expected >= least) & (expected < most)
            row[label] = f"{np.mean(s_miss[chosen] <= 1):.0%}, {np.mean(q_miss[chosen] <= 1):.0%}"
        rows.append(row | {"answered": f"{good[expected >= 100].mean():.1%}"})
    print_table("How often the 1σ bars of S and Q cover the truth, by particles per shell", rows)


def sharp_step(rng, trials=12):
    """S rises from 0.6 to 0.8 within a third of a bin, at the edge between bins 12 and 13."""
    halo = Halo(lambda r: 0.7 + 0.1 * np.tanh(np.log(r / EDGES[13]) / 0.03), 0.9, outer=6)
    rows = []
    for per_shell in (300, 1000, 3000, 10_000, 20_000):
        fits = [gs.shape_profile(draw(halo, per_shell, rng), EDGES) for _ in range(trials)]
        bias = np.nanmean([fit.s for fit in fits], axis=0) - halo.s(RADII)
        offsets = {f"{bin - 12.5:+}": f"{bias[bin]:+.3f}" for bin in (8, 10, 11, 12, 13, 14, 15, 17)}
        rows.append({"per shell": f"{per_shell:,}", "width": fits[0].width[12]} | offsets)
    print_table("Bias of S beside a step from 0.6 to 0.8, by distance in bins", rows)


def null_test(rng, haloes=1500):
    """Every halo has S = 0.85, and particle number follows mass with 300 in the median halo's inner shell."""
    halo = Halo(0.85, 0.92, outer=0.6)
    median = 300 / halo.share(EDGES[5], EDGES[6])
    log_mass = rng.uniform(-0.6, 0.6, haloes)
    readings = {"shell": [], "adaptive": [], "adaptive, equal counts": []}
    for count in median * 10**log_mass:
        positions = halo.sample(round(count), rng)
        for name, values in readings.items():
            used = positions[: round(median * 10**-0.6)] if "equal" in name else positions
            values.append(gs.shape_profile(used, EDGES[5:7], method=name.partition(",")[0]).s[0])
    rows = []
    for name, values in readings.items():
        good = np.isfinite(values)
        (slope, mean), covariance = np.polyfit(log_mass[good], np.array(values)[good], 1, cov=True)
        trend = f"{slope:+.3f} ± {np.sqrt(covariance[0, 0]):.3f}"
        rows.append({"method": name, "mean S": mean, "trend per dex": trend, "answered": float(good.mean())})
    print_table("False trend of S with mass", rows)


def convergence(rng):
    rows = []
    for count in (10**4, 10**5, 10**6, 10**7):
        halo = random_halo(np.random.default_rng(1), nfw(), outer=6)
        errors = {"adaptive": [], "shell": [], "paper": []}
        for _ in range(max(1, min(20, 4_000_000 // count))):
            positions = np.concatenate([halo.sample(count // 10, rng) for _ in range(10)])
            for method, values in errors.items():
                values.append(gs.shape_profile(positions, EDGES, method=method).s - halo.s(RADII))
        rows.append({"particles": f"{count:,}"} | {method: rms(values) for method, values in errors.items()})
    print_table("rms error of S over all 25 bins", rows)


def main():
    parts = (against_peers, coverage, sharp_step, null_test, convergence)
    for seed, part in enumerate(parts):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(np.random.default_rng(seed))


if __name__ == "__main__":
    main()
