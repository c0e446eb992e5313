"""Estimates with their intervals, one row for each model or algorithm."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neurorl._checks import Label, require_known
from neurorl.evaluation.scores import ScoresLike, prepare
from neurorl.plots.style import GREY, axes, hue, ink, literal, styled

STATISTIC_NAMES = {
    "iqm": "Interquartile mean",
    "mean": "Mean",
    "median": "Median",
    "optimality_gap": "Optimality gap",
}
_MOST_POINTS = 200


def height_for(n_rows: int) -> float:
    return 1.1 + 0.3 * n_rows


def _draw_rows(table: pd.DataFrame, labels: Sequence[Label], ax: Axes | None) -> Axes:
    ax, rows = axes(ax, (5.0, height_for(len(table)))), np.arange(len(table))
    ax.hlines(rows, table["low"], table["high"], color=hue(), linewidth=5, alpha=0.6, zorder=3)
    ax.plot(table["estimate"], rows, "|", color=ink(), markersize=10, markeredgewidth=1.3, zorder=4)
    ax.set_yticks(rows, [literal(label) for label in labels])
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    return ax


def plot_intervals(
    summary: pd.DataFrame,
    statistic: str = "iqm",
    *,
    order: Sequence[Label] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One statistic of `aggregate`, or the table of `performance_percentiles`. Best is on top.

    Parameters
    ----------
    summary : DataFrame
        Either table.
    statistic : str
        "iqm", "mean", "median" or "optimality_gap".
    order : list, optional
        The names from the top down, in place of best first.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> ax = nrl.plots.plot_intervals(nrl.evaluation.aggregate(scores))
    """
    label = "Aggregate performance percentile"
    if "statistic" in summary:
        label = STATISTIC_NAMES[require_known("statistic", statistic, STATISTIC_NAMES)]
        summary = summary[summary["statistic"] == statistic]
    if summary["name"].duplicated().any():
        raise ValueError("The summary holds several targets. Select one, or use plot_scores.")
    ranked = summary.sort_values("estimate", ascending=statistic == "optimality_gap", kind="stable")
    if order is not None:
        ranked = summary.set_index("name", drop=False).loc[list(order)]
    ax = _draw_rows(ranked, ranked["name"].tolist(), ax)
    ax.set_xlabel(label)
    return ax


def plot_scores(
    scores: ScoresLike,
    summary: pd.DataFrame,
    target: Label = None,
    *,
    merged: Mapping[Label, Sequence[Any]] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One target's models, best on top: each mean with its interval, over each animal's points.

    A faint line joins an animal's scores. `merged` puts identical models on one row. A single
    task's runs are drawn in the same way.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        As from `cross_validate`.
    summary : DataFrame
        The table of `aggregate`.
    target : str
        Which target, if there are several.
    merged : dict, optional
        One target's part of `identical_models`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> scores = nrl.cross_validate(sim.trials, "sarsa")
    >>> ax = nrl.plots.plot_scores(scores, nrl.evaluation.aggregate(scores))
    """
    prepared = prepare(scores)
    column = prepared.keys.group
    target = require_known(
        column, prepared.groups[0] if target is None else target, prepared.groups
    )
    means = summary[summary["statistic"] == "mean"]
    if column in means:
        means = means[means[column] == target]
    elif len(prepared.groups) > 1:
        raise ValueError("This summary is across tasks. Draw it with plot_intervals.")
    merged = merged or {name: [name] for name in prepared.values[target]}
    means = means[means["name"].isin(list(merged))]
    means = means.sort_values("estimate", ascending=False, kind="stable")
    ax = _draw_rows(means, [_short(merged[name]) for name in means["name"]], ax)
    points = [prepared.values[target][name][:_MOST_POINTS] for name in means["name"]]
    faint = min(0.7, 3 / np.sqrt(max(map(len, points))))
    for row, x in enumerate(points):
        ax.plot(x, np.full(len(x), row + 0.25), ".", color=GREY, alpha=faint, markersize=4)
    if prepared.paired:
        ax.plot(points, np.arange(len(points)) + 0.25, color=GREY, alpha=faint / 3, linewidth=0.6)
    held_out = prepared.paired and "n" in prepared.table
    ax.set_xlabel("Held-out log-likelihood gain per observation" if held_out else "Score")
    ax.set_title(literal(prepared.title(target)), loc="left")
    return ax


def _short(names: Sequence[Label]) -> str:
    equals = f"\n= {names[1]}" if len(names) == 2 else f"\n= {len(names) - 1} others"
    return f"{names[0]}{equals * (len(names) > 1)}"


def plot_improvement(improvement: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table of `probability_of_improvement`, with the leader of each pair first.

    Parameters
    ----------
    improvement : DataFrame
        That table.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> ax = nrl.plots.plot_improvement(nrl.evaluation.probability_of_improvement(scores))
    """
    a, b, estimate, low, high = (improvement[x] for x in ("a", "b", "estimate", "low", "high"))
    turned = improvement.assign(a=b, b=a, estimate=1 - estimate, low=1 - high, high=1 - low)
    table = pd.concat([improvement[estimate >= 0.5], turned[estimate < 0.5]])
    table = table.sort_values("estimate", ascending=False, kind="stable")
    ax = _draw_rows(table, [f"{row.a} > {row.b}" for row in table.itertuples()], ax)
    ax.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
    ax.set_xlabel("Probability of improvement")
    return ax


def plot_selection(
    selection: pd.DataFrame, target: Label = None, *, ax: Axes | None = None
) -> Axes:
    """One target of `model_selection`: protected exceedance as bars, and frequency as points.

    Parameters
    ----------
    selection : DataFrame
        That table.
    target : str
        Which target, if there are several.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> scores = nrl.cross_validate(sim.trials, "sarsa")
    >>> ax = nrl.plots.plot_selection(nrl.evaluation.model_selection(scores))
    """
    if "target" in selection:
        targets = selection["target"].unique().tolist()
        target = require_known("target", targets[0] if target is None else target, targets)
        selection = selection[selection["target"] == target]
    table = selection.sort_values("protected_exceedance", ascending=False, kind="stable")
    ax, rows = axes(ax, (5.0, height_for(len(table)) + 0.3)), np.arange(len(table))
    ax.barh(
        rows,
        table["protected_exceedance"],
        0.6,
        color=hue(),
        alpha=0.6,
        label="Protected exceedance",
    )
    ax.plot(table["frequency"], rows, "D", color=ink(), markersize=4, label="Frequency")
    ax.axvline(1 / len(table), color=GREY, linestyle=":", linewidth=1)
    ax.set_yticks(rows, [literal(name) for name in table["name"]])
    ax.set(xlim=(0, 1), ylim=(len(table) - 0.4, -0.6), xlabel="Probability")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0, frameon=False)
    return ax


def stacked_axes(n_rows: Sequence[int]) -> np.ndarray:
    """A new figure with a panel for each of several tables, as tall as their rows need."""
    import matplotlib.pyplot as plt

    heights = [height_for(n) for n in n_rows]
    with styled():
        return plt.subplots(len(heights), figsize=(5.5, sum(heights)), height_ratios=n_rows)[1]
