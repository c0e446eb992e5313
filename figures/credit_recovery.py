"""How long must 15 animals be recorded to tell inverse-variance credit from its rivals?

This is our own question, on synthetic recordings at SNR 1. The held-out scores take minutes, so
benchmarks/credit_recovery.py stores them, for a pool of independent animals at each length. Data
sets of 15 are drawn from the pool, and tested as `compare` does: paired t, Holm over all pairs.
"""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from _common import guide, panels, plot_means, publish

import neurorl as nrl
from neurorl.plots.style import ORANGE, YELLOW

N_ANIMALS, N_DATA_SETS, TRUTH = 15, 2000, "inverse_variance:rpe"
RIVALS = {
    "global:rpe": ("Total to all", YELLOW, "o", "-"),
    "fixed:rpe": ("Fixed rate", ORANGE, "s", "--"),
}


def wins(scores, models):
    """From data sets x animals x models: whether the first model is found to beat each rival."""
    first, second = np.transpose(list(combinations(range(len(models)), 2)))
    by_model = scores.transpose(0, 2, 1)
    tests = nrl.evaluation.two_sample(by_model[:, first], by_model[:, second], "paired")
    won = (np.array([nrl.evaluation.holm(p) for p in tests.p]) < 0.05) & (tests.difference > 0)
    return pd.DataFrame(won[:, first == 0], columns=models[1:])[list(RIVALS)]


def measure():
    table = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col=["steps", "subject"])
    models, rng, rows = [TRUTH, *table.columns.drop(TRUTH)], np.random.default_rng(0), {}
    for steps, pool in table[models].groupby("steps"):
        pool = pool.to_numpy()
        drawn = wins(pool[rng.integers(len(pool), size=(N_DATA_SETS, N_ANIMALS))], models)
        disjoint = wins(pool.reshape(-1, N_ANIMALS, len(models)), models)
        for rival in RIVALS:
            won = f"{disjoint[rival].sum()} of {len(disjoint)}"
            rows[steps, rival] = {"share": drawn[rival].mean(), "disjoint sets": won}
    power = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["steps", "rival"])
    return {"scores": table, "power": power}


def draw(found):
    figure, axes = panels(["Advantage of the true rule", "Data sets in which it wins"], height=2.7)
    scores, lengths = found["scores"], found["scores"].index.unique("steps")
    for rival, (label, color, marker, dashes) in RIVALS.items():
        gains = 1000 * (scores[TRUTH] - scores[rival]).unstack("steps")
        plot_means(axes[0], lengths, gains, color, marker, linestyle=dashes, label=label)
        share = 100 * found["power"]["share"].xs(rival, level="rival")
        axes[1].plot(share, color=color, marker=marker, linestyle=dashes, markersize=4.5)
    axes[0].set_ylabel("Held-out log-likelihood\nper 1,000 steps")
    axes[0].legend(title="Against", fontsize=8, title_fontsize=8)
    axes[1].set(ylabel="% of data sets", ylim=(0, 103), yticks=[0, 25, 50, 75, 90, 100])
    for ax, level in zip(axes, (0, 90), strict=True):
        ax.set(xlabel="Steps recorded from each animal")
        ax.set_xticks(range(500, 2001, 500), [f"{n:,}" for n in range(500, 2001, 500)])
        guide(ax, level)
    return figure


if __name__ == "__main__":
    found = measure()
    print(found["power"].unstack())
    caption = (
        "Synthetic recordings of the summed RPE at SNR 1, from the start of learning. a: means "
        f"with 95% intervals over {found['scores'].index.unique('subject').size} animals. b: data "
        f"sets of {N_ANIMALS} drawn from them; paired t-test, Holm-adjusted p < 0.05."
    )
    publish(__file__, draw, found, caption)
