"""Figures of each halo's SHAP values: beeswarms, and how the values depend on the leading features."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from scipy.stats import rankdata

from gasshapes.analysis.choices import rank_correlation
from gasshapes.learning.explanation import Attribution
from gasshapes.report.panels import MOST_POINTS, Drawing, name_axes, name_rows, place_grid, scatter, wants_log
from gasshapes.report.style import BLUE, GREY, RED, label
from gasshapes.report.subject import Subject, set_name, short_name
from gasshapes.report.text import as_label, number, symbol

_MOST_ROWS = 8
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [BLUE, "#C8C8C8", RED]).with_extremes(
    bad="black"
)
_BRACKETS = " Brackets give the radius in ⟦r200c⟧, or for ⟦gamma⟧ the epoch."


def beeswarm(subject: Subject) -> Drawing:
    """Each test halo's SHAP value for the leading single features, coloured by the feature's value."""
    attributions = {place: subject.study.attributions[place] for place in subject.places}
    rows = min(_MOST_ROWS, len(attributions[subject.places[0]].names))
    axes, trends = place_grid(subject, subject.places, 1, 0.24 * rows + 0.5)[0], {}
    for axis, (place, attribution) in zip(axes, attributions.items(), strict=True):
        leaders = np.argsort(-np.abs(attribution.values).mean(axis=0), kind="stable")[:rows]
        values, data = (part[:MOST_POINTS, leaders].T for part in (attribution.values, attribution.data))
        heights = np.array([row + _swarm(line) for row, line in enumerate(values)])
        ranks = (rankdata(data, axis=1, nan_policy="omit") - 0.5) / np.isfinite(data).sum(axis=1).clip(1)[
            :, None
        ]
        style = {"c": ranks.ravel(), "cmap": _LOW_TO_HIGH, "vmin": 0, "vmax": 1, "plotnonfinite": True}
        size = float(np.clip(60 / np.sqrt(values.shape[1]), 1.5, 9))
        axis.scatter(values.ravel(), heights.ravel(), size, linewidths=0, rasterized=True, **style)
        axis.axvline(0, color=GREY, linewidth=0.6, zorder=0)
        names = [_name(subject, attribution, index) for index in leaders]
        name_rows(axis, names)
        name_axes(axis, subject.shap_label("SHAP value"))
        axis.locator_params(axis="x", nbins=3 if len(axes) > 2 else 5)
        slope = rank_correlation(data[0], values[0])
        trends[place] = f"{'rises' if slope > 0.3 else 'falls' if slope < -0.3 else 'varies'} with {names[0]}"
    bar = axes[0].figure.colorbar(ScalarMappable(cmap=_LOW_TO_HIGH), ax=axes, aspect=35, pad=0.01)
    bar.set_ticks([0.04, 0.96], labels=["low", "high"])
    bar.set_label("Value of the feature", labelpad=-12)
    bar.ax.tick_params(length=0)
    return Drawing(
        axes[0].figure,
        f"SHAP values of the leading single features of “{set_name(subject.plan.main)}”, one dot per test halo; "
        f"black marks a missing value.{_BRACKETS * bool(subject.profile)} Predicted {subject.name} "
        f"{subject.at_places(trends)}.",
    )


def _swarm(values: np.ndarray) -> np.ndarray:
    """Return vertical offsets that pile up dots where they crowd."""
    cells = np.digitize(values, np.histogram_bin_edges(values, 30))
    order = np.argsort(cells, kind="stable")
    place = np.empty(len(values))
    place[order] = np.arange(len(values)) - np.searchsorted(cells[order], cells[order])
    offsets = np.ceil(place / 2) * (-1) ** place
    return 0.4 * offsets / max(np.abs(offsets).max(), 3)


def dependence(subject: Subject) -> Drawing:
    """The SHAP value of the two leading features against their values."""
    train, rows = subject.study.train, min(2, len(subject.ranking(subject.places[0])))
    axes, ranges = place_grid(subject, subject.places, rows, 1.75), {}
    for place, column_axes in zip(subject.places, axes.T, strict=True):
        attribution, ranking = subject.study.attributions[place], subject.ranking(place)
        for axis, entry in zip(column_axes, ranking, strict=False):
            members = np.flatnonzero(np.array(attribution.columns) == entry["feature"])
            index = members[np.argmax(np.abs(attribution.values[:, members]).mean(axis=0))]
            x, y = attribution.data[:, index], attribution.values[:, members].sum(axis=1)
            scatter(axis, x, y, color=BLUE if entry["above_noise"] else GREY)
            axis.axhline(0, color=GREY, linewidth=0.6, zorder=0)
            column = _column(attribution, index, train.columns)
            words = label(column, train.unit(column)).removeprefix(label(column, ""))
            if wants_log(x):
                axis.set_xscale("log")
            name_axes(axis, y=subject.shap_label(f"SHAP value of {short_name(entry['feature'])}"))
            axis.set_xlabel(as_label(_name(subject, attribution, index)) + words)
        spread = np.ptp(np.percentile(attribution.grouped[ranking["feature"][0]], [5, 95]))
        ranges[place] = f"{number(spread)} through {symbol(ranking['feature'][0])}"
    return Drawing(
        axes[0, 0].figure,
        f"How the leading features move the predicted {subject.name}. A profile's summed SHAP value is shown "
        f"against its most important bin.{_BRACKETS * bool(subject.profile)} Grey features lie within the noise. "
        f"Over the central 90 % of haloes the prediction moves by {subject.at_places(ranges)}.",
    )


def _column(attribution: Attribution, index: int, columns: list[str]) -> str:
    name = attribution.names[index]
    return name if name in columns else attribution.columns[index]


def _name(subject: Subject, attribution: Attribution, index: int) -> str:
    name, column = attribution.names[index], _column(attribution, index, subject.study.train.columns)
    return short_name(name) if name == column else subject.value_name(column, name)
