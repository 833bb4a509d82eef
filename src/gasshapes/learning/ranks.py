"""Stored maps from a prediction to the target value that has the same rank at the same mass."""

from dataclasses import dataclass

import numpy as np

from gasshapes.learning.regression import ridge
from gasshapes.learning.scatter import powers
from gasshapes.learning.spread import Spread, quantile_table

_GROUPS = np.arange(2)


@dataclass(frozen=True)
class Distribution:
    """Values at fixed mass: a mean and a spread that are smooth in the standardised mass, and one shape."""

    intercept: float
    trend: np.ndarray
    spread: Spread
    quantiles: np.ndarray

    @classmethod
    def fit(cls, mass: np.ndarray, values: np.ndarray) -> "Distribution":
        """Fit to haloes' values."""
        design = powers(mass)
        intercept, trend = ridge(design, values, _GROUPS, np.ones(len(values)))
        residuals = values - intercept - design @ trend
        spread = Spread.fit(design, _GROUPS, residuals)
        return cls(
            intercept, trend, spread, quantile_table(residuals / spread.of(design @ spread.coefficients))
        )

    def at(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the spread at the `powers` of some masses."""
        mean = self.intercept + design[:, 0] * self.trend[0] + design[:, 1] * self.trend[1]
        return mean, self.spread.of(design @ self.spread.coefficients)


@dataclass(frozen=True)
class RankMap:
    """Gives predictions the target's distribution without looking at the other haloes being painted."""

    predicted: Distribution
    actual: Distribution

    @classmethod
    def fit(cls, mass: np.ndarray, predictions: np.ndarray, values: np.ndarray) -> "RankMap":
        """Fit to predictions that are distributed like those for new haloes."""
        known = ~np.isnan(values)
        return cls(*(Distribution.fit(mass[known], column[known]) for column in (predictions, values)))

    def apply(self, mass: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return the matched values."""
        design = powers(mass)
        mean, spread = self.predicted.at(design)
        residuals = np.interp((predictions - mean) / spread, self.predicted.quantiles, self.actual.quantiles)
        mean, spread = self.actual.at(design)
        return mean + spread * residuals
