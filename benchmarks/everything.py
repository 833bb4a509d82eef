"""Every public function and every command, cold and warm, small and large, each beside its peer or floor.

    python benchmarks/everything.py [WORD ...]

Words pick the groups whose names hold them. Cold is the first call with nothing compiled; functions of one
group share their kernels, so the first of them pays. All inputs are synthetic. It takes about 20 minutes.
"""

import logging
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

from timing import best_time, print_table


def time_group(name, folder):
    """Run in a fresh process, so that imports and compilation count towards the cold time."""
    from cases import GROUPS

    logging.getLogger("gasshapes").setLevel(logging.ERROR)
    rows = []
    for case in GROUPS[name](folder):
        start = time.perf_counter()
        peak = case.call()
        cold = time.perf_counter() - start
        warm = best_time(case.call, 1 if cold > 1 else 5)
        floor = best_time(case.floor, 1 if warm > 1 else 5)
        rows.append({"call": case.name, "input": case.input, "cold (s)": cold, "warm (s)": warm})
        rows[-1] |= {"beside": case.beside, "ratio": warm / floor}
        if name.endswith("command"):
            rows[-1]["peak (GB)"] = peak / 1e9
    print_table(name, rows)


def main():
    from cases import GROUPS

    for name in GROUPS:
        if any(word in name for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "compiled"))
                process = multiprocessing.get_context("spawn").Process(
                    None, time_group, args=(name, Path(folder))
                )
                process.start()
                process.join()
                if process.exitcode:
                    sys.exit(f"The group {name!r} failed.")


if __name__ == "__main__":
    main()
