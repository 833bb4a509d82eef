"""Which cutouts make a catalogue, and the centre and radius of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from gasshapes.errors import InputError, listing
from gasshapes.measurement.branches import known_columns
from gasshapes.measurement.cutout_particles import CutoutHalo
from gasshapes.measurement.settings import Settings, plain_numbers
from gasshapes.measurement.sizes import format_bytes
from gasshapes.simulations.cutout import Cutout, read_cutouts
from gasshapes.simulations.cutout_entries import Record, find_records
from gasshapes.simulations.cutout_files import Paths, as_paths, sort_files
from gasshapes.simulations.runs import public_name
from gasshapes.simulations.snapshot import STARS

_RESOURCES = ("output", "workers", "executor", "memory", "scratch")  # `measure`'s, which change no result
_BYTES_PER_PARTICLE = 80  # with the copies that shapes are measured on


@dataclass(frozen=True)
class Sample:
    """Cutouts of one snapshot, checked and in order of halo_id. No particle has been read."""

    haloes: list[CutoutHalo]
    records: list[Record]
    known: dict[str, np.ndarray]
    notes: list[str]

    @property
    def sizes(self) -> list[int]:
        """The memory that measuring each takes, in bytes."""
        return [_BYTES_PER_PARTICLE * sum(halo.cutout.counts.values()) for halo in self.haloes]

    def describe(self) -> dict[str, str]:
        """Return what measuring will take, as labelled lines."""
        first = self.haloes[0].cutout
        return {
            "Haloes": f"{len(self.haloes):,} cutouts of {first.run}, snapshot {first.snapshot}",
            "Memory": f"the largest takes about {format_bytes(max(self.sizes))}",
        }


def prepare_cutouts(
    paths: Paths,
    snapshot: int | None = None,
    min_m500c: float | None = None,
    *,
    haloes: Iterable[int] | None = None,
    branch: Paths | None = None,
    entry: Paths | None = None,
    center: str | Sequence[float] | None = None,
    r200c: float | None = None,
    run: str | None = None,
    **options: Any,
) -> Sample:
    """Check all that is given, and find each cutout's centre and radius."""
    options = {name: value for name, value in options.items() if name not in _RESOURCES}
    settings, notes = Settings.from_options(**options), list[str]()
    cutout_paths, branch_paths = sort_files(paths)
    if not cutout_paths:
        raise InputError(f"{branch_paths[0]} is a main branch, and has no particles. Give a cutout too.")
    cutouts = _one_snapshot(read_cutouts(cutout_paths), snapshot, run, notes)
    if len(cutouts) > 1 and (center is not None or r200c is not None):
        raise InputError(f"One centre or R200c cannot serve {len(cutouts)} objects. Give one at a time.")
    records = find_records(cutouts, branch_paths + as_paths(branch), as_paths(entry))
    rows = [_place(cutout, record, center, r200c) for cutout, record in zip(cutouts, records, strict=True)]
    if not all(
        cutout.kind == "halo" or r.halo_id is not None for cutout, r in zip(cutouts, records, strict=True)
    ):
        notes.append("halo_id is the subhalo's ID, since no file gives a group of which it is the central.")
        rows = [row | {"halo_id": row["subhalo_id"]} for row in rows]
    order, known = known_columns(rows, min_m500c, haloes, cutouts[0].paths[0])
    cutouts, records = [cutouts[i] for i in order], [records[i] for i in order]
    settings = _fitted_settings(settings, cutouts, records, notes)
    prepared = []
    for i, cutout, record in zip(order, cutouts, records, strict=True):
        row, satellites = rows[i], record.satellite_rows if cutout.kind == "halo" else None
        stored_center = row["position"] / cutout.header.kpc
        prepared.append(
            CutoutHalo(
                cutout, row["halo_id"], stored_center, row["r200c"], row["r500c"], satellites, settings
            )
        )
        prepared[-1].check_fields()
    return Sample(prepared, records, known, notes)


