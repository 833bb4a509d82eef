"""An XGBoost model's trees as flat arrays that compiled loops can walk."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from gasshapes.errors import InputError

MAX_DEPTH = 24
_NODE_TYPES = (np.int64, np.int64, np.int64, np.float32, np.bool_, np.float64)
# Training statistics are most of the text, and parsing them would cost as much as explaining the model.
_STATISTICS = re.compile(rb'"(?:base_weights|loss_changes|sum_hessian|parents|split_type)":\[[^]]*],')


@dataclass(frozen=True)
class Trees:
    """All nodes of all trees. A row goes left if its feature is below the threshold; a leaf has left < 0."""

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # float32, the precision in which XGBoost compares
    missing_goes_left: np.ndarray
    value: np.ndarray  # meaningful at leaves only
    feature_count: int

    @cached_property
    def depth(self) -> int:
        """The most splits on the way to any leaf."""
        level = self.roots
        for depth in range(MAX_DEPTH + 1):
            forks = level[self.left[level] >= 0]
            if not len(forks):
                return depth
            level = np.concatenate([self.left[forks], self.right[forks]])
        raise InputError(
            f"This model's trees are deeper than the limit of {MAX_DEPTH}. Lower max_depth and retrain."
        )

    @property
    def nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The arrays with an entry per node, in the order that the compiled loops take them."""
        return self.left, self.right, self.feature, self.threshold, self.missing_goes_left, self.value

    def check(self, feature_count: int) -> int:
        """Return the depth, raising ValueError unless loops can walk the trees without leaving the arrays."""
        nodes = np.arange(len(self.left))
        sizes = np.diff(self.roots, append=len(nodes))
        layout = [(array.dtype, array.shape) for array in (self.roots, *self.nodes)]
        if layout != [(np.int64, (len(sizes),)), *((kind, nodes.shape) for kind in _NODE_TYPES)]:
            raise ValueError("arrays of the wrong kind")
        if self.feature_count != feature_count or self.roots[0] != 0 or sizes.min() <= 0:
            raise ValueError("trees of the wrong size")
        forks = np.flatnonzero(self.left >= 0)
        children, feature = np.array([self.left[forks], self.right[forks]]), self.feature[forks]
        in_order = (children > forks) & (children < np.repeat(self.roots + sizes, sizes)[forks])
        known = (feature >= 0) & (feature < feature_count)
        if not (in_order.all() and known.all()) or np.bincount(children.ravel()).max(initial=0) > 1:
            raise ValueError("nodes that do not form trees")
        return self.depth

    @classmethod
    def from_json(cls, text: bytes | bytearray) -> "Trees":
        """Read XGBoost's JSON form, as `booster.save_raw("json")` gives it."""
        learner = json.loads(_STATISTICS.sub(b"", text))["learner"]
        booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
        if booster["name"] == "gblinear":
            raise InputError("This XGBoost model is linear and has no trees. Use booster='gbtree'.")
        if max(int(sizes["num_target"]), int(sizes["num_class"])) > 1:
            raise InputError("This XGBoost model has several outputs. Train one model per target.")
        trees = booster.get("gbtree", booster)["model"]["trees"]

        def joined(key: str, dtype: Any) -> np.ndarray:
            return np.fromiter(chain.from_iterable(tree[key] for tree in trees), dtype)

        if any(tree["categories_nodes"] for tree in trees):
            raise InputError("This XGBoost model splits on categories. Encode them as numbers and retrain.")
        lengths = np.array([len(tree["left_children"]) for tree in trees], dtype=np.int64)
        roots = np.cumsum(lengths) - lengths
        offsets = np.repeat(roots, lengths)
        children = (joined(f"{side}_children", np.int64) for side in ("left", "right"))
        left, right = (np.where(child < 0, -1, child + offsets) for child in children)
        threshold = joined("split_conditions", np.float32)
        tree_weights = np.array(booster.get("weight_drop", np.ones(len(trees))), dtype=np.float32)
        return cls(
            roots=roots,
            left=left,
            right=right,
            feature=joined("split_indices", np.int64),
            threshold=threshold,
            missing_goes_left=joined("default_left", np.bool_),
            value=threshold.astype(np.float64) * np.repeat(tree_weights, lengths),
            feature_count=int(sizes["num_feature"]),
        )
