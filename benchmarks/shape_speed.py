"""Time 25-shell profiles on one thread beside pynbody at its defaults, on the same synthetic haloes."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import gasshapes as gs
from gasshapes.columns import EDGES, bin_centers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference.shapes import Halo, power_law, pynbody_profile, pynbody_snapshot, random_rotation

HALOES = {
    "NFW, twisting": Halo(lambda r: 0.6 - 0.04 * np.log(r), 0.85, 0.2, outer=6),
    "isothermal, flat": Halo(lambda r: 0.4 - 0.02 * np.log(r), 0.6, density=power_law(2), outer=6),
}
RADII = bin_centers(EDGES)
SIZES = (30_000, 100_000, 300_000, 1_000_000, 3_000_000)
DRAWS = 4  # A few inner shells set one halo's rms error, which leaves it uncertain by a quarter.


def one_halo(halo, count, rng):
    """Return both tools' seconds, and their errors of S, each against the truth at its own major axes."""
    positions = halo.sample(count, rng) @ random_rotation(rng)
    ours = partial(gs.shape_profile, positions, EDGES, np.ones(count))
    seconds = best_time(ours, 3, time.process_time)

    snapshot = pynbody_snapshot(positions)
    start = time.process_time()
    peer = pynbody_profile(snapshot, EDGES)
    peer_seconds = time.process_time() - start

    errors = np.array([ours().s - halo.s(RADII), peer["s"] - halo.s(peer["major"])])
    errors = errors[:, :-3]  # pynbody's last shells reach past the particles, which is not held against it.
    return (seconds, peer_seconds), errors[:, np.isfinite(errors).all(axis=0)]


def against_pynbody(name, count, rng):
    times, errors = zip(*(one_halo(HALOES[name], count, rng) for _ in range(DRAWS)), strict=True)
    seconds, peer_seconds = np.mean(times, axis=0)
    error, peer_error = np.sqrt(np.mean(np.hstack(errors) ** 2, axis=1))
    return {
        "halo": name,
        "particles": f"{count:,}",
        "ns a particle": seconds / count * 1e9,
        "pynbody": round(peer_seconds / count * 1e9),
        "ratio": round(peer_seconds / seconds),
        "rms error of S": error,
        "pynbody's": peer_error,
    }


def other_calls(count, rng):
    positions, masses = HALOES["NFW, twisting"].sample(count, rng), rng.uniform(0.5, 1.5, count)
    profile = partial(gs.shape_profile, positions, EDGES, masses)
    calls = {method: partial(profile, method=method) for method in ("adaptive", "shell", "paper", "enclosed")}
    calls["projected"] = partial(gs.projected_profile, positions, EDGES, masses)
    calls["velocity"] = partial(gs.velocity_profile, positions, rng.normal(size=(count, 3)), EDGES, masses)
    times = {name: best_time(call, 3, time.process_time) / count * 1e9 for name, call in calls.items()}
    return {"particles": f"{count:,}"} | times


def main():
    rng = np.random.default_rng(1)
    with threadpool_limits(1):
        against_pynbody("NFW, twisting", 10_000, rng)  # imports and compilation
        rows = [against_pynbody(name, count, rng) for name in HALOES for count in SIZES]
        print_table("The default method, errors included, beside pynbody", rows)
        rows = [other_calls(count, rng) for count in (3000, 30_000, 1_000_000)]
        print_table("ns a particle with unequal masses", rows)


if __name__ == "__main__":
    main()
