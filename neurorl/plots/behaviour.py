"""The animals' behaviour beside a fitted model's, from the table of `Fit.check`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neurorl.plots.style import GREY, axes, hue, ink

_SOURCES = ["animals", "model"]


def plot_stays(check: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The probability of repeating a choice: means as bars, and a line for each subject.

    Parameters
    ----------
    check : DataFrame
        The table of `Fit.check`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> fit = nrl.fit(sim.trials, "sarsa")
    >>> ax = nrl.plots.plot_stays(fit.check())
    """
    ax, stays = axes(ax), check[check["measure"] == "stay"].groupby("condition")
    for x, (_, rows) in enumerate(stays):
        for side, source, color in zip((-0.18, 0.18), _SOURCES, (GREY, hue()), strict=True):
            label = source.title() if x == 0 else None
            ax.bar(x + side, rows[source].mean(), 0.34, color=color, alpha=0.55, label=label)
        points = rows[_SOURCES].head(60).T
        ax.plot([x - 0.18, x + 0.18], points, ".-", color=ink(), alpha=0.35, lw=0.5, markersize=3)
    ax.set_xticks(np.arange(len(stays)), [name.replace(", ", ",\n") for name, _ in stays])
    ax.set(xlabel="Previous trial", ylabel="P(repeat the choice)", ylim=(0, 1.12))
    if len(stays):
        ax.legend(loc="upper right", ncols=2, borderaxespad=0)
    return ax


def plot_learning(check: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Reward through a session: the mean over subjects, with its standard error.

    Parameters
    ----------
    check : DataFrame
        The table of `Fit.check`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> fit = nrl.fit(sim.trials, "sarsa")
    >>> ax = nrl.plots.plot_learning(fit.check())
    """
    ax, bins = axes(ax), check[check["measure"] == "reward"].groupby("condition")
    for source, color in zip(_SOURCES, (GREY, hue()), strict=True):
        mean, error = bins[source].mean(), bins[source].sem()
        trial = mean.index.astype(float)
        ax.fill_between(trial, mean - error, mean + error, color=color, alpha=0.2, linewidth=0)
        ax.plot(trial, mean, color=color, label=source.title())
    ax.set(xlabel="Trial in the session", ylabel="Reward per trial")
    ax.legend()
    return ax
