"""The columns that come from main-branch files and catalogue entries, with or without cutouts."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gasshapes.catalog.table import Catalog
from gasshapes.errors import InputError, listing
from gasshapes.files import provenance
from gasshapes.measurement.history import WITHOUT_HISTORY, history_columns
from gasshapes.measurement.rows import RowTable
from gasshapes.measurement.settings import Settings
from gasshapes.simulations.branch import Branch, read_branch
from gasshapes.simulations.choice import check_mass_cut
from gasshapes.simulations.cutout_entries import Record
from gasshapes.simulations.header import Header
from gasshapes.simulations.runs import Run, require_run, run_named_in

CUTOUT_OPTIONS = ("branch", "entry", "center", "r200c", "run")


def known_columns(
    rows: list[dict[str, Any]], min_m500c: float | None, haloes: Iterable[int] | None, source: Path
) -> tuple[list[int], dict[str, np.ndarray]]:
    """Return which rows are wanted, in order of halo_id, and their columns."""
    ids = np.array([row["halo_id"] for row in rows])
    wanted = np.ones(len(ids), bool)
    if haloes is not None:
        if not (haloes := set(haloes)) or haloes - set(ids.tolist()):
            raise InputError(
                f"{source.parent} lacks some of those haloes. Choose from: {listing(sorted(ids))}."
            )
        wanted = np.isin(ids, list(haloes))
    elif min_m500c:
        check_mass_cut(min_m500c)
        wanted = np.array([row["m500c"] >= min_m500c for row in rows])
        if not wanted.any():
            raise InputError(
                f"{source}: no object is known to reach M500c = {min_m500c:g} Msun. Leave out the cut."
            )
    if len(set(ids.tolist())) < len(ids):
        raise InputError(f"{source.parent} holds one object twice. Give each once.")
    order = [index for index in np.argsort(ids).tolist() if wanted[index]]
    return order, {name: np.array([rows[index][name] for index in order]) for name in rows[0]}


def branch_histories(
    records: Sequence[Record], snapshot: int, header: Header, time_lists: Iterable[Any], notes: list[str]
) -> dict[str, np.ndarray]:
    """Return the accretion columns, with the first list of scale factors that fits the snapshot."""
    if not any(record.branch for record in records):
        notes.append(f"There is no main branch, {WITHOUT_HISTORY}")
        return {}
    lists = (np.array(times[: snapshot + 1]) for times in time_lists if len(times) > snapshot)
    times = next((a for a in lists if np.isclose(a[-1], header.scale_factor, rtol=2e-3)), None)
    if times is None:
        notes.append(
            f"No snapshots.json beside the cutouts gives this run's scale factors, {WITHOUT_HISTORY}"
        )
        return {}
    if lacking := sum(record.branch is None for record in records):
        notes.append(f"{lacking} haloes have no main branch, and so no accretion history.")
    if satellites := sum(record.is_satellite for record in records):
        notes.append(f"{satellites} of the objects are satellites, with no M200c, a_50 or a_70 of their own.")
    times[-1], dated = header.scale_factor, np.isfinite(times)
    masses = np.array([r.branch.masses(snapshot) if r.branch else times * np.nan for r in records])
    return history_columns(times[dated], masses[:, dated] * header.msun, header.cosmology)


def measure_branches(
    paths: Sequence[Path],
    snapshot: int | None,
    min_m500c: float | None,
    haloes: Iterable[int] | None = None,
    run: str | None = None,
    **options: Any,
) -> Catalog:
    """Return masses, radii and accretion histories at a snapshot, by default the first branch's last."""
    if options.keys() & CUTOUT_OPTIONS or Settings.from_options(**options) != Settings():
        raise InputError(
            f"{paths[0]} is a main branch, and has no particles. Give a cutout, or fewer options."
        )
    branches, notes = [read_branch(path) for path in dict.fromkeys(paths)], []
    published = require_run(run) if run else run_named_in(paths[0].absolute().parent.parts[-2:])
    if published is None:
        raise InputError(
            f"{paths[0]} has no header to give its scale factors. Name its run, as --run TNG100-1."
        )
    if not run:
        notes.append(f"The run is taken to be {published.name}, after the folder's name.")
    snapshot = int(branches[0].snapshots[0]) if snapshot is None else snapshot
    records = [Record([branch.entry(snapshot)], branch) for branch in branches]
    for branch in branches:
        _check_run(branch, snapshot, published)
    header, by_group = published.header(snapshot), all(record.halo_id is not None for record in records)
    if not by_group:
        notes.append("halo_id is the subhalo's ID, since not every subhalo is its group's central.")
    rows = [
        {
            "halo_id": record.halo_id if by_group else record.subhalo_id,
            "subhalo_id": record.subhalo_id,
            "position": record.entries[0].position * header.kpc,
            **record.sizes(header),
        }
        for record in records
    ]
    order, known = known_columns(rows, min_m500c, haloes, paths[0])
    known |= branch_histories([records[i] for i in order], snapshot, header, [published.times], notes)
    return RowTable(known["halo_id"]).to_catalog(
        known,
        header,
        Settings(),
        name=published.name,
        run="dark" if published.name.endswith("-Dark") else "hydro",
        notes=notes,
        provenance=provenance("measure", paths, snapshot=snapshot, run=published.name),
    )


def _check_run(branch: Branch, snapshot: int, run: Run) -> None:
    """Refuse a run that the branch's snapshot numbers, position or radius rule out."""
    entry = branch.entry(snapshot)
    dated = branch.snapshots[0] < len(run.times) and np.isfinite(run.times[snapshot])
    # Only TNG's trees carry the groups' radii.
    same_model = ("Group_R_Crit200" in entry.sizes) == run.name.startswith("TNG")
    if not (dated and same_model and entry.position.max() <= run.stored_box_size) or (
        abs(entry.overdensity(run.header(snapshot)) - 200) > 2
    ):
        raise InputError(f"{branch.path} does not fit {run.name} at snapshot {snapshot}. Give its own --run.")
