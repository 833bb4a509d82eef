"""From cutouts, or from main branches alone, to a catalogue."""

from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from gasshapes.catalog.formats import check_format
from gasshapes.catalog.table import Catalog
from gasshapes.errors import InputError, listing
from gasshapes.files import PathLike, check_output, provenance
from gasshapes.measurement.branches import CUTOUT_OPTIONS, branch_histories, measure_branches
from gasshapes.measurement.cutout_particles import CutoutHalo
from gasshapes.measurement.cutout_sample import Sample, prepare_cutouts
from gasshapes.measurement.halo import measure_haloes
from gasshapes.measurement.particles import Halo, Haloes
from gasshapes.measurement.rows import RowTable, pack_rows
from gasshapes.measurement.sizes import parse_bytes
from gasshapes.parallel import available_memory, run_tasks
from gasshapes.progress import log
from gasshapes.simulations.cutout import Cutout
from gasshapes.simulations.cutout_entries import times_beside
from gasshapes.simulations.cutout_files import Paths, as_paths, sort_files
from gasshapes.simulations.entry import describe_reply, load_json
from gasshapes.simulations.groups import MEMBERS_REACH
from gasshapes.simulations.runs import find_run
from gasshapes.simulations.snapshot import FORMATION_TIME, GAS, STARS


def measure_cutouts(
    paths: Paths,
    snapshot: int | None = None,
    min_m500c: float | None = None,
    *,
    output: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    memory: str | float | None = None,
    **options: Any,
) -> Catalog:
    """Measure cutouts, or main branches if there are none. `measure` explains the arguments."""
    cutouts, branches = sort_files(paths)
    options = {name: value for name, value in options.items() if value is not None}
    if output is not None:
        check_format(output)
        check_output(output, [*cutouts, *branches, *as_paths(options.get("branch"))])
    if cutouts:
        sample = prepare_cutouts(paths, snapshot, min_m500c, **options)
        limit = available_memory() / 2 if memory is None else parse_bytes(memory)
        catalog = _measure(sample, paths, workers, executor, np.inf if executor else limit)
    else:
        catalog = measure_branches(branches, snapshot, min_m500c, **options)
    if output is not None:
        catalog.write(output)
    return catalog


def cutout_particles(paths: Paths, halo_id: int | None, snapshot: int | None, **options: Any) -> Halo:
    """Return one halo of some cutouts, by default the largest."""
    sample = prepare_cutouts(paths, snapshot, haloes=None if halo_id is None else [halo_id], **options)
    for note in sample.notes:
        log.warning("%s", note)
    return max(sample.haloes, key=lambda halo: halo.r200c).load()


def simulation_path(paths: Paths, options: dict[str, Any]) -> Path:
    """Return the one path of what is no cutout, refusing the options that only cutouts take."""
    if len(given := as_paths(paths)) != 1:
        raise InputError(f"Give one simulation, or else cutouts, not: {listing(given) or 'nothing'}.")
    if given[0].is_file() and (reply := describe_reply(given[0], load_json(given[0]))):
        raise InputError(f"{given[0]} is {reply['Web API reply']}, and has no particles. Give a cutout.")
    if given[0].exists() and (names := [name for name in CUTOUT_OPTIONS if name in options]):
        raise InputError(f"{given[0]} is not a cutout, so it takes no {listing(names)}. Leave that out.")
    return given[0]


def _measure(
    sample: Sample, paths: Paths, workers: int | None, executor: Executor | None, limit: float
) -> Catalog:
    cutouts, settings = [halo.cutout for halo in sample.haloes], sample.haloes[0].settings
    first, table, notes = cutouts[0], RowTable(sample.known["halo_id"]), list(sample.notes)
    notes += _limits(cutouts)
    if np.isnan(sample.known["r500c"]).any():
        notes.append(
            "Where no file gives R500c, the shapes inside it are incomplete. A group's info.json has it."
        )
    run = find_run(first.run)
    lists = (*times_beside(cutouts), *([run.times] if run else []))
    histories = branch_histories(sample.records, first.snapshot, first.header, lists, notes)

    for index, row in run_tasks(
        _measure_one,
        sample.haloes,
        "Measuring cutouts",
        workers=workers,
        executor=executor,
        sizes=sample.sizes,
        limit=limit,
    ):
        if isinstance(row, str):
            table.failures[index] = row
        else:
            table.add(row)
    if len(table.failures) == len(cutouts):
        raise InputError(next(iter(table.failures.values())))
    companions = sorted({entry.path for record in sample.records for entry in record.entries})
    step = provenance(
        "measure", [*as_paths(paths), *companions[:100]], snapshot=first.snapshot, **settings.to_dict()
    )
    return table.to_catalog(
        sample.known | histories,
        first.header,
        settings,
        name=first.run,
        run="dark" if first.run.endswith("-Dark") else "hydro" if run or GAS in first.counts else None,
        notes=notes,
        provenance=step,
    )


def _measure_one(halo: CutoutHalo) -> np.ndarray | str:
    """Return the halo's row, or why its files cannot be measured."""
    try:
        haloes = Haloes.of(halo.load())
        haloes.check()
    except InputError as error:
        return str(error)
    measured = measure_haloes(haloes, halo.settings)
    measured.pop("potential", None)  # Matter beyond the members pulls on every shell.
    if halo.cutout.kind == "subhalo":  # Densities count the satellites, which are not there.
        measured |= {name: np.nan * values for name, values in measured.items() if name.startswith("rho_")}
    return pack_rows(haloes.ids, measured)


def _limits(cutouts: list[Cutout]) -> Iterator[str]:
    """Yield what a reader must know of results from these cutouts."""
    whole_groups = cutouts[0].kind == "halo"
    yield (
        f"Cutouts hold members only, so shells beyond {MEMBERS_REACH} R200c, or near the members' edge, are "
        f"incomplete. Missing: {'' if whole_groups else 'densities, '}c_vir, x_off, p_dm, and the "
        "potential's, finders' and projected shapes."
    )
    if whole_groups and any(GAS in cutout.counts and STARS not in cutout.counts for cutout in cutouts):
        yield "Without the stars' particle type, rho_gas leaves out the wind."
    if any(cutout.counts.get(STARS) and FORMATION_TIME not in cutout.fields[STARS] for cutout in cutouts):
        yield f"Without {FORMATION_TIME}, wind particles count as stars."
