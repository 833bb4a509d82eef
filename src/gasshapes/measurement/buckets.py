"""Gathered particles, sorted by halo, in memory or in scratch files.

A particle is a float32 record: x, y, z, mass and perhaps more. Halo i has two buckets: 2i for its own
and unbound particles, and 2i + 1 for those of other subhaloes. Records keep the snapshot's order, so that
results do not depend on how the work was divided.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gasshapes.compiled import kernel

_TRAILER_BYTES = 8


@dataclass(frozen=True)
class Segment:
    """Records of one species, behind an index of the first record of each bucket."""

    species: str
    width: int
    buckets: int
    source: np.ndarray | Path  # the 4-byte words themselves, or the file that holds them
    offset: int = 0  # in words

    def index(self, first: int, last: int) -> np.ndarray:
        """Return where the buckets from `first` up to `last` start, and where they end."""
        return self._words(first, last + 1 - first).view(np.int32)

    def records(self, start: int, stop: int) -> np.ndarray:
        """Return a range of records."""
        words = self._words(self.buckets + 1 + start * self.width, (stop - start) * self.width)
        return words.reshape(-1, self.width)

    def _words(self, start: int, count: int) -> np.ndarray:
        if isinstance(self.source, np.ndarray):
            return self.source[start : start + count]
        words = np.empty(count, np.float32)
        with self.source.open("rb") as file:
            file.seek(4 * (self.offset + start))
            if file.readinto(words.data) < words.nbytes:
                raise OSError(f"{self.source} was cut short while in use. Run the same command again.")
        return words


class SegmentWriter:
    """Collects records, and sorts them into segments whenever `most_bytes` are waiting."""

    def __init__(self, buckets: int, most_bytes: float, file: BinaryIO | None = None) -> None:
        self.buckets, self.most_bytes, self.file = buckets, most_bytes, file
        self.segments: list[Segment] = []
        self._waiting: dict[str, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        self._waiting_bytes = 0

    def add(self, species: str, buckets: np.ndarray, records: np.ndarray) -> None:
        """Add records, each for the bucket given."""
        self._waiting[species].append((buckets, records))
        self._waiting_bytes += buckets.nbytes + records.nbytes
        if self._waiting_bytes > self.most_bytes:
            self._flush()

    def close(self) -> None:
        """Sort what is waiting. A file ends with its table of contents, which shows it to be whole."""
        self._flush()
        if self.file:
            contents = json.dumps([(s.species, s.width, s.buckets, s.offset) for s in self.segments])
            self.file.write(contents.encode() + self.file.tell().to_bytes(_TRAILER_BYTES))

    def _flush(self) -> None:
        for species, pieces in self._waiting.items():
            words, width = _sort(pieces, self.buckets), pieces[0][1].shape[1]
            if self.file:
                self.segments.append(Segment(species, width, self.buckets, Path(), self.file.tell() // 4))
                self.file.write(words.data)
            else:
                self.segments.append(Segment(species, width, self.buckets, words))
        self._waiting.clear()
        self._waiting_bytes = 0


def stored_segments(path: Path) -> list[Segment] | None:
    """Return the segments of a scratch file, or None if it is absent or was not written to its end."""
    try:
        with path.open("rb") as file:
            file.seek(-_TRAILER_BYTES, 2)
            file.seek(int.from_bytes(file.read()))
            contents = json.loads(file.read()[:-_TRAILER_BYTES])
    except (OSError, ValueError):
        return None
    return [Segment(species, width, buckets, path, offset) for species, width, buckets, offset in contents]


def bucket_sizes(segments: Iterable[Segment]) -> dict[str, np.ndarray]:
    """Return the number of records of each species in every bucket."""
    sizes: dict[str, np.ndarray] = {}
    for segment in segments:
        total = sizes.setdefault(segment.species, np.zeros(segment.buckets, np.int64))
        total += np.diff(segment.index(0, segment.buckets))
    return sizes


def load_buckets(segments: Sequence[Segment], first: int, sizes: np.ndarray, width: int) -> np.ndarray:
    """Return consecutive buckets of one species as (width, records), one bucket after another."""
    columns = np.empty((width, sizes.sum()), np.float32)
    cursors = np.cumsum(sizes) - sizes
    for segment in segments:
        index = segment.index(first, first + len(sizes))
        _spread(segment.records(int(index[0]), int(index[-1])), index - index[0], cursors, columns)
    return columns


def _sort(pieces: Sequence[tuple[np.ndarray, np.ndarray]], bucket_count: int) -> np.ndarray:
    """Return a segment's words, by a counting sort."""
    words = np.empty(bucket_count + 1 + sum(records.size for _, records in pieces), np.float32)
    index = words[: bucket_count + 1].view(np.int32)
    index[:] = 0
    for buckets, _ in pieces:
        _count(buckets, index[1:])
    np.cumsum(index, out=index)
    cursors = index.copy()
    for buckets, records in pieces:
        _place(buckets, records, cursors, words[bucket_count + 1 :].reshape(-1, records.shape[1]))
    return words


@kernel(_nrt=False)
def _count(buckets: np.ndarray, counts: np.ndarray) -> None:
    for bucket in buckets:
        counts[np.uint32(bucket)] += 1


@kernel(_nrt=False)
def _place(buckets: np.ndarray, records: np.ndarray, cursors: np.ndarray, ordered: np.ndarray) -> None:
    for i in range(len(buckets)):
        bucket = np.uint32(buckets[i])
        place = np.uint32(cursors[bucket])
        cursors[bucket] += 1
        for column in range(4):  # Written apart, so that the usual record is copied as one piece.
            ordered[place, column] = records[i, column]
        for column in range(4, records.shape[1]):
            ordered[place, column] = records[i, column]


@kernel(_nrt=False)
def _spread(records: np.ndarray, index: np.ndarray, cursors: np.ndarray, columns: np.ndarray) -> None:
    for bucket in range(len(cursors)):
        place = np.uint64(cursors[bucket])
        for i in range(np.uint64(index[bucket]), np.uint64(index[bucket + 1])):
            for column in range(4):
                columns[column, place] = records[i, column]
            for column in range(4, records.shape[1]):
                columns[column, place] = records[i, column]
            place += np.uint64(1)
        cursors[bucket] = place
