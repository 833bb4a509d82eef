"""How every benchmark times a call and prints its figures."""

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
