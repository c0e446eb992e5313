"""Schultz, Dayan & Montague 1997; blocking, Waelti et al. 2001; probability, Fiorillo et al. 2003.

Claim: a TD error moves from a reward to the cue that predicts it, dips at an omission, teaches
nothing about a redundant cue, and scales with the probability of reward.

Departures: the settings are ours. The ramp that Fiorillo et al. saw under uncertainty is absent.
"""

import numpy as np
import pandas as pd
from _common import N_SEEDS, PATTERN, at_event, guide, panels, plot_means, publish

import neurorl as nrl
from neurorl.plots.style import BLUE, GREY, ORANGE

TRAINING, BLOCKING = [{"A": 1}], [{"A": 1, "B": 0}, {"A&X": 1, "B&Y": 1}]
PROBES = {  # the phases before the probe, their length, and the probe
    "Unpredicted reward": (TRAINING, 200, {None: 1}),
    "Predicted reward": (TRAINING, 200, {"A": 1}),
    "Omitted reward": (TRAINING, 200, {"A": 0}),
    "Blocked cue X": (BLOCKING, 400, {"X": 1}),
    "Control cue Y": (BLOCKING, 400, {"Y": 1}),
}
CHANCES = [0, 0.25, 0.5, 0.75, 1]


def probe(phases, length, kind):
    """δ at each tick of the last trial. An update reaches only ticks that have already passed."""
    task, n_trials = (
        nrl.task("pavlovian", cues=[*phases, kind], phases=length),
        len(phases) * length,
    )
    steps = nrl.simulate(task, "td", n_trials=n_trials + 1, rng=0).steps
    return steps.loc[steps["trial"] > n_trials, "rpe"].to_numpy()


def measure():
    task = nrl.task("pavlovian", cues={p: p for p in CHANCES}, duration=0)
    sim = nrl.simulate(task, "td", {"alpha": 0.1}, n_subjects=N_SEEDS, n_trials=7500, rng=1)
    cue, outcome = (at_event(sim, event).query("trial > 2500") for event in ("cue", "outcome"))
    return {
        "probes": pd.DataFrame({name: probe(*plan) for name, plan in PROBES.items()}),
        "cue": cue.pivot_table("rpe", "subject", "cue"),
        "rewarded": outcome.query("reward == 1").pivot_table("rpe", "subject", "cue"),
    }


def draw(found):
    figure, axes = panels([*PROBES, "Probability of reward"], n_rows=2, height=2.0)
    for ax, (name, rpe) in zip(axes, found["probes"].items(), strict=False):
        ax.plot(np.arange(-5, len(rpe)) / 10, [0] * 5 + rpe.tolist(), color=BLUE)
        events = {"cue": 0} if name != "Unpredicted reward" else {}
        for label, time in (events | {"no reward" if "Omit" in name else "reward": 1}).items():
            ax.axvline(time, ymax=0.9, color="0.8", linewidth=0.7, zorder=0)
            ax.text(time, 1.18, label, ha="center", fontsize=8, color=GREY)
        ax.set(ylim=(-1.1, 1.35), xlabel="Time (s)", ylabel="δ", yticks=[-1, 0, 1])
    ax = axes[-1]
    ax.plot([0, 1], [[0, 1], [0.98**10, 0]], color="0.8", linewidth=0.7)
    plot_means(ax, CHANCES, found["cue"], BLUE, label="at the cue")
    plot_means(ax, CHANCES[1:], found["rewarded"], ORANGE, "s", label="at a reward")
    ax.set(xlabel="Probability", ylabel="Mean δ", xticks=[0, 0.5, 1], ylim=(-0.08, 1.3))
    ax.legend(loc="upper right", fontsize=8, borderpad=0, handletextpad=0, labelspacing=0.2)
    guide(ax)
    return figure


if __name__ == "__main__":
    found = measure()
    print(found["probes"].loc[[0, 10]].round(3).T.set_axis(["cue", "reward"], axis=1))
    print(pd.DataFrame({name: found[name].mean() for name in ("cue", "rewarded")}).round(3))
    note = f"f: means of {N_SEEDS} seeds; lines are pγ¹⁰ and 1 − p. The reported ramp is absent."
    publish(__file__, draw, found, f"{PATTERN} {note}")
