"""Figures of feature importance, each with its noise floor: the paper's Figures 5, 6 and 10, and a map."""

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from gasshapes.analysis.plan import Place
from gasshapes.analysis.tables import distinct, select
from gasshapes.report.panels import (
    FLOOR_COLOR,
    Drawing,
    grid,
    legend_below,
    legend_label,
    name_axes,
    name_rows,
    place_grid,
    wants_log,
)
from gasshapes.report.style import BLACK, BLUE, GREY, ORANGE, PAGE_WIDTH, PALETTE, RED, radius_axis
from gasshapes.report.subject import Subject, set_name, short_name
from gasshapes.report.text import as_label, joined, number, symbol

IMPORTANCE = "Mean |SHAP value|"
SUSPECT = "Particle counts, not physics, could explain the importance of mass"
_MOST_BARS, _MOST_LINES, _MOST_MAP_ROWS = 10, 6, 20
_MARKERS = "os^Dvp"


def leader(ranking: Table) -> str:
    """Return the first feature of a ranking, if it stands above the noise."""
    clear = ranking["feature"][ranking["above_noise"]]
    return symbol(clear[0]) if len(clear) else "nothing above the noise"


def _plot_bars(
    axis: Axes, rows: Table, color: str, offset: float = 0, height: float = 0.7, label: str = ""
) -> None:
    places = np.arange(len(rows)) + offset
    axis.barh(places, rows["importance"], height, color=color, label=label)
    axis.errorbar(rows["importance"], places, xerr=rows["error"], fmt="none", ecolor=BLACK, elinewidth=0.7)
    style = {"facecolor": FLOOR_COLOR, "alpha": 0.75, "edgecolor": GREY, "linewidth": 0.4}
    axis.barh(places, rows["floor"], height, label="Pure noise", **style)
    axis.set_xlim(0, auto=True)


def bars(subject: Subject) -> Drawing:
    """The leading features at each shown place."""
    rankings = {place: subject.ranking(place) for place in subject.places}
    height = 0.17 * min(len(rankings[subject.places[0]]), _MOST_BARS) + 0.6
    axes = place_grid(subject, subject.places, 1, height)[0]
    for axis, ranking in zip(axes, rankings.values(), strict=True):
        _plot_bars(axis, ranking[:_MOST_BARS], BLUE, label=legend_label(set_name(subject.plan.main)))
        name_rows(axis, [short_name(name) for name in ranking["feature"][:_MOST_BARS]])
        name_axes(axis, subject.shap_label(IMPORTANCE))
        axis.locator_params(axis="x", nbins=3 if len(axes) > 2 else 5)
    legend_below(axes[0].figure, axes)
    caption = (
        f"Importance of the features for {subject.name}, with bootstrap errors. A profile counts as the sum of "
        "its bins. Grey is the most that a feature of pure noise gains when one is added and the model is "
        f"fitted again. First is {subject.at_places({at: leader(rows) for at, rows in rankings.items()})}."
    )
    if weak := {place: "" for place in subject.places if not subject.scores(place)["beats_mean"]}:
        caption += (
            f" The model does no better than the mean{subject.at_places(weak)}, so do not read much into it."
        )
    if suspect := {
        at: "" for at in subject.places if select(subject.study.resolution, **at._asdict(), suspect=True)
    }:
        caption += f" {SUSPECT}{subject.at_places(suspect)}."
    return Drawing(axes[0].figure, caption.replace("  ", " "))


