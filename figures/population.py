"""Population-based training (Jaderberg et al. 2017) of Q-learning on the slippery cliff.

Claim: a population finds a falling learning rate by itself, and beats its starting values although
its ten members share the budget that the fixed learner has alone.

The fair rival is the same learner after a Bayesian search of the same ranges. That search is not
charged to its budget.

Departure: the paper trains networks; the method is the same.
"""

import tomllib
from pathlib import Path

import pandas as pd
from _common import difference, panels, publish

import neurorl as nrl
from neurorl.plots.experiments import plot_schedule
from neurorl.plots.style import BLUE, GREEN, ORANGE

PLAN = tomllib.loads((Path(__file__).parents[1] / "tasks" / "population.toml").read_text())
SEARCH = {"method": "bayesian", "trials": 20, "runs": 5}


def measure():
    rival = PLAN | {"tuning": SEARCH, "learners": {"tuned": PLAN["learners"]["adapted"]}}
    return nrl.run_experiment(PLAN), nrl.run_experiment(rival)


def draw(found):
    result, curves = found[0], pd.concat(x.curves for x in found)
    figure, axes = panels(["Greedy return", "Learning rate", "Exploration"], height=2.6)
    for name, color, dashes in (
        ("adapted", BLUE, "-"),
        ("tuned", GREEN, "-."),
        ("fixed", ORANGE, "--"),
    ):
        runs = curves[curves["algorithm"] == name]
        low, middle, high = (runs.groupby("step")["score"].quantile(x) for x in (0.25, 0.5, 0.75))
        axes[0].fill_between(middle.index, low, high, color=color, alpha=0.15, linewidth=0)
        axes[0].plot(middle, color=color, linestyle=dashes, label=name)
    oracle = result.baselines["oracle"].item()
    axes[0].axhline(oracle, color="black", linestyle=":", linewidth=1, label="oracle")
    axes[0].set(ylim=(-50, -20), ylabel="Return")
    axes[0].legend(loc="lower right")
    for ax, name, symbol in zip(axes[1:], ["alpha", "epsilon"], "αε", strict=True):
        title = ax.get_title("left")
        plot_schedule(result.schedules, name, ax=ax).set_ylabel(symbol)
        ax.set_title(title, fontsize=9)
    for ax in axes:
        ax.set_xticks([0, 200_000, 400_000], ["0", "200k", "400k"])
        ax.set_xlabel("Steps of all members")
    return figure


if __name__ == "__main__":
    found = measure()
    scores = pd.concat(x.scores for x in found).pivot(
        index="run", columns="algorithm", values="score"
    )
    print(scores.mean(), *(difference(scores, "adapted", x) for x in ("tuned", "fixed")), sep="\n")
    print(found[1].settings.query("source == 'bayesian'"))
    print(found[0].schedules.pivot_table("value", "step", "parameter", "median"))
    note = (
        "Simulated, 30 runs. a: medians and quartiles; the tuned rival first had 100 further runs "
        "for its search. b, c: the values that each population's "
        "winner inherited, and their median."
    )
    publish(__file__, draw, found, note)
