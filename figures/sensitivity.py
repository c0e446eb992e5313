"""Sensitivity on the cliff, in the manner of Sutton & Barto 2018, section 6.6.

Claim: a high learning rate harms SARSA, whose target is noisy, but not Expected SARSA. A best value
at the edge of its range is flagged.
"""

from _common import panels, publish

import neurorl as nrl
from neurorl.plots.experiments import plot_sensitivity

NAMES = {"Q-learning": "q_learning", "SARSA": "sarsa", "Expected SARSA": "expected_sarsa"}
RANGES = {
    "alpha": {"low": 0.1, "high": 1.0, "start": 0.5},
    "epsilon": {"low": 0.0, "high": 0.3, "start": 0.1},
}
N_RUNS = 100


def measure():
    return nrl.run_experiment(
        {
            **{"runs": 2, "episodes": 100, "score": "training", "evaluation": {"episodes": 0}},
            "sensitivity": {"levels": 10, "runs": N_RUNS},
            "tasks": ["cliff"],
            "learners": {label: {"learner": name, **RANGES} for label, name in NAMES.items()},
        }
    )


def draw(result):
    titles = ["Learning rate, at ε = 0.1", "Exploration, at α = 0.5"]
    figure, axes = panels(titles, height=2.8, sharey=True)
    for ax, name, symbol in zip(axes, RANGES, "αε", strict=True):
        title = ax.get_title("left")
        plot_sensitivity(result.sensitivity, name, regions=result.regions, ax=ax)
        ax.set_title(title, fontsize=9)
        ax.set(xlabel=symbol, ylabel="Mean return of 100 episodes" * (name == "alpha"))
    axes[0].get_legend().remove()
    return figure


if __name__ == "__main__":
    result = measure()
    print(result.regions.round(3).to_string(index=False))
    note = (
        f"Means of {N_RUNS} runs with 95% intervals. A ring marks the best value, or a triangle if "
        "it is at the edge of its range; the thick stretch cannot be told from it."
    )
    publish(__file__, draw, result, f"Simulated. {note}")
