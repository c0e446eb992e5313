"""Morris et al. 2006: dopamine at a decision follows the value of the coming action.

Claim: only SARSA's cue error depends on the choice that follows.

Departures: the task's numbers are ours. β and the actor's decay were chosen to give probability
matching, which is therefore no prediction.
"""

import numpy as np
import pandas as pd
from _common import LEARNERS, N_SEEDS, PATTERN, at_event, difference, panels, plot_means, publish

import neurorl as nrl

CHANCES = np.array([0.25, 0.5, 0.75, 1.0])
VALUES, ACTOR = {"alpha": 0.05, "beta": 1.8}, {"eta": 0.05, "decay": 0.025}
N_TRIALS, DISCARDED = 30_000, 10_000


def cue_errors(learner, rng):
    params = VALUES | (ACTOR if learner == "actor_critic" else {})
    sim = nrl.simulate(
        "cue_choice", learner, params, n_subjects=N_SEEDS, n_trials=N_TRIALS, rng=rng
    )
    trials = at_event(sim, "cue").query("trial > @DISCARDED")
    offered = trials[["cue", "cue2"]]
    better, worse = offered.max(axis=1).astype(int), offered.min(axis=1).astype(int)
    return trials.assign(
        high=CHANCES[better], low=CHANCES[worse], chose_better=trials["choice"] == better
    )


def indices(trials):
    """Choice dependence I and level L: differences within each pair, over the instructed span."""
    instructed, free = trials.query("high == low"), trials.query("high > low")
    line = np.polynomial.Polynomial.fit(instructed["high"], instructed["rpe"], 1)
    pairs = free.pivot_table("rpe", ["high", "low"], "chose_better").reset_index()
    span = (line(pairs["high"]) - line(pairs["low"])).sum()
    shares = free.groupby(["high", "low"])["chose_better"].mean().to_numpy()
    found = {
        "I": (pairs[True] - pairs[False]).sum() / span,
        "L": (pairs[False] - line(pairs["low"])).sum() / span,
        "matching error": (shares - pairs["high"] / (pairs["high"] + pairs["low"])).abs().mean(),
    }
    return pd.Series(found)


def measure():
    trials = {name: cue_errors(name, rng) for rng, name in enumerate(LEARNERS)}
    found = {name: table.groupby("subject").apply(indices) for name, table in trials.items()}
    return {"trials": trials, "indices": pd.concat(found, axis=1).swaplevel(axis=1)}


def draw(found):
    titles = [label for label, *_ in LEARNERS.values()]
    figure, axes = panels([*titles, "Dependence"], height=2.6, width_ratios=[1, 1, 1, 1.15])
    for place, (name, (_, color, marker, _)) in enumerate(LEARNERS.items()):
        ax, trials = axes[place], found["trials"][name]
        instructed = trials.query("high == low").pivot_table("rpe", "subject", "high")
        plot_means(
            ax, CHANCES, instructed, "0.8", "", linestyle="-", label="instructed", zorder=0, lw=3
        )
        free = trials.query("high > low").groupby(["high", "low", "chose_better"])["rpe"].mean()
        for (high, low), pair in free.unstack().iterrows():
            ax.plot(
                [low, high], [pair[False], pair[True]], color=color, lw=0.8, marker=marker, ms=3
            )
        ax.lines[-1].set_label("a pair")
        ax.set(
            xlabel="P(reward) of\nthe cue chosen", ylim=(-0.45, 0.5), xticks=[0.25, 0.5, 0.75, 1]
        )
        ax.set_xticklabels([".25", ".5", ".75", "1"])
        plot_means(axes[3], [place], found["indices"]["I"][[name]], color, marker, points=True)
    axes[0].set_ylabel("δ at the cue")
    axes[0].legend(loc="lower right", fontsize=7.5, handlelength=1.2, borderpad=0)
    axes[3].set(ylabel="Index I", xlim=(-0.5, 2.5))
    axes[3].set_xticks(range(3), titles, rotation=30, ha="right")
    return figure


if __name__ == "__main__":
    found = measure()
    print(found["indices"].mean().unstack().round(3))
    print(difference(found["indices"]["I"], "sarsa", "q_learning"))
    note = (
        f"{N_SEEDS} seeds. a-c: each line joins the two choices within one pair of cues. d: 1 is a "
        "signal that follows the choice, 0 one that ignores it; means with 95% intervals."
    )
    publish(__file__, draw, found, f"{PATTERN} {note}")
