"""Which haloes are measured."""

import re
from collections.abc import Iterable

import numpy as np

from gasshapes.errors import InputError
from gasshapes.measurement.spheres import Spheres
from gasshapes.simulations.choice import groups_above, groups_named
from gasshapes.simulations.simulation import Simulation
from gasshapes.simulations.zooms import zoom_of

_LONGEST_RANGE = 10**7


def select_by_mass(simulation: Simulation, min_m500c: float) -> np.ndarray:
    """Return the groups above a mass cut whose centre is not within R200c of a heavier group."""
    ids = groups_above(_eligible_masses(simulation), min_m500c, simulation.layout.output, simulation.number)
    return np.setdiff1d(ids, _inside_heavier(simulation, ids))


def heaviest(simulation: Simulation) -> int:
    """Return the group with the greatest M500c."""
    return int(np.argmax(_eligible_masses(simulation)))


def select_by_id(simulation: Simulation, haloes: Iterable[int]) -> np.ndarray:
    """Return the groups named, whatever their mass and neighbours, once each and in order."""
    return groups_named(haloes, len(simulation.catalog.groups), simulation.layout.output, simulation.number)


def parse_ids(text: str) -> list[int]:
    """Return the numbers in text such as "0,7,10-19"."""
    ids: list[int] = []
    for part in text.replace(",", " ").split():
        match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= _LONGEST_RANGE:
            raise InputError(f"{part!r} is not a group number or a range of them. Write it like 0,7,10-19.")
        ids += span
    return ids


def _eligible_masses(simulation: Simulation) -> np.ndarray:
    """Return every group's M500c. In joined zooms it is 0 for all but those that a zoom was aimed at."""
    groups = simulation.catalog.groups
    m500c = np.nan_to_num(groups.read("Group_M_Crit500").astype(float)) * simulation.header.msun
    if "GroupPrimaryZoomTarget" in groups:
        m500c[groups.read("GroupPrimaryZoomTarget") <= 0] = 0
    return m500c


def _inside_heavier(simulation: Simulation, ids: np.ndarray) -> np.ndarray:
    groups, box = simulation.catalog.groups, simulation.header.stored_box_size
    m200c = groups.read("Group_M_Crit200")
    hosts = np.flatnonzero(m200c > m200c[ids].min())
    if not len(hosts):
        return hosts
    centers, radii = (groups.take(name, hosts).astype(float) for name in ("GroupPos", "Group_R_Crit200"))
    zooms, host_zooms = np.split(zoom_of(simulation, np.concatenate([ids, hosts])), [len(ids)])
    inside = [hosts[:0]]
    for rows, near, _ in Spheres(centers, np.minimum(radii, box / 2), box).match(
        groups.take("GroupPos", ids)
    ):
        inside.append(ids[rows[(m200c[hosts[near]] > m200c[ids[rows]]) & (host_zooms[near] == zooms[rows])]])
    return np.concatenate(inside)
