"""Iterate each bin's ellipsoid to the shape of the particles that it selects, and judge the outcome."""

import math
from typing import NamedTuple

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.shapes.cloud import Sorted, effective_count
from gasshapes.shapes.clumps import PATCHES, clump_share
from gasshapes.shapes.definition import ENOUGH, MOST_ITERATIONS
from gasshapes.shapes.ellipsoid import Ellipsoid, distort, ellipsoid_of, mismatch, unit_tensor
from gasshapes.shapes.matrices import eigenvectors, inner_kernel, product, trace
from gasshapes.shapes.moments import Moments, moments
from gasshapes.shapes.uncertainty import ratios_with_errors
from gasshapes.shapes.window import Window, half_width, smooth_window

STATUSES = np.array(["ok", "empty", "too_few", "collapsed", "unconverged", "incomplete"])
OK, EMPTY, TOO_FEW, COLLAPSED, UNCONVERGED, INCOMPLETE = range(6)

_FEWEST = 20  # effective particles
_FLATTEST = 0.02  # float32 cannot place particles in a much thinner ellipsoid
_PATIENCE = 100  # iterations
_NOISIEST = 0.5  # error of ln S


class Rule(NamedTuple):
    """A `ShapeDefinition` as kernels see it."""

    dimensions: int
    adaptive: bool
    reduced: bool
    fixed_volume: bool
    tolerance: float
    to_noise: bool  # windows may stop once their step is lost in their noise
    converge: bool  # the fixed point is wanted, not the path that the plain iteration takes to it
    iterations: int  # accept the shape after this many; 0 for never


class Fit(NamedTuple):
    """Where an iteration ended. `sums` were taken over `window` of the ellipsoid `tried`."""

    status: int
    shape: Ellipsoid
    tried: Ellipsoid
    window: Window
    sums: Moments
    steps: int
    wander: float  # the range of ln S or ln Q over the cycle that it ended in


@inner_kernel
def _shot_noise(sums: Moments, dimensions: int) -> float:
    """Return the error of ln S from one tensor, with the ellipsoid held still."""
    return math.sqrt(dimensions / (dimensions + 2) / sums.effective)


@inner_kernel
def _stiffness(slope: float, dimensions: int) -> float:
    """Return the share of a wrong shape that one plain step removes: γ/5 where density falls as r^-γ.

    The rest only echoes the ellipsoid that chose the particles, so noise is amplified by the inverse.
    """
    return (dimensions - slope) / (dimensions + 2)


@inner_kernel
def _cycle_range(history: np.ndarray, step: int, closeness: float) -> float:
    """Return the range of ln S or ln Q since they last had their present values, or -1 if they never did."""
    widest = 0.0
    for earlier in range(step - 1, -1, -1):
        apart = max(
            abs(history[earlier, 0] / history[step, 0] - 1), abs(history[earlier, 1] / history[step, 1] - 1)
        )
        if apart < closeness:
            return widest
        widest = max(widest, apart)
    return -1.0


@inner_kernel
def _iterate(
    cloud: Sorted, shell: Window, half: float, shape: Ellipsoid, slope: float, rule: Rule, history: np.ndarray
) -> Fit:
    """Iterate from `shape`, in the shell itself or, if `half` is not 0, in a smooth window around it."""
    d = rule.dimensions
    # A sparse shell has many fixed points, and only the plain iteration's own path defines which is meant.
    hasten = rule.converge and (half > 0 or effective_count(cloud, shell.inner, shell.outer) >= ENOUGH)
    window, gain, previous, most = shell, 1.0, unit_tensor(d), 0.0
    status, step, wander = UNCONVERGED, 0, 0.0
    while True:
        tried = shape
        if half > 0:
            window = smooth_window(cloud, shell.inner, shell.outer, half, tried, slope)
        sums = moments(cloud, tried, window)
        most = max(most, sums.count)
        if sums.effective < _FEWEST:
            status = EMPTY if most == 0 else COLLAPSED if sums.count < most / 3 else TOO_FEW
            break

        distortion = mismatch(tried, sums.tensor, d)
        size = math.sqrt(abs(trace(product(distortion, distortion))) / 2)  # about the change in ln S, doubled
        if hasten:
            if step == 0:
                gain = 1 / max(_stiffness(sums.slope, d), 0.1) if half > 0 else 2.0
            else:
                # The secant rule: the share of the last distortion that is left shows how far that step fell short.
                left = trace(product(distortion, previous)) / trace(product(previous, previous))
                gain /= max(1 - left, 0.5)
            gain = min(max(gain, 0.3), 10.0, max(1.0, 0.5 / size))
        shape = ellipsoid_of(distort(tried, distortion, gain), d, rule.fixed_volume)
        if not shape.s > _FLATTEST:
            status = COLLAPSED
            break

        history[step, 0], history[step, 1] = shape.s, shape.q
        change = size if hasten else max(abs(shape.s / tried.s - 1), abs(shape.q / tried.q - 1))
        settled = half > 0 and rule.to_noise and size < _shot_noise(sums, d) and abs(sums.slope - slope) < 0.5
        cycle = -1.0 if hasten else _cycle_range(history, step, rule.tolerance / 100)
        step += 1
        if change < rule.tolerance or settled or step == rule.iterations or (cycle >= 0 and rule.converge):
            status, wander = OK, max(cycle, 0.0)
            break
        if step >= _PATIENCE and rule.iterations == 0:
            break
        previous, slope = distortion, sums.slope
    return Fit(status, shape, tried, window, sums, step, wander)


