"""From the particles of one halo to its row of the catalogue."""

import math
from typing import Any

import numpy as np

from gasshapes.errors import InputError
from gasshapes.measurement.particles import Halo, Particles
from gasshapes.measurement.settings import FINDERS, Settings
from gasshapes.properties.concentration import nfw_concentration
from gasshapes.properties.density import shell_densities
from gasshapes.properties.potential import potential_shape
from gasshapes.properties.relaxation import center_offset, surface_pressure
from gasshapes.properties.shells import shell_totals
from gasshapes.shapes.cloud import Cloud
from gasshapes.shapes.profile import measure_shapes

# A row maps column names to values, and the names of shapes ("dm", "gas_500c") to their profiles.
Row = dict[str, Any]

_SPECIES = ("dm", "gas", "stars")
_SPOILT = 0.01  # the share of low-resolution mass at which a shell beyond R200c is no longer trusted


def measure_halo(halo: Halo, settings: Settings) -> Row:
    """Return all that the halo's species, velocities and radii allow. What the input misses is NaN."""
    if not (halo.r200c > 0 and halo.complete_radius > 0):
        raise InputError("The group has no centre or no R200c.")
    row: Row = {}
    edges, complete = settings.edge_array * halo.r200c, halo.complete_radius
    if "low_resolution" in halo.species and "dm" in halo.species:
        row["contamination"], clean_radius = _contamination(halo, edges)
        complete = min(complete, clean_radius)

    for index, name in enumerate(_SPECIES):
        if (particles := halo.species.get(name)) is None:
            continue
        row[f"rho_{name}"] = density = shell_densities(*particles.points, edges)
        if edges[-1] > complete:
            density[edges[1:] > complete * (1 + 1e-6)] = np.nan
        if name != "stars" or settings.stars:
            _add_shapes(row, name, halo, edges, complete, settings, (settings.seed, halo.halo_id, index))
    if "dm" in halo.species:
        _add_virial(row, halo, complete)
    return row


def _add_shapes(
    row: Row, name: str, halo: Halo, edges: np.ndarray, complete: float, settings: Settings, seed: tuple
) -> None:
    everything = halo.species[name]
    chosen = _for_shapes(everything, settings.keep_subhaloes)
    if settings.equal_counts:
        chosen = _thinned(chosen, halo.r200c, int(settings.equal_counts), seed)
    cloud = Cloud(*chosen.points)
    row[name] = measure_shapes(cloud, edges, settings.definition, complete)
    row[f"{name}_500c"] = _enclosed(cloud, halo.r500c, settings.global_definition, complete)
    # EXTRA
    if name != "dm":
        return

    if settings.keep_subhaloes or settings.equal_counts:
        cloud = Cloud(*_for_shapes(everything, keep_subhaloes=False).points)
    row["rockstar"] = _enclosed(cloud, halo.rvir, FINDERS["rockstar"], complete)
    if everything.own < len(everything):
        del cloud  # For the largest haloes, two at once would set the peak of memory.
        cloud = Cloud(*everything.points)
    row["ahf"] = _enclosed(cloud, halo.r200c, FINDERS["ahf"], complete)
    if settings.equal_counts:
        everything = _thinned(everything, halo.r200c, int(settings.equal_counts), seed)
    row["potential"] = potential_shape(*everything.points, settings.centers * halo.r200c, edges[-1], complete)


def _enclosed(cloud: Cloud, radius: float, definition: Any, complete: float) -> Any:
    """Return the shape inside a radius, which is "incomplete" if the radius is not known."""
    return measure_shapes(
        cloud, *(((0, radius), definition, complete) if radius > 0 else ((0, 1), definition, 0))
    )


def _for_shapes(particles: Particles, keep_subhaloes: bool) -> Particles:
    """Return the particles that shapes are made of, with any weights in place of their masses."""
    if not keep_subhaloes and particles.own < len(particles):
        particles = particles.subset(slice(particles.own))
    if particles.weight is not None:
        particles = Particles(
            *particles.points[:3], particles.weight, particles.own, None, particles.velocity
        )
        particles = particles.subset(np.flatnonzero(particles.mass > 0))
    return particles


def _thinned(particles: Particles, radius: float, count: int, seed: tuple) -> Particles:
    """Keep the same random share at all radii, such that `count` lie inside `radius`; none if it cannot be."""
    x, y, z, _ = particles.points
    lots = np.random.default_rng(seed).random(len(x))
    inside = lots[x * x + y * y + z * z < radius * radius]
    highest = np.partition(inside, count - 1)[count - 1] if len(inside) >= count else -1
    return particles.subset(np.flatnonzero(lots <= highest))


def _add_virial(row: Row, halo: Halo, complete: float) -> None:
    """Add the properties that are defined inside Rvir."""
    dark, rvir = halo.species["dm"], halo.rvir
    moving = halo.species.get("dm_virial", dark)
    covered = 0 < rvir <= complete
    matter = (particles.points for name, particles in halo.species.items() if name != "dm_virial")
    row["c_vir"] = nfw_concentration(*dark.points, rvir, halo.softening) if covered else math.nan
    row["x_off"] = center_offset(matter, rvir) if covered else math.nan
    if (velocity := moving.velocity) is not None:
        vx, vy, vz = velocity[0], velocity[1], velocity[2]
        row["p_dm"] = surface_pressure(*moving.points, vx, vy, vz, rvir) if covered else math.nan


def _contamination(halo: Halo, edges: np.ndarray) -> tuple[float, float]:
    """Return the low-resolution share of the dark mass in R200c, and where spoilt shells start beyond it."""
    bounds = np.array([0, halo.r200c, *edges[edges > halo.r200c]])
    coarse, fine = (
        shell_totals(*halo.species[name].points, bounds)[:, 0] for name in ("low_resolution", "dm")
    )
    share = np.divide(coarse, coarse + fine, out=np.zeros(len(fine)), where=coarse > 0)
    spoilt = bounds[1:-1][share[1:] > _SPOILT]
    return share[0], max(spoilt[0], np.nan_to_num(halo.rvir)) if len(spoilt) else math.inf
