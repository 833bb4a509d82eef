"""The one way that loops are compiled: without the GIL, cached where possible, and announced."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

from gasshapes.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator like `numba.njit(**options)`. Division by zero gives inf or NaN, as in numpy.

    `_nrt=False` (it allocates nothing), `no_cpython_wrapper` and `inline` only serve to shorten compilation.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def decorate(function: Function) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            # numba raises when neither the install nor the home folder is writable, as on many clusters.
            return numba.njit(**options)(function)

    return decorate


class _Announcer(event.Listener):
    """Explains the pause the first time that one of our kernels is not in the cache."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("gasshapes"):
            self.announced = True
            log.warning("Compiling for this machine. It takes some seconds, and later runs skip it.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
