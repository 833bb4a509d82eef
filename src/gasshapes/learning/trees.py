"""An XGBoost model's trees as flat arrays that compiled loops can walk."""

import json
import re
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from gasshapes.errors import InputError

MAX_DEPTH = 24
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
    depth: int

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
            depth=_depth(roots, left, right),
        )


def _depth(level: np.ndarray, left: np.ndarray, right: np.ndarray) -> int:
    for depth in range(MAX_DEPTH + 1):
        forks = np.unique(level[left[level] >= 0])
        if not len(forks):
            return depth
        level = np.concatenate([left[forks], right[forks]])
    raise InputError(
        f"This model's trees are deeper than the limit of {MAX_DEPTH}. Lower max_depth and retrain."
    )
