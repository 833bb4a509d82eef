"""Chosen haloes as cutouts, with the entries and main branches that `measure` looks for beside them."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gasshapes.errors import InputError
from gasshapes.files import atomic_output, open_hdf5
from gasshapes.progress import progress
from gasshapes.simulations.api import Api
from gasshapes.simulations.download_items import Fields, Remote
from gasshapes.simulations.download_queue import announce, fetch, in_threads
from gasshapes.simulations.entry import Entry, load_json, parse_entry


def heavy_haloes(api: Api, remote: Remote, min_m500c: float, workers: int) -> list[int]:
    """Return the groups above a mass. Of TNG-Cluster, only those that a zoom was aimed at."""
    names = ["Group_M_Crit500", *["GroupPrimaryZoomTarget"] * (remote.run == "TNG-Cluster")]
    with TemporaryDirectory() as scratch:
        items = [remote.column("Group", name, Path(scratch)) for name in names]
        announce("the groups' masses", sum(item.size for item in items), Path(scratch))
        fetch(api, items, "Fetching the groups' masses", workers)
        columns = []
        for name, item in zip(names, items, strict=True):
            with open_hdf5(item.target) as file:
                columns.append(file["Group"][name][:].astype(float))
    masses = columns[0] * (columns[-1] > 0) * 1e10 / remote.header["HubbleParam"]
    if not len(ids := np.flatnonzero((masses >= min_m500c) & (masses > 0))):
        raise InputError(
            f"{remote.run} has no halo with M500c above {min_m500c:g} Msun at snapshot {remote.number}; "
            f"the heaviest has {masses.max():.3g}. Lower the mass cut."
        )
    return ids.tolist()


def download_cutouts(
    api: Api, remote: Remote, folder: Path, fields: Fields, haloes: Sequence[int], workers: int, dry_run: bool
) -> Path:
    """Fetch the haloes into a folder of their snapshot's own, since the API's file names leave that out."""
    folder = folder / f"cutouts_{remote.number:03d}"
    listed = folder / "snapshots.json"
    if listed.exists() and load_json(listed) != remote.snapshots:
        raise InputError(f"{listed} is not from {remote.run}. Choose another folder.")
    replies: dict[Path, Any] = {listed: remote.snapshots}

    def entry(kind: str, number: int, resource: str) -> Entry:
        path = folder / f"{kind}_{number}.json"
        if not (found := path.exists() and parse_entry(path, load_json(path))):
            replies[path] = api.json(f"{remote.path}/{resource}")
            found = parse_entry(path, replies[path])
        if not (found and kind in found.lengths and found.subhalo_id is not None):
            raise InputError(
                f"The reply to {remote.path}/{resource} is not a catalogue entry. Try again later."
            )
        return found

    def look_up(halo: int) -> tuple[np.ndarray, int | None]:
        group = entry("halo", halo, f"halos/{halo}/info.json")
        central = group.subhalo_id if 0 <= (group.subhalo_id or 0) < remote.rows["Subhalo"] else None
        if central is None or not group.sizes.get("Group_R_Crit200"):
            raise InputError(f"Halo {halo} of {remote.run} has no central subhalo or R200c. Leave it out.")
        entry("subhalo", central, f"subhalos/{central}/")
        advance(1)
        return group.lengths["halo"], central

    with progress("Looking up the haloes", len(haloes)) as advance:
        lengths, centrals = zip(*in_threads(api, look_up, haloes, workers), strict=True)
    branches = [remote.branch(central, folder) for central in centrals if remote.has_trees]
    cutouts = [
        remote.cutout(halo, counts, fields, folder) for halo, counts in zip(haloes, lengths, strict=True)
    ]
    branches, cutouts = ([item for item in items if item.is_missing()] for items in (branches, cutouts))
    announce(
        f"{len(cutouts):,} of {len(haloes):,} cutouts and {len(branches):,} main branches of {remote.run}, "
        f"snapshot {remote.number}",
        sum(item.size for item in branches + cutouts),
        folder,
        dry_run,
    )
    if not dry_run:
        for path, reply in replies.items():
            with atomic_output(path) as temporary:
                temporary.write_text(json.dumps(reply))
        # Cutouts come last, so that each one in an unfinished folder can be measured.
        fetch(api, branches + cutouts, "Fetching cutouts", workers)
    return folder
