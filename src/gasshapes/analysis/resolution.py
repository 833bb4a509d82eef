"""Whether particle counts could explain the importance of mass.

A shape measured from few particles reads too flat, and light haloes have few. That alone makes mass a
predictor of measured shape. The bias is at most about the size of the measurement's noise, so the way that
noise changes with mass bounds the importance that it can lend to mass.
"""

import numpy as np
from astropy.table import Table

from gasshapes.analysis.accuracy import measurement_errors, root_mean_square
from gasshapes.analysis.choices import rank_correlation
from gasshapes.analysis.plan import Place, Plan
from gasshapes.analysis.tables import Row, from_rows, select
from gasshapes.catalog.table import Catalog

_ERROR_OF_ONE_PARTICLE = 1.0  # over the root of the count; stands in for errors that the catalogue lacks
_MASS_GROUPS = 5
_SHARE = 1 / 3  # of mass's importance, which counts must be able to explain before a warning is given


def count_column(catalog: Catalog, target: str) -> str | None:
    """Return the column of the particle counts behind an axis ratio, if there is one."""
    name = f"count_{target[2:]}"
    is_ratio = target[:2].casefold() in ("s_", "q_")
    return name if is_ratio and name in catalog and catalog[name].shape == catalog[target].shape else None


def resolution_table(plan: Plan, catalog: Catalog, importance: Table) -> Table:
    """Return a row per place that has counts or errors. `suspect` marks those that need the warning."""
    of_mass = select(importance, features=plan.main, feature=plan.mass_feature)
    rows = []
    for entry in of_mass if plan.mass else ():
        place = Place(str(entry["target"]), int(entry["bin"]))
        if row := count_effect(place, catalog, str(plan.mass)):
            suspect = is_suspect(row, entry)
            ranking = {"mass_importance": entry["importance"], "mass_rank": entry["rank"], "suspect": suspect}
            rows.append(plan.row(place) | row | ranking)
    return from_rows(rows)


def count_effect(place: Place, catalog: Catalog, mass: str) -> Row | None:
    """Return the most importance that the measurement's noise can lend to mass, and the counts behind it."""
    known = catalog[np.isfinite(place.values(catalog) + catalog[mass])]
    column = count_column(catalog, place.target)
    counts = place.values(known, column) if column else np.full(len(known), np.nan)
    errors = measurement_errors(place, known)
    errors = np.where(np.isnan(errors), _ERROR_OF_ONE_PARTICLE / np.sqrt(np.maximum(counts, 1)), errors)
    groups = np.array_split(errors[np.argsort(known[mass], kind="stable")], _MASS_GROUPS)
    noise = np.array([root_mean_square(group) for group in groups])
    if np.isnan(noise).any():
        return None
    return {
        "median_count": float(np.median(counts)),
        "count_mass_spearman": rank_correlation(counts, known[mass]),
        "count_effect": float(np.abs(noise - noise.mean()).mean()),
    }


def is_suspect(effect: Row | None, ranking: Row) -> bool:
    """Return whether mass matters in its row of a ranking, and a `count_effect` could explain why."""
    matters = ranking["above_noise"] or ranking["rank"] <= 2
    return bool(effect and matters and effect["count_effect"] > _SHARE * ranking["importance"])
