"""Dataclasses as JSON, with their arrays and boosters as members of a zip archive. No code is stored."""

import io
import zipfile
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from math import prod
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from gasshapes.catalog.metadata import Metadata

_field_types = cache(get_type_hints)


def encode(value: Any, name: str, members: dict[str, bytes]) -> Any:
    """Return a value as JSON holds it. An array or a booster becomes a member, and is given by name."""
    if isinstance(value, Metadata):
        return value.to_dict()
    if is_dataclass(value):
        value = {item.name: getattr(value, item.name) for item in fields(value)}
    if isinstance(value, dict):
        return {key: encode(item, f"{name}/{key}", members) for key, item in value.items()}
    if isinstance(value, tuple):
        return [encode(item, f"{name}/{index}", members) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        np.save(buffer := io.BytesIO(), value, allow_pickle=False)
        members[member := f"{name[1:]}.npy"] = buffer.getvalue()
        return member
    if isinstance(value, bytes):
        members[member := f"{name[1:]}.json"] = value
        return member
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Reader:
    """Reads each member of an archive at most once."""

    archive: zipfile.ZipFile
    used: set[str] = field(default_factory=set)

    def member(self, name: str) -> bytes:
        # Reading a part twice, or past its stated size, would get round the limit on size.
        entry = self.archive.getinfo(name)
        if name in self.used or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("a part that we did not write")
        self.used.add(name)
        with self.archive.open(entry) as stream:
            return stream.read(entry.file_size)

    def decode(self, hint: Any, stored: Any) -> Any:
        """Invert `encode`. Our own annotations, never the file, say which type each value has."""
        if isinstance(hint, UnionType):
            return None if stored is None else self.decode(get_args(hint)[0], stored)
        if get_origin(hint) is tuple:
            return tuple(self.decode(get_args(hint)[0], item) for item in stored)
        if hint is Metadata:
            return Metadata.from_dict(stored)
        if is_dataclass(hint) and isinstance(hint, type):
            return hint(
                **{name: self.decode(kind, stored[name]) for name, kind in _field_types(hint).items()}
            )
        if hint is np.ndarray:
            return _array(self.member(stored))
        return self.member(stored) if hint is bytes else hint(stored)


def _array(content: bytes) -> np.ndarray:
    """Return an .npy file's numbers. `np.load` would first reserve whatever memory the header asks for."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "fiub":
        raise ValueError("an array that does not hold numbers")
    values = np.frombuffer(content, dtype, prod(shape), stream.tell())
    return values.astype(dtype.newbyteorder("=")).reshape(shape, order="F" if fortran_order else "C")
