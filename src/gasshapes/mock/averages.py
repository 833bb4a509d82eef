"""Shapes that sum over many surfaces, to first order in the flattening.

Write a surface as ln r = ln r̄ + n·ε·n. Where density falls as r^-γ, it adds γ n·ε·n to the log density,
so every such shape is a weighted sum of the tensors γ ε.
"""

import numpy as np

from gasshapes.mock.population import Population
from gasshapes.mock.surfaces import NODES, Surfaces


class Layers:
    """One species' smooth matter, as a layer of mass around each planted surface."""

    def __init__(self, haloes: Population, species: str, surfaces: Surfaces) -> None:
        log_radius = np.log(surfaces.mean_radius)
        self.radius = surfaces.mean_radius
        self.width = np.gradient(log_radius, axis=1)
        outside, inside = (haloes.smooth_mass(species, self.radius * np.exp(step)) for step in (0.05, -0.05))
        per_log_radius = (outside - inside) / 0.1
        self.mass = per_log_radius * self.width
        self.slope = 3 - np.gradient(np.log(per_log_radius), axis=1) / self.width
        self.flattening = surfaces.tensor(np.log(surfaces.ratios)).reshape(len(haloes), -1, 9)

    def enclosed(self, major_axis: np.ndarray, power: int = 2, iterated: bool = True) -> Surfaces:
        """Return the shape of the tensor Σ m r^power n nᵀ inside an ellipsoid, or else inside a sphere."""
        size = NODES if iterated else self.radius
        weight = self.mass * self.radius**power * _share_inside(major_axis[:, None] / size, self.width)
        total = (weight * (self.slope if iterated else 5)).sum(axis=1, keepdims=True)
        return _ellipsoids(((weight * self.slope / total)[:, None] @ self.flattening)[:, 0])

    def quadrupole(self, radii: np.ndarray, outer_radius: float) -> np.ndarray:
        """Return Σ m (r<² / r>³) (n nᵀ), but for a multiple of the unit matrix."""
        weight = 2 / 15 * self.slope * self.mass * _share_inside(outer_radius / self.radius, self.width)
        return (weight[:, None] * _falloff(radii, self.radius)) @ self.flattening


def potential_surfaces(haloes: Population, dm: Layers, radii: np.ndarray, outer_radius: float) -> Surfaces:
    """Return the shape of the potential of the dark matter inside a radius, with clumps as points."""
    direction = haloes.clump_position / haloes.clump_distance[..., None]
    squares = (direction[..., None] * direction[..., None, :]).reshape(len(haloes), -1, 9)
    weight = haloes.clump_share("dm") * haloes.clump_mass[:, None] * _falloff(radii, haloes.clump_distance)
    quadrupole = dm.quadrupole(radii, outer_radius) + weight @ squares
    return _ellipsoids(quadrupole * (1.5 * radii / haloes.mass("dm", radii))[..., None])


def _falloff(radii: np.ndarray, sources: np.ndarray) -> np.ndarray:
    near, far = np.minimum(radii[:, None], sources[:, None]), np.maximum(radii[:, None], sources[:, None])
    return near * near / (far * far * far)


def _share_inside(limit_over_radius: np.ndarray, width: np.ndarray) -> np.ndarray:
    return np.clip(0.5 + np.log(limit_over_radius) / width, 0, 1)


def _ellipsoids(flattening: np.ndarray) -> Surfaces:
    logs, vectors = np.linalg.eigh(flattening.reshape(*flattening.shape[:-1], 3, 3))
    s, q = np.exp(logs[..., 0] - logs[..., 2]), np.exp(logs[..., 1] - logs[..., 2])
    return Surfaces(s, q, np.swapaxes(vectors, -1, -2)[..., ::-1, :])
