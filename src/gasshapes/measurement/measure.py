"""From a simulation to a catalogue of halo shapes and properties."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from gasshapes.catalog.formats import check_format
from gasshapes.catalog.table import Catalog
from gasshapes.errors import InputError
from gasshapes.files import PathLike, check_output, provenance
from gasshapes.measurement.cutout import cutout_particles, measure_cutouts, simulation_path
from gasshapes.measurement.cutout_sample import prepare_cutouts
from gasshapes.measurement.history import read_histories
from gasshapes.measurement.job import Job
from gasshapes.measurement.particles import Halo
from gasshapes.measurement.plan import Plan
from gasshapes.measurement.selection import heaviest, select_by_id, select_by_mass
from gasshapes.measurement.settings import Settings
from gasshapes.measurement.sizes import parse_bytes
from gasshapes.measurement.workspace import Workspace
from gasshapes.parallel import available_cores, available_memory, worker_count
from gasshapes.simulations.choice import MIN_M500C, check_mass_cut
from gasshapes.simulations.cutout_files import Paths, holds_cutouts
from gasshapes.simulations.simulation import open_simulation

_SHARE_OF_MEMORY = 0.6  # of what the job was given, by default; the rest is for the page cache and others


def measure(
    path: Paths,
    snapshot: int | None = None,
    min_m500c: float | None = None,
    *,
    haloes: Iterable[int] | None = None,
    output: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    memory: str | float | None = None,
    scratch: PathLike | None = None,
    **options: Any,
) -> Catalog:
    """Measure the shapes, densities, structure and accretion history of a simulation's haloes.

    Args:
        path: an AREPO, IllustrisTNG or GADGET-4 run: its folder, its output folder, or a file in that.
            Or TNG and Illustris cutouts or main branches: a file, a list of files, or a folder.
        snapshot: its number; the last by default.
        min_m500c: the least M500c in Msun; 1e13 by default, and none for cutouts.
            A simulation's groups that are centred within R200c of a heavier one are left out.
        haloes: rows of the group catalogue to measure, in place of the mass cut.
        output: a file to write the catalogue to. With it or `scratch`, an interrupted run can be resumed.
        workers: threads; one per core by default.
        executor: a `concurrent.futures.Executor` to use in place of threads, such as mpi4py's or Dask's.
        memory: the most to use, such as "8GB"; with an executor, the most for each of its workers.
        scratch: the folder for particles that do not fit in memory; the output's folder by default.
        **options: what to measure:
            method, weighting, fixed, tolerance, iterations, preset: as in `shape_profile`.
            edges: radial edges in units of R200c; 25 logarithmic bins from 0.05 to 5 by default.
            keep_subhaloes: count the particles of other subhaloes in shapes.
            stars: measure the stars' shapes too.
            min_temperature: in gas shapes, leave out gas below this many kelvin and star-forming gas.
            gas_weight: "mass", "xray" (ρ² T^½) or "sz" (pressure). The last two leave out star-forming gas.
            line_of_sight: "x", "y", "z" or a direction, to add shapes projected along it.
            velocities: add velocity ellipsoids.
            equal_counts: thin each species to this many particles inside R200c before measuring shapes.
            seed: of that thinning.
            branch, entry: a cutout's main branch and saved catalogue entries, unless they lie beside it.
            center, r200c: a cutout's centre and radius, in the file's own comoving kpc/h.
            run: the name, such as "TNG100-1", that gives main branches their scale factors.
    """
    if holds_cutouts(path):
        resources: dict[str, Any] = {"workers": workers, "executor": executor, "memory": memory}
        return measure_cutouts(
            path, snapshot, min_m500c, haloes=haloes, output=output, **resources, **options
        )
    path, min_m500c = simulation_path(path, options), MIN_M500C if min_m500c is None else min_m500c
    job = prepare(path, snapshot, min_m500c, haloes, output, workers, executor, memory, scratch, **options)
    plan, simulation = job.plan, job.plan.simulation
    histories = read_histories(simulation, plan.known, plan.notes)
    selection = {"min_m500c": float(min_m500c)} if haloes is None else {"haloes": plan.ids.tolist()}
    step = provenance("measure", [path], snapshot=simulation.number, **selection, **plan.settings.to_dict())
    with job.workspace.occupied(job.scratch_bytes):
        catalog = job.run().to_catalog(
            plan.known | histories,
            simulation.header,
            plan.settings,
            name=simulation.name,
            run="hydro" if simulation.has_gas else "dark",
            notes=plan.notes,
            provenance=step,
        )
        if output is not None:
            catalog.write(output)
    return catalog


def prepare(
    path: PathLike,
    snapshot: int | None = None,
    min_m500c: float | None = None,
    haloes: Iterable[int] | None = None,
    output: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    memory: str | float | None = None,
    scratch: PathLike | None = None,
    **options: Any,
) -> Job:
    """Check all that `measure` is given and plan its work, without reading particles or writing anything."""
    settings, threads = Settings.from_options(**options), 1 if executor else worker_count(workers)
    usual_memory = _SHARE_OF_MEMORY * available_memory() / (available_cores() if executor else 1)
    limit = int(usual_memory) if memory is None else parse_bytes(memory)
    min_m500c = MIN_M500C if min_m500c is None else min_m500c
    check_mass_cut(min_m500c)
    simulation = open_simulation(path, snapshot)
    if output is not None:
        check_format(output)
        check_output(output, simulation.paths)
    ids = select_by_mass(simulation, min_m500c) if haloes is None else select_by_id(simulation, haloes)
    workspace = Workspace.choose(scratch, output, repr(settings).encode() + ids.tobytes(), simulation.paths)
    return Job(Plan(simulation, ids, settings), workspace, limit, threads, executor)


def describe_work(
    path: Paths, snapshot: int | None, min_m500c: float | None, **options: Any
) -> dict[str, str]:
    """Return what `measure` would take, as labelled lines."""
    if holds_cutouts(path):
        return prepare_cutouts(path, snapshot, min_m500c, **options).describe()
    return prepare(simulation_path(path, options), snapshot, min_m500c, **options).describe()


def halo_particles(
    path: Paths, halo_id: int | None = None, snapshot: int | None = None, **options: Any
) -> Halo:
    """Return a halo, by default the heaviest, with every particle out to the last radial edge.

    Options are those of `measure`.
    """
    if holds_cutouts(path):
        return cutout_particles(path, halo_id, snapshot, **options)
    path = simulation_path(path, options)
    if halo_id is None:
        halo_id = heaviest(open_simulation(path, snapshot))
    job = prepare(path, snapshot, haloes=[halo_id], **options)
    with job.workspace.occupied(job.scratch_bytes):
        haloes = job.gather(np.ones(1, bool))[0].load()
    try:
        haloes.check()
    except InputError as error:
        raise InputError(
            f"Halo {halo_id} of {path} cannot be measured. {error} Choose another halo."
        ) from None
    return replace(
        haloes.halo(0), source=job.plan.simulation.name, synthetic=job.plan.simulation.header.synthetic
    )
