"""How every benchmark times a call and prints its figures."""

import subprocess
import sys
import time


def best_time(call, repeats=3, clock=time.perf_counter):
    """Return the least of several timings in seconds, so that compilation and noise drop out."""
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def print_table(title, rows):
    """Print dictionaries with equal keys as a Markdown table."""
    print(f"\n### {title}\n")
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    for line in lines:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in line)
        print("|", " | ".join(cells), "|", flush=True)


def run_command(*arguments):
    """Run `gasshapes ...`, and return its wall time in seconds and its peak resident bytes."""
    # A child starts with the peak of its parent, so a small process stands between.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", watcher, sys.executable, "-m", "gasshapes", *arguments]
    run = subprocess.run(line, capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(run.stderr)
    seconds, peak = map(float, run.stdout.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)
