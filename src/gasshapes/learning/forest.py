"""Predicting with XGBoost's trees without XGBoost, which is slower and takes seconds to import."""

import numpy as np

from gasshapes.compiled import kernel
from gasshapes.learning.trees import Trees

_BLOCK = 256


def check_trees(trees: Trees, feature_count: int) -> None:
    """Raise ValueError unless the kernels can walk these trees without leaving their arrays."""
    nodes = np.arange(len(trees.left))
    arrays = trees.right, trees.feature, trees.threshold, trees.missing_goes_left, trees.value
    sizes = np.diff(trees.roots, append=len(nodes))
    if trees.feature_count != feature_count or any(len(item) != len(nodes) for item in arrays) or 0 in sizes:
        raise ValueError("trees of the wrong size")
    forks, ends = trees.left >= 0, np.repeat(trees.roots + sizes, sizes)
    children = np.array([trees.left, trees.right])[:, forks]
    in_order = (children > nodes[forks]) & (children < ends[forks])
    known = (trees.feature[forks] >= 0) & (trees.feature[forks] < feature_count)
    if not (in_order.all() and known.all()) or np.bincount(children.ravel()).max(initial=0) > 1:
        raise ValueError("nodes that do not form trees")


def predict_trees(trees: Trees, by_feature: np.ndarray) -> np.ndarray:
    """Return the sum of the trees for each halo of a contiguous float32 matrix, (features, haloes)."""
    total = np.zeros(by_feature.shape[1])
    bounds = np.append(trees.roots, len(trees.left))
    scratch = np.empty((np.diff(bounds).max(initial=1), _BLOCK), dtype=np.float32)
    nodes = trees.left, trees.right, trees.feature, trees.threshold, trees.missing_goes_left, trees.value
    _add_trees(bounds, *nodes, by_feature, scratch, total)
    return total


@kernel()
def _add_trees(
    bounds: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_goes_left: np.ndarray,
    value: np.ndarray,
    by_feature: np.ndarray,
    scratch: np.ndarray,
    total: np.ndarray,
) -> None:
    # Every node is evaluated for every halo, from the leaves up. That is more work than following one
    # path, but it has no jumps and compiles to vector instructions.
    for start in range(0, len(total), _BLOCK):
        sums = total[start : start + _BLOCK]
        for tree in range(len(bounds) - 1):
            root = bounds[tree]
            for node in range(bounds[tree + 1] - 1, root - 1, -1):
                here = scratch[node - root]
                if left[node] < 0:
                    leaf = np.float32(value[node])
                    for halo in range(len(sums)):
                        here[halo] = leaf
                    continue
                below, above = scratch[left[node] - root], scratch[right[node] - root]
                values, cut = by_feature[feature[node], start : start + _BLOCK], threshold[node]
                gaps_left = missing_goes_left[node]
                for halo in range(len(sums)):
                    x, if_left, if_right = values[halo], below[halo], above[halo]
                    here[halo] = if_left if (x < cut) | (gaps_left & (x != x)) else if_right
            for halo in range(len(sums)):
                sums[halo] += scratch[0, halo]
