"""The model file: a zip archive of one JSON description, .npy arrays and XGBoost's JSON boosters.

It holds no pickle and names no class, and opening it unpacks nothing to disk. The keys of the description
are the fields of the dataclasses that make up a `Model`, so renaming a field changes the format.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass
from math import prod
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from gasshapes.catalog.metadata import Metadata
from gasshapes.errors import InputError
from gasshapes.files import PathLike, atomic_output, existing_file
from gasshapes.learning.calibration import Calibration
from gasshapes.learning.draws import uniforms
from gasshapes.learning.features import MAX_FEATURES
from gasshapes.learning.forest import check_trees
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
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError, ArithmeticError)
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError)


def write_model(model: Model, path: PathLike) -> None:
    """Write a model, with its calibration and some predictions to be checked on reading."""
    members: dict[str, bytes] = {}
    parts = {item.name: getattr(model, item.name) for item in fields(model) if item.name != "calibrate"}
    parts |= {"calibration": model.calibration, "check": _check_predictions(model)}
    description = {"format": FORMAT, "format_version": FORMAT_VERSION, **_encode(parts, "", members)}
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


def is_model_file(path: PathLike) -> bool:
    """Return whether a file starts as a model does, even if it is damaged further on."""
    with Path(path).open("rb") as file:
        start = file.read(30 + len(_DESCRIPTION))
    return start.startswith(b"PK") and start.endswith(_DESCRIPTION.encode())


def _read(path: Path, archive: zipfile.ZipFile) -> Model:
    _check_size(path, [member.file_size for member in archive.infolist()], "It is no model that we wrote.")
    reader = _Reader(archive, set())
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
        if not np.allclose(_check_predictions(model), stored, rtol=1e-4, atol=0, equal_nan=True):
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
    if any(array.shape != (count,) for array in arrays) or model.standardiser.precision.shape != (
        count,
        count,
    ):
        raise ValueError("scaling of the wrong size")
    for fit in model.fits:
        check_trees(fit.predictor.trees, count)
        model.radius(fit)
    for item in model.orientations:
        widths = {target.quantity.width for target in model.targets}
        if item.rotations.shape not in {(len(item.donor_q), width, 3, 3) for width in widths}:
            raise ValueError("rotations of the wrong size")
    model.describe()


def _check_predictions(model: Model) -> np.ndarray:
    """Return every kind of prediction for a few made-up haloes, some with missing features."""
    features, keys = model.features, np.arange(_CHECK_HALOES, dtype=np.uint64)
    position = uniforms(keys, 0, 0, len(features.lowest)).T
    values = np.where(
        position < 0.9, features.lowest + position**2 * (features.highest - features.lowest), np.nan
    )
    inputs = Inputs(features.scale(values), model.standardiser)
    outputs = model.outputs(inputs)
    kinds = [model.columns(outputs), model.bounds(inputs, outputs), matched(model, inputs, outputs)]
    kinds += [sample(model, inputs, outputs, keys, 0, with_noise) for with_noise in (False, True)]
    return np.concatenate([values.ravel() for columns in kinds for values in columns.values()])


def _encode(value: Any, name: str, members: dict[str, bytes]) -> Any:
    """Return a value as JSON holds it. An array or a booster becomes a member, and is given by name."""
    if isinstance(value, Metadata):
        return value.to_dict()
    if is_dataclass(value):
        value = {item.name: getattr(value, item.name) for item in fields(value)}
    if isinstance(value, dict):
        return {key: _encode(item, f"{name}/{key}", members) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_encode(item, f"{name}/{index}", members) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        np.save(buffer := io.BytesIO(), value, allow_pickle=False)
        members[member := f"{name[1:]}.npy"] = buffer.getvalue()
        return member
    if isinstance(value, bytes):
        members[member := f"{name[1:]}.json"] = value
        return member
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class _Stored:
    calibration: Calibration

    def __call__(self) -> Calibration:
        return self.calibration


@dataclass(frozen=True)
class _Reader:
    archive: zipfile.ZipFile
    used: set[str]

    def member(self, name: str) -> bytes:
        # Reading a part twice, or past its stated size, would get round the limit on size.
        entry = self.archive.getinfo(name)
        if name in self.used or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("a part that we did not write")
        self.used.add(name)
        with self.archive.open(entry) as stream:
            return stream.read(entry.file_size)

    def decode(self, hint: Any, stored: Any) -> Any:
        """Invert `_encode`. Our own annotations, never the file, say which type each value has."""
        if isinstance(hint, UnionType):
            return None if stored is None else self.decode(get_args(hint)[0], stored)
        if get_origin(hint) is tuple:
            return tuple(self.decode(get_args(hint)[0], item) for item in stored)
        if hint is Metadata:
            return Metadata.from_dict(stored)
        if is_dataclass(hint) and isinstance(hint, type):
            return hint(
                **{name: self.decode(kind, stored[name]) for name, kind in get_type_hints(hint).items()}
            )
        if hint is np.ndarray:
            return _array(self.member(stored))
        return self.member(stored) if hint is bytes else hint(stored)


def _array(content: bytes) -> np.ndarray:
    """Return an .npy file's numbers. `np.load` would first reserve whatever memory the header asks for."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "fu":
        raise ValueError("an array that does not hold numbers")
    values = np.frombuffer(content, dtype, prod(shape), stream.tell())
    return values.astype(dtype.newbyteorder("=")).reshape(shape, order="F" if fortran_order else "C")
