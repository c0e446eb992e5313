import pandas as pd
from matplotlib.axes import Axes

from neurorl.plots.style import axes, hue


def plot_returns(returns: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Mean reward over trials, in at most 100 bins, with the 10-90% band over subjects.

    Parameters
    ----------
    returns : DataFrame
        `Simulation.returns`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> ax = nrl.plots.plot_returns(sim.returns)
    """
    ax, width = axes(ax), -(-returns["trial"].max() // 100)
    middle = (returns["trial"] - 1) // width * width + (width + 1) / 2
    curves = returns.groupby([middle, "subject"])["reward"].mean().unstack()
    low, high = (curves.quantile(share, axis=1) for share in (0.1, 0.9))
    ax.fill_between(curves.index, low, high, color=hue(), alpha=0.2, linewidth=0)
    ax.plot(curves.mean(axis=1), color=hue())
    ax.set(xlabel="Trial", ylabel="Reward per trial")
    return ax
