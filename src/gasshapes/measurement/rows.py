"""From haloes' rows to a catalogue."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.table import Catalog
from gasshapes.columns import REGISTRY
from gasshapes.measurement.halo import Row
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
}
_BLANKS = {"f": np.nan, "i": 0, "S": b"failed"}
_LONGEST_FAILURE = 200


def pack_rows(ids: Sequence[int] | np.ndarray, rows: Sequence[Row | str]) -> np.ndarray:
    """Return haloes' rows, or the reasons why they failed, as one structured array."""
    good = [row for row in rows if not isinstance(row, str)]
    measured = np.array([not isinstance(row, str) for row in rows])
    columns = dict(_columns(good)) if good else {}
    failures = [
        " ".join(row.split())[:_LONGEST_FAILURE].encode() if isinstance(row, str) else b"" for row in rows
    ]
    always = {"halo_id": np.asarray(ids, np.int64), "failure": np.array(failures)}
    layout = [(name, values.dtype, values.shape[1:]) for name, values in (always | columns).items()]
    packed = np.empty(len(rows), layout)
    packed["halo_id"], packed["failure"] = always.values()
    for name, values in columns.items():
        packed[name][measured], packed[name][~measured] = values, _BLANKS[values.dtype.kind]
    return packed


def _columns(rows: Sequence[Row]) -> Iterator[tuple[str, np.ndarray]]:
    for key in rows[0]:
        values = [row[key] for row in rows]
        if key in REGISTRY:
            yield key, np.array(values, float)
            continue
        for attribute, (pattern, dtype) in _SHAPE_PARTS.items():
            if column := REGISTRY.get(pattern.format(key)):
                if hasattr(values[0], attribute):
                    stacked = np.array([getattr(profile, attribute) for profile in values]).astype(dtype)
                    yield column.name, stacked[:, 0] if column.per == "halo" else stacked


class RowTable:
    """The measured columns of some haloes, filled in any order. IDs must increase."""

    def __init__(self, ids: np.ndarray) -> None:
        self.ids = ids
        self.done = np.zeros(len(ids), bool)
        self.columns: dict[str, np.ndarray] = {}
        self.failures: dict[int, str] = {}

    def add(self, packed: np.ndarray) -> None:
        """Take rows from `pack_rows`."""
        places = np.searchsorted(self.ids, packed["halo_id"])
        self.done[places] = True
        for index in np.flatnonzero(packed["failure"]):
            self.failures[places[index]] = packed["failure"][index].decode()
        for name in (packed.dtype.names or ())[2:]:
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
            yield f"{touched} haloes have low-resolution particles inside R200c; see the column 'contamination'."
        for species in ("dm", "gas", "stars") if settings.equal_counts else ():
            status = self.columns.get(f"status_{species}_500c", np.zeros(0, "S1"))
            if short := np.sum(status == b"empty"):
                yield (
                    f"{short} haloes have fewer than {settings.equal_counts:g} {species} particles inside "
                    f"R200c, so they cannot be thinned to that and have no {species} shapes."
                )


def _in_pieces(function: Any, *arrays: np.ndarray) -> np.ndarray:
    """Apply a function of rows a few thousand at a time, so that its temporary arrays stay small."""
    starts = range(0, len(arrays[0]), 2048)
    return np.concatenate([function(*(array[start : start + 2048] for array in arrays)) for start in starts])
