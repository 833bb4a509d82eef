"""Telling cutouts and main branches from other files."""

import os
from collections.abc import Iterable
from pathlib import Path

import h5py

from gasshapes.errors import InputError
from gasshapes.files import PathLike, open_hdf5
from gasshapes.simulations.branch import is_branch
from gasshapes.simulations.layout import Layout
from gasshapes.simulations.tables import naming_damage

Paths = PathLike | Iterable[PathLike]


def as_paths(paths: Paths | None) -> list[Path]:
    """Return one path, several or none as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths or ()]


def file_kind(path: Path) -> str | None:
    """Return "cutout" or "branch", judging by the content, since people rename these files."""
    if not (path.is_file() and h5py.is_hdf5(path)):
        return None
    with open_hdf5(path) as file, naming_damage(file, "its header"):
        attributes = file["Header"].attrs if "Header" in file else {}
        if "CutoutID" in attributes and "NumPart_Total" not in attributes:
            return "cutout"
        return "branch" if is_branch(file) else None


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """Return a folder's files with these endings. Hidden ones are unfinished downloads."""
    return sorted(path for path in folder.iterdir() if path.suffix in suffixes and path.name[0] != ".")


def holds_cutouts(paths: Paths) -> bool:
    """Whether any path is a cutout, a branch, or a folder of those in which no simulation lies."""
    return any(
        not Layout(path).catalogs and any(map(file_kind, files_in(path, ".hdf5", ".h5")))
        if path.is_dir()
        else file_kind(path)
        for path in as_paths(paths)
    )


def sort_files(paths: Paths) -> tuple[list[Path], list[Path]]:
    """Return the cutouts and the branches among files and folders. A folder's cutouts hide its branches."""
    found: dict[str | None, list[Path]] = {"cutout": [], "branch": []}
    for path in as_paths(paths):
        members = files_in(path, ".hdf5", ".h5") if path.is_dir() else [path]
        kinds = {member: file_kind(member) for member in members}
        for member, kind in kinds.items():
            # A broken download must not drop out of the catalogue unnoticed.
            if not kind and (
                member == path or (member.name.startswith("cutout_") and member.suffix == ".hdf5")
            ):
                open_hdf5(member).close()
        wanted = next((kind for kind in found if kind in kinds.values()), None)
        if wanted is None:
            raise InputError(f"{path} holds no cutout or branch. Give one simulation, or only such files.")
        found[wanted] += [member for member, kind in kinds.items() if kind == wanted]
    return found["cutout"], found["branch"]
