"""The model file: a zip archive of one JSON description, .npy arrays and XGBoost's JSON boosters.

It holds no pickle and names no class, and opening it unpacks nothing to disk. The keys of the description
are the fields of the dataclasses that make up a `Model`, so renaming a field changes the format.
"""

import json
import zipfile
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import get_type_hints

import numpy as np

from gasshapes.errors import InputError
from gasshapes.files import PathLike, atomic_output, existing_file
from gasshapes.learning.archive import Reader, encode
from gasshapes.learning.calibration import Calibration
from gasshapes.learning.draws import uniforms
from gasshapes.learning.features import MAX_FEATURES
from gasshapes.learning.model import Model
from gasshapes.learning.modes import matched, sample
from gasshapes.learning.predictor import Inputs
from gasshapes.learning.targets import MAX_OUTPUTS

FORMAT = "gasshapes model"
FORMAT_VERSION = 1
MAX_BYTES = 1_000_000_000  # unpacked
MAX_MEMBER_BYTES = 64_000_000
_DESCRIPTION = "model.json"
_CHECK_HALOES = 8
_TOLERANCE = 1e-4
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError, ArithmeticError)
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError)


def write_model(model: Model, path: PathLike) -> None:
    """Write a model, with its calibration and some predictions to be checked on reading."""
    members: dict[str, bytes] = {}
    parts = {item.name: getattr(model, item.name) for item in fields(model) if item.name != "calibrate"}
    parts |= {"calibration": model.calibration, "check": _check_predictions(model)}
    description = {"format": FORMAT, "format_version": FORMAT_VERSION, **encode(parts, "", members)}
    members = {_DESCRIPTION: json.dumps(description, indent=1).encode()} | members
    _check_size(path, [len(content) for content in members.values()], "Use fewer or shallower trees.")
    with atomic_output(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: PathLike) -> Model:
    """Open a model file, making sure that it predicts what it did when it was written."""
    path = existing_file(path)
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(f"{path} is not a gasshapes model. Make one with gasshapes train.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(path, archive)
        except InputError:
            raise
        except (*_DAMAGE, *_NONSENSE) as error:
            raise InputError(
                f"{path} is damaged or is not a gasshapes model. Copy or train it again."
            ) from error


def _read(path: Path, archive: zipfile.ZipFile) -> Model:
    _check_size(path, [member.file_size for member in archive.infolist()], "It is no model that we wrote.")
    reader = Reader(archive)
    description = json.loads(reader.member(_DESCRIPTION))
    if description["format"] != FORMAT:
        raise ValueError("another format")
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer gasshapes. Upgrade to read it.")
    hints = {name: hint for name, hint in get_type_hints(Model).items() if name != "calibrate"}
    parts = {name: reader.decode(hint, description[name]) for name, hint in hints.items()}
    model = Model(**parts, calibrate=_Stored(reader.decode(Calibration, description["calibration"])))
    try:
        _check_layout(model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    stored = reader.decode(np.ndarray, description["check"])
    with np.errstate(all="ignore"):
        # Processors differ in their last bits, which a tolerance by value alone would magnify near zero.
        slack = _TOLERANCE * np.nan_to_num(np.abs(stored)).max(axis=0)
        if not np.allclose(_check_predictions(model), stored, rtol=0, atol=slack, equal_nan=True):
            raise InputError(f"{path} no longer predicts what it did when written. Copy or train it again.")
    return model


def _check_size(path: PathLike, sizes: list[int], advice: str) -> None:
    if sum(sizes) > MAX_BYTES or max(sizes, default=0) > MAX_MEMBER_BYTES:
        raise InputError(
            f"{path} is over the limit for a model, {MAX_BYTES // 10**6} MB unpacked and "
            f"{MAX_MEMBER_BYTES // 10**6} MB for one part. {advice}"
        )


def _check_layout(model: Model) -> None:
    """Check all that compiled loops rely on, and all that the check predictions do not touch."""
    count = sum(abs(quantity.width) for quantity in model.features.quantities)
    if count > MAX_FEATURES or sum(target.quantity.width for target in model.targets) > MAX_OUTPUTS:
        raise InputError(f"A model may have at most {MAX_FEATURES} features and {MAX_OUTPUTS} outputs.")
    features = model.features
    arrays = [features.lowest, features.highest, features.softening, features.missing_share]
    arrays += model.standardiser.mean, model.standardiser.spread
    if {array.shape for array in arrays} != {(count,)} or model.standardiser.precision.shape != (count,) * 2:
        raise ValueError("scaling of the wrong size")
    for fit in model.fits:
        fit.predictor.trees.check(count)
        model.radius(fit)
    for item in model.orientations:
        widths = {target.quantity.width for target in model.targets}
        if item.rotations.shape not in {(len(item.donor_q), width, 3, 3) for width in widths}:
            raise ValueError("rotations of the wrong size")
    model.describe()


def _check_predictions(model: Model) -> np.ndarray:
    """Return every kind of prediction for a few made-up haloes, a row each, some with missing features."""
    features, keys = model.features, np.arange(_CHECK_HALOES, dtype=np.uint64)
    position = uniforms(keys, 0, 0, len(features.lowest)).T
    values = np.where(
        position < 0.9, features.lowest + position**2 * (features.highest - features.lowest), np.nan
    )
    inputs = Inputs(features.scale(values), model.standardiser)
    outputs = model.outputs(inputs)
    kinds = [model.columns(outputs), model.bounds(inputs, outputs), matched(model, inputs, outputs)]
    kinds += [sample(model, inputs, outputs, keys, 0, intrinsic) for intrinsic in (False, True)]
    return np.column_stack([values for columns in kinds for values in columns.values()])


@dataclass(frozen=True)
class _Stored:
    calibration: Calibration

    def __call__(self) -> Calibration:
        return self.calibration
