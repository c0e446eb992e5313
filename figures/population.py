"""Population-based training (Jaderberg et al. 2017) of Q-learning on the slippery cliff.

Claim: a population finds a falling learning rate by itself, and beats its starting values although
its ten members share the budget that the fixed learner has alone.

Departure: the paper trains networks; the method is the same.
"""

from pathlib import Path

from _common import panels, publish

import neurorl as nrl
from neurorl.plots.experiments import plot_schedule
from neurorl.plots.style import BLUE, ORANGE


def measure():
    return nrl.run_experiment(Path(__file__).parents[1] / "tasks" / "population.toml")


def draw(result):
    figure, axes = panels(["Greedy return", "Learning rate", "Exploration"], height=2.6)
    for name, color, dashes in ("adapted", BLUE, "-"), ("fixed", ORANGE, "--"):
        runs = result.curves[result.curves["algorithm"] == name]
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
    result = measure()
    print(result, result.schedules.pivot_table("value", "step", "parameter", "median"), sep="\n")
    note = (
        "Simulated, 30 runs. a: medians and quartiles. b, c: the values that each "
        "population's winner inherited, and their median."
    )
    publish(__file__, draw, result, note)