def importance_map(subject: Subject) -> Drawing | None:
    """Importance over feature and radius, for the fullest feature set."""
    plan, edges = subject.plan, np.asarray(subject.study.train.edges)
    if not subject.profile:
        return None
    rows = select(subject.study.importance, target=subject.profile, features=plan.fullest)
    names = sorted(
        distinct(rows, "feature"), key=lambda name: -select(rows, feature=name)["importance"].sum()
    )
    names = names[:_MOST_MAP_ROWS]
    cells = np.full((len(names) + 1, len(edges) - 1), np.nan)
    axis = grid(1, 1, 0.17 * len(cells) + 0.5, width=PAGE_WIDTH)[0, 0]
    for index, name in enumerate(names):
        line = select(rows, feature=name)
        cells[index, line["bin"]] = line["importance"]
        cells[-1, line["bin"]] = np.fmax(cells[-1, line["bin"]], line["floor"])
        clear = line["radius"][line["above_noise"]]
        axis.plot(
            clear, [index] * len(clear), "o", color="white", markeredgecolor=BLACK, markeredgewidth=0.4, ms=3
        )
    drawn = np.where(edges > 0, edges, edges[1] / 4)  # a logarithmic axis cannot start at 0
    mesh = axis.pcolormesh(drawn, np.arange(len(cells) + 1) - 0.5, cells, norm=PowerNorm(0.5, vmin=0))
    axis.figure.colorbar(mesh, label=as_label(subject.shap_label(IMPORTANCE)), pad=0.015)
    axis.axhline(len(names) - 0.5, color="white", linewidth=1.5)
    name_rows(axis, [*map(short_name, names), "pure noise"])
    radius_axis(axis)
    axis.set(xlim=drawn[[plan.bins[0], plan.bins[-1] + 1]], ylim=(len(cells) - 0.5, -0.5))
    axis.tick_params(axis="x", which="both", direction="out", top=False)

    stretches: list[list] = []
    for bin in plan.bins:
        name = leader(select(rows, bin=bin))
        if not stretches or stretches[-1][0] != name:
            stretches.append([name, edges[bin], 0, 0])
        stretches[-1][2:] = edges[bin + 1], stretches[-1][3] + 1
    longest = sorted(sorted(stretches, key=lambda stretch: -stretch[3])[:3], key=lambda stretch: stretch[1])
    leads = joined(f"{name} from {number(low)} to {number(high)}" for name, low, high, _ in longest)
    return Drawing(
        axis.figure,
        f"Importance for {subject.name} over feature and radius, with “{set_name(plan.fullest)}”. Dots mark "
        f"features that stand clear of the noise floor. First is {leads} ⟦r200c⟧.",
    )


def by_mass(subject: Subject) -> Drawing | None:
    """Importance against halo mass, from a separate model in each mass bin."""
    study, mass = subject.study, str(subject.plan.mass)
    tables = {place: rows for place in subject.places if (rows := select(study.by_mass, **place._asdict()))}
    if not tables:
        return None
    everything = np.concatenate([rows.as_array() for rows in tables.values()])
    order = np.lexsort((-everything["importance"], everything["rank"], ~everything["above_noise"]))
    names = list(dict.fromkeys(everything["feature"][order]))[:_MOST_LINES]
    unit = study.train.unit(mass)
    logarithmic = unit == "Msun" or wants_log(everything["mass_median"])
    words = f"{short_name(mass)} / {symbol(unit)}" if unit else short_name(mass)
    axes = place_grid(subject, list(tables), 1, 2.3)[0]
    for axis, rows in zip(axes, tables.values(), strict=True):
        floors = []
        for name, color, marker in zip(names, PALETTE, _MARKERS, strict=False):
            line = select(rows, feature=name)
            x = np.log10(line["mass_median"]) if logarithmic else line["mass_median"]
            style = {"color": color, "marker": marker, "elinewidth": 0.7, "linewidth": 1}
            axis.errorbar(x, line["importance"], line["error"], label=legend_label(short_name(name)), **style)
            floors.append(line["floor"])
        axis.fill_between(
            x, np.max(floors, axis=0), color=FLOOR_COLOR, linewidth=0, zorder=0, label="Pure noise"
        )
        axis.set_ylim(bottom=0)
        first = subject.shap_label(IMPORTANCE) if axis is axes[0] else ""
        name_axes(axis, f"⟦log10⟧({words})" if logarithmic else words, first)
    legend_below(axes[0].figure, axes, 7)
    return Drawing(axes[0].figure, _mass_caption(subject, tables))


def _mass_caption(subject: Subject, tables: dict[Place, Table]) -> str:
    bins = np.unique(
        np.concatenate([rows["mass_min", "haloes", "catalog"].as_array() for rows in tables.values()])
    )
    several = len(subject.study.catalogs) > 1
    sizes = joined(f"{haloes:,}" + f" ({catalog})" * several for _, haloes, catalog in bins)
    leaders = {
        place: joined(leader(select(rows, mass_min=low)) for low in distinct(rows, "mass_min"))
        for place, rows in tables.items()
    }
    caption = (
        f"Importance for {subject.name} in bins of mass, each with its own model of “{set_name(subject.plan.main)}” "
        f"and drawn at its median mass. The bins hold {sizes} haloes. From light to heavy, first are "
        + "; ".join(names + subject.where(place) for place, names in leaders.items())
        + "."
    )
    suspect = {place: "" for place, rows in tables.items() if rows["suspect"].any()}
    return caption + (f" {SUSPECT}{subject.at_places(suspect)}.".replace("  ", " ") if suspect else "")


