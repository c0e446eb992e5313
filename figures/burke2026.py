"""Burke et al. 2026: learning from each reward is proportional to the time between rewards.

Claim: with one rate for each unit of time, ANCCR needs a tenth of the trials at ten times the
interval. The scaling is an assumption, which `spacing` gives to any learner on timed events.
"""

import numpy as np
import pandas as pd
from _common import PATTERN, panels, plot_means, publish
from _timed import LOOKS, N_SEEDS

import neurorl as nrl

WAITS = np.array([30, 60, 300, 600])
ALPHA = 1 - (1 - 4e-5) ** 300  # their rate for each 0.2 s, over 60 s
PARAMS = {"alpha": ALPHA, "k": 4e-5 / ALPHA, "timescale": 30, "threshold": 0.4, "alpha_reward": 1}


def trials_to_learn(wait):
    task = nrl.task(
        "events", cues={"cue": 1}, delay=1.25, wait=(3 + 0.8 * wait, 3 + 1.2 * wait), mean_wait=None
    )
    learner, params = nrl.learner("anccr", min_rate=1e-6), PARAMS | {"spacing": 1}
    steps = nrl.simulate(task, learner, params, n_subjects=N_SEEDS, n_trials=250, rng=0).steps
    return steps.query("event == 'cue' and contingency > 0.4").groupby("subject")["trial"].min()


def measure():
    return pd.DataFrame({wait: trials_to_learn(wait) for wait in WAITS})


def draw(found):
    figure, (ax,) = panels(["Trials until the cue counts as a cause"])
    ax.plot(WAITS + 4.25, found[60].mean() * 64.25 / (WAITS + 4.25), color="0.8", linewidth=0.7)
    plot_means(ax, WAITS + 4.25, found, *LOOKS[0])
    ax.set(xscale="log", yscale="log", xlabel="Interval between rewards (s)", ylabel="Trials")
    ax.set(
        xticks=[30, 100, 300],
        xticklabels=[30, 100, 300],
        yticks=[10, 30, 100],
        yticklabels=[10, 30, 100],
    )
    ax.minorticks_off()
    return figure


if __name__ == "__main__":
    found = measure()
    print(found.mean().tolist(), np.polyfit(np.log(WAITS + 4.25), np.log(found.mean()), 1)[0])
    publish(
        __file__, draw, found, f"{PATTERN} Means of {N_SEEDS} seeds. The line has a slope of −1."
    )
