"""Axis ratios, errors and principal axes against radius."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gasshapes.shapes.bins import fit_bins
from gasshapes.shapes.cloud import Cloud
from gasshapes.shapes.definition import FIXED, ShapeDefinition
from gasshapes.shapes.inputs import Frame, vectors, weights
from gasshapes.shapes.iteration import STATUSES, Rule


@dataclass(eq=False)
class ShapeProfile:
    """One ellipsoid per radial bin. Where `status` is not "ok", the ratios, errors and axes are NaN.

    Attributes:
        edges: the bins' edges, in the unit of the positions.
        s, q: minor-to-major and intermediate-to-major axis ratios.
        s_error, q_error: their 1σ errors from the finite number of particles.
        axes: (bins, 3, 3) unit vectors in the frame of the positions; rows are major, intermediate and minor.
            Their signs mean nothing.
        count: the particles in the final shell or window.
        width: its full extent in ln r, which is infinite if it reaches the centre.
        status_code: `status` as indices into `STATUSES`; 0 is "ok".
    """

    edges: np.ndarray
    s: np.ndarray
    q: np.ndarray
    s_error: np.ndarray
    q_error: np.ndarray
    axes: np.ndarray
    count: np.ndarray
    width: np.ndarray
    status_code: np.ndarray

    @property
    def status(self) -> np.ndarray:
        """Per bin: "ok", "empty", "too_few", "collapsed", "unconverged" or "incomplete"."""
        return STATUSES[self.status_code]


def shape_profile(
    positions: ArrayLike,
    edges: ArrayLike,
    masses: ArrayLike | None = None,
    center: ArrayLike | None = None,
    box_size: ArrayLike | None = None,
    method: str | ShapeDefinition = "adaptive",
    *,
    complete_radius: float | None = None,
    **options: Any,
) -> ShapeProfile:
    """Fit an ellipsoid to the particles in each radial bin, by iterating their mass tensor.

    Lengths may carry astropy, unyt or pynbody units. Bare numbers are in the unit of `positions`.

    Args:
        positions: (particles, 3) coordinates.
        edges: rising radii, which are the ellipsoids' major semi-axes unless `fixed="volume"`.
        masses: any weights of zero or more; equal by default.
        center: the ellipsoids' centre; the origin by default.
        box_size: the period of the box, as one length or three.
        method: "adaptive", "shell", "paper", "enclosed", or a `ShapeDefinition`.
        complete_radius: the particles are complete only inside this sphere. Bins that need more are "incomplete".
        **options: `weighting`, `fixed`, `tolerance` and `iterations` as in `ShapeDefinition`, or
            `preset`: "pynbody", "rockstar" or "ahf".
    """
    definition = ShapeDefinition.from_options(method, **options)
    frame = Frame.of(positions, edges, center, box_size, complete_radius)
    x, y, z = frame.offsets(vectors("positions", positions))
    return measure_in_frame(Cloud(x, y, z, weights(masses, len(x))), frame, definition)


def measure_in_frame(cloud: Cloud, frame: Frame, definition: ShapeDefinition) -> ShapeProfile:
    """Measure a cloud made from a frame's scaled offsets."""
    profile = measure_shapes(
        cloud, frame.edges * frame.scale, definition, frame.complete_radius * frame.scale
    )
    return replace(profile, edges=frame.edges)


def measure_shapes(
    cloud: Cloud, edges: ArrayLike, definition: ShapeDefinition, complete_radius: float = math.inf
) -> ShapeProfile:
    """Return a cloud's shape profile. Nothing is checked, and the GIL is released for the work."""
    edges = np.ascontiguousarray(edges, np.float64)
    bins = len(edges) - 1
    values, axes, tallies = np.empty((5, bins)), np.empty((bins, 3, 3)), np.empty((2, bins), np.int64)
    # An edge that lies on the complete sphere may have been rounded past it.
    fit_bins(
        cloud.arrays, edges, _rule(definition), float(complete_radius) * (1 + 1e-6), values, axes, tallies
    )
    return ShapeProfile(
        edges, values[0], values[1], values[2], values[3], axes, tallies[0], values[4], tallies[1]
    )


@lru_cache(maxsize=64)
def _rule(definition: ShapeDefinition) -> tuple:
    """Return the fields of `Rule` as a plain tuple, which numba takes in much faster than a named one."""
    method = definition.method
    return tuple(
        Rule(
            enclosed=method == "enclosed",
            adaptive=method == "adaptive",
            reduced=definition.weighting == "reduced",
            fixed=FIXED.index(definition.fixed),
            tolerance=float(definition.tolerance or (0.05 if method == "paper" else 1e-3)),
            to_noise=definition.tolerance is None,
            converge=method != "paper" and definition.iterations is None,
            iterations=int(definition.iterations or 0),
        )
    )
