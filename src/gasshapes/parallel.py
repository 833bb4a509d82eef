"""The one seam for parallel work: plain tasks on a `concurrent.futures.Executor`."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from gasshapes.errors import InputError, import_optional
from gasshapes.progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")


def available_cores() -> int:
    """Return the number of cores that this job was given."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(workers: int | None) -> int:
    """Return the number of threads to run: as asked, or one per core."""
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    return workers or available_cores()


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    description: str,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Iterator[tuple[int, Result]]:
    """Start tasks in the order given, and yield (index, result) as each one ends.

    They run on `executor`, or else on threads. For MPI and Dask, functions, tasks and results must pickle.
    """
    with ExitStack() as stack:
        pool = executor or stack.enter_context(ThreadPoolExecutor(worker_count(workers)))
        advance = stack.enter_context(progress(description, len(tasks)))
        pending = {pool.submit(function, task): index for index, task in enumerate(tasks)}
        try:
            for future in as_completed(pending):
                yield pending.pop(future), future.result()
                advance(1)
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def cluster_executor(mpi: bool = False, dask: str | None = None) -> Iterator[Executor | None]:
    """Yield an executor over the MPI ranks or a Dask scheduler, or None when neither is asked for.

    MPI ranks other than the first serve tasks and then exit, without entering the block.
    """
    if mpi and dask:
        raise InputError("Choose one of --mpi and --dask.")
    if mpi:
        with import_optional("mpi4py.futures", "--mpi").MPICommExecutor() as executor:
            if executor is None:
                raise SystemExit(0)
            yield executor
    elif dask:
        with import_optional("distributed", "--dask").Client(dask) as client:
            yield client.get_executor(pure=False)
    else:
        yield None
