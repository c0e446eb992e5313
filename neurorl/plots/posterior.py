from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from neurorl.plots.style import GREY, hue, literal, styled


def plot_posterior(
    draws: Mapping[str, np.ndarray], scales: Mapping[str, str], *, ax: Any = None
) -> np.ndarray:
    """A row for each parameter: the group's mean and SD by chain, and the subjects in order.

    `scales` names each parameter's link. Chains that have converged lie on top of each other.
    """
    if ax is None:
        import matplotlib.pyplot as plt

        with styled():
            ax = plt.subplots(len(scales), 3, figsize=(9, 2.1 * len(scales)))[1]
    if np.size(ax) != 3 * len(scales):
        raise ValueError(f"ax must hold {len(scales)} x 3 axes, a row for each of {list(scales)}.")
    for (name, scale), row in zip(scales.items(), np.reshape(ax, (-1, 3)), strict=True):
        for panel, part in zip(row, ("mean", "SD"), strict=False):
            plot_chains(
                draws[f"{name}_{part.lower()}"], f"Group's {part} ({scale} scale)", ax=panel
            )
        plot_subjects(draws[name], ax=row[2])
        row[0].set_title(literal(name), loc="left")
    return np.reshape(ax, (-1, 3))


def plot_chains(chains: np.ndarray, label: str, *, ax: Axes) -> None:
    """A histogram for each row of chains x draws."""
    edges = np.histogram_bin_edges(chains, 30)
    for k, chain in enumerate(chains):
        ax.stairs(*np.histogram(chain, edges, density=True), color=hue(k))
    ax.set(xlabel=label, yticks=[])


def plot_subjects(draws: np.ndarray, label: str = "Median and 95%", *, ax: Axes) -> None:
    """Each subject's median and central 95%, from chains x draws x subjects."""
    quantiles = np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1))
    low, median, high = quantiles[:, np.argsort(quantiles[1])]
    place = np.arange(1, len(median) + 1)
    ax.vlines(place, low, high, GREY, alpha=0.5, linewidth=0.8)
    ax.plot(place, median, ".", color=hue())
    ax.set(xlabel="Subjects, in order", ylabel=label, xticks=[])
