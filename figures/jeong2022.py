"""Jeong et al. 2022: ANCCR against TD.

Claim: under ANCCR a cue's response survives a longer delay and extinction, and falls with
background rewards. The response to random rewards grows, and rises with the interval before them.

Departures: only intervals over 3 s enter the correlation. TD's response rises with the interval
too, so that last test separates nothing.
"""

import numpy as np
import pandas as pd
from _common import PATTERN, guide, panels, plot_means, publish
from _timed import LOOKS, N_SEEDS, cue_ratios, plot_ratios

import neurorl as nrl

DESIGNS = {"Delay\n3 to 9 s": "longer_delay", "Back-\nground": "background_rewards"}
DESIGNS["Extinc-\ntion"] = "extinction"
CUED = {"Serial compound": ("td_csc", {}), "ANCCR": ("anccr", {"timescale": 86.4})}
RANDOM = {
    "Serial\ncompound": (nrl.learner("td_csc", until_next_event=True), {}),
    "ANCCR": (nrl.learner("anccr", alpha_boost=0.23), {"timescale": 14.4, "k": 1}),
    "Micro-\nstimuli": ("td_microstimulus", {}),
}


def measure():
    task, growth, correlations = nrl.task("events", design="random_rewards"), {}, {}
    for name, (learner, params) in RANDOM.items():
        steps = nrl.simulate(task, learner, params, n_subjects=N_SEEDS, n_trials=500, rng=0).steps
        rpe, time = (
            steps.pivot(index="trial", columns="subject", values=x) for x in ("rpe", "time")
        )
        growth[name] = rpe.groupby((rpe.index - 1) // 20 * 20 + 10).mean().mean(axis=1)
        correlations[name] = rpe.corrwith(time.diff()[time.diff() > 3])
    ratios = {name: cue_ratios(DESIGNS, "cs_plus", *x, 1, 1, 2000) for name, x in CUED.items()}
    return {"ratios": ratios, "growth": growth, "correlations": pd.DataFrame(correlations)}


def draw(found):
    figure, axes = panels(
        ["A trained cue", "Random rewards", "The interval before them"], height=2.7
    )
    plot_ratios(axes[0], found["ratios"])
    for k, (name, (color, marker)) in enumerate(zip(RANDOM, LOOKS, strict=True)):
        label = name.replace("-\n", "").replace("\n", " ")
        axes[1].plot(found["growth"][name], color=color, marker=marker, markersize=3, label=label)
        plot_means(axes[2], [k], found["correlations"][[name]], color, marker, points=True)
    axes[1].set(xlabel="Reward", ylabel="Response", ylim=(0, 1.3))
    axes[1].legend(fontsize=8, loc="lower right", borderpad=0, labelspacing=0.2)
    axes[2].set(xticks=np.arange(3), xticklabels=RANDOM, xlim=(-0.5, 2.5), ylim=(-0.2, 1))
    axes[2].set_ylabel("Correlation with the response")
    guide(axes[2])
    return figure


if __name__ == "__main__":
    found = measure()
    print({name: runs.mean().round(2).tolist() for name, runs in found["ratios"].items()})
    print(
        pd.DataFrame(found["growth"]).iloc[[0, -1]].round(2), found["correlations"].mean().round(2)
    )
    note = f"Means of {N_SEEDS} seeds. ANCCR's k is 0.01 in a, and 1 in b and c."
    publish(__file__, draw, found, f"{PATTERN} {note}")
