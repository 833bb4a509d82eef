"""Iterate one ellipsoid to the shape of the particles that it selects."""

import math
from typing import NamedTuple

import numpy as np

from gasshapes.shapes.cloud import Sorted
from gasshapes.shapes.ellipsoid import Ellipsoid, distort, ellipsoid_of, mismatch, overlap
from gasshapes.shapes.matrices import inner_kernel
from gasshapes.shapes.moments import Moments, moments
from gasshapes.shapes.uncertainty import shot_noise, stiffness
from gasshapes.shapes.window import Window, smooth_window

STATUSES = np.array(["ok", "empty", "too_few", "collapsed", "unconverged", "incomplete"])
OK, EMPTY, TOO_FEW, COLLAPSED, UNCONVERGED, INCOMPLETE = range(len(STATUSES))

_FEWEST = 20  # effective particles
_FLATTEST = 0.02  # float32 cannot place particles in a much thinner ellipsoid
_PATIENCE = 100  # iterations


class Rule(NamedTuple):
    """A `ShapeDefinition` as kernels see it."""

    enclosed: bool
    adaptive: bool
    reduced: bool
    fixed: int  # an index into FIXED
    tolerance: float
    to_noise: bool  # windows may stop once their step is lost in their noise
    converge: bool  # the fixed point is wanted, and not a point on the plain iteration's way there
    iterations: int  # accept the shape after this many; 0 for never


class Task(NamedTuple):
    """One bin, and how to iterate it."""

    shell: Window
    half: float  # the half-width in ln r of a smooth window to use in its place, or 0
    hasten: bool  # longer steps than the plain iteration's may be taken


class Fit(NamedTuple):
    """Where an iteration ended. `sums` were taken over `window` of the ellipsoid `tried`, and gave `shape`."""

    status: int
    shape: Ellipsoid
    tried: Ellipsoid
    window: Window
    sums: Moments
    steps: int
    wander: float  # the relative range of S or Q over the cycle that it ended in


@inner_kernel
def _cycle_range(history: np.ndarray, step: int, closeness: float) -> float:
    """Return the relative range of S or Q since they last had their present values, or -1 if they never did."""
    s, q, widest = history[step, 0], history[step, 1], 0.0
    for earlier in range(step - 1, -1, -1):
        apart = max(abs(history[earlier, 0] / s - 1), abs(history[earlier, 1] / q - 1))
        if apart < closeness:
            return widest
        widest = max(widest, apart)
    return -1.0


@inner_kernel
def iterate(
    cloud: Sorted, task: Task, rule: Rule, shape: Ellipsoid, slope: float, history: np.ndarray
) -> Fit:
    """Iterate from a guess at the shape and at the slope of mass per unit ln r."""
    d, smooth = cloud.dimensions, task.half > 0
    window, gain, previous, most, step = task.shell, 1.0, shape.tensor, 0.0, 0
    while True:
        tried = shape
        if smooth:
            window = smooth_window(cloud, task.shell, task.half, tried, slope)
        sums = moments(cloud, tried, window)
        most = max(most, sums.count)
        if not sums.effective >= _FEWEST:
            status = EMPTY if most == 0 else COLLAPSED if sums.count < most / 3 else TOO_FEW
            return Fit(status, shape, tried, window, sums, step, 0.0)

        distortion = mismatch(tried, sums.tensor, d)
        size = math.sqrt(abs(overlap(distortion, distortion)) / 8)  # about the plain step's change in ln S
        centred = abs(sums.slope - slope) < 0.5
        slope = sums.slope if smooth else slope
        if task.hasten:
            # First Newton's step. Then the secant's: what is left of the last distortion shows how short it fell.
            left = overlap(distortion, previous) / overlap(previous, previous)
            gain = 1 / max(stiffness(slope, d), 0.1) if step == 0 else gain / max(1 - left, 0.5)
            gain = min(max(gain, 0.3), 10.0, max(1.0, 0.25 / size))
        shape = ellipsoid_of(distort(tried, distortion, gain), d, rule.fixed)
        if not shape.s > _FLATTEST:
            return Fit(COLLAPSED, shape, tried, window, sums, step, 0.0)

        history[step, 0], history[step, 1] = shape.s, shape.q
        cycle = (
            _cycle_range(history, step, rule.tolerance / 100) if rule.converge and not task.hasten else -1.0
        )
        change = size if task.hasten else max(abs(shape.s / tried.s - 1), abs(shape.q / tried.q - 1))
        settled = smooth and rule.to_noise and centred and size < shot_noise(sums, d) / 2
        previous, step = distortion, step + 1
        if change < rule.tolerance or settled or cycle >= 0 or step == rule.iterations:
            return Fit(OK, shape, tried, window, sums, step, max(cycle, 0.0))
        if step == _PATIENCE and rule.iterations == 0:
            return Fit(UNCONVERGED, shape, tried, window, sums, step, 0.0)
