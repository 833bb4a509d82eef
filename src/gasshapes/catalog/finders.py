"""Rockstar lists, consistent-trees hlists and AHF halo files, in our names and units."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from gasshapes.catalog.metadata import Metadata
from gasshapes.catalog.satellites import inside_larger
from gasshapes.catalog.table import Catalog
from gasshapes.catalog.text import read_cells
from gasshapes.cosmology import Cosmology
from gasshapes.errors import InputError, listing

Fields = dict[str, np.ndarray]

_ROCKSTAR_FIELDS = ("id", "x", "y", "z", "mvir", "rvir")
_ROCKSTAR_EXTRAS = ("scale", "upid", "pid", "mvir_all", "m200c", "m500c", "rs", "xoff", "b_to_a", "c_to_a")
_ROCKSTAR_AXIS = ("a[x]", "a[y]", "a[z]")
_AHF_AXES = tuple(f"e{axis}{component}" for axis in "abc" for component in "xyz")
_AHF_FIELDS = (
    "id",
    "hosthalo",
    "xc",
    "yc",
    "zc",
    "mvir",
    "rvir",
    "com_offset",
    "b",
    "c",
    "ovdens",
    *_AHF_AXES,
)
_CRITICAL_DENSITY = 277.537  # today, in h² Msun / kpc³


def finder_of(lines: list[str]) -> str | None:
    """Return "rockstar" (hlists too) or "ahf" if these first lines are a halo finder's header."""
    names = set(_names(lines))
    if {"hosthalo", "numsubstruct"} <= names:
        return "ahf"
    return "rockstar" if {"id", "vmax", "vrms", "x", "jx"} <= names else None


def _names(lines: list[str]) -> list[str]:
    header = lines[0][1:] if lines and lines[0].startswith("#") else ""
    return [re.sub(r"\(\d+\)$", "", name) for name in header.lower().split()]


def _read_fields(
    path: Path, lines: list[str], needed: tuple[str, ...], extras: tuple[str, ...]
) -> Iterator[Fields]:
    names = _names(lines)
    if absent := [name for name in needed if name not in names]:
        raise InputError(f"{path} lacks {listing(absent)}. Run the finder with its virial mass definition.")
    if path.suffix not in (".gz", ".bz2", ".zst"):
        with path.open("rb") as file:
            file.seek(-1, 2)
            if file.read() != b"\n":
                raise InputError(f"{path} is cut short: its last line does not end. Fetch it again.")
    places = {name: names.index(name) for name in (*needed, *extras) if name in names}
    empty = True
    for cells in read_cells(path, None, 0, len(names), places.values()):
        # AHF's IDs can use all 64 bits, and a parent's may be -1.
        types = {"id": pa.uint64(), "hosthalo": pa.string()}
        fields = {name: cells[place].cast(types.get(name, pa.float64())) for name, place in places.items()}
        if len(fields["id"]):
            empty = False
            yield {name: values.to_numpy(zero_copy_only=False) for name, values in fields.items()}
    if empty:
        raise InputError(f"{path} holds no haloes. Give the list of a later snapshot.")


def _header_number(lines: list[str], pattern: str) -> float | None:
    comments = "\n".join(line for line in lines if line.startswith("#"))
    match = re.search(pattern + r"\s*([\d.]+(?:e[-+]?\d+)?)", comments, re.MULTILINE)
    return float(match[1]) if match else None


def _given(values: np.ndarray) -> np.ndarray:
    """Finders write 0 for a mass, radius or shape that they could not measure."""
    return np.where(values > 0, values, np.nan)


def _stacked(fields: Fields, names: tuple[str, ...]) -> np.ndarray:
    return np.stack([fields[name] for name in names], axis=1)


def _halo_ids(fields: Fields) -> np.ndarray:
    return fields["id"].view(np.int64) if fields["id"].max() < 2**63 else fields["id"]


def _overdensity(mass: np.ndarray, radius: np.ndarray) -> float:
    """Return the typical comoving density of haloes, given in Msun/h and kpc/h, over today's critical."""
    return float(np.nanmedian(_given(mass) / (4 / 3 * np.pi * _given(radius) ** 3))) / _CRITICAL_DENSITY


def _redefine(catalog: Catalog, definition: str) -> None:
    """Mark what a finder measured inside another radius than ours, so that models refuse it."""
    for name in {"mvir", "rvir", "c_vir", "x_off"} & set(catalog):
        catalog.set(name, catalog[name], unit=catalog.unit(name), definition=definition)


