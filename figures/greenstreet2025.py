"""Greenstreet et al. 2025, and other signals that are not reward prediction errors.

Claim: an action prediction error fades as a choice is repeated, whatever the reward, and returns
with a new stimulus. Salience is positive for shocks and omissions (Kutlu et al. 2021). An error
against the average reward falls with the preceding interval (Daw et al. 2006).
"""

import numpy as np
import pandas as pd
from _common import PATTERN, guide, panels, publish

import neurorl as nrl
from neurorl.plots.style import BLUE, GREY

N_REPEATS = 300
OUTCOMES = {"Reward": 1.0, "Omission": 0.0, "Shock": -1.0}


def at_outcomes(table, learner, task="bandit"):
    return nrl.replay(table, learner, task=task).query("event == 'outcome'").reset_index()


def measure():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"state": np.repeat([0, 1], N_REPEATS), "choice": 1})
    task = nrl.task("bandit", n_states=2)
    actions = {
        name: at_outcomes(table.assign(reward=reward), "action_error", task)["action_error"]
        for name, reward in [("Rewarded", 1.0), ("Unrewarded", 0.0)]
    }
    trained = [1.0, 0.0] * 30
    last = {
        name: at_outcomes(pd.DataFrame({"choice": 0, "reward": [*trained, x]}), "salience").iloc[-1]
        for name, x in OUTCOMES.items()
    }
    intervals = rng.exponential(12, 500)
    rewards = pd.DataFrame({"time": intervals.cumsum(), "event": "reward"})
    rates = nrl.replay(rewards, "reward_rate", task="events").assign(interval=intervals)[100:]
    return pd.DataFrame(actions), pd.DataFrame(last).T[["rpe", "surprise"]].astype(float), rates


def draw(found):
    actions, outcomes, rates = found
    figure, axes = panels(["Action prediction error", "Salience", "Average reward"])
    axes[0].plot(actions["Rewarded"], color=BLUE, label="Rewarded")
    axes[0].plot(actions["Unrewarded"], color="black", linestyle=":", label="Unrewarded")
    axes[0].set(xlabel=f"Choice (new stimulus from {N_REPEATS + 1})", ylabel="Action error")
    axes[0].set(ylim=(0, 1.35), yticks=[0, 0.5, 1])
    axes[0].legend(fontsize=8, loc="upper right", borderpad=0, labelspacing=0.2)
    x = np.arange(len(outcomes))
    axes[1].bar(x - 0.2, outcomes["surprise"], 0.4, color=BLUE, label="Salience")
    axes[1].bar(x + 0.2, outcomes["rpe"], 0.4, color=GREY, label="δ")
    axes[1].set(xticks=x, xticklabels=outcomes.index, ylabel="Response")
    axes[1].legend(fontsize=8, loc="lower left")
    axes[2].plot(rates["interval"], rates["rpe"], ".", color=BLUE, markersize=3)
    axes[2].set(xlabel="Preceding interval (s)", ylabel="δ at a reward")
    for ax in axes[1:]:
        guide(ax)
    return figure


if __name__ == "__main__":
    found = measure()
    print(found[0].loc[[0, N_REPEATS - 1, N_REPEATS]].round(3), found[1].round(2), sep="\n")
    print(f"r = {found[2]['rpe'].corr(found[2]['interval']):.2f}")
    publish(__file__, draw, found, PATTERN)
