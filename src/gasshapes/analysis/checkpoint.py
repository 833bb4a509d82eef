"""Finished tasks on disk, so that an interrupted study continues. Files hold plain arrays, never code."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from gasshapes.files import atomic_output, check_output

Arrays = dict[str, np.ndarray]
_OURS = re.compile(r"(\.partial-\w+-)?fit-[0-9a-f]{64}\.npz")


@dataclass(frozen=True)
class Checkpoint:
    """A folder of results, each named by a digest of all that it depends on. None keeps nothing."""

    folder: Path | None

    def check(self) -> None:
        """Refuse a folder that cannot be written."""
        if self.folder:
            check_output(self._path(self.folder, ""))

    def read(self, digest: str) -> Arrays | None:
        """Return a finished task's result, or None if there is none or its file is damaged."""
        if self.folder:
            with (
                suppress(OSError, ValueError, EOFError, BadZipFile),
                self._path(self.folder, digest).open("rb") as file,
            ):
                return dict(np.load(file, allow_pickle=False))
        return None

    def write(self, digest: str, arrays: Arrays) -> None:
        """Keep a task's result."""
        if self.folder:
            with atomic_output(self._path(self.folder, digest)) as temporary:
                np.savez(temporary, **arrays)  # type: ignore[arg-type]

    def keep_only(self, digests: list[str]) -> None:
        """Remove the results of earlier inputs or settings, and no other file."""
        if self.folder:
            current = {self._path(self.folder, digest) for digest in digests}
            for path in set(self.folder.iterdir()) - current:
                if _OURS.fullmatch(path.name):
                    path.unlink()

    @staticmethod
    def _path(folder: Path, digest: str) -> Path:
        return folder / f"fit-{digest}.npz"
