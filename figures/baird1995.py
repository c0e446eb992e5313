"""The deadly triad on Baird's example (Baird 1995; Sutton & Barto 2018, section 11.2).

Claim: bootstrapping, off-policy learning and shared features together make TD diverge, though every
reward is 0 and the features can represent that. Any two of them are stable.

The task and the rule are written as a user would write them.
"""

import math

import numpy as np
import pandas as pd
from _common import N_SEEDS, PATTERN, panels, plot_curve, publish

import neurorl as nrl
from neurorl.plots.style import BLUE, GREEN, GREY, ORANGE

DASHED, SOLID, LOWER = 0, 1, 6
FEATURES = np.column_stack([np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]])
WEIGHTS = np.array([1.0] * 6 + [10.0, 1.0])
N_STEPS = 5000


def enter(t, state):
    t.features[0], t.features[1] = state, 7
    t.weights[0], t.weights[1] = t.table[state, state], t.table[state, 7]
    return state


class Star(nrl.Task):
    """The solid action leads to the lower state, and the dashed one to any of the six others."""

    name, states, n_actions, max_steps = "baird", range(7), 2, N_STEPS
    n_features, n_active = 8, 2
    columns, row_per_step = {"choice": nrl.Column(["dashed", "solid"])}, True

    def __init__(self, shared=True):
        self.table = FEATURES if shared else np.eye(7, 8)
        self.first_weights = WEIGHTS if shared else np.append(FEATURES @ WEIGHTS, 0)

    def variables(self):
        return {"table": self.table}

    def begin(t, trial):
        return enter(t, nrl.integer(t.rng, 7))

    def respond(t, trial, state, action):
        return enter(t, LOWER if action == SOLID else nrl.integer(t.rng, 6)), 0.0, 0


class OffPolicyTD(nrl.Learner):
    """Learns the value of always taking the solid action, while taking it one time in seven."""

    settings = {"off_policy": True, "bootstraps": True}
    arrays = {"w": nrl.Array("states", start=lambda task: task.first_weights, emit=True)}

    def preference(p, m, state, action):
        return math.log(6.0) * (action == DASHED)

    def learn(p, m, step):
        # Without bootstrapping the target is the full return, which is always 0.
        target = step.reward + p.gamma * m.w[step.next_state] * p.bootstraps
        ratio = (step.action == SOLID) / step.policy[SOLID] if p.off_policy else 1.0
        prediction = m.w[step.state]
        nrl.update(p, m.w, step, ratio * (target - prediction))
        return prediction, target - prediction


CASES = {
    "All three": (Star(), OffPolicyTD(), ORANGE, "-"),
    "On-policy": (Star(), OffPolicyTD(off_policy=False), BLUE, "--"),
    "A table": (Star(shared=False), OffPolicyTD(), GREEN, ":"),
    "No bootstrapping": (Star(), OffPolicyTD(bootstraps=False), GREY, "-."),
}


def measure():
    """The weights of one run with all three, and each case's value errors as seeds x steps."""
    weights, errors, params = {}, {}, {"alpha": 0.01, "gamma": 0.99}
    for name, (task, rule, *_) in CASES.items():
        steps = nrl.simulate(task, rule, params, n_subjects=N_SEEDS, n_trials=1, rng=0).steps
        weights[name] = steps[[f"w_{k}" for k in range(8)]].to_numpy().reshape(N_SEEDS, -1, 8)
        error = np.sqrt(np.mean((weights[name] @ task.table.T) ** 2, axis=2))
        errors[name] = pd.DataFrame(error).iloc[:, ::50]
    return weights["All three"][0, :1000], errors


def draw(found):
    weights, errors = found
    figure, (left, right) = panels(["The eight weights, with all three", "Take one away"])
    left.plot(weights, color=ORANGE, linewidth=0.9)
    for label, k in {"$w_1$-$w_6$": 0, "$w_7$": 6, "$w_8$": 7}.items():
        left.annotate(label, (1010, weights[-1, k]), va="center", annotation_clip=False)
    left.set(xlabel="Step", ylabel="Weight", xlim=(0, 1000))
    for name, (*_, color, dashes) in CASES.items():
        plot_curve(right, errors[name], color, linestyle=dashes, label=name)
    right.set(xlabel="Step", ylabel="RMS error of the values", yscale="log", ylim=(0.1, 1e7))
    right.legend(loc="lower right", bbox_to_anchor=(1.02, 0.27), fontsize=7, labelspacing=0.2)
    return figure


if __name__ == "__main__":
    found = measure()
    print(pd.DataFrame({name: runs.mean().iloc[[0, -1]] for name, runs in found[1].items()}))
    note = f"a: one run. b: means of {N_SEEDS} runs, in the 10-90% band."
    publish(__file__, draw, found, f"{PATTERN} {note}")
