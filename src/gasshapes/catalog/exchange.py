"""Astropy tables and the formats that astropy shares with others: FITS and ECSV."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from astropy.table import Table
from astropy.utils.exceptions import AstropyWarning

from gasshapes.catalog.limits import check_size
from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.table import Catalog, make_column
from gasshapes.errors import InputError

KEYWORD = "GASSHAPE"  # holds, as JSON, what these formats have no place for
_FITS_BLOCK, _FITS_COLUMNS = 2880, 999


def to_table(catalog: Catalog) -> Table:
    """Return an astropy table from which `from_table` can rebuild the whole catalogue."""
    columns = {
        name: {"description": catalog.description(name), "definition": catalog.definition(name)}
        for name in catalog.columns
    }
    meta = {KEYWORD: json.dumps({"meta": catalog.meta.to_dict(), "columns": columns})}
    if catalog.meta.synthetic:
        meta["ORIGIN"] = "synthetic data"
    units = {name: catalog.unit(name) for name in catalog.columns if catalog.unit(name)}
    return Table({name: catalog[name] for name in catalog.columns}, units=units, meta=meta, copy=False)


def from_table(table: Table) -> Catalog:
    """Return anyone's astropy table as a catalogue of plain arrays, with NaN for masked numbers."""
    stored = json.loads(table.meta.get(KEYWORD, "{}"))
    columns = []
    for name, column in table.columns.items():
        facts = {"description": column.info.description or "", **stored.get("columns", {}).get(name, {})}
        facts.setdefault("definition", (column.info.meta or {}).get("definition", ""))
        values = np.asarray(column)
        if values.dtype.kind == "O" and len(values) and np.ndim(values[0]):
            values = np.stack(list(values))
        values = values.astype(
            str if values.dtype.kind == "O" else values.dtype.newbyteorder("="), copy=False
        )
        if (mask := np.asarray(getattr(column, "mask", False))).any():
            values = np.where(mask, np.nan if values.dtype.kind in "biuf" else values.dtype.type(), values)
        columns.append(make_column(name, values, unit=str(getattr(column, "unit", None) or ""), **facts))
    return Catalog.assemble(columns, Metadata.from_dict(stored.get("meta", {})))


def read_fits(path: Path, rows: int) -> Iterator[Catalog]:
    """Read a FITS file's only table in batches."""
    from astropy.io import fits

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "File may have been truncated", AstropyWarning)
        try:
            with fits.open(path) as file:
                tables = [hdu.header for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        except AstropyWarning as error:
            raise InputError(f"{path} is cut short. Copy or download it again.") from error
    if len(tables) != 1:
        raise InputError(
            f"{path} holds {len(tables)} tables. Save the one with the haloes in a file of its own."
        )
    for start in range(0, max(tables[0]["NAXIS2"], 1), rows):
        # Mapped afresh for each batch, so that the pages already read are given back.
        with fits.open(path) as file:
            hdu = next(hdu for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU))
            part = type(hdu)(hdu.data[start : start + rows], hdu.header)
            table = Table.read(part, unit_parse_strict="silent")
            check_size(path, sum(int(np.prod(column.shape[1:])) for column in table.itercols()))
            yield from_table(table.copy())


def write_fits(batches: Iterable[Catalog], path: Path) -> None:
    """Write one binary table, appending each batch's rows and counting them in the header at the end."""
    from astropy.io import fits

    with path.open("wb") as file:
        file.write(fits.PrimaryHDU().header.tostring().encode())
        header, row_count = None, 0
        for batch in batches:
            texts = [
                text for name in batch if batch[name].dtype.kind == "U" for text in np.unique(batch[name])
            ]
            if not "".join([*batch.columns, *texts]).isascii():
                raise InputError("FITS holds ASCII names and text only. Write .h5 or .parquet instead.")
            if len(batch.columns) > _FITS_COLUMNS:
                raise InputError(
                    f"FITS holds {_FITS_COLUMNS} columns at most. Write .h5 or .parquet instead."
                )
            table = to_table(batch)
            for column in list(table.itercols()):
                if column.dtype.kind == "U" or column.dtype == np.int8:  # FITS has neither
                    table[column.name] = column.astype(np.int16 if column.dtype == np.int8 else "S")
            if header is None:
                with warnings.catch_warnings(action="ignore", category=AstropyWarning):
                    header = fits.table_to_hdu(table[:1]).header
                file.write(header.tostring().encode())
            columns = [_as_fits_stores(np.asarray(column)) for column in table.itercols()]
            rows = np.rec.fromarrays(columns, [("", c.dtype.newbyteorder(">"), c.shape[1:]) for c in columns])
            rows.tofile(file)
            row_count += len(rows)
        file.write(bytes(-file.tell() % _FITS_BLOCK))
        if header is not None:
            header["NAXIS2"] = row_count
            file.seek(_FITS_BLOCK)
            file.write(header.tostring().encode())


def _as_fits_stores(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "u" and values.itemsize > 1:
        # Stored signed, with half the range taken off; the header's TZERO adds it back.
        return values ^ values.dtype.type(1 << 8 * values.itemsize - 1)
    return np.where(values, b"T", b"F") if values.dtype.kind == "b" else values


def write_ecsv(batches: Iterable[Catalog], path: Path) -> None:
    """Write astropy's text format, with the header of the first batch."""
    with path.open("w", encoding="utf-8") as file:
        for batch in batches:
            text = io.StringIO()
            to_table(batch).write(text, format="ascii.ecsv")
            lines = text.getvalue().splitlines(keepends=True)
            names_line = next(index for index, line in enumerate(lines) if not line.startswith("#"))
            file.writelines(lines[names_line + 1 :] if file.tell() else lines)
