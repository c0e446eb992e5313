"""Masset et al. 2025: several timescales.

Claim: each channel discounts a delay exponentially, and a mixture with exponentially distributed
rates discounts it hyperbolically.
"""

import numpy as np
import pandas as pd
from _common import PATTERN, panels, publish
from _timed import last_trial

from neurorl.plots.style import BLUE, ORANGE

DELAYS, TAU = [0.6, 1.6, 3.8, 9.4], 4.0
LEARNERS = {"One timescale": "td_csc", "A mixture": "td_timescales"}


def measure():
    params = {"alpha": 1, "tau": TAU}
    at_cue = {
        name: [last_trial(learner, params, delay, 16, 80).iloc[0] for delay in DELAYS]
        for name, learner in LEARNERS.items()
    }
    return pd.DataFrame(at_cue, DELAYS)


def draw(found):
    figure, (ax,) = panels(["The cue's error"])
    delay = np.linspace(0, 10, 100)
    ax.plot(delay, np.c_[np.exp(-delay / TAU), 1 / (1 + delay / TAU)], color="0.8", linewidth=0.7)
    for (name, rpe), color, marker in zip(found.items(), (BLUE, ORANGE), "os", strict=True):
        ax.plot(rpe, marker, color=color, label=name)
    ax.set(xlabel="Delay (s)", ylabel="δ", ylim=(0, 1))
    ax.legend(fontsize=8)
    return figure


if __name__ == "__main__":
    print((found := measure()).round(3))
    publish(__file__, draw, found, f"{PATTERN} Lines are exp(−d/τ) and 1/(1 + d/τ), with τ = 4 s.")
