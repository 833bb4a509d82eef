"""`measure` on a synthetic snapshot: beside merely reading it, on one and two threads, and as the job grows.

The default size needs about 17 GB of temporary disk.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import h5py
from timing import best_time, print_table, run_command

import gasshapes as gs

MEMORY = "1GB"


def read_with_h5py(output):
    """Read all coordinates, masses and velocities, and return the number of particles."""
    count = 0
    for path in output.glob("snapdir_*/*.hdf5"):
        with h5py.File(path) as file:
            for group in (file[name] for name in file if name.startswith("PartType")):
                for name in {"Coordinates", "Masses", "Velocities"} & set(group):
                    group[name][:]
                count += len(group.get("Coordinates", ()))
    return count


def time_mock(folder, particles, haloes, repeats):
    output = gs.make_mock(folder, haloes, particles)
    os.sync()  # so that writing the mock back to disk is not part of the timings
    count = read_with_h5py(output)
    reading = best_time(lambda: read_with_h5py(output), repeats + 1)
    one, two = (
        best_time(lambda n=n: gs.measure(output, workers=n, memory=MEMORY, scratch=folder), repeats)
        for n in (1, 2)
    )
    command, peak = run_command(
        "measure", output, "-o", folder / "haloes.h5", "--memory", MEMORY, "--workers", "2"
    )
    shutil.rmtree(folder)
    return {
        "particles": f"{count:.0e}",
        "haloes": haloes,
        "h5py, s": reading,
        "1 thread, s": one,
        "2 threads, s": two,
        "speed-up": one / two,
        "ns per particle, 2 threads": 1e9 * two / count,
        "command, s": command,
        "command / h5py": command / reading,
        "peak, GB": peak / 1e9,
    }


def projection(seconds_per_particle):
    """Scale to 2 × 2500³ particles: gas with float64 coordinates and masses, dark matter with velocities."""
    particles, size = 2 * 2500**3, 2500**3 * ((24 + 4) + (24 + 12))
    return {
        "particles": f"{particles:.2e}",
        "ns per particle, 1 thread": 1e9 * seconds_per_particle,
        "core-minutes": particles * seconds_per_particle / 60,
        "to read, TB": size / 1e12,
        "minutes to read at 1 GB/s": size / 1e9 / 60,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=float, default=2e8, help="of the larger mocks")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    many = round(50_000 * options.particles / 2e8)
    cases = [(options.particles / 10, 500), (options.particles, 500), (options.particles, many)]
    with tempfile.TemporaryDirectory() as folder:
        gs.measure(gs.make_mock(Path(folder) / "compile", 5, 1e5))
        rows = [time_mock(Path(folder) / "mock", *case, options.repeats) for case in cases]
    print_table(f"measure with --memory {MEMORY}, on synthetic snapshots in the page cache", rows)
    small, large, crowded = (row["ns per particle, 2 threads"] for row in rows)
    growth = {"10x the particles": large / small, f"{many:,} haloes for 500": crowded / large}
    print_table("Growth of the time per particle", [growth])
    print_table(
        "TNG300-1, projected from the second mock", [projection(rows[1]["1 thread, s"] / options.particles)]
    )


if __name__ == "__main__":
    main()
