"""The one loop over particles that every method, option and preset goes through."""

from typing import NamedTuple

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.shapes.cloud import Sorted, rows_between
from gasshapes.shapes.ellipsoid import Ellipsoid
from gasshapes.shapes.matrices import Matrix, blend, diagonal, inner_kernel, product, trace
from gasshapes.shapes.window import Window

_BLOCK = 4096  # float32 sums stay accurate over this many particles, and blocks are added in float64
f32 = np.float32


class Moments(NamedTuple):
    """Sums over a window. A particle's pull is its weight times its squared ellipsoidal radius."""

    tensor: Matrix
    count: float
    pull: float
    effective: float  # (Σ pull)² / Σ pull²
    slope: float  # d ln(pull) / d ln(the window's radius); smooth windows only


@kernel(inline="always")
def weigh(r2: f32, window: Window) -> tuple[f32, f32]:
    """Return the weight of unit mass at a squared ellipsoidal radius, and how fast its pull falls with ln r."""
    inner2, outer2 = f32(window.inner * window.inner), f32(window.outer * window.outer)
    inside = (r2 >= inner2) & (r2 < outer2)
    if window.smooth:
        # 1 - sinh²(ln r/r0) / sinh²(half-width), up to a factor: an arch in ln r without a logarithm.
        inverse = f32(1) / r2
        rising, falling = inner2 * inverse, r2 * (f32(1) / outer2)
        arch = f32(1) + inner2 / outer2 - rising - falling
        return (arch * inverse if inside else f32(0)), (falling - rising if inside else f32(0))
    if window.reduced:
        return (f32(1) / r2 if inside & (r2 > f32(1e-20) * outer2) else f32(0)), f32(0)
    return (f32(1) / outer2 if inside else f32(0)), f32(0)


@kernel(fastmath={"reassoc", "contract", "nsz"}, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
def _block_sums(particles: np.ndarray, start: int, stop: int, metric: Matrix, window: Window) -> tuple:
    """Sum one block without a branch on any particle, so that the loop compiles to vector instructions."""
    a, b, c = f32(metric[0][0]), f32(metric[1][1]), f32(metric[2][2])
    ab, ac, bc = f32(2 * metric[0][1]), f32(2 * metric[0][2]), f32(2 * metric[1][2])
    xx = yy = zz = xy = xz = yz = count = squares = fall = f32(0)
    for i in range(np.uint64(start), np.uint64(stop)):
        x, y, z, mass = particles[0, i], particles[1, i], particles[2, i], particles[3, i]
        r2 = x * (a * x + ab * y + ac * z) + y * (b * y + bc * z) + c * z * z
        weight, falling = weigh(r2, window)
        weight *= mass
        wx, wy, pull = weight * x, weight * y, weight * r2
        xx += wx * x
        xy += wx * y
        xz += wx * z
        yy += wy * y
        yz += wy * z
        zz += weight * z * z
        count += f32(1) if weight > 0 else f32(0)
        squares += pull * pull
        fall += mass * falling
    f64 = np.float64
    tensor = (f64(xx), f64(xy), f64(xz)), (f64(xy), f64(yy), f64(yz)), (f64(xz), f64(yz), f64(zz))
    return tensor, count, squares, fall


@inner_kernel
def rows_of(cloud: Sorted, ellipsoid: Ellipsoid, window: Window) -> tuple[int, int]:
    """Return the rows between the window's inner minor axis and its outer major axis."""
    return rows_between(cloud, window.inner * ellipsoid.major * ellipsoid.s, window.outer * ellipsoid.major)


@inner_kernel
def moments(cloud: Sorted, ellipsoid: Ellipsoid, window: Window) -> Moments:
    """Return the weighted second moments of the particles in a window of ellipsoidal radius."""
    start, stop = rows_of(cloud, ellipsoid, window)
    tensor, count, squares, fall = diagonal(0.0, 0.0), 0.0, 0.0, 0.0
    for first in range(start, stop, _BLOCK):
        block = _block_sums(cloud.particles, first, min(first + _BLOCK, stop), ellipsoid.metric, window)
        tensor = blend(1.0, tensor, 1.0, block[0])
        count, squares, fall = count + block[1], squares + block[2], fall + block[3]
    pull = trace(product(ellipsoid.metric, tensor))
    return Moments(tensor, count, pull, pull * pull / squares if squares > 0 else 0.0, 2 * fall / pull)
