"""What any file that gasshapes reads holds. Each kind's code loads only when that kind is met."""

import zipfile
from pathlib import Path
from typing import Any

import h5py

from gasshapes.catalog.formats import read_batches
from gasshapes.catalog.summary import labelled, summarise
from gasshapes.files import PathLike, open_hdf5
from gasshapes.simulations.cutout import describe_tng_file


def describe(path: PathLike, snapshot: int | None = None, **table_options: Any) -> str:
    """Return a description of a simulation, cutout, branch, catalogue, table, model or tuning."""
    path = Path(path)
    if path.is_file() and (path.suffix == ".model" or zipfile.is_zipfile(path)):
        from gasshapes.learning.model_file import read_model

        return labelled(read_model(path).describe())
    if facts := describe_tng_file(path):
        return labelled(facts)
    if path.suffix == ".json":
        from gasshapes.learning.tuning import read_tuning

        return str(read_tuning(path))
    if path.is_dir() or _has_simulation_header(path):
        from gasshapes.simulations.simulation import open_simulation

        return labelled(open_simulation(path, snapshot).describe())
    return summarise(read_batches(path, **table_options))


def _has_simulation_header(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with open_hdf5(path) as file:
        return "Header" in file and "BoxSize" in file["Header"].attrs
