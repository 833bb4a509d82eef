"""Rankings by SHAP: at each place, by radial range, and against XGBoost's own."""

from dataclasses import fields

import numpy as np
from astropy.table import Table

from gasshapes.analysis.checkpoint import Arrays
from gasshapes.analysis.choices import rank_correlation
from gasshapes.analysis.fitting import BUILTIN_SUMS, Fits
from gasshapes.analysis.plan import Plan
from gasshapes.analysis.published import RADIAL_RANGES
from gasshapes.analysis.tables import Row, distinct, from_rows, select
from gasshapes.learning.explanation import Attribution

# The floor is itself one random draw, so a feature must pass it by a margin.
CLEAR_MARGIN = 1.5


def ranking_rows(fit: Arrays, noise: Arrays | None) -> list[Row]:
    """Return one model's features, most important first, each with the floor for a feature of its width."""
    floors = noise["floors"] if noise else (np.nan, np.nan)
    entries = fit["ranking"].tolist()
    return _ranked([(name, size, error, floors[int(width > 1)]) for name, size, error, width in entries])


def _ranked(entries: list[tuple[str, float, float, float]]) -> list[Row]:
    return [
        {"feature": name, "rank": rank, "importance": size, "error": error, "floor": floor}
        | {"above_noise": bool(size - error > CLEAR_MARGIN * floor)}
        for rank, (name, size, error, floor) in enumerate(sorted(entries, key=lambda entry: -entry[1]), 1)
    ]


def importance_table(plan: Plan, fits: dict[str, Fits], noise: dict[str, Fits]) -> Table:
    """Return a row per feature set, place and feature."""
    rows = [
        plan.row(place) | {"features": features} | row
        for features, places in fits.items()
        for place, fit in places.items()
        for row in ranking_rows(fit, noise.get(features, {}).get(place))
    ]
    return from_rows(rows)


def range_table(plan: Plan, importance: Table, edges: np.ndarray | None) -> Table:
    """Return the importances averaged over the bins of each radial range.

    The same test haloes serve all bins, so their errors are averaged too, not added in quadrature.
    """
    if edges is None:
        return Table()
    ranges = [(edges[0], RADIAL_RANGES[0][0]), *RADIAL_RANGES, (RADIAL_RANGES[-1][1], edges[-1])]
    rows = []
    for target in plan.profiles:
        for features in plan.ranked:
            table = select(importance, target=target, features=features)
            for low, high in ranges:
                inside = table[(table["radius"] >= low) & (table["radius"] < high)]
                start = {"target": target, "features": features, "r_min": low, "r_max": high}
                rows += [start | row for row in _ranked(_averages(inside))]
    return from_rows(rows)


def _averages(table: Table) -> list[tuple[str, float, float, float]]:
    names = np.asarray(table["feature"])
    values = np.array([table[column] for column in ("importance", "error", "floor")])
    return [(name, *values[:, names == name].mean(axis=1)) for name in distinct(table, "feature")]


def builtin_table(plan: Plan, fits: Fits) -> Table:
    """Return how each of XGBoost's own measures ranks the features, against SHAP's ranking of that model."""
    rows = []
    for place in plan.places(plan.shown_bins):
        fit = fits[place]
        names, shap = fit["ranking"]["feature"], fit["ranking"]["importance"]
        splits, gain, cover = (fit[key] @ (fit["columns"][:, None] == names) for key in BUILTIN_SUMS)
        divisor = np.maximum(splits, 1)
        measures = {"total_gain": gain, "gain": gain / divisor, "weight": splits, "cover": cover / divisor}
        rows += [
            plan.row(place)
            | {"measure": measure, "first": names[np.argmax(values)], "shap_first": names[0]}
            | {"spearman": rank_correlation(values, shap)}
            for measure, values in measures.items()
        ]
    return from_rows(rows)


def attribution_of(fit: Arrays) -> Attribution:
    """Return the SHAP values that a detailed fit kept."""
    kept = {item.name: fit[item.name] for item in fields(Attribution)}
    return Attribution(**{key: value if value.ndim == 2 else value.tolist() for key, value in kept.items()})  # type: ignore[arg-type]