def read_rockstar(path: Path, lines: list[str]) -> Iterator[Catalog]:
    """Read a Rockstar list or a consistent-trees hlist in batches."""
    h, matter, dark_energy = (
        _header_number(lines, rf"\b(?:{names}) =") for names in ("h|h0", "Om|Omega_M", "Ol|Omega_L")
    )
    scale_factor, box = _header_number(lines, "^#a ="), _header_number(lines, "(?:Box size:|box size =)")
    if h is None or matter is None or dark_energy is None or not (scale_factor or "scale" in _names(lines)):
        raise InputError(
            f"{path} has lost the header lines with its cosmology and scale factor. Restore them."
        )
    cosmology = Cosmology(h, matter, dark_energy)
    parent = next((name for name in ("upid", "pid") if name in _names(lines)), None)
    if not parent:
        spheres = [
            _stacked(part, ("x", "y", "z", "rvir"))
            for part in _read_fields(path, lines, _ROCKSTAR_FIELDS, ())
        ]
        joined = np.concatenate(spheres)
        by_position = inside_larger(joined[:, :3], joined[:, 3] / 1000, box)

    start, virial = 0, None
    for fields in _read_fields(path, lines, _ROCKSTAR_FIELDS, (*_ROCKSTAR_EXTRAS, *_ROCKSTAR_AXIS, "gas")):
        a = scale_factor = scale_factor or float(fields["scale"][0])
        if not np.allclose(fields.get("scale", a), a, rtol=1e-4):
            raise InputError(f"{path} holds several snapshots. Give the hlist of one.")
        if virial is None:
            expected = (
                cosmology.virial_overdensity(a) * (cosmology.hubble(a) / cosmology.hubble(1)) ** 2 * a**3
            )
            virial = (
                abs(np.log(_overdensity(fields.get("mvir_all", fields["mvir"]), fields["rvir"]) / expected))
                < 0.1
            )
            run = "hydro" if fields.get("gas", np.zeros(1)).any() else "dark"
            meta = Metadata(
                cosmology=cosmology, redshift=1 / a - 1, box_size=box and box * 1000 * a / h, run=run
            )
        catalog = _rockstar_catalog(fields, meta, a / h, 1 / h)
        stop = start + len(catalog)
        catalog.set("satellite", fields[parent] >= 0 if parent else by_position[start:stop])
        if not virial:
            _redefine(catalog, "inside a radius that is not the virial one")
        start = stop
        yield catalog


def _rockstar_catalog(fields: Fields, meta: Metadata, to_kpc: float, to_msun: float) -> Catalog:
    radius = _given(fields["rvir"])
    columns = {"halo_id": _halo_ids(fields), "position": _stacked(fields, ("x", "y", "z")) * 1000 * to_kpc}
    columns |= {name: _given(fields[name]) * to_msun for name in ("m200c", "m500c", "mvir") if name in fields}
    columns["rvir"] = radius * to_kpc
    if "rs" in fields:
        columns["c_vir"] = radius / _given(fields["rs"])
    if "xoff" in fields:
        columns["x_off"] = fields["xoff"] / radius
    shapes = {}
    if {"b_to_a", "c_to_a", *_ROCKSTAR_AXIS} <= fields.keys():
        major = _stacked(fields, _ROCKSTAR_AXIS)
        axes = np.full((len(major), 3, 3), np.nan)
        axes[:, 0] = major / _given(np.linalg.norm(major, axis=1, keepdims=True))
        shapes = _shape_columns("rockstar", fields["c_to_a"], fields["b_to_a"], axes)
    return Catalog.from_columns(columns | shapes, meta, dict.fromkeys(shapes, "rockstar"))


def _shape_columns(finder: str, s: np.ndarray, q: np.ndarray, axes: np.ndarray) -> Fields:
    axes[~(s > 0)] = np.nan
    return {f"s_{finder}": _given(s), f"q_{finder}": _given(q), f"axes_{finder}": axes}


def read_ahf(path: Path, lines: list[str], hubble: float | None, redshift: float | None) -> Iterator[Catalog]:
    """Read an AHF_halos file in batches. It holds no cosmology, and only its name gives the redshift."""
    if redshift is None:
        if not (match := re.search(r"\.z(\d+\.\d+)\.AHF", path.name, re.IGNORECASE)):
            raise InputError(f"{path} has no redshift in its name, where AHF puts it. Give --redshift.")
        redshift = float(match[1])
    to_kpc, to_msun = 1 / (1 + redshift) / (hubble or 1), 1 / (hubble or 1)
    meta = None
    for fields in _read_fields(path, lines, _AHF_FIELDS, ("m_gas",)):
        if meta is None:
            # A halo without a host has -1, or 0 in builds whose IDs never are 0.
            no_host = "-1" if "-1" in fields["hosthalo"] or 0 in fields["id"] else "0"
            overdensity = float(np.median(fields["ovdens"]))
            fixed = min(abs(overdensity / round_value - 1) for round_value in (200, 500, 2500)) < 0.01
            # AHF counts from the critical or the mean density, and no mean density in use reaches 0.38.
            critical = _overdensity(fields["mvir"], fields["rvir"]) / overdensity > 0.38
            notes = (
                [] if hubble else ["AHF files do not hold h, so masses and lengths keep it. Give --hubble."]
            )
            if fixed:
                notes.append(f"AHF measured inside an overdensity of {overdensity:.0f}, not the virial one.")
            run = "hydro" if fields.get("m_gas", np.zeros(1)).any() else "dark"
            meta = Metadata(redshift=redshift, run=run, notes=tuple(notes))
        shapes = _shape_columns(
            "ahf", fields["c"], fields["b"], _stacked(fields, _AHF_AXES).reshape(-1, 3, 3)
        )
        columns = {
            "halo_id": _halo_ids(fields),
            "position": _stacked(fields, ("xc", "yc", "zc")) * to_kpc,
            "mvir": _given(fields["mvir"]) * to_msun,
            "rvir": _given(fields["rvir"]) * to_kpc,
            "x_off": fields["com_offset"] / _given(fields["rvir"]),
            **shapes,
            "satellite": fields["hosthalo"] != no_host,
        }
        if fixed and critical and round(overdensity, -2) == 200:
            columns |= {"m200c": columns["mvir"], "r200c": columns["rvir"]}
        catalog = Catalog.from_columns(columns, meta, dict.fromkeys(shapes, "ahf"))
        if not hubble:
            for name in filter(catalog.unit, catalog.columns):
                catalog.table[name].unit = f"{catalog.unit(name)} / h"
        if fixed:
            _redefine(catalog, f"inside an overdensity of {overdensity:.0f}")
        yield catalog