@inner_kernel
def _noise(cloud: Sorted, fit: Fit, rule: Rule) -> float:
    """Return the error of ln S with the iteration's feedback, or infinity if nothing holds the shape in place."""
    d, window, sums = rule.dimensions, fit.window, fit.sums
    shot = _shot_noise(sums, d)
    if rule.iterations == 1:
        return shot
    if window.smooth:
        slope = sums.slope
        slope_error = 3.5 / math.log(window.outer / window.inner) / math.sqrt(sums.effective)
    else:
        # Sharp edges have no derivative, so compare with a smaller copy, which never leaves the particles.
        shrink = min(max(15 / math.sqrt(sums.effective), 0.1), 0.5) if window.inner > 0 else 0.1
        factor = math.exp(-shrink)
        smaller = moments(
            cloud, fit.tried, Window(window.inner * factor, window.outer * factor, False, window.reduced)
        )
        slope = math.log(sums.pull / smaller.pull) / shrink
        moved = min(1.0, shrink / math.log(window.outer / window.inner)) if window.inner > 0 else 0.25
        slope_error = math.sqrt(2 * moved / sums.effective) / shrink
    stiffness = _stiffness(slope, d)
    if rule.iterations > 0 or not rule.converge:
        echo = min(max(1 - stiffness, 0.0), 0.999)
        return shot * (1 - echo**fit.steps) / (1 - echo)
    return shot / stiffness if stiffness > 2.5 * slope_error / (d + 2) else math.inf


@kernel()
def fit_bins(
    particles: np.ndarray,
    buckets: np.ndarray,
    first_key: int,
    nearest: float,
    farthest: float,
    edges: np.ndarray,
    enclosed: bool,
    complete_radius: float,
    options: tuple,
    out: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill `out` with each bin's S, Q, their errors, width and axes, and `counts` with its count and status."""
    cloud = Sorted(particles, buckets, first_key, nearest, min(farthest, complete_radius))
    rule = Rule(*options)
    d = rule.dimensions
    history, patches = np.empty((MOST_ITERATIONS, 2)), np.empty(PATCHES)
    sphere = ellipsoid_of(unit_tensor(d), d, rule.fixed_volume)
    neighbour, slope = sphere, 0.0
    for i in range(len(edges) - 1):
        shell = Window(0.0 if enclosed else edges[i], edges[i + 1], False, rule.reduced)
        for column in range(out.shape[1]):
            out[i, column] = math.nan
        counts[0, i], counts[1, i] = 0, INCOMPLETE
        if shell.outer > complete_radius:
            continue
        half = half_width(cloud, shell.inner, shell.outer) if rule.adaptive else 0.0
        # Windows overlap so much that the last one's answer is nearly this one's.
        fit = _iterate(cloud, shell, half, neighbour if half > 0 else sphere, slope, rule, history)
        status, shape = fit.status, fit.shape
        neighbour, slope = sphere, 0.0
        if status == OK:
            noise = _noise(cloud, fit, rule)
            axes = eigenvectors(shape.tensor, shape.squares)
            if shell.outer * shape.major > complete_radius:
                status = INCOMPLETE
            elif clump_share(cloud, fit.tried, axes, fit.window, fit.sums, patches) > 0.1:
                status = COLLAPSED
            elif noise == math.inf or fit.wander > noise:
                status = UNCONVERGED
            elif noise > _NOISIEST:
                status = TOO_FEW
            else:
                ratios = ratios_with_errors(shape.s, shape.q, noise, d, half > 0)
                out[i, 0], out[i, 1], out[i, 2], out[i, 3] = ratios
                for row in range(3):
                    out[i, 5 + 3 * row], out[i, 6 + 3 * row], out[i, 7 + 3 * row] = axes[row]
                if half > 0:
                    neighbour, slope = shape, fit.sums.slope
        out[i, 4] = math.log(fit.window.outer / fit.window.inner)
        counts[0, i], counts[1, i] = fit.sums.count, status
