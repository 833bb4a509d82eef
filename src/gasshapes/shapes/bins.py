"""Fit every bin of a profile in one compiled call, and decide which answers can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.shapes.cloud import Sorted, effective_count
from gasshapes.shapes.clumps import has_collapsed
from gasshapes.shapes.definition import ENOUGH, MOST_ITERATIONS
from gasshapes.shapes.ellipsoid import ellipsoid_of, unit_tensor
from gasshapes.shapes.iteration import (
    COLLAPSED,
    INCOMPLETE,
    OK,
    TOO_FEW,
    UNCONVERGED,
    Fit,
    Rule,
    Task,
    iterate,
)
from gasshapes.shapes.matrices import Matrix, eigenvectors, inner_kernel
from gasshapes.shapes.moments import BLOCK
from gasshapes.shapes.uncertainty import TYPICAL_SLOPE, mass_slope, ratios_with_errors, shot_noise, stiffness
from gasshapes.shapes.window import Window, half_width

_NOISIEST_SHELL, _NOISIEST_WINDOW = 0.5, 0.3  # errors of ln S; the default method is the stricter


class Verdict(NamedTuple):
    status: int
    noise: float  # the error of ln S
    slope: float
    axes: Matrix


@inner_kernel
def _plan(cloud: Sorted, inner: float, outer: float, rule: Rule) -> Task:
    shell = Window(0.0 if rule.enclosed else inner, outer, False, rule.reduced)
    count = effective_count(cloud, shell.inner, outer)
    half = half_width(cloud, shell, count) if rule.adaptive else 0.0
    # A sparse shell has many fixed points, and only the plain iteration's own path says which is meant.
    return Task(shell, half, rule.converge and (half > 0 or count >= ENOUGH))


@inner_kernel
def _judge(cloud: Sorted, fit: Fit, rule: Rule) -> Verdict:
    """Find a finished fit's noise, feedback included, and fail it if it is no shape."""
    d, axes = cloud.dimensions, eigenvectors(fit.shape.tensor, fit.shape.squares)
    if fit.status != OK:
        return Verdict(fit.status, math.nan, math.nan, axes)
    if has_collapsed(cloud, fit.tried, axes[0], fit.window, fit.sums):
        return Verdict(COLLAPSED, math.nan, math.nan, axes)

    noise, slope, held = shot_noise(fit.sums, d), TYPICAL_SLOPE, True
    if fit.steps > 1 or rule.converge:
        slope, slope_error = mass_slope(cloud, fit.tried, fit.window, fit.sums)
        if rule.converge:
            noise /= stiffness(slope, d)
            held = d - slope > 2.5 * slope_error and fit.wander < noise
        else:
            echo = min(max(1 - stiffness(slope, d), 0.0), 0.999)
            noise *= (1 - echo**fit.steps) / (1 - echo)
    noisiest = _NOISIEST_WINDOW if fit.window.smooth else _NOISIEST_SHELL
    return Verdict(UNCONVERGED if not held else OK if noise < noisiest else TOO_FEW, noise, slope, axes)


@kernel()
def fit_bins(
    arrays: tuple,
    edges: np.ndarray,
    options: tuple,
    complete_radius: float,
    values: np.ndarray,
    axes: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Fill `values` with rows S, Q, their errors and width, and `tallies` with rows count and status."""
    particles, buckets, d, first_key, nearest, farthest = arrays
    scratch, history = np.empty((2, BLOCK), np.float32), np.empty((MOST_ITERATIONS, 2))
    cloud = Sorted(particles, buckets, d, first_key, nearest, min(farthest, complete_radius), scratch)
    rule = Rule(*options)
    sphere = ellipsoid_of(unit_tensor(d), d, rule.fixed)
    guess, slope, warm, was_smooth = sphere, TYPICAL_SLOPE, False, False
    for i in range(len(edges) - 1):
        status, count, width = INCOMPLETE, 0.0, math.nan
        ratios, directions = (math.nan, math.nan, math.nan, math.nan), sphere.tensor
        if edges[i + 1] <= complete_radius:
            task = _plan(cloud, edges[i], edges[i + 1], rule)
            # The last bin's answer is nearly this one's. If that start leads astray, the sphere gets its turn.
            warm = warm and task.hasten and was_smooth == (task.half > 0)
            while True:
                fit = iterate(
                    cloud, task, rule, guess if warm else sphere, slope if warm else TYPICAL_SLOPE, history
                )
                verdict = _judge(cloud, fit, rule)
                if verdict.status == OK or not warm:
                    break
                warm = False
            status, count, width = (
                verdict.status,
                fit.sums.count,
                math.log(fit.window.outer / fit.window.inner),
            )
            if status == OK and edges[i + 1] * fit.shape.major > complete_radius:
                status = INCOMPLETE
            guess, slope, warm, was_smooth = (
                fit.shape,
                verdict.slope,
                status == OK and task.hasten,
                task.half > 0,
            )
            if status == OK:
                ratios = ratios_with_errors(guess.s, guess.q, verdict.noise, d, was_smooth)
                directions = verdict.axes
        values[0, i], values[1, i], values[2, i], values[3, i] = ratios
        values[4, i], tallies[0, i], tallies[1, i] = width, count, status
        for row in range(3):
            for column in range(3):
                axes[i, row, column] = directions[row][column] if status == OK else math.nan
