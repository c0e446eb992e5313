"""Roesch, Calu & Schoenbaum 2007: dopamine at a free choice follows the better option.

Claim: Q-learning's cue error reflects the better option whichever is chosen, and SARSA's does not.
Errors at unexpectedly early, late, added and removed rewards fade within a block.

Departures: the state graph is ours, and the long delay is fixed at 4 s. The design barely separates
Q-learning from actor-critic.
"""

import pandas as pd
from _common import (
    LEARNERS,
    N_SEEDS,
    PATTERN,
    difference,
    guide,
    panels,
    plot_curve,
    plot_means,
    publish,
)
from _odors import play

from neurorl.plots.style import BLUE, PINK

VALUES, ACTOR = {"alpha": 0.5, "beta": 3, "gamma": 0.9}, {"eta": 0.5, "decay": 0.1}
SURPRISES = {  # block, moment, whether the side is now the better one
    "newly short": (2, "rpe_early", True),
    "newly long": (2, "rpe_early", False),
    "drop added": (4, "rpe_drop", True),
    "drop removed": (4, "rpe_drop", False),
}


def indices(trials):
    """Choice dependence I and level L: differences within each block, over the forced span."""
    late = trials.query("place > 30")
    cue = late.pivot_table("rpe_cue", ["subject", "block"], ["free", "chose_better"])
    kind = cue.index.get_level_values("block").map({1: "delay", 2: "delay", 3: "size", 4: "size"})
    cue = cue.groupby(["subject", kind]).sum()
    span = cue[False, True] - cue[False, False]
    dependence, level = cue[True, True] - cue[True, False], cue[True, False] - cue[False, False]
    return pd.DataFrame({"I": dependence / span, "L": level / span}).unstack()


def surprises(trials):
    return {
        name: trials[(trials["block"] == block) & (trials["chose_better"] == better)]
        .rename(columns={moment: "rpe"})
        .filter(["subject", "place", "rpe"])
        for name, (block, moment, better) in SURPRISES.items()
    }


def measure():
    trials = {
        name: play(name, VALUES | (ACTOR if name == "actor_critic" else {}), 50, N_SEEDS, rng)
        for rng, name in enumerate(LEARNERS)
    }
    found = pd.concat({name: indices(table) for name, table in trials.items()}, axis=1)
    errors = surprises(trials["q_learning"])
    ends = {"first 5": "place <= 5", "last 15": "place > 45"}
    return {
        "indices": found.reorder_levels([1, 2, 0], axis=1).sort_index(axis=1),
        "errors": errors,
        "ends": pd.DataFrame(
            {
                k: {name: x.query(rows)["rpe"].mean() for name, x in errors.items()}
                for k, rows in ends.items()
            }
        ),
    }


def draw(found):
    titles = ["Does δ at the cue follow the choice?", "Does it reflect the better option?"]
    titles += ["Q-learning after the delays swap", "Q-learning after the sizes swap"]
    figure, axes = panels(titles, n_rows=2, height=2.2)
    for ax, index, label in zip(axes, "IL", ["Choice dependence I", "Level L"], strict=False):
        for k, (name, (title, color, marker, _)) in enumerate(LEARNERS.items()):
            runs = found["indices"][index].xs(name, axis=1, level=1)
            plot_means(ax, [k, k + 4], runs, color, marker, points=True, label=title)
        ax.set(ylabel=label, ylim=(-0.15, 1.15), xlim=(-1, 7))
        ax.set_xticks([1, 5], ["Delay blocks", "Size blocks"])
        guide(ax)
    axes[0].legend(loc="center", fontsize=8, handletextpad=0)
    for k, (name, errors) in enumerate(found["errors"].items()):
        ax, (color, dashes) = axes[2 + k // 2], [(BLUE, "-"), (PINK, "--")][k % 2]
        runs = errors.pivot_table("rpe", "subject", "place")
        plot_curve(ax, runs, color, linestyle=dashes, label=name)
        ax.set(xlabel="Trial in the block", ylabel=["δ at 0.5 s", "δ at the second drop"][k // 2])
        ax.legend(fontsize=8)
        guide(ax)
    return figure


if __name__ == "__main__":
    found = measure()
    print(found["indices"].mean().unstack().round(3), found["ends"].round(3), sep="\n")
    print(difference(found["indices"]["I", "delay"], "sarsa", "q_learning"))
    note = (
        f"{N_SEEDS} seeds. a, b: means with 95% intervals; L is δ on choosing the worse side, from "
        "0 (as when forced to it) to 1 (as when forced to the better). c, d: bands hold 10-90% "
        "of seeds."
    )
    publish(__file__, draw, found, f"{PATTERN} {note}")
