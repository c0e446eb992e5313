"""The tests' false positives, after Colas et al. 2019.

Claim: with few runs the bootstrap test finds differences that are not there, while the t-tests hold
their level. No test holds it when the two distributions differ in shape.

Departures: the permutation test counts ties, as it must; the authors' code does not.
"""

import numpy as np
import pandas as pd
from _common import guide, panels, publish

from neurorl import evaluation as ev
from neurorl.plots.style import COLORS

N_EXPERIMENTS, RUNS = 2500, [3, 5, 10, 20, 50]
TESTS = {
    "welch": ("Welch", "o"),
    "bootstrap": ("Bootstrap", "s"),
    "mann_whitney": ("Mann-Whitney", "^"),
    "ranked_t": ("Ranked t", "v"),
    "student": ("Student", "D"),
    "permutation": ("Permutation", "x"),
}


def normal(rng, size):
    return rng.normal(size=size)


def log_normal(rng, size, sigma=0.691):
    return rng.lognormal(0, sigma, size) - np.exp(sigma**2 / 2)


CASES = {
    "Both normal": (normal, normal),
    "Both log-normal": (log_normal, log_normal),
    "Normal, wide log-normal": (normal, lambda rng, size: log_normal(rng, size, 0.9712)),
}


def measure():
    rng, rates = np.random.default_rng(0), {}
    for case, draws in CASES.items():
        for n in RUNS:
            x, y = (sample(rng, (N_EXPERIMENTS, n)) for sample in draws)
            tests = {name: ev.two_sample(x, y, name, n_resamples=399, rng=rng) for name in TESTS}
            rates[case, n] = {name: 100 * (found.p <= 0.05).mean() for name, found in tests.items()}
    return pd.DataFrame(rates).T


def draw(rates):
    figure, axes = panels(CASES, height=2.7, sharey=True)
    for ax, case in zip(axes, CASES, strict=True):
        for (name, (label, marker)), color in zip(TESTS.items(), COLORS, strict=False):
            ax.plot(rates.loc[case][name], marker=marker, markersize=3.5, color=color, label=label)
        guide(ax, 5)
        ax.set(xscale="log", xlabel="Runs of each", ylim=(0, 1.05 * rates.max(axis=None)))
        ax.set_xticks(RUNS, RUNS)
        ax.minorticks_off()
    axes[0].set_ylabel("False positives (%)")
    axes[0].legend(fontsize=7)
    return figure


if __name__ == "__main__":
    caption = (
        f"Simulated. Means are equal; {N_EXPERIMENTS:,} experiments a point; the line is α = 5%."
    )
    publish(__file__, draw, measure(), caption)
