"""From haloes' rows to a catalogue."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.table import Catalog
from gasshapes.columns import REGISTRY
from gasshapes.errors import InputError, listing
from gasshapes.measurement.halo import Measured, measure_haloes
from gasshapes.measurement.particles import Haloes
from gasshapes.measurement.settings import Settings
from gasshapes.progress import log
from gasshapes.shapes.orientation import misalignment
from gasshapes.simulations.header import Header

# A profile's attributes, their columns, and types that keep a large catalogue small.
_SHAPE_PARTS = {
    "s": ("s_{}", "f8"),
    "q": ("q_{}", "f8"),
    "s_error": ("s_{}_error", "f4"),
    "q_error": ("q_{}_error", "f4"),
    "axes": ("axes_{}", "f4"),
    "count": ("count_{}", "i4"),
    "width": ("width_{}", "f4"),
    "status": ("status_{}", "S11"),
    "position_angle": ("angle_{}", "f4"),
    "dispersion": ("sigma_{}", "f4"),
}
_BLANKS = {"f": np.nan, "i": 0, "S": b"failed"}
_PROFILE_STATUSES = ("status_dm", "status_gas", "status_stars")
_ALWAYS = [("halo_id", "i8"), ("failure", "S200")]


def measure_rows(haloes: Haloes, settings: Settings) -> np.ndarray:
    """Return the haloes' rows as one structured array. A halo that fails has the reason in its row."""
    try:
        haloes.check()
        return pack_rows(haloes.ids, measure_haloes(haloes, settings))
    except OSError:
        raise  # The machine's fault, not a halo's: a later run should try again.
    except Exception as error:
        if len(haloes) > 1:
            return _join([measure_rows(Haloes.of(haloes.halo(i)), settings) for i in range(len(haloes))])
        return failed_row(haloes.ids[0], str(error) if isinstance(error, InputError) else repr(error))


def pack_rows(ids: np.ndarray, measured: Measured) -> np.ndarray:
    """Return what `measure_haloes` gave as one structured array."""
    columns = dict(_columns(measured))
    rows = np.zeros(len(ids), _ALWAYS + [(name, v.dtype, v.shape[1:]) for name, v in columns.items()])
    for name, values in {"halo_id": ids, **columns}.items():
        rows[name] = values
    return rows


def failed_row(halo_id: int, cause: str) -> np.ndarray:
    """Return the row of a halo that could not be measured."""
    return np.array([(halo_id, " ".join(cause.split()).encode("ascii", "replace"))], _ALWAYS)


def _columns(measured: Measured) -> Iterator[tuple[str, np.ndarray]]:
    for key, values in measured.items():
        if key in REGISTRY:
            yield key, values
            continue
        for attribute, (pattern, dtype) in _SHAPE_PARTS.items():
            column, part = REGISTRY.get(pattern.format(key)), getattr(values, attribute, None)
            if column and part is not None:
                if attribute == "status":  # numpy's own conversion to bytes goes through Python's strings
                    part = np.ascontiguousarray(part, "U11").view(np.uint32).astype(np.uint8).view(dtype)
                yield column.name, (part[:, 0] if column.per == "halo" else part).astype(dtype, copy=False)


def _join(singles: list[np.ndarray]) -> np.ndarray:
    """Join rows, of which those that failed have no measured columns."""
    rows = np.zeros(len(singles), max(singles, key=lambda row: row.itemsize).dtype)
    for name in (rows.dtype.names or ())[len(_ALWAYS) :]:
        rows[name] = _BLANKS[rows[name].dtype.kind]
    for index, row in enumerate(singles):
        rows[list(row.dtype.names or ())][index] = row[0]
    return rows


class RowTable:
    """The measured columns of some haloes, filled in any order. IDs must increase."""

    def __init__(self, ids: np.ndarray) -> None:
        self.ids = ids
        self.done = np.zeros(len(ids), bool)
        self.columns: dict[str, np.ndarray] = {}
        self.failures: dict[int, str] = {}

    def add(self, packed: np.ndarray) -> None:
        """Take rows from `measure_rows`."""
        places = np.searchsorted(self.ids, packed["halo_id"])
        self.done[places] = True
        for index in np.flatnonzero(packed["failure"]):
            self.failures[places[index]] = packed["failure"][index].decode()
        for name in (packed.dtype.names or ())[len(_ALWAYS) :]:
            values = packed[name]
            if name not in self.columns:
                shape = (len(self.ids), *values.shape[1:])
                self.columns[name] = np.full(shape, _BLANKS[values.dtype.kind], values.dtype)
            self.columns[name][places] = values

    def to_catalog(
        self,
        known: Mapping[str, np.ndarray],
        header: Header,
        settings: Settings,
        *,
        name: str,
        run: Literal["hydro", "dark"] | None,
        notes: Sequence[str],
        provenance: dict[str, Any],
    ) -> Catalog:
        """Join the measured columns to those `known` beforehand, and tell the user every note."""
        columns = {**known, **self.columns}
        columns["failure"] = np.array([self.failures.get(place, "") for place in range(len(self.ids))])
        for suffix in ("", "_500c"):
            if {f"axes_gas{suffix}", f"axes_dm{suffix}"} <= columns.keys():
                majors = (columns[f"axes_{species}{suffix}"] for species in ("gas", "dm"))
                columns[f"misalignment{suffix}"] = _in_pieces(misalignment, *majors)
        shapes = [column.removeprefix("status_") for column in columns if column.startswith("status_")]
        definitions = {
            pattern.format(shape): settings.describe(shape)
            for shape in shapes
            for pattern, _ in _SHAPE_PARTS.values()
        }
        notes = (*notes, *self._notes(settings))
        for note in notes:
            log.warning("%s", note)
        meta = Metadata(
            name=name,
            edges=settings.edges,
            cosmology=header.cosmology,
            redshift=header.redshift,
            box_size=header.box_size,
            run=run,
            synthetic=header.synthetic,
            notes=notes,
            provenance=(provenance,),
        )
        return Catalog.from_columns(
            {key: columns[key] for key in REGISTRY if key in columns}, meta, definitions
        )

    def _notes(self, settings: Settings) -> Iterator[str]:
        if self.failures:
            first = min(self.failures)
            yield (
                f"{len(self.failures)} of {len(self.ids)} haloes could not be measured; the column 'failure' "
                f"says why. Halo {self.ids[first]}: {self.failures[first]}"
            )
        if touched := np.sum(self.columns.get("contamination", np.zeros(0)) > 0):
            yield f"{touched} haloes have low-resolution particles inside R200c; see 'contamination'."
        for species in ("dm", "gas", "stars") if settings.equal_counts else ():
            status = self.columns.get(f"status_{species}_500c", np.zeros(0, "S1"))
            if short := np.sum(status == b"empty"):
                yield (
                    f"{short} haloes have fewer than {settings.equal_counts:g} {species} particles inside "
                    f"R200c, so they cannot be thinned to that and have no {species} shapes."
                )
        statuses = [self.columns[name] for name in _PROFILE_STATUSES if name in self.columns]
        if statuses and not any((status == b"ok").any() for status in statuses):
            reasons = listing(reason.decode() for reason in np.unique(np.concatenate(statuses)))
            yield f"No shell has a shape; all are {reasons}. Check the radii, and the number of particles."


def _in_pieces(function: Any, *arrays: np.ndarray) -> np.ndarray:
    """Apply a function of rows a few thousand at a time, so that its temporary arrays stay small."""
    starts = range(0, len(arrays[0]), 2048)
    return np.concatenate([function(*(array[start : start + 2048] for array in arrays)) for start in starts])