def between_simulations(subject: Subject, other: str) -> Drawing | None:
    """Two catalogues' importances at equal mass, and one's ranks against the other's."""
    study, first = subject.study, subject.study.catalogs[0].meta.name
    agreement = {at: select(study.agreement, **at._asdict(), comparison=other) for at in subject.places}
    places = [place for place, rows in agreement.items() if rows]
    if not places:
        return None
    axes = place_grid(subject, places, 2, 2.0)
    for place, (above, below) in zip(places, axes.T, strict=True):
        rows = select(study.between_simulations, **place._asdict(), comparison=other)
        ours, theirs = select(rows, catalog=first), select(rows, catalog=other)
        theirs = theirs[[theirs["feature"].tolist().index(name) for name in ours["feature"]]]
        shown = np.argsort(-np.maximum(ours["importance"], theirs["importance"]))[:8]
        _plot_bars(above, ours[shown], BLUE, -0.2, 0.4, legend_label(short_name(first)))
        _plot_bars(above, theirs[shown], ORANGE, 0.2, 0.4, legend_label(short_name(other)))
        name_rows(above, [short_name(name) for name in ours["feature"][shown]])
        name_axes(above, subject.shap_label(IMPORTANCE))
        above.locator_params(axis="x", nbins=3)
        _plot_ranks(below, ours, theirs)
        name_axes(
            below, f"Rank in {short_name(first)}", f"Rank in {short_name(other)}" * (place == places[0])
        )
    legend_below(axes[0, 0].figure, axes[:, 0], 5)
    found = {place: f"{agreement[place]['spearman'][0]:.2f}".replace("-", "−") for place in places}
    caption = (
        f"Rankings for {subject.name} in {first} ({ours['haloes'][0]:,} haloes) and {other} "
        f"({theirs['haloes'][0]:,}), for {symbol(str(subject.plan.mass))} from {number(ours['mass_min'][0], 3)} to "
        f"{number(ours['mass_max'][0], 3)}. Their Spearman correlation is {subject.at_places(found)}. "
        "The order of features that lie within the noise is chance, and lowers it."
    )
    compared = select(study.between_simulations, comparison=other, suspect=True)
    suspect = {place: "" for place in places if select(compared, **place._asdict())}
    caption += f" {SUSPECT}{subject.at_places(suspect)}.".replace("  ", " ") if suspect else ""
    return Drawing(axes[0, 0].figure, caption)


def _plot_ranks(axis: Axes, ours: Table, theirs: Table) -> None:
    clear, limits = ours["above_noise"] | theirs["above_noise"], (0.3, len(ours) + 0.7)
    axis.plot(limits, limits, color=GREY, linewidth=0.6)
    axis.plot(ours["rank"][clear], theirs["rank"][clear], "o", color=BLACK, label="Above the noise")
    axis.plot(ours["rank"][~clear], theirs["rank"][~clear], "o", color=GREY, mfc="none", label="Within it")
    axis.set(xlim=limits, ylim=limits)
    axis.locator_params(integer=True)


def particle_counts(subject: Subject) -> Drawing | None:
    """The importance of mass beside the most that particle counts could lend it."""
    rows = select(subject.study.resolution, target=subject.profile)
    if not rows:
        return None
    counted = np.isfinite(rows["median_count"]).all()
    axes = grid(1, 1 + int(counted), 2.2)[0]
    axes[0].plot(rows["radius"], rows["mass_importance"], color=BLUE, label="Importance of mass")
    axes[0].fill_between(
        rows["radius"], rows["count_effect"], color=FLOOR_COLOR, lw=0, label="Most that counts could give"
    )
    suspect = rows[rows["suspect"]]
    if suspect:
        axes[0].plot(
            suspect["radius"], suspect["mass_importance"], "x", color=RED, ms=5, label="Could be resolution"
        )
    axes[0].set_ylim(bottom=0)
    name_axes(axes[0], y=IMPORTANCE)
    if counted:
        axes[1].plot(rows["radius"], rows["median_count"], color=BLACK)
        axes[1].set(yscale="log", ylabel="Median number of particles")
    for axis in axes:
        radius_axis(axis)
    legend_below(axes[0].figure, axes)
    verdict = (
        f"{SUSPECT} at {len(suspect)} of {len(rows)} radii."
        if suspect
        else "At no radius does mass matter in a way that counts could explain."
    )
    return Drawing(
        axes[0].figure,
        "Few particles read too flat, and light haloes have few, so mass can predict a measured shape with no "
        f"physics behind it. Grey is how much the measurement error of {subject.name} changes with mass, which "
        f"bounds that effect. {verdict}",
    )
