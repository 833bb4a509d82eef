"""How one target at one radius is fitted. This is the only place where XGBoost trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gasshapes.errors import InputError, check_choice
from gasshapes.learning.polynomial import fit_polynomial
from gasshapes.learning.predictor import Inputs, Predictor
from gasshapes.learning.quantity import Quantity
from gasshapes.learning.trees import MAX_DEPTH

PAPER_PARAMETERS = {
    "learning_rate": 0.1,
    "n_estimators": 300,
    "max_depth": 5,
    "min_child_weight": 4,
    "gamma": 0.0,
    "subsample": 0.8,
    "colsample_bytree": 0.6,
    "reg_alpha": 0.01,
}
_RESIDUAL_PARAMETERS = {
    "learning_rate": 0.15,
    "n_estimators": 30,
    "max_depth": 3,
    "min_child_weight": 10,
    "subsample": 0.8,
    "colsample_bytree": 0.6,
}
RECIPES = {"default": _RESIDUAL_PARAMETERS, "paper": PAPER_PARAMETERS}
DEFAULT = "default"

_SIGNIFICANT_GAIN = 12.0  # in units of the residual variance, so a χ² of one degree of freedom
_RATIO_SPREAD = 0.1
_MOST_TREES = 10_000
_PARAMETER_RANGES = {
    "learning_rate": (1e-12, 10),
    "n_estimators": (1, _MOST_TREES),
    "max_depth": (1, MAX_DEPTH),
    "max_bin": (2, 65_536),
    **dict.fromkeys(("min_child_weight", "gamma", "reg_alpha", "reg_lambda"), (0, np.inf)),
    **dict.fromkeys(("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"), (1e-6, 1)),
}
_WHOLE_NUMBERS = ("n_estimators", "max_depth", "max_bin")


@dataclass(frozen=True)
class Labels:
    """One target at one radius, for each training halo. NaN marks the haloes to leave out."""

    values: np.ndarray
    errors: np.ndarray
    is_ratio: bool
    radial_bin: int | None

    @property
    def count(self) -> int:
        """The number of haloes that have a value."""
        return int(np.count_nonzero(~np.isnan(self.values)))


@dataclass(frozen=True)
class Recipe:
    """A way to fit: the recipe's name, all its XGBoost settings, and the seed."""

    name: str
    parameters: dict[str, float]
    seed: int

    @classmethod
    def choose(cls, name: str, overrides: Mapping[str, float] | None, seed: int) -> "Recipe":
        """Return a named recipe with some settings replaced, refusing any that XGBoost would ignore."""
        check_choice("recipe", name, RECIPES)
        parameters = dict(RECIPES[name])
        for key, value in (overrides or {}).items():
            check_choice("XGBoost parameter", key, _PARAMETER_RANGES)
            least, most = _PARAMETER_RANGES[key]
            if not isinstance(value, int | float | np.number) or not least <= value <= most:
                raise InputError(f"{key} is {value!r}. Give a number from {least} to {most}.")
            parameters[key] = int(value) if key in _WHOLE_NUMBERS else float(value)
        return cls(name, parameters, seed)

    def fit(
        self, inputs: Inputs, quantities: Sequence[Quantity], targets: Sequence[Labels]
    ) -> list[Predictor]:
        """Fit several targets to the same haloes, whose features are quantised once."""
        bins = int(self.parameters.get("max_bin", histogram_bins(inputs.matrix.shape[1])))
        data = quantise(inputs.matrix, bins)
        settings = self.parameters | {"max_bin": bins}
        return [self._fit_one(data, settings, inputs, quantities, labels) for labels in targets]

    def _fit_one(
        self,
        data: Any,
        settings: dict[str, float],
        inputs: Inputs,
        quantities: Sequence[Quantity],
        labels: Labels,
    ) -> Predictor:
        known = ~np.isnan(labels.values)
        offset = float(labels.values[known].mean())
        scale = 1.0 if labels.is_ratio else tree_scale(labels.values)
        residuals, weights, polynomial = (labels.values - offset) / scale, known.astype(float), None
        if self.name != "paper":
            weights[known] = _noise_weights(residuals[known], labels.errors[known] / scale)
            polynomial = fit_polynomial(
                inputs.standard[known], residuals[known], weights[known], quantities, labels.radial_bin
            )
            residuals -= polynomial.predict(inputs.standard, inputs.clipped)
            variance = np.average(residuals[known] ** 2, weights=weights[known])
            settings = {"gamma": _SIGNIFICANT_GAIN * variance} | settings
        booster = fit_booster(
            data, np.nan_to_num(residuals), settings | {"base_score": 0}, self.seed, weights
        )
        return Predictor(offset, scale, polynomial, bytes(booster.save_raw("json")))


def tree_scale(values: np.ndarray) -> float:
    """Return the divisor that gives a target an axis ratio's spread, for which gamma and alpha are meant."""
    return float(np.nanstd(values)) / _RATIO_SPREAD or 1.0


def histogram_bins(feature_count: int) -> int:
    """Return how finely to quantise. Few features need all of XGBoost's 256 bins; many make up for fewer."""
    return int(np.clip(4096 // feature_count, 32, 256))


def quantise(matrix: np.ndarray, bins: int | None = None) -> Any:
    """Return features in the form that XGBoost trains on, to be reused by one thread at a time."""
    import xgboost

    return xgboost.QuantileDMatrix(matrix, max_bin=bins or histogram_bins(matrix.shape[1]), nthread=1)


def fit_booster(
    data: Any, labels: np.ndarray, parameters: Mapping[str, Any], seed: int, weights: np.ndarray | None = None
) -> Any:
    """Return an `xgboost.Booster` trained on one thread. A weight of 0 leaves a halo out.

    `data` comes from `quantise`, and `parameters` have XGBoost's scikit-learn names.
    """
    import xgboost

    data.set_info(label=labels, weight=np.ones(len(labels)) if weights is None else weights)
    settings = {"max_bin": histogram_bins(data.num_col()), **parameters, "seed": seed % 2**31, "nthread": 1}
    rounds = settings.pop("n_estimators")
    return xgboost.train(settings, data, rounds, verbose_eval=False)


def _noise_weights(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return inverse-variance weights of mean 1, taking half of the target's variance as unpredictable."""
    variance = values.var() / 2 + errors**2
    weights = 1 / variance if variance.all() else np.ones(len(values))
    return weights / weights.mean()
