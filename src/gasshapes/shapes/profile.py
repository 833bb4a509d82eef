"""Axis ratios, errors and principal axes against radius."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gasshapes.shapes.cloud import Cloud
from gasshapes.shapes.definition import ShapeDefinition
from gasshapes.shapes.inputs import Frame, vectors, weights
from gasshapes.shapes.iteration import STATUSES, fit_bins


@dataclass(frozen=True, eq=False)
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
        status: "ok", "empty", "too_few", "collapsed", "unconverged" or "incomplete".
    """

    edges: np.ndarray
    s: np.ndarray
    q: np.ndarray
    s_error: np.ndarray
    q_error: np.ndarray
    axes: np.ndarray
    count: np.ndarray
    width: np.ndarray
    status: np.ndarray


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
    bins, method = len(edges) - 1, definition.method
    options = (
        cloud.dimensions,
        method == "adaptive",
        definition.weighting == "reduced",
        definition.fixed == "volume",
        float(definition.tolerance or (0.05 if method == "paper" else 1e-3)),
        definition.tolerance is None,
        method != "paper" and definition.iterations is None,
        int(definition.iterations or 0),
    )
    out, counts = np.empty((bins, 14)), np.empty((2, bins), np.int64)
    fit_bins(
        cloud.particles,
        cloud.buckets,
        cloud.first_key,
        cloud.nearest,
        cloud.farthest,
        edges,
        method == "enclosed",
        complete_radius * (1 + 1e-6),  # An edge that lies on the sphere may have been rounded past it.
        options,
        out,
        counts,
    )
    axes = out[:, 5:].reshape(bins, 3, 3)
    return ShapeProfile(
        edges, out[:, 0], out[:, 1], out[:, 2], out[:, 3], axes, counts[0], out[:, 4], STATUSES[counts[1]]
    )
