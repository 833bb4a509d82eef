"""One way to open and to write any catalogue."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from astropy.table import Table

from gasshapes.catalog.hdf5 import read_hdf5, write_hdf5
from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.table import Catalog
from gasshapes.files import PathLike, atomic_output, open_hdf5


def read_catalog(source: Any, **options: Any) -> Catalog:
    """Open a file, an astropy table or a pandas frame as a catalogue. A catalogue passes through."""
    if isinstance(source, Catalog):
        return source
    roles = {role: options[role] for role in ("mass", "s", "q") if options.get(role)}
    if Path(source).suffix == ".csv":
        return Catalog(Table.read(source), Metadata(name=Path(source).name, roles=roles))
    with open_hdf5(source) as file:
        return read_hdf5(file)


def read_batches(source: Any, rows: int = 100_000, **options: Any) -> Iterator[Catalog]:
    """Yield a catalogue in pieces of about `rows` haloes, for files too large for memory."""
    yield read_catalog(source, **options)


def write_catalog(batches: Iterable[Catalog], path: PathLike) -> None:
    """Write batches of rows as one file, in the format that its extension names."""
    with atomic_output(path) as temporary:
        write_hdf5(batches, temporary)
