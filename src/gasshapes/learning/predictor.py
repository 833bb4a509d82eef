"""Fitted functions from scaled features to targets, one per target and radius."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gasshapes.learning.forest import predict_trees
from gasshapes.learning.polynomial import Polynomial, clip
from gasshapes.learning.standardising import Standardiser
from gasshapes.learning.trees import Trees
from gasshapes.learning.treeshap import shap_values


@dataclass(frozen=True)
class Inputs:
    """Some haloes' scaled features, (haloes, features), and the forms of them that each stage reads."""

    matrix: np.ndarray
    standardiser: Standardiser

    @cached_property
    def by_feature(self) -> np.ndarray:
        """The matrix, transposed."""
        return np.ascontiguousarray(self.matrix.T)

    @cached_property
    def standard(self) -> np.ndarray:
        """Standardised, with the gaps filled."""
        return self.standardiser.apply(self.matrix)

    @cached_property
    def clipped(self) -> np.ndarray:
        """As they enter a polynomial's products."""
        return clip(self.standard)

    def column(self, index: int | None) -> np.ndarray:
        """Return one standardised feature, or zeros for None."""
        return np.zeros(len(self.matrix)) if index is None else self.standard[:, index]


@dataclass(frozen=True)
class Predictor:
    """offset + scale × (polynomial + trees). `booster` holds the same trees as XGBoost's JSON."""

    offset: float
    scale: float
    polynomial: Polynomial | None
    trees: Trees  # kept in the model file too, because parsing large boosters would take a second
    booster: bytes

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Return the value for each halo."""
        total = predict_trees(self.trees, inputs.by_feature)
        if self.polynomial:
            total += self.polynomial.predict(inputs.standard, inputs.clipped)
        return self.offset + self.scale * settle(total)

    def shap_values(self, rows: Inputs, background: Inputs) -> np.ndarray:
        """Return interventional SHAP values, (haloes, features). Those of a sum are the sum of its parts'."""
        values = shap_values(self.trees, rows.matrix, background.matrix)
        if self.polynomial:
            values += self.polynomial.shap_values(rows.standard, background.standard)
        return self.scale * values


def settle(values: np.ndarray) -> np.ndarray:
    """Round off the last bits of a matrix product, which vary with the number of haloes in a batch."""
    return values.astype(np.float32).astype(float)
