"""Sutton & Barto 2018, example 6.6.

Claim: Q-learning finds the shortest path, along the edge, but falls off while it explores. SARSA
keeps away from the edge, and so earns more while it learns.

Departure: the learning rate, 0.25, is ours.
"""

import numpy as np
from _common import LEARNERS, PATTERN, panels, plot_curve, publish

import neurorl as nrl

NAMES, PARAMS, N_RUNS = ["sarsa", "q_learning"], {"alpha": 0.25, "epsilon": 0.1}, 200


def greedy_path(name):
    """The cells that the values of one run lead through."""
    task, rule = nrl.task("cliff"), nrl.learner(name, policy="greedy")
    q = nrl.simulate(task, rule, PARAMS, n_trials=500, rng=0).memory[0]["q"]
    path = [36]
    while path[-1] != nrl.END and len(path) < 48:
        path.append(task.outcomes.next_state[path[-1], q[path[-1]].argmax(), 0])
    return np.divmod([47 if cell == nrl.END else cell for cell in path], 12)


def measure():
    plan = {"runs": N_RUNS, "episodes": 500, "points": 50, "score": "training", "tasks": ["cliff"]}
    result = nrl.run_experiment(plan | {"learners": dict.fromkeys(NAMES, PARAMS)})
    return result, {name: greedy_path(name) for name in NAMES}


def draw(found):
    result, paths = found
    figure, (world, curves) = panels(["Greedy paths of one run each", "While learning"])
    world.fill_between([0.5, 10.5], 2.5, 3.5, color="0.85", linewidth=0)
    for text, column in {"S": 0, "cliff": 5.5, "G": 11}.items():
        world.text(column, 3.25, text, ha="center", va="center")
    for name in NAMES:
        label, color, _, dashes = LEARNERS[name]
        rows, columns = paths[name]
        shift = 0.12 * (name == "sarsa") - 0.06
        steps = f"{label}, {len(rows) - 1} steps"
        world.plot(columns + shift, rows - 0.1, color=color, linestyle=dashes, label=steps)
        runs = result.curves[result.curves["algorithm"] == name]
        table = runs.pivot(index="run", columns="step", values="score")
        plot_curve(curves, table, color, linestyle=dashes, label=label)
    world.set(xlim=(-0.5, 11.5), ylim=(3.5, -0.5), xticks=[], yticks=[], aspect="equal")
    world.spines[:].set_visible(True)
    world.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, fontsize=8)
    curves.set(xlabel="Episode", ylabel="Return", ylim=(-100, 0))
    curves.legend(loc="lower right", ncols=2)
    return figure


if __name__ == "__main__":
    found = measure()
    print(found[0], found[0].runs.groupby("algorithm")["evaluation"].median(), sep="\n")
    note = f"b: means of {N_RUNS} runs over ten episodes, in the 10-90% band of runs."
    publish(__file__, draw, found, f"{PATTERN} {note}")
