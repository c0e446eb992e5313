"""Too few seeds, after Colas et al. 2018.

Claim: two sets of five seeds of one algorithm can look like two algorithms, and five seeds miss
most real differences of one standard deviation.

Departures: the runs are our SARSA on a bandit, and panel a shows the most misleading of its pairs
of sets on purpose. Power is two-sided, where Colas et al.'s formula is one-sided. Below
five seeds the formula overstates Welch's power, as panel b shows.
"""

import numpy as np
from _common import guide, panels, publish

import neurorl as nrl
from neurorl import evaluation as ev
from neurorl.plots.style import BLUE, GREEN, ORANGE

N_RUNS, FEW, N_EXPERIMENTS = 1000, 5, 4000
SEEDS = np.array([2, 3, 5, 7, 10, 15, 20, 30, 45, 70])
EFFECTS = {2: (GREEN, "^"), 1: (BLUE, "o"), 0.5: (ORANGE, "s")}


def measure():
    rng = np.random.default_rng(0)
    trials = nrl.simulate("bandit", "sarsa", n_subjects=N_RUNS, n_trials=200, rng=0).trials
    reward = trials.pivot(index="subject", columns="trial", values="reward")
    curves = reward.to_numpy().cumsum(axis=1) / reward.columns.to_numpy()
    sets = curves.reshape(-1, 2, FEW, curves.shape[1])
    final, scores = sets[..., -1], curves[:, -1]
    gaps = np.abs(np.diff(final.mean(axis=2))).ravel()
    errors = final.std(axis=2, ddof=1).sum(axis=1) / np.sqrt(FEW)

    def found(effect, n):
        x, y = rng.choice(scores, (2, N_EXPERIMENTS, n))
        return (ev.two_sample(x + effect * scores.std(), y).p <= 0.05).mean()

    return {
        "worst": sets[(gaps / errors).argmax()],
        "bars apart": (gaps > errors).mean(),
        "welch": (ev.two_sample(final[:, 0], final[:, 1]).p <= 0.05).mean(),
        "power": {effect: [found(effect, n) for n in SEEDS] for effect in EFFECTS},
    }


def draw(found):
    figure, (left, right) = panels(
        ["One algorithm, two sets of five seeds", "Power of Welch's test"], height=2.7
    )
    trial = np.arange(1, found["worst"].shape[2] + 1)[19:]
    for k, (runs, color, dashes) in enumerate(
        zip(found["worst"][..., 19:], (BLUE, ORANGE), ("-", "--"), strict=True)
    ):
        mean, error = runs.mean(axis=0), runs.std(axis=0, ddof=1) / np.sqrt(FEW)
        left.fill_between(trial, mean - error, mean + error, color=color, alpha=0.2, linewidth=0)
        left.plot(trial, mean, dashes, color=color, label=f"Set {k + 1}, mean ± SE")
    left.set(xlabel="Trial", ylabel="Mean reward so far")
    left.legend(loc="lower right")
    for effect, (color, marker) in EFFECTS.items():
        right.plot(np.arange(2, 71), ev.power(effect, np.arange(2, 71)), color=color)
        label = f"{effect} SD: {ev.seeds_needed(effect)} seeds"
        right.plot(SEEDS, found["power"][effect], marker, color=color, markersize=4, label=label)
    guide(right, 0.8)
    right.set(xscale="log", xlabel="Seeds of each algorithm", ylabel="Power", ylim=(0, 1.03))
    right.set_xticks([2, 5, 10, 20, 50], [2, 5, 10, 20, 50])
    right.minorticks_off()
    right.legend(
        title="80% power takes", loc="lower right", fontsize=7, title_fontsize=7, borderaxespad=0
    )
    return figure


if __name__ == "__main__":
    found = measure()
    caption = (
        f"Simulated. a: the most misleading of {N_RUNS // FEW // 2} pairs of sets. Final error "
        f"bars are apart in {found['bars apart']:.0%} of pairs; Welch's test errs in "
        f"{found['welch']:.0%}. b: lines are the formula, points are shifted samples of the runs."
    )
    publish(__file__, draw, found, caption)
