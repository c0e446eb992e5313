"""A model's trace over a signal, from the table of `Fit.traces`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neurorl.plots.style import GREY, axes, hue

_QUANTILES = 10


def plot_trace(traces: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Consecutive rows of one subject's signal, with the fitted readout over them.

    Parameters
    ----------
    traces : DataFrame
        The table of `Fit.traces`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> fit = nrl.fit(trials, "sarsa", signals={"da_outcome": "outcome"})
    >>> ax = nrl.plots.plot_trace(fit.traces("da_outcome").head(50))
    """
    ax, trials = axes(ax, (7.0, 2.4)), traces["trial"]
    x = trials if trials.is_unique and trials.is_monotonic_increasing else np.arange(len(traces))
    ax.plot(x, traces["response"], ".-", color=GREY, alpha=0.55, lw=0.6, ms=3, label="Signal")
    ax.plot(x, traces["fitted"], color=hue(), linewidth=1.1, label="Model")
    ax.set(xlabel="Trial" if x is trials else "Observation", ylabel="Response, drift removed")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return ax


def plot_calibration(traces: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each subject's mean response in tenths of the readout. A true model is on the diagonal.

    Parameters
    ----------
    traces : DataFrame
        The table of `Fit.traces`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> fit = nrl.fit(trials, "sarsa", signals={"da_outcome": "outcome"})
    >>> ax = nrl.plots.plot_calibration(fit.traces("da_outcome"))
    """
    ax = axes(ax, (2.6, 2.4))
    for _, rows in list(traces.groupby("subject"))[:40]:
        tenth = np.ceil(rows["fitted"].rank(pct=True) * _QUANTILES)
        means = rows.groupby(tenth)[["fitted", "response"]].mean()
        ax.plot(means["fitted"], means["response"], ".-", color=hue(), alpha=0.5, lw=0.7, ms=3)
    ax.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1)
    ax.set(xlabel="Model", ylabel="Mean response")
    return ax
