"""Tell a flat or elongated body from an ellipsoid that has closed in on a clump."""

import math

import numpy as np

from gasshapes.shapes.cloud import Sorted
from gasshapes.shapes.ellipsoid import Ellipsoid
from gasshapes.shapes.matrices import Matrix, dot, inner_kernel
from gasshapes.shapes.moments import Moments, f32, rows_of, weigh
from gasshapes.shapes.window import Window

_SIDE = 5  # odd, so that each axis points at the middle of a patch
PATCHES = 6 * _SIDE * _SIDE


@inner_kernel
def clump_share(
    cloud: Sorted, ellipsoid: Ellipsoid, axes: Matrix, window: Window, sums: Moments, patches: np.ndarray
) -> float:
    return 0.0
