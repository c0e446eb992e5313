"""The two plots that show a conclusion: animal by animal, and by reward and expectation."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from neurorl.plots.style import BLUE, GREY, axes, literal


def plot_leads(leads: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each animal's gain over the best rival, with each learner's mean and its 95% interval.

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
    ax.errorbar(leads.mean(), rows - 0.1, xerr=margin, fmt="o", color=BLUE, linewidth=2)
    ax.set_yticks(rows, [literal(name) for name in leads.columns])
    ax.set_ylim(len(rows) - 0.4, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(f"Held-out gain over {literal(leads.columns.name)}")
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
    ax = axes(ax)
    for outcome, rows in responses.groupby("outcome"):
        bins = rows.groupby("bin")
        x, y = bins["expectation"].mean(), bins["response"]
        ax.errorbar(x, y.mean(), y.sem(), fmt="o-", markersize=4, label=literal(outcome))
    ax.set(xlabel="Expected value", ylabel="Response, less drift")
    ax.legend()
    return ax
