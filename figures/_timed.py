"""What the figures of timed events share."""

import numpy as np
import pandas as pd
from _common import guide, plot_means

import neurorl as nrl
from neurorl.plots.style import BLUE, GREEN, ORANGE

N_SEEDS = 10
LOOKS = [(BLUE, "o"), (ORANGE, "s"), (GREEN, "^")]


def tau(gamma):
    """Of a discount for each 0.2 s."""
    return -0.2 / np.log(gamma)


def cue_ratios(designs, cue, learner, params, before, after, n_trials):
    """Seeds x designs: the cue's last 300 responses, as a share of those without the change."""

    def late(design, phases):
        task = nrl.task("events", design=design, phases=phases)
        sizes = {"n_subjects": N_SEEDS, "n_sessions": before + after, "n_trials": n_trials}
        steps = nrl.simulate(task, learner, params, **sizes, rng=0).steps
        last = steps[steps["event"] == cue].groupby("subject").tail(300)
        return last.groupby("subject")["rpe"].mean()

    return pd.DataFrame({name: late(x, before) / late(x, 99) for name, x in designs.items()})


def plot_ratios(ax, ratios):
    """`ratios` has a table of seeds x conditions for each learner."""
    for k, ((name, runs), (color, marker)) in enumerate(zip(ratios.items(), LOOKS, strict=False)):
        x = np.arange(runs.shape[1]) + 0.2 * (k - (len(ratios) - 1) / 2)
        plot_means(ax, x, runs, color, marker, label=name)
    ax.set(xticks=range(runs.shape[1]), xticklabels=runs.columns, xlim=(-0.5, runs.shape[1] - 0.5))
    ax.set(ylabel="Cue response / unchanged", ylim=(-0.05, 1.6), yticks=[0, 0.5, 1])
    ax.legend(fontsize=8, loc="upper right", borderpad=0, labelspacing=0.2)
    guide(ax, 1)


def last_trial(learner, params, delay, period, n_trials, omitted=False):
    """δ against the time from the last cue, after regular trials."""
    onsets = period * np.arange(1, n_trials + 1)
    rewards = onsets[: n_trials - omitted] + delay
    times = {"cue": onsets, "reward": rewards, None: [onsets[-1] + period]}
    table = pd.concat(pd.DataFrame({"time": x, "event": kind}) for kind, x in times.items())
    steps = nrl.replay(table.sort_values("time", kind="stable"), learner, params, task="events")
    rpe = steps.set_index((steps["time"] - onsets[-1]).round(1))["rpe"]
    return rpe[(rpe.index >= 0) & ~rpe.index.duplicated()]