def _one_snapshot(
    cutouts: list[Cutout], snapshot: int | None, run: str | None, notes: list[str]
) -> list[Cutout]:
    """Return the cutouts that have particles, refusing any mixture that one catalogue cannot hold."""
    first = cutouts[0]
    cutouts = [cutout for cutout in cutouts if snapshot in (None, cutout.snapshot)]
    if not cutouts or (run and public_name(run) != cutouts[0].run):
        raise InputError(f"{first.paths[0]} holds {first.label}. Leave out the snapshot and the run's name.")
    first = cutouts[0]
    for other in cutouts:
        if (other.run, other.snapshot, other.kind) != (first.run, first.snapshot, first.kind):
            raise InputError(
                f"{first.paths[0]} holds {first.label}, but {other.paths[0]} holds {other.label}. "
                "Give only haloes or only subhaloes, of one run and snapshot."
            )
    empty = [cutout.paths[0] for cutout in cutouts if cutout.is_empty]
    if len(empty) == len(cutouts):
        raise InputError(
            f"{empty[0]} is an empty cutout: {first.label} has none of the particles that were asked for. "
            "Fetch another type or object."
        )
    if empty:
        notes.append(f"{len(empty)} empty cutouts are left out: {listing(path.name for path in empty)}.")
    return [cutout for cutout in cutouts if not cutout.is_empty]


def _place(cutout: Cutout, record: Record, center: Any, r200c: Any) -> dict[str, Any]:
    """Return the columns that say which object a cutout is, where and how large."""
    header, path = cutout.header, cutout.paths[0]
    sizes = record.sizes(header)
    if r200c is not None:
        if not (isinstance(r200c, Real) and 0 < float(r200c) < header.stored_box_size):
            raise InputError(f"r200c is {r200c!r}. Give a plain number of comoving kpc/h, as {path} uses.")
        radius = float(r200c) * header.kpc
        if not np.isclose(radius, sizes["r200c"], rtol=1e-3):
            sizes["m200c"] = np.nan
        sizes["r200c"] = radius
    if center is None and not record.entries:
        raise InputError(
            f"{path} is a cutout, which has no centre or R200c. Give --branch or --entry for {cutout.label}, "
            "or --center X,Y,Z and --r200c in comoving kpc/h."
        )
    if not sizes["r200c"] > 0:
        cause = (
            f"{cutout.label} is a satellite, so the catalogue's R200c is its host's"
            if record.is_satellite
            else f"no file gives an R200c for {cutout.label}"
        )
        source = "" if record.is_satellite else "its --branch, its group's info.json as --entry, or "
        raise InputError(f"{path}: {cause}. Give {source}a radius to scale by as --r200c, in comoving kpc/h.")
    return {
        "halo_id": cutout.id if cutout.kind == "halo" else record.halo_id,
        "subhalo_id": cutout.id if cutout.kind == "subhalo" else record.subhalo_id,
        "position": (record.entries[0].position if center is None else _point(center)) * header.kpc,
        **sizes,
    }


def _point(center: Any) -> np.ndarray:
    if len(point := plain_numbers(center)) != 3:
        raise InputError(f"center is {center!r}. Give three plain numbers, X,Y,Z, in comoving kpc/h.")
    return point


def _fitted_settings(
    settings: Settings, cutouts: list[Cutout], records: list[Record], notes: list[str]
) -> Settings:
    """Return the settings that say truly what these cutouts allow."""
    if cutouts[0].kind == "subhalo" and settings.keep_subhaloes:
        raise InputError(
            f"{cutouts[0].paths[0]} holds one subhalo, so no others can be kept. Give a halo's cutout."
        )
    blind = cutouts[0].kind == "halo" and any(record.satellite_rows is None for record in records)
    if blind and not settings.keep_subhaloes:
        notes.append(
            "Shapes include the satellites, as with --keep-subhaloes, because the central subhalo's length "
            "is not known. Its branch or entry would give it."
        )
    only_stars = all(STARS in cutout.counts and not cutout.counts.keys() & {0, 1} for cutout in cutouts)
    return replace(
        settings, keep_subhaloes=settings.keep_subhaloes or blind, stars=settings.stars or only_stars
    )
