"""Training curves, tuning, sensitivity and the schedules of populations."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from neurorl._checks import Label, require_known
from neurorl.evaluation.scores import ScoresLike
from neurorl.plots.curves import plot_curves
from neurorl.plots.style import GREY, axes, hue, ink, literal

_MOST_LINES, _MOST_GROUPS = 30, 10


def plot_training(
    scores: ScoresLike,
    task: Label,
    *,
    oracle: float | None = None,
    unit: str = "steps",
    label: str = "Return",
    ax: Axes | None = None,
) -> Axes:
    """One task's learning curves, under the oracle's return.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table of scores with a column `step`, or `{name: runs x tasks x steps}`.
    task : str
        Which task.
    oracle : float, optional
        The best return possible.
    unit : str
        Of the budget, for the axis.
    label : str
        Of the scores, for the axis.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> logs = dict(zip("ab", np.random.default_rng(0).random((2, 6, 1, 9))))  # x steps
    >>> ax = nrl.plots.plot_training(logs, 0)
    """
    ax = plot_curves(scores, task, ax=ax)
    if oracle is not None and np.isfinite(oracle):
        ax.axhline(oracle, color=ink(), linestyle=":", linewidth=1, label="oracle")
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlabel=unit.capitalize(), ylabel=label)
    return ax


def _select(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows with these labels. None stands for the first one that there is."""
    for column, label in wanted.items():
        known = table[column].unique().tolist()
        label = known[0] if label is None else require_known(column, label, known)
        table = table[table[column] == label]
    return table.infer_objects()


def _colors(table: pd.DataFrame) -> dict[Any, str]:
    return {name: hue(k) for k, name in enumerate(table["algorithm"].unique())}


def _scale(values: pd.Series) -> str:
    """The axis on which these values spread best."""
    if isinstance(values.iloc[0], str):
        return "linear"
    low, high = values.min(), values.max()
    if low > 0 and high < 1 and low >= 0.5 and (1 - low) > 15 * (1 - high):
        return "logit"
    return "log" if low > 0 and high > 15 * low else "linear"


