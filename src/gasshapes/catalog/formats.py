"""One way to open and to write any catalogue. Each format's libraries load only when it is met."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from astropy import units as astropy_units
from astropy.table import Table

from gasshapes.catalog.exchange import from_table, read_fits
from gasshapes.catalog.hdf5 import read_hdf5
from gasshapes.catalog.limits import check_size
from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.table import Catalog
from gasshapes.columns import REGISTRY
from gasshapes.errors import InputError, listing
from gasshapes.files import PathLike, atomic_output, existing_file, split_inner_path
from gasshapes.progress import log

_WRITERS = {
    ".h5": ("hdf5", "write_hdf5"),
    ".hdf5": ("hdf5", "write_hdf5"),
    ".fits": ("exchange", "write_fits"),
    ".parquet": ("parquet", "write_parquet"),
    ".ecsv": ("exchange", "write_ecsv"),
    ".csv": ("delimited", "write_delimited"),
    ".tsv": ("delimited", "write_delimited"),
}


def read_catalog(
    source: Any,
    *,
    mass: str | None = None,
    s: str | None = None,
    q: str | None = None,
    units: Mapping[str, str] | None = None,
    hubble: float | None = None,
    redshift: float | None = None,
) -> Catalog:
    """Open a catalogue: ours, a halo finder's, or any table in a file, an astropy table or a pandas frame.

    `mass`, `s` and `q` name the columns that hold the halo mass and the gas axis ratios. `units` gives units
    by column name where the file has none. `hubble` (h) and `redshift` supply what AHF files lack.
    """
    batches = list(_prepared(source, sys.maxsize, units, hubble, redshift, mass=mass, s=s, q=q))
    if len(batches) == 1:
        return batches[0]
    columns = batches[0].table.itercols()
    joined = (
        column.copy(data=np.concatenate([batch[column.name] for batch in batches])) for column in columns
    )
    return Catalog.assemble(joined, batches[0].meta)


def read_batches(source: Any, rows: int = 100_000, **options: Any) -> Iterator[Catalog]:
    """Yield a catalogue in pieces of at most `rows` haloes. The options are those of `read_catalog`."""
    for batch in _prepared(source, rows, **options):
        for start in range(0, max(len(batch), 1), rows):
            yield batch[start : start + rows] if len(batch) > rows else batch


def _prepared(
    source: Any,
    rows: int,
    units: Mapping[str, str] | None = None,
    hubble: float | None = None,
    redshift: float | None = None,
    **roles: str | None,
) -> Iterator[Catalog]:
    if hubble is not None and not 0.2 < hubble < 1.5:
        raise InputError(f"hubble is {hubble}. Give h, which is H0 in units of 100 km/s/Mpc, like 0.6774.")
    in_file = isinstance(source, str | os.PathLike)
    if isinstance(source, Catalog) and not (units or redshift is not None or any(roles.values())):
        yield source
        return
    failed: dict[str, int] = {}
    for catalog in _file_batches(source, rows, hubble, redshift) if in_file else [_in_memory(source)]:
        if in_file and catalog.meta.name == Metadata.name:
            catalog.meta = replace(catalog.meta, name=Path(source).name)
        declared = {role: catalog.resolve(name) for role, name in roles.items() if name}
        catalog.meta = replace(catalog.meta, roles=catalog.meta.roles | declared)
        if redshift is not None:
            if catalog.meta.redshift is not None and abs(catalog.meta.redshift - redshift) > 0.01:
                raise InputError(
                    f"{catalog.meta.name} is at redshift {catalog.meta.redshift:.3g}. Drop --redshift."
                )
            catalog.meta = replace(catalog.meta, redshift=redshift)
        _settle_units(catalog, units or {})
        if "satellite" in catalog:
            for name in {"s_rockstar", "s_ahf", "s_ahf_200c", "m200c", "m500c"} & set(catalog):
                failed[name] = failed.get(name, 0) + int(np.isnan(catalog[name]).sum())
        yield catalog
    if counts := [f"{name} for {count:,} haloes" for name, count in sorted(failed.items()) if count]:
        log.warning("%s: the finder did not measure %s; they count as missing.", source, listing(counts))


def _in_memory(source: Any) -> Catalog:
    if isinstance(source, Catalog):
        return source.with_meta()
    if hasattr(source, "itertuples"):
        source = Table.from_pandas(source.rename(columns=str), index=source.index.name is not None)
    elif not isinstance(source, Table | Mapping | np.ndarray):
        raise InputError(f"A {type(source).__name__} is not a catalogue. Give a path, a table or a frame.")
    return from_table(Table(source, copy=False))


def _file_batches(
    source: PathLike, rows: int, hubble: float | None, redshift: float | None
) -> Iterator[Catalog]:
    path, inner = split_inner_path(source)
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Give a catalogue; gasshapes measure makes one of a simulation."
        )
    with existing_file(path).open("rb") as file:
        signature = file.read(9)
    if signature.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a model, workbook or zip archive. Give a catalogue, such as a CSV file.")
    try:
        if path.suffix.lower() in (".h5", ".hdf5") or h5py.is_hdf5(path):
            yield from read_hdf5(path, inner, rows)
        elif signature == b"SIMPLE  =" or ".fits" in path.suffixes:
            yield from read_fits(path, rows)
        elif signature.startswith(b"PAR1"):
            from gasshapes.catalog.parquet import read_parquet

            yield from read_parquet(path, min(rows, 100_000))
        else:
            yield from _text_batches(path, hubble, redshift)
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is neither UTF-8 text nor HDF5, FITS or Parquet. Save it as one of them."
        ) from error
    except (ValueError, OSError, KeyError) as error:
        raise InputError(f"{path} cannot be read as a table: {str(error).splitlines()[0]}") from error


def _text_batches(path: Path, hubble: float | None, redshift: float | None) -> Iterable[Catalog]:
    from gasshapes.catalog import ahf, delimited, finders, rockstar, text

    lines = text.head(path)
    if lines and lines[0].startswith("# %ECSV"):
        table = Table.read(path, format="ascii.ecsv")
        check_size(path, len(table.columns))
        return [from_table(table)]
    match finders.finder_of(lines):
        case "rockstar":
            return rockstar.read_rockstar(path, lines)
        case "ahf":
            return ahf.read_ahf(path, lines, hubble, redshift)
    return delimited.read_delimited(path, lines)


def _settle_units(catalog: Catalog, declared: Mapping[str, str]) -> None:
    """Attach the units that the user declared, and bring columns with our names into our units."""
    for name, text in declared.items():
        unit, column = astropy_units.Unit(text, parse_strict="silent"), catalog.table[catalog.resolve(name)]
        if isinstance(unit, astropy_units.UnrecognizedUnit):
            raise InputError(
                f"{text!r} is not a unit that astropy knows. Write it like Msun, '1e10 Msun' or kpc."
            )
        if column.unit and column.unit != unit:
            raise InputError(f"{catalog.meta.name} already gives {name} in {catalog.unit(name)}, not {text}.")
        column.unit = unit
    for name in catalog.columns:
        unit, known = catalog.table[name].unit, REGISTRY.get(name.casefold())
        if unit and known and known.unit and unit != known.unit and unit.is_equivalent(known.unit):
            values = unit.to(known.unit, catalog[name].astype(float))
            catalog.set(name, values, unit=known.unit, definition=catalog.definition(name))


def check_format(path: PathLike) -> None:
    """Refuse an output whose extension names no format that we write."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in one of {listing(_WRITERS)}, to say which format to write.")


def write_catalog(batches: Iterable[Catalog], path: PathLike) -> None:
    """Write batches as one file, in the format that its extension names, with the first's metadata."""
    check_format(path)
    module, function = _WRITERS[Path(path).suffix.lower()]
    with atomic_output(path) as temporary:
        getattr(import_module(f"gasshapes.catalog.{module}"), function)(_same_types(batches), temporary)


def _same_types(batches: Iterable[Catalog]) -> Iterator[Catalog]:
    """Give later batches the types of the first, which the file's header has already fixed."""
    types: dict[str, np.dtype] = {}
    for batch in batches:
        batch = batch.with_meta()
        for name in batch.columns:
            values = np.asarray(batch.table[name])
            if values.dtype != types.setdefault(name, values.dtype):
                if not np.can_cast(values.dtype, types[name]):
                    raise InputError(
                        f"Column {name!r} changes type partway through. Give it numbers throughout."
                    )
                batch[name] = values.astype(types[name])
        yield batch
