"""Lak et al. 2017, 2020: values weighted by confidence.

Claim: the chosen value rises with the stimulus on correct trials and falls on errors. The error at
a reward falls with the stimulus. A rewarded hard trial biases the next choice the most.

Departures: the rule learns from the confidence expected given the choice, not from a drawn percept.
"""

from _common import N_SEEDS, PATTERN, at_event, panels, plot_means, publish

import neurorl as nrl
from neurorl.plots.style import BLUE, ORANGE


def measure():
    task = nrl.task(
        "graded", stimuli=(-0.3, -0.2, -0.1, -0.05, 0.05, 0.1, 0.2, 0.3), payoffs=(1, 1)
    )
    params = {"alpha": 0.3, "lapse": 0}
    sim = nrl.simulate(task, "confidence", params, n_subjects=N_SEEDS, n_trials=10_000, rng=0)
    trials = at_event(sim, "outcome")
    trials["strength"], trials["stays"] = trials["stimulus"].abs(), trials["choice"].diff(-1) == 0
    correct, wrong = trials.query("reward > 0"), trials.query("reward == 0")
    found = {
        x: correct.pivot_table(x, "subject", "strength") for x in ("prediction", "rpe", "stays")
    }
    return found | {"wrong": wrong.pivot_table("prediction", "subject", "strength")}


def draw(found):
    figure, axes = panels(["Chosen value", "Error at a reward", "After a reward"])
    labels = {"prediction": "Q", "rpe": "δ", "stays": "P(same choice)"}
    for ax, (name, label) in zip(axes, labels.items(), strict=True):
        plot_means(ax, found[name].columns, found[name], BLUE, linestyle="-", label="correct")
        ax.set(xlabel="|Stimulus|", ylabel=label)
    wrong = found["wrong"]
    plot_means(axes[0], wrong.columns, wrong, ORANGE, "s", linestyle="--", label="error")
    axes[0].legend(fontsize=8)
    return figure


if __name__ == "__main__":
    found = measure()
    print({name: runs.mean().round(3).tolist() for name, runs in found.items()})
    publish(__file__, draw, found, f"{PATTERN} Means of {N_SEEDS} seeds, with 95% intervals.")
