from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter

from neurorl.plots.style import GREY, hue, literal, styled


def plot_parameters(
    tables: Mapping[str, pd.DataFrame], names: Sequence[str], *, ax: Any = None
) -> Any:
    """Each subject's estimates ± 2 standard errors, joined across the fits in `tables`.

    `ax` holds one axes for each name. A hollow point has no standard error.

    Parameters
    ----------
    tables : dict
        `{label: Fit.table}`.
    names : list
        The parameters to draw.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    ndarray of Axes
        One for each parameter.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> fit = nrl.fit(sim.trials, "sarsa")
    >>> ax = nrl.plots.plot_parameters({"choices": fit.table}, ["alpha", "beta"])
    """
    if not names:
        raise ValueError("No parameter is free, so there are no estimates to plot.")
    if ax is None:
        import matplotlib.pyplot as plt

        with styled():
            ax = plt.subplots(1, len(names), figsize=(0.6 + 2.0 * len(names), 2.8))[1]
    if len(np.ravel(ax)) != len(names):
        raise ValueError(f"ax must hold {len(names)} axes, one for each of {list(names)}.")
    for name, panel in zip(names, np.ravel(ax), strict=True):
        values = np.array([table[name] for table in tables.values()], float)
        errors = 2 * np.array([table[f"{name}_se"] for table in tables.values()], float)
        x = np.arange(len(tables))[:, None] + np.linspace(-0.2, 0.2, values.shape[1] + 2)[1:-1]
        panel.plot(x, values, color=GREY, alpha=0.25, linewidth=0.7, zorder=1)
        for k, color in enumerate(map(hue, range(len(tables)))):
            fill = [panel.get_facecolor() if np.isnan(error) else color for error in errors[k]]
            panel.scatter(
                x[k], values[k], 16, facecolors=fill, edgecolors=color, linewidths=0.8, zorder=3
            )
        known = values[np.isfinite(values)]
        if len(known) and known.min() > 0 and known.max() > 8 * known.min():
            panel.set_yscale("log")
            panel.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        low, high = values - errors, values + errors
        if panel.get_yscale() == "log":  # where the same error is a factor
            factor = np.exp(np.minimum(errors / values, 10))
            low, high = values / factor, values * factor
        for k, color in enumerate(map(hue, range(len(tables)))):
            panel.vlines(x[k], low[k], high[k], color, linewidth=0.8)
        panel.set(title=literal(name), xlim=(-0.5, len(tables) - 0.5))
        panel.set_xticks(range(len(tables)), map(literal, tables))
    return ax
