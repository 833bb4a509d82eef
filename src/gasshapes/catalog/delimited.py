"""CSV and its relatives, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from astropy import units
from astropy.table import Table

from gasshapes.catalog.limits import check_size
from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.table import Catalog
from gasshapes.catalog.text import read_cells
from gasshapes.errors import InputError

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_MISSING = ["", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--"]
_SUMMARIES = ["total", "totals", "grand total", "sum", "mean", "average", "median"]
_ID = re.compile("(id|index)$", re.IGNORECASE)
_NAME_AND_UNIT = re.compile(r"(.+?) +[\[(](.+)[\])]")
_ELEMENT = re.compile(r"(.+?)((?:\[\d+\])+)")
_FORMULA_START = "[=+@\t\r-]"


@dataclass(frozen=True)
class _Layout:
    separator: str | None
    header_line: int  # counted from 1
    names: list[str]
    rows: list[list[str]]  # the first data rows

    def numbers(self) -> list[str]:
        return [cell for row in self.rows for cell in row if _NUMBER.fullmatch(cell)]


def read_delimited(path: Path, lines: list[str]) -> Iterator[Catalog]:
    """Read a text table in batches. `lines` are its first lines."""
    layouts = [layout for separator in (*"\t;,| ", None) if (layout := _find_layout(path, lines, separator))]
    if not layouts:
        raise InputError(
            f"{path} has no line of column names above rows of numbers. Add one, or give another file."
        )
    # Among equals the last wins, since a run of spaces also covers single ones.
    layout = max(layouts, key=lambda layout: (len(layout.numbers()), layout.separator != " "))
    names = {index: name for index, name in enumerate(layout.names) if name}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(
            f"{path}, line {layout.header_line}: two columns are called {repeated[0]!r}. Rename one."
        )
    decimal_comma = _has_decimal_commas(path, layout)
    numeric = {
        index
        for index, name in names.items()
        if _holds_numbers(row[index] for row in layout.rows) and not name.lower().endswith("name")
    }
    if not numeric:
        raise InputError(
            f"{path} has no column of plain numbers. Remove units and other text from its cells."
        )
    for cells in read_cells(path, layout.separator, layout.header_line, len(layout.names), names):
        first_cells = cells[min(names)]
        if len(totals := first_cells.filter(pc.is_in(pc.utf8_lower(first_cells), pa.array(_SUMMARIES)))):
            raise InputError(f"{path}: the row that starts {totals[0].as_py()!r} is not a halo. Remove it.")
        # A row without any number is a blank one, a footnote or a subheading.
        filled = reduce(
            pc.or_, (pc.greater(pc.binary_length(pc.ascii_trim(cells[i], "-")), 0) for i in numeric)
        )
        columns = {}
        for index, name in names.items():
            column = cells[index].filter(filled)
            columns[name] = (
                _numbers(column, name, path, decimal_comma) if index in numeric else _texts(column)
            )
        yield _assemble(columns)


def _find_layout(path: Path, lines: list[str], separator: str | None) -> _Layout | None:
    """Find the header: the first line that names every column in which the rows hold numbers."""
    rows: dict[int, list[str]] = {}
    comments: dict[int, list[str]] = {}
    for number, line in enumerate(lines, 1):
        commented = line.startswith("#") and line[1:2] != separator
        text = line.lstrip("# ") if commented else line
        # A line without quotes needs no parser, and a long one would pass its limit on a cell's size.
        cells = (
            next(csv.reader([text], delimiter=separator))
            if separator and '"' in text
            else text.split(separator)
        )
        check_size(path, len(cells))
        if any(cells := [cell.strip() for cell in cells]):
            (comments if commented else rows)[number] = cells
    data = {number: row for number, row in rows.items() if any(map(_NUMBER.fullmatch, row))}
    if not data:
        return None
    width = Counter(map(len, data.values())).most_common(1)[0][0]
    last = [row for row in data.values() if len(row) == width][-5:]
    # pandas leaves its index, the first column, without a name.
    filled = [index for index in range(min(1, width - 1), width) if any(row[index] for row in last)]

    def is_header(cells: list[str]) -> bool:
        if len(cells) != width or not all(cells[index] for index in filled):
            return False
        if width == 1 and re.search("[,;|\t]", cells[0]):
            return False  # a whole line, under the wrong separator
        return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) < sum(map(bool, cells)) and not any(
            cell.lower() in _MISSING[1:] or (_NUMBER.fullmatch(cell) and not cell.isdigit()) for cell in cells
        )

    start = next(
        (number for number, row in data.items() if len(row) == width and all(row[i] for i in filled)), None
    )
    start = start or max(data)
    headers = [number for number, row in rows.items() if number < start and is_header(row)]
    headers = (
        headers[:1] or [number for number, row in comments.items() if number < start and is_header(row)][-1:]
    )
    if not headers:
        return None
    body = [row for number, row in rows.items() if number > headers[0] and len(row) == width]
    return _Layout(separator, headers[0], (rows | comments)[headers[0]], body)


def _has_decimal_commas(path: Path, layout: _Layout) -> bool:
    with_comma = [cell for cell in layout.numbers() if "," in cell]
    if any(not re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma):
        return True
    if with_comma:
        raise InputError(
            f"{path}: the comma in {with_comma[0]!r} could mark decimals or thousands. "
            "Save the numbers with a decimal point and no grouping."
        )
    return False


def _holds_numbers(cells: Iterable[str]) -> bool:
    given = [cell for cell in cells if cell.lower() not in _MISSING]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in given) >= len(given)


def _numbers(cells: pa.Array, name: str, path: Path, decimal_comma: bool) -> np.ndarray:
    if _ID.search(name) and pc.all(pc.match_substring_regex(cells, r"^-?\d+(\.0*)?$"), min_count=0).as_py():
        # Floats would round IDs above 2^53.
        return pc.replace_substring_regex(cells, r"\.0*$", "").cast(pa.int64()).to_numpy()
    try:
        if not decimal_comma:
            return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        pass  # Some cell is blank or oddly spelt, so take the slower way.
    text = pc.replace_substring(cells, "−", "-")
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(_MISSING)), "nan", text)
    pattern = _NUMBER.pattern.replace("[.,]", "," if decimal_comma else r"\.") + r"|-?\d\.\d+e[-+]?\d+"
    readable = pc.match_substring_regex(text, f"^({pattern})$", ignore_case=True)
    if len(wrong := cells.filter(pc.invert(readable))):
        mark = "comma" if decimal_comma else "point"
        raise InputError(
            f"{path}: column {name!r} holds numbers with a decimal {mark}, but also {wrong[0].as_py()!r}. "
            "Mend that cell or remove its row."
        )
    return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()


def _texts(cells: pa.Array) -> np.ndarray:
    if pc.all(pc.is_in(pc.utf8_lower(cells), pa.array(["true", "false"]))).as_py():
        return cells.cast(pa.bool_()).to_numpy(zero_copy_only=False)
    return np.array(pc.replace_substring_regex(cells, f"^'({_FORMULA_START})", r"\1").to_pylist(), dtype=str)


def _assemble(columns: dict[str, np.ndarray]) -> Catalog:
    """Join `name[0]`, `name[1]`... into one column, and take the unit out of `name [unit]`."""
    synthetic = (
        "synthetic" in columns and columns["synthetic"].dtype == bool and columns.pop("synthetic").any()
    )
    elements: dict[str, dict[tuple[int, ...], np.ndarray]] = {}
    for header, values in columns.items():
        header = re.sub(f"^'(?={_FORMULA_START})", "", header)
        match = _ELEMENT.fullmatch(header)
        name, index = (match[1], tuple(map(int, re.findall(r"\d+", match[2])))) if match else (header, ())
        elements.setdefault(name.strip(), {})[index] = values
    catalog = Catalog(Table(), Metadata(synthetic=bool(synthetic)))
    for name, parts in elements.items():
        order = sorted(parts)
        shape = tuple(index + 1 for index in order[-1])
        if np.prod(shape) != len(order) or order != list(np.ndindex(shape)):
            raise InputError(
                f"The columns {name}[...] must count from 0 without gaps. Add the rest, or rename them."
            )
        values = np.stack([parts[index] for index in order], axis=1)
        match = _NAME_AND_UNIT.fullmatch(name)
        is_unit = match and not isinstance(
            units.Unit(match[2], parse_strict="silent"), units.UnrecognizedUnit
        )
        name, unit = (
            match.groups() if match and is_unit and match[1] not in {*elements, *catalog} else (name, "")
        )
        catalog.set(name, values.reshape(len(values), *shape), unit=unit, description="")
    return catalog


def write_delimited(batches: Iterable[Catalog], path: Path) -> None:
    """Write values only, with a column per array element, and text that a spreadsheet will not run."""
    with path.open("wb") as file:
        for batch in batches:
            columns = {"synthetic": pa.array(np.full(len(batch), True))} if batch.meta.synthetic else {}
            for name in batch.columns:
                values = batch[name]
                for index in np.ndindex(values.shape[1:]):
                    header = re.sub(f"^(?={_FORMULA_START})", "'", name) + "".join(f"[{i}]" for i in index)
                    column = pa.array(values[:, *index], from_pandas=True)
                    if values.dtype.kind == "U":
                        column = pc.replace_substring_regex(column, f"^({_FORMULA_START})", r"'\1")
                    columns[header] = column
            table = pa.table(dict(sorted(columns.items(), key=lambda item: item[0] == "synthetic")))
            options = pyarrow.csv.WriteOptions(
                include_header=not file.tell(), delimiter="\t" if path.suffix == ".tsv" else ","
            )
            pyarrow.csv.write_csv(table, file, options)
