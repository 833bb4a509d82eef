"""Particles sorted into narrow spherical buckets, so that any shell is one contiguous slice."""

import math
from typing import NamedTuple

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.shapes.matrices import inner_kernel, vector_kernel

# The top bits of a float32 r² are a free logarithm. Dropping 20 leaves 16 buckets per doubling of r.
_DROPPED_BITS = 20
_BUCKETS = 320  # a factor of 1e6 in radius; whatever lies further in shares the first


class Cloud:
    """Centred particles, sorted once for any number of shape measurements.

    Nothing is checked: x, y and z are contiguous, finite float32 arrays, and `mass` is one more that is nowhere
    negative, or None for equal masses. For a flat cloud, `dimensions` is 2 and z is zero.
    """

    def __init__(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, mass: np.ndarray | None = None, dimensions: int = 3
    ) -> None:
        count = len(x)
        if mass is None:
            mass = np.ones(count, np.float32)
        particles, buckets = np.empty((4, count), np.float32), np.zeros((3, _BUCKETS + 1))
        extent = _sort(x, y, z, mass, np.empty(count, np.uint16), particles, buckets)
        # The fields of `Sorted`, as a plain tuple, which numba takes in much faster than a named one.
        self.arrays = (particles, buckets, dimensions, *extent)

    def __len__(self) -> int:
        return self.arrays[0].shape[1]


class Sorted(NamedTuple):
    """A cloud as kernels see it."""

    particles: np.ndarray  # rows x, y, z and mass over the greatest mass
    buckets: np.ndarray  # rows: first particle, Σ m, Σ m²
    dimensions: int
    first_key: int
    nearest: float
    farthest: float
    scratch: np.ndarray  # two rows for one block of particles, private to the thread


@kernel(_nrt=False)
def _sort(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    mass: np.ndarray,
    keys: np.ndarray,
    particles: np.ndarray,
    buckets: np.ndarray,
) -> tuple[int, float, float]:
    """Fill `particles` and `buckets` by a counting sort; return the first key and the extreme radii."""
    # Floats that are not negative order as their bits do, and integer extremes compile to vector instructions.
    least, most, heaviest = np.int32(0x7F800000), np.int32(0), np.int32(0x00800000)
    for i in range(len(x)):
        bits = np.float32(x[i] * x[i] + y[i] * y[i] + z[i] * z[i]).view(np.int32)
        least, most = min(least, bits), max(most, bits)
        heaviest = max(heaviest, np.float32(mass[i]).view(np.int32))
        keys[i] = bits >> _DROPPED_BITS
    first_key = (most >> _DROPPED_BITS) - _BUCKETS + 1
    scale = np.float32(1) / np.int32(heaviest).view(np.float32)

    ends = buckets[0].view(np.uint64)
    for key in keys:
        ends[np.uint64(max(key - first_key, 0))] += np.uint64(1)
    for bucket in range(_BUCKETS):
        ends[bucket + 1] += ends[bucket]
    for j in range(len(x)):
        i = np.uint64(j)
        slot = np.uint64(max(keys[i] - first_key, 0))
        at = ends[slot] - np.uint64(1)
        ends[slot] = at
        particles[0, at], particles[1, at], particles[2, at] = x[i], y[i], z[i]
        particles[3, at] = mass[i] * scale

    for bucket in range(_BUCKETS + 1):
        buckets[0, bucket] = ends[bucket]
    _weigh_buckets(particles[3], buckets)
    return first_key, math.sqrt(np.int32(least).view(np.float32)), math.sqrt(np.int32(most).view(np.float32))


@vector_kernel
def _weigh_buckets(mass: np.ndarray, buckets: np.ndarray) -> None:
    for bucket in range(_BUCKETS):
        total = squares = 0.0
        for i in range(np.uint64(buckets[0, bucket]), np.uint64(buckets[0, bucket + 1])):
            total += np.float64(mass[i])
            squares += np.float64(mass[i]) * np.float64(mass[i])
        buckets[1, bucket], buckets[2, bucket] = total, squares


@inner_kernel
def _place(cloud: Sorted, radius: float) -> float:
    """Return the bucket that holds a radius, and as the fraction how far through it the radius lies."""
    key = np.float32(radius * radius).view(np.int32) / (1 << _DROPPED_BITS)
    return min(max(key - cloud.first_key, 0.0), _BUCKETS - 1e-9)


@inner_kernel
def rows_between(cloud: Sorted, inner: float, outer: float) -> tuple[int, int]:
    """Return a range of rows that holds every particle between two spheres, with room for rounding."""
    first, last = int(_place(cloud, inner * 0.9999)), int(_place(cloud, outer * 1.0001))
    return int(cloud.buckets[0, first]), int(cloud.buckets[0, last + 1])


@inner_kernel
def effective_count(cloud: Sorted, inner: float, outer: float) -> float:
    """Return about (Σ m)² / Σ m² between two spheres: how many equal particles would be as noisy."""
    start, stop = _place(cloud, inner), _place(cloud, outer)
    total = squares = 0.0
    for bucket in range(int(start), int(stop) + 1):
        share = min(stop, bucket + 1.0) - max(start, float(bucket))
        total += share * cloud.buckets[1, bucket]
        squares += share * cloud.buckets[2, bucket]
    return total * total / squares if squares > 0 else 0.0
