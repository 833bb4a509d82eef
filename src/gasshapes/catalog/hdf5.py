"""Our catalogue file: plain HDF5 with one dataset per column at the root."""

import json
from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np
from astropy.table import Table

from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.table import Catalog
from gasshapes.errors import InputError

FORMAT = "gasshapes catalogue"
FORMAT_VERSION = 1
_JSON_ATTRIBUTES = ("cosmology", "roles", "notes", "provenance")


def read_hdf5(file: h5py.File, rows: slice = slice(None)) -> Catalog:
    """Read some or all rows of one of our catalogues."""
    attributes = {key: np.asarray(value).tolist() for key, value in file.attrs.items()}
    if attributes["format_version"] > FORMAT_VERSION:
        raise InputError(f"{file.filename} was written by a newer gasshapes. Upgrade to read it.")
    attributes |= {key: json.loads(attributes[key]) for key in _JSON_ATTRIBUTES if key in attributes}
    catalog = Catalog(Table(), Metadata.from_dict(attributes))
    for name, dataset in file.items():
        values = dataset.asstr()[rows].astype(str) if dataset.dtype.kind == "O" else dataset[rows]
        catalog.set(
            name, values, **{key: dataset.attrs[key] for key in ("unit", "description", "definition")}
        )
    return catalog


def write_hdf5(batches: Iterable[Catalog], path: Path) -> None:
    """Write batches of rows, one after another, as one catalogue."""
    with h5py.File(path, "w", track_order=True, locking=False) as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        for batch in batches:
            for name in batch.columns:
                values = np.asarray(batch.table[name])
                values = np.strings.encode(values, "utf-8") if values.dtype.kind == "U" else values
                if name not in file:
                    dataset = file.create_dataset(name, data=values, maxshape=(None, *values.shape[1:]))
                    dataset.attrs.update(
                        unit=batch.unit(name),
                        description=batch.description(name),
                        definition=batch.definition(name),
                    )
                else:
                    file[name].resize(len(file[name]) + len(values), axis=0)
                    file[name][len(file[name]) - len(values) :] = values
            for key, value in batch.meta.to_dict().items():
                file.attrs[key] = json.dumps(value) if key in _JSON_ATTRIBUTES else value
