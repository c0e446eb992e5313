"""Does the verdict name the true learner, and stay silent when there is none? Synthetic data."""

import numpy as np
from scipy.signal import lfilter

import neurorl as nrl

SIZES = {"n_sessions": 5, "n_trials": 200}
MORRIS = {
    "sarsa": {"alpha": 0.05, "beta": 1.8},
    "q_learning": {"alpha": 0.05, "beta": 1.8},
    "actor_critic": {"alpha": 0.05, "beta": 1.8, "eta": 0.05, "decay": 0.025},
}
N_TRUE, N_NULL = 30, 100


def true_learner(rng):
    print("| True learner | First on the cue | First on both signals together |\n|---|---|---|")
    for learner, params in MORRIS.items():
        wins = []
        for _ in range(N_TRUE):
            sim = nrl.simulate("cue_choice", learner, params, n_subjects=15, **SIZES, rng=rng)
            signals = {"da_cue": "cue", "da_outcome": "outcome"}
            trials = nrl.record(sim, rng=rng)
            scores = nrl.cross_validate(trials, task="cue_choice", signals=signals, n_jobs=-1)
            means = scores.pivot_table("score", "model", "target")[list(signals)].dropna()
            leaders = means["da_cue"].idxmax(), means.sum(axis=1).idxmax()
            wins.append([name.partition(":")[0] == learner for name in leaders])
        print("| {} | {} of {n} | {} of {n} |".format(learner, *np.sum(wins, axis=0), n=N_TRUE))


def without_rpe(trials, rng):
    """Signals that hold reward and an artefact, with as much white noise as reward."""
    reward, trial = (
        trials[x].to_numpy().reshape(-1, SIZES["n_trials"]) for x in ("reward", "trial")
    )
    slow = lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.standard_normal(reward.shape))
    clean = {
        "bleaching": reward + 2 * np.exp(-trial / 20),
        "a fading response": reward * np.exp(-trial / 50),
        "slow noise": reward + reward.std() * slow,
        "spill-over": reward - 0.1 * np.pad(reward[:, :-1], [(0, 0), (1, 0)]),
    }
    return {k: (x + rng.normal(0, reward.std(), x.shape)).ravel() for k, x in clean.items()}


def false_wins(rng):
    counts = {}
    for _ in range(N_NULL):
        params = {"alpha": 0.3, "beta": 4}
        trials = nrl.simulate(
            "bandit", "q_learning", params, n_subjects=12, **SIZES, rng=rng
        ).trials
        for name, signal in without_rpe(trials, rng).items():
            # One learner, so that Holm's correction is weaker than with the default three.
            scores = nrl.cross_validate(
                trials.assign(da=signal), "q_learning", signals={"da": "outcome"}, n_jobs=-1
            )
            pairs = nrl.evaluation.pairwise(scores[scores["target"] == "da"])
            against = pairs[(pairs[["a", "b"]] == "reward").any(axis=1)]
            counts[name] = counts.get(name, 0) + against["better"].str.contains(":").any()
    print("\n| Signal: reward with | A learner beats `reward` |\n|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count} of {N_NULL} |")


if __name__ == "__main__":
    streams = np.random.default_rng(0).spawn(2)
    true_learner(streams[0])
    false_wins(streams[1])
