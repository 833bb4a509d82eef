"""Rankings within narrow ranges of mass: from bin to bin, and from one simulation to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from astropy.table import Table

from gasshapes.analysis.choices import rank_correlation, varies
from gasshapes.analysis.fitting import Fits
from gasshapes.analysis.importance import ranking_rows
from gasshapes.analysis.plan import Place, Plan, has_enough
from gasshapes.analysis.published import LOG_MASS_EDGES
from gasshapes.analysis.resolution import count_effect, is_suspect
from gasshapes.analysis.tables import Row, from_rows, select
from gasshapes.catalog.table import Catalog

FEWEST_HALOES = 50


@dataclass(frozen=True, eq=False)
class Sample:
    """The haloes of one catalogue with `low` <= mass <= `high`, split as the whole catalogue was."""

    train: Catalog
    test: Catalog
    low: float = -np.inf
    high: float = np.inf

    def __len__(self) -> int:
        return len(self.train) + len(self.test)

    def masses(self, mass: str) -> np.ndarray:
        """Return the known masses."""
        values = np.concatenate([self.train[mass], self.test[mass]]).astype(float)
        return values[np.isfinite(values)]

    def between(self, mass: str, low: float, high: float) -> "Sample":
        """Return those with low <= mass < high."""
        train, test = (part[(part[mass] >= low) & (part[mass] < high)] for part in (self.train, self.test))
        return Sample(train, test, low, high)

    def places(self, plan: Plan) -> list[Place]:
        """Return the shown places that these haloes can support."""
        present = [place for place in plan.places(plan.shown_bins) if place.target in self.train]
        enough = len(self) >= FEWEST_HALOES
        return [place for place in present if enough and has_enough(place, self.train, self.test)]


def shared_features(plan: Plan, samples: Sequence[Sample]) -> list[str]:
    """Return the main set's columns that vary in every sample, so that their rankings can be compared."""
    columns = plan.feature_sets[plan.main]
    return [name for name in columns if all(name in s.train and varies(s.train, name) for s in samples)]


def mass_bins(plan: Plan, wholes: Sequence[Sample]) -> list[Sample]:
    """Return the paper's mass bins, each from the catalogue that has most haloes in it.

    If fewer than two are filled, or the mass is not in Msun, the first catalogue is cut into equal parts.
    """
    mass, first = str(plan.mass), wholes[0]
    if first.train.unit(mass) == "Msun":
        log_edges = [*np.arange(8, LOG_MASS_EDGES[0], 0.5), *LOG_MASS_EDGES]
        candidates = [
            max((whole.between(mass, 10**low, 10**high) for whole in wholes), key=len)
            for low, high in pairwise(log_edges)
        ]
        if len(filled := [sample for sample in candidates if sample.places(plan)]) > 1:
            return filled
    edges = np.quantile(first.masses(mass), np.linspace(0, 1, min(3, len(first) // FEWEST_HALOES) + 1))
    edges[-1] = np.nextafter(edges[-1], np.inf)
    parts = [first.between(mass, low, high) for low, high in pairwise(edges)]
    filled = [sample for sample in parts if sample.places(plan)]
    return filled if len(filled) > 1 else []


def equal_mass_pairs(plan: Plan, wholes: Sequence[Sample]) -> list[tuple[Sample, Sample]]:
    """Return the first catalogue and each other one, cut to the range of mass that they share."""
    mass, pairs = str(plan.mass), []
    for other in wholes[1:]:
        masses = wholes[0].masses(mass), other.masses(mass)
        low = max(values.min(initial=np.inf) for values in masses)
        high = np.nextafter(min(values.max(initial=-np.inf) for values in masses), np.inf)
        pairs.append((wholes[0].between(mass, low, high), other.between(mass, low, high)))
    return [pair for pair in pairs if set(pair[0].places(plan)) & set(pair[1].places(plan))]


def sample_rows(plan: Plan, sample: Sample, fits: Fits, noise: Fits) -> list[Row]:
    """Return a row per place and feature. `suspect` marks a mass that particle counts could explain."""
    mass = str(plan.mass)
    about = {"catalog": sample.train.meta.name, "mass_min": sample.low, "mass_max": sample.high}
    about |= {"mass_median": np.median(sample.masses(mass)), "haloes": len(sample)}
    return [
        plan.row(place)
        | about
        | row
        | {
            "suspect": row["feature"] == plan.mass_feature
            and is_suspect(count_effect(place, sample.train, mass), row)
        }
        for place, fit in fits.items()
        for row in ranking_rows(fit, noise[place])
    ]


def agreement_table(plan: Plan, between: Table, others: Sequence[str]) -> Table:
    """Return how well each other catalogue's ranking agrees with the first's, at each place."""
    rows = []
    for other in others:
        for place in plan.places(plan.shown_bins):
            both = select(between, comparison=other, **place._asdict())
            theirs = select(both, catalog=other)
            if not 0 < len(theirs) < len(both):
                continue
            ours = both[both["catalog"] != other]
            sizes = (table["importance"][np.argsort(table["feature"])] for table in (ours, theirs))
            firsts = {"first": ours["feature"][0], "other_first": theirs["feature"][0]}
            rows.append(
                plan.row(place) | {"comparison": other, "spearman": rank_correlation(*sizes)} | firsts
            )
    return from_rows(rows)
