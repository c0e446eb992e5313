"""Gershman 2015, and Piray & Daw 2020: learning rates from uncertainty.

Claim: in a Kalman filter, rewarding A alone lowers the value of B after both were rewarded together
(backward blocking). A volatile Kalman filter learns faster while outcomes keep changing.
"""

import numpy as np
import pandas as pd
from _common import PATTERN, panels, publish

import neurorl as nrl
from neurorl.plots.style import BLUE, GREY

TRAINING = ["A&B"] * 10 + ["A"] * 10


def value_of_b(learner, n_trials):
    table = pd.DataFrame({"cue": [*TRAINING[:n_trials], "B"], "reward": 1.0})
    steps = nrl.replay(
        table, learner, {"gamma": 0}, task=nrl.task("pavlovian", delay=0.1, duration=0)
    )
    return steps.loc[steps["event"] == "outcome", "prediction"].iloc[-1]


def measure():
    trial, rng = np.arange(400), np.random.default_rng(0)
    volatile = trial // 100 % 2 == 1
    reward = np.where(volatile, trial // 5 % 2, 1) + rng.normal(0, 0.1, 400)
    steps = nrl.replay(pd.DataFrame({"choice": 0, "reward": reward}), "volatile_kalman")
    values = {x: [value_of_b(x, n) for n in range(21)] for x in ("kalman", "td")}
    return pd.DataFrame(values), pd.DataFrame(
        {"gain": steps["gain"][1::2].array, "volatile": volatile}
    )


def draw(found):
    (values, gains), (figure, axes) = found, panels(["Backward blocking", "Volatility (shaded)"])
    axes[0].plot(values["kalman"], color=BLUE, label="Kalman")
    axes[0].plot(values["td"], color=GREY, linestyle="--", label="TD")
    axes[0].set(
        xlabel="Trial (A and B, then A alone from 11)", ylabel="Value of B", xticks=[0, 10, 20]
    )
    axes[0].legend(fontsize=8)
    axes[1].fill_between(gains.index, 0, 1, where=gains["volatile"], color="0.92", linewidth=0)
    axes[1].plot(gains["gain"], color=BLUE)
    axes[1].set(xlabel="Trial", ylabel="Gain", ylim=(0, 1))
    return figure


if __name__ == "__main__":
    found = measure()
    print(found[0].loc[[10, 20]].round(3), found[1].groupby("volatile").mean().round(2))
    publish(__file__, draw, found, PATTERN)
