"""The accretion columns of a simulation's haloes."""

import numpy as np

from gasshapes.cosmology import Cosmology
from gasshapes.errors import InputError, listing
from gasshapes.properties.accretion import accretion_rates, formation_time
from gasshapes.simulations import output_times
from gasshapes.simulations.simulation import Simulation
from gasshapes.simulations.snapshot import DARK_MATTER
from gasshapes.simulations.trees import Trees

WITHOUT_HISTORY = "so a_50, a_70 and gamma are left out."
_HALOES_AT_ONCE = 4096
_ALWAYS_IN_A_TREE = 200  # dark matter particles in the group


def history_columns(times: np.ndarray, masses: np.ndarray, cosmology: Cosmology) -> dict[str, np.ndarray]:
    """Return the columns for M200c as (haloes, times), where times ascend and end at the snapshot."""
    parts = np.array_split(masses, -(-len(masses) // _HALOES_AT_ONCE))
    return {
        "a_50": np.concatenate([formation_time(times, part, 0.5) for part in parts]),
        "a_70": np.concatenate([formation_time(times, part, 0.7) for part in parts]),
        "gamma": np.concatenate([accretion_rates(times, part, cosmology) for part in parts]),
    }


def read_histories(
    simulation: Simulation, haloes: dict[str, np.ndarray], notes: list[str]
) -> dict[str, np.ndarray]:
    """Return the columns from the run's trees. What keeps any from being known is added to `notes`."""
    trees, header = simulation.trees, simulation.header
    if trees is None:
        notes.append(f"{simulation.name} has no merger trees, {WITHOUT_HISTORY}")
        return {}
    masses = trees.main_branches(simulation.number, haloes["subhalo_id"]) * header.msun
    found = np.isfinite(masses[:, -1])
    if not np.allclose(masses[found, -1], haloes["m200c"][found], rtol=1e-3):
        raise InputError(
            f"{trees.path} and the group catalogue disagree on M200c at snapshot {simulation.number}, "
            "so the trees are from another run. Replace or remove them."
        )
    if not found.any():
        notes.append(
            f"The merger trees hold none of these haloes at snapshot {simulation.number}, {WITHOUT_HISTORY}"
        )
        return {}
    _check_coverage(simulation, trees, haloes["halo_id"][~found])
    masses[~found] = np.nan
    if not found.all():
        notes.append(f"{np.sum(~found)} haloes are not in the merger trees, and have no accretion history.")

    used, times = np.isfinite(masses).any(axis=0), simulation.scale_factors()
    if np.isnan(times[used]).any() and _has_tng_outputs(times, header.cosmology):
        notes.append("The scale factors of earlier snapshots are taken to be IllustrisTNG's.")
        times = np.where(np.isnan(times), output_times.TNG[: len(times)], times)
    if len(unknown := np.flatnonzero(used & np.isnan(times))):
        notes.append(
            f"No file gives the scale factors of snapshots {listing(unknown, 3)}, {WITHOUT_HISTORY} "
            "One file of each snapshot's group catalogue would supply them."
        )
        return {}
    return history_columns(times[used], masses[:, used], header.cosmology)


def _check_coverage(simulation: Simulation, trees: Trees, absent: np.ndarray) -> None:
    """Refuse SubLink trees that lack several well-resolved haloes: the only sign of a lost last file."""
    if len(absent) < 2 or not trees.path.name.startswith("tree_extended."):
        return
    resolved = absent[simulation.catalog.lengths(DARK_MATTER)[absent] >= _ALWAYS_IN_A_TREE]
    if len(resolved) >= 2:
        raise InputError(
            f"The trees in {trees.path.parent} lack haloes {listing(resolved, 3)}, so "
            f"tree_extended.{len(trees.table.parts)}.hdf5 seems to be missing. "
            "Copy or download the whole set, or move the trees away."
        )


def _has_tng_outputs(times: np.ndarray, cosmology: Cosmology) -> bool:
    """Whether the run has TNG's cosmology, and every scale factor that is known is on TNG's list."""
    listed = np.array(output_times.TNG[: len(times)])
    if round(cosmology.h, 4) != 0.6774 or len(listed) < len(times):
        return False
    return not np.any(np.abs(times - listed) > 2e-3 * listed)
