"""Learning curves and performance profiles, one line for each algorithm."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neurorl._checks import Label, require_known
from neurorl.evaluation.curves import band, curves_of
from neurorl.evaluation.scores import ScoresLike, as_scores
from neurorl.plots.style import axes, hue, literal, palette

_FEW_RUNS = 10  # below this, a band would hide how little it rests on
_SIZE = (6.4, 3.4)


def _looks(names: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    dashes = ("-", "--", ":", "-.")
    return {
        name: {"color": hue(k), "linestyle": dashes[k // len(palette()) % 4]}
        for k, name in enumerate(names)
    }


def _legend(ax: Axes) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot_curves(
    scores: ScoresLike,
    task: Label = None,
    *,
    tests: pd.DataFrame | None = None,
    centre: str = "mean",
    ax: Axes | None = None,
) -> Axes:
    """One task's "mean" or "median" curves in a 10-90% band, or over every run if under ten.

    Given the `tests` of `curve_tests`, bars mark where one algorithm is significantly ahead of
    another: of the leader's pairs alone, if there are more than three algorithms.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table of scores with a column `step`, or `{name: runs x tasks x steps}`.
    task : str
        Which task, if there are several.
    tests : DataFrame, optional
        The table of `curve_tests`.
    centre : str
        "mean" or "median".
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> logs = dict(zip("ab", np.random.default_rng(0).random((2, 6, 1, 9))))  # x steps
    >>> ax = nrl.plots.plot_curves(logs)
    """
    prepared = as_scores(scores)
    column, task = prepared.keys.group, prepared.group(task)
    require_known("centre", centre, ("mean", "median"))
    steps, curves, *_ = curves_of(prepared)[task]
    ax, looks = axes(ax, _SIZE), _looks(curves)
    for name, runs in curves.items():
        lines, color = band(runs), looks[name]["color"]
        if len(runs) < _FEW_RUNS:
            ax.plot(steps, runs.T, color=color, alpha=0.3, linewidth=0.6)
        else:
            ax.fill_between(
                steps, lines["low"], lines["high"], color=color, alpha=0.18, linewidth=0
            )
        ax.plot(steps, lines[centre], label=literal(name), zorder=3, **looks[name])
    if tests is not None:
        marked = tests[(tests[column] == task) & tests["better"].notna()]
        if len(curves) > 3:
            leader = max(curves, key=lambda name: prepared.values[task][name].mean())
            marked = marked[(marked["a"] == leader) | (marked["b"] == leader)]
        _mark(ax, steps, marked, looks)
    ax.set(xlabel="Step", ylabel="Score")
    ax.set_title(literal(prepared.title(task)), loc="left")
    _legend(ax)
    return ax


def _mark(ax: Axes, steps: np.ndarray, marked: pd.DataFrame, looks: dict[Any, Any]) -> None:
    """Below the curves, a labelled bar in the winner's colour for each significant stretch."""
    edges = np.r_[steps[0], (steps[1:] + steps[:-1]) / 2, steps[-1]]
    (bottom, top), ticks = ax.get_ylim(), np.array(ax.get_yticks())
    leads = marked.groupby(["better", "a", "b"], sort=False)["step"]
    row = (top - bottom) / max(13 - leads.ngroups, 6)
    for k, ((winner, a, b), where) in enumerate(leads, 1):
        at, height = np.searchsorted(steps, where), bottom - k * row
        ax.hlines(
            [height] * len(at),
            edges[at],
            edges[at + 1],
            looks[winner]["color"],
            linewidth=2.5,
            antialiased=False,
        )
        label, late = literal(f"{winner} > {b if winner == a else a}"), where.min() > steps.mean()
        place = (edges[at[-1] + 1] if late else edges[at[0]], height)
        side = "right" if late else "left"
        ax.annotate(label, place, (0, 3.5), textcoords="offset points", fontsize=7, ha=side)
    if leads.ngroups:
        ax.set_yticks(ticks[(ticks >= bottom) & (ticks <= top)])
        ax.set_ylim(bottom - (leads.ngroups + 0.4) * row, top)


def plot_profiles(profile: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table of `performance_profile`, with its pointwise bands.

    Parameters
    ----------
    profile : DataFrame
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
    >>> ax = nrl.plots.plot_profiles(nrl.evaluation.performance_profile(scores))
    """
    if profile.duplicated(["name", "threshold"]).any():
        raise ValueError("The table holds several profiles for a name. Select one target.")
    ax, looks = axes(ax, _SIZE), _looks(profile["name"].unique())
    for name, look in looks.items():
        rows = profile[profile["name"] == name].sort_values("threshold")
        x = rows["threshold"]
        ax.fill_between(x, rows["low"], rows["high"], color=look["color"], alpha=0.18, linewidth=0)
        ax.plot(x, rows["estimate"], label=literal(name), **look)
    ax.set(xlabel="Score τ", ylabel="Share above τ", ylim=(0, 1.02))
    _legend(ax)
    return ax
