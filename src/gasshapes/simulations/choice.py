"""Choosing groups by mass or by number, alike for measuring and for downloading."""

from collections.abc import Iterable
from numbers import Real

import numpy as np

from gasshapes.errors import InputError, listing

MIN_M500C = 1e13


def check_mass_cut(min_m500c: float) -> None:
    """Refuse what is no mass in Msun. A logarithm would select every group there is."""
    if not (isinstance(min_m500c, Real) and min_m500c >= 0) or 1 < min_m500c < 100:
        raise InputError(
            f"min_m500c is {min_m500c!r}. Give a plain number of Msun, such as 1e13, and not its logarithm."
        )


def groups_above(m500c: np.ndarray, min_m500c: float, source: object, snapshot: int) -> np.ndarray:
    """Return the rows that reach a mass cut, refusing a cut that none does."""
    ids = np.flatnonzero((m500c >= min_m500c) & (m500c > 0))
    if not len(ids):
        raise InputError(
            f"{source} has no halo with M500c above {min_m500c:g} Msun at snapshot {snapshot}; "
            f"the heaviest has {m500c.max():.3g}. Lower the mass cut."
        )
    return ids


def groups_named(haloes: Iterable[int], count: int, source: object, snapshot: int) -> np.ndarray:
    """Return the rows named, once each and in order, refusing any that `count` groups do not have."""
    ids = np.unique(np.array(list(haloes)))
    if not len(ids) or ids.dtype.kind not in "iu":
        raise InputError("haloes must list one or more whole numbers: rows of the group catalogue.")
    if len(unknown := ids[(ids < 0) | (ids >= count)]):
        raise InputError(
            f"{source} has no halo {listing(unknown)} at snapshot {snapshot}. Choose from 0 to {count - 1}."
        )
    return ids.astype(np.int64)