def plot_sensitivity(
    sensitivity: pd.DataFrame,
    parameter: str | None = None,
    task: Label = None,
    *,
    regions: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Mean scores with 95% intervals along one parameter.

    Given `regions`, a thick line marks the values that cannot be told from the best, and a ring the
    best itself; a triangle, if it is at the edge of its range. Where whole settings were sampled,
    each is a dot, and a band holds the middle 80% of those with similar values.

    Parameters
    ----------
    sensitivity : DataFrame
        `ExperimentResult.sensitivity`.
    parameter : str, optional
        Which to draw.
    task : str
        Which task, if there are several.
    regions : DataFrame, optional
        `ExperimentResult.regions`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> ranged = {"sarsa": {"alpha": {"low": 0.1, "high": 1.0}}}
    >>> spec = {"runs": 2, "steps": 10_000, "tasks": ["cliff"], "learners": ranged}
    >>> result = nrl.run_experiment(spec | {"sensitivity": {"levels": 3}})
    >>> ax = nrl.plots.plot_sensitivity(result.sensitivity, "alpha")
    """
    ax, colors = axes(ax), _colors(sensitivity)
    rows = _select(sensitivity, task=task, parameter=parameter)
    task, parameter = rows.iloc[0][["task", "parameter"]]
    for name, runs in rows.groupby("algorithm", sort=False):
        if "setting" in runs:
            _plot_spread(ax, runs, colors[name], literal(name))
            continue
        curve, color = runs.groupby("value")["score"].agg(["mean", "sem", "size"]), colors[name]
        mean, margin = curve["mean"], curve["sem"] * stats.t.ppf(0.975, curve["size"] - 1)
        if isinstance(curve.index[0], str):
            labels = [literal(x) for x in curve.index]
            ax.errorbar(labels, mean, margin, fmt="o", color=color, label=literal(name))
            continue
        ax.fill_between(curve.index, mean - margin, mean + margin, color=color, alpha=0.18, lw=0)
        ax.plot(mean, ".-", color=color, label=literal(name))
        if regions is not None:
            region = _select(regions, algorithm=name, task=task, parameter=parameter).iloc[0]
            ax.plot(mean.loc[region["low"] : region["high"]], color=color, linewidth=4, alpha=0.6)
            edge = "<" if region["best"] == curve.index[0] else ">"
            mark = edge if region["at_edge"] else "o"
            ax.plot(region["best"], region["score"], mark, color=color, ms=9, mfc="white", mew=1.5)
    ax.set(xlabel=literal(parameter), ylabel="Score")
    if (scale := _scale(rows["value"])) != "linear":
        ax.set_xscale(scale)
    ax.set_title(literal(task), loc="left")
    ax.legend(frameon=False)
    return ax


def _plot_spread(ax: Axes, settings: pd.DataFrame, color: str, label: str) -> None:
    values, scores = settings["value"], settings["score"]
    if has_labels := isinstance(values.iloc[0], str):
        values = values.map(literal)
    ax.plot(values, scores, ".", color=color, alpha=0.35, mew=0)
    groups = values
    if not has_labels and values.nunique() > _MOST_GROUPS:
        groups = pd.qcut(values, min(_MOST_GROUPS, max(len(values) // 12, 2)), duplicates="drop")
    low, middle, high = (scores.groupby(groups, observed=True).quantile(q) for q in (0.1, 0.5, 0.9))
    if has_labels:
        ax.errorbar(
            middle.index, middle, [middle - low, high - middle], fmt="o", c=color, label=label
        )
        return
    centres = values.groupby(groups, observed=True).median()
    ax.fill_between(centres, low, high, color=color, alpha=0.18, lw=0)
    ax.plot(centres, middle, color=color, label=label)


def plot_tuning(tuning: pd.DataFrame, task: Label = None, *, ax: Axes | None = None) -> Axes:
    """The score of every setting tried: a learner that is easy to tune has them all high.

    Parameters
    ----------
    tuning : DataFrame
        `ExperimentResult.tuning`.
    task : str
        Which task, if there are several.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> ranged = {"sarsa": {"alpha": {"low": 0.1, "high": 1.0}}}
    >>> spec = {"runs": 2, "steps": 10_000, "tasks": ["cliff"], "learners": ranged}
    >>> result = nrl.run_experiment(spec | {"tuning": {"method": "random", "trials": 3}})
    >>> ax = nrl.plots.plot_tuning(result.tuning)
    """
    ax, colors, rows = axes(ax), _colors(tuning), _select(tuning, task=task)
    names = rows["algorithm"].unique()
    for k, name in enumerate(names):
        trials = rows[rows["algorithm"] == name]
        height = k + np.linspace(-0.25, 0.25, len(trials))
        ax.plot(trials["score"], height, "o", color=colors[name], alpha=0.6, ms=4, mew=0)
        ax.plot(trials["score"].iloc[0], height[0], "o", color=ink(), mfc="none", ms=7)
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set(
        xlabel="Score of each trial; the ring is the starting point", ylim=(len(names) - 0.5, -0.5)
    )
    ax.set_title(literal(rows["task"].iloc[0]), loc="left")
    return ax


def plot_schedule(
    schedules: pd.DataFrame,
    parameter: str | None = None,
    algorithm: Label = None,
    task: Label = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The values that the winners of populations inherited: the first runs, and the median.

    Parameters
    ----------
    schedules : DataFrame
        `ExperimentResult.schedules`.
    parameter : str, optional
        Which to draw.
    algorithm : str
        Which algorithm, if there are several.
    task : str
        Which task, if there are several.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> ranged = {"sarsa": {"alpha": {"low": 0.1, "high": 1.0}}}
    >>> spec = {"runs": 2, "steps": 10_000, "tasks": ["cliff"], "learners": ranged}
    >>> result = nrl.run_experiment(spec | {"tuning": {"method": "population"}})
    >>> ax = nrl.plots.plot_schedule(result.schedules, "alpha")
    """
    ax, rows = axes(ax), _select(schedules, algorithm=algorithm, task=task, parameter=parameter)
    algorithm, task, parameter = rows.iloc[0][["algorithm", "task", "parameter"]]
    if isinstance(rows["value"].iloc[0], str):
        codes, labels = pd.factorize(rows["value"], sort=True)
        rows = rows.assign(value=codes)
        ax.set_yticks(range(len(labels)), [literal(x) for x in labels])
    lines = rows.pivot(index="step", columns="run", values="value")
    edges = [0, *lines.index]
    for run in lines.columns[:_MOST_LINES]:
        ax.stairs(lines[run], edges, baseline=None, color=GREY, alpha=0.25, linewidth=0.7)
    color = _colors(schedules)[algorithm]
    ax.stairs(lines.median(axis=1), edges, baseline=None, color=color, linewidth=2.2, zorder=3)
    ax.set(xlabel="Budget spent by the whole population", ylabel=literal(parameter))
    if (scale := _scale(rows["value"])) != "linear":
        ax.set_yscale(scale)
    ax.set_title(literal(f"{algorithm} on {task}"), loc="left")
    return ax
