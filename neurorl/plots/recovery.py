"""What `recover` found."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neurorl.plots.style import GREY, axes, hue, literal


def plot_recovered(rows: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Estimates against true values, for the rows of one learner's parameter.

    Parameters
    ----------
    rows : DataFrame
        Part of `Recovery.parameters`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> recovery = nrl.recover("bandit", "sarsa", n_subjects=4, n_datasets=1)
    >>> ax = nrl.plots.plot_recovered(recovery.parameters.query("parameter == 'alpha'"))
    """
    ax = axes(ax, (2.6, 2.6))
    ax.plot(rows["true"], rows["estimate"], ".", color=hue(), alpha=0.4, markersize=4)
    ax.axline((rows["true"].mean(),) * 2, slope=1, color=GREY, linestyle=":", linewidth=1)
    title = f"{rows['learner'].iloc[0]}: {rows['parameter'].iloc[0]}"
    ax.set(xlabel="True", ylabel="Estimate", title=literal(title))
    return ax


def plot_confusion(confusion: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How often each learner ranked first, on the data of each.

    Parameters
    ----------
    confusion : DataFrame
        `Recovery.confusion`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> recovery = nrl.recover("bandit", "sarsa", n_subjects=4, n_datasets=1)
    >>> ax = nrl.plots.plot_confusion(recovery.confusion)
    """
    ax = axes(ax, (3.6, 3.2))
    ax.imshow(confusion, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(confusion.to_numpy()):
        color = "white" if share > 0.6 else "black"
        ax.text(column, row, f"{share:.0%}", ha="center", va="center", color=color)
    ax.set_xticks(
        range(confusion.shape[1]), map(literal, confusion.columns), rotation=30, ha="right"
    )
    ax.set_yticks(range(len(confusion)), map(literal, confusion.index))
    ax.set(xlabel="Ranked first", ylabel="True learner")
    return ax
