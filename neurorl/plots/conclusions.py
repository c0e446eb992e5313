"""The plots that show a conclusion: animal by animal, and by reward and expectation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from neurorl.plots.style import GREY, axes, hue, literal


def plot_leads(leads: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Paired differences: one model's lead over each other, in each animal and on average.

    Bars are 95% t intervals of the mean. The leader is better where they lie to the right of 0.

    Parameters
    ----------
    leads : DataFrame
        The table of `Analysis.leads`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> ax = nrl.plots.plot_leads(nrl.analyse(sim.trials, "sarsa").leads("choices"))
    """
    ax, n = axes(ax), len(leads)
    rows = np.arange(leads.shape[1])
    heights = rows + np.linspace(0.12, 0.38, n)[:, None]
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(
        leads.to_numpy().ravel(), heights.ravel(), ".", color=GREY, alpha=min(0.8, 4 / np.sqrt(n))
    )
    margin = stats.t.ppf(0.975, n - 1) * leads.sem() if n > 1 else None
    ax.errorbar(leads.mean(), rows - 0.1, xerr=margin, fmt="o", color=hue(), linewidth=2)
    ax.set_yticks(rows, [literal(name) for name in leads.columns])
    ax.set_ylim(len(rows) - 0.4, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(f"Lead of {literal(leads.columns.name)}")
    return ax


def plot_effect(
    estimate: float,
    low: float,
    high: float,
    each: Sequence[float],
    label: str,
    *,
    ax: Axes | None = None,
) -> Axes:
    """An effect in each animal, in order of size, over the pooled estimate and its interval."""
    ax = axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    if np.isfinite([low, high]).all():
        ax.axhspan(low, high, color=hue(), alpha=0.2, linewidth=0)
    ax.axhline(estimate, color=hue())
    size = float(np.clip(25 / np.sqrt(len(each)), 1, 5))
    ax.plot(np.arange(len(each)), np.sort(each), "o", color=GREY, markersize=size)
    ax.set(xlabel="Animals, in order", ylabel=label, xticks=[], xlim=(-1, len(each)))
    ax.margins(y=0.1)
    return ax


def plot_expectation(responses: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The response by reward and expectation, with standard errors over animals.

    A prediction error rises with reward, and falls along each line.

    Parameters
    ----------
    responses : DataFrame
        The table of `Analysis.responses`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> result = nrl.analyse(nrl.record(sim, rng=1), "sarsa", signals={"da_outcome": "outcome"})
    >>> ax = nrl.plots.plot_expectation(result.responses("da_outcome"))
    """
    ax, outcomes = axes(ax), responses.groupby("outcome")
    for k, (outcome, rows) in enumerate(outcomes):
        bins = rows.groupby("bin")
        x, y = bins["expectation"].mean(), bins["response"]
        ax.errorbar(x, y.mean(), y.sem(), fmt="o-", color=hue(k), ms=4, label=literal(outcome))
    ax.set(xlabel="Expected value", ylabel="Response, less drift")
    if len(outcomes) > 1:
        ax.legend()
    return ax


def plot_time_courses(courses: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The mean trace around an event, by reward and expectation, with standard errors over animals.

    After a reward, a prediction error is lower where more was expected.

    Parameters
    ----------
    courses : DataFrame
        The table of `Analysis.time_courses`, or its rows of one `event`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> cleaned = nrl.recordings.preprocess(raw)
    >>> trials = nrl.recordings.responses(cleaned, events)
    >>> result = nrl.analyse(trials, "sarsa", signals={"da_outcome": "outcome"})
    >>> traces = nrl.recordings.align(cleaned, trials["outcome_time"])
    >>> ax = nrl.plots.plot_time_courses(result.time_courses("da_outcome", traces))
    """
    if len(events := courses["event"].unique()) != 1:
        raise ValueError(f"Select the rows of one event, among {list(events)}.")
    ax = axes(ax)
    ax.axvline(0, color=GREY, linewidth=0.6)
    for k, (outcome, own) in enumerate(courses.groupby("outcome")):
        for expected, rows in own.groupby("expected"):
            by_time = rows.groupby("time")["response"]
            mean, error = by_time.mean(), by_time.sem()
            ax.fill_between(mean.index, mean - error, mean + error, color=hue(k), alpha=0.2, lw=0)
            label = ", ".join(filter(None, [literal(outcome), f"{expected} value"]))
            ax.plot(mean, "-" if expected == "low" else "--", color=hue(k), label=label)
    ax.set(xlabel=f"Time from {literal(events[0])} (s)", ylabel="Signal")
    ax.legend(fontsize="small")
    return ax
