from collections.abc import Mapping
from typing import Any

import numpy as np

from neurorl.plots.style import BLUE, literal, styled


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
            chains = draws[f"{name}_{part.lower()}"]
            edges = np.histogram_bin_edges(chains, 30)
            for chain in chains:
                panel.hist(chain, edges, density=True, histtype="step")
            panel.set(xlabel=f"Group's {part} ({scale} scale)", yticks=[])
        quantiles = np.quantile(draws[name], [0.025, 0.5, 0.975], axis=(0, 1))
        low, median, high = quantiles[:, np.argsort(quantiles[1])]
        place = np.arange(1, len(median) + 1)
        row[2].vlines(place, low, high, "0.75", linewidth=0.8)
        row[2].plot(place, median, ".", color=BLUE, markersize=4)
        row[2].set(xlabel="Subjects, in order", ylabel="Median and 95%", xticks=[])
        row[0].set_title(literal(name), loc="left")
    return np.reshape(ax, (-1, 3))
