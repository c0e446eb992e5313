"""How often does a default fit match a search from 100 starts? Synthetic subjects."""

import sys

import numpy as np
import pandas as pd
from numba import njit

import neurorl as nrl
from neurorl.fitting.estimates import fit_subjects
from neurorl.fitting.study import FitOptions, Study

N_SUBJECTS = 100
OPTIONS = ["alpha_neg", "forget", "stickiness"]
TWO_RATES = "two rates"  # a bandit, played so that one rate has two optima
CASES = [  # task, learner, trials, further free parameters, signals
    ("bandit", "q_learning", 500, [], False),
    ("bandit", "q_learning", 60, [], False),
    ("bandit", "q_learning", 300, OPTIONS, False),
    ("bandit", "q_learning", 2000, OPTIONS, False),
    ("bandit", "q_learning", 300, ["q0", "bias"], False),
    ("bandit", "actor_critic", 300, [], False),
    (TWO_RATES, "q_learning", 600, [], False),
    (TWO_RATES, "q_learning", 4000, [], False),
    (TWO_RATES, "q_learning", 600, OPTIONS, False),
    ("two_step", "sarsa", 125, [], False),
    ("two_step", "actor_critic", 200, [], False),
    ("cue_choice", "sarsa", 1000, [], False),
    ("cue_choice", "actor_critic", 1000, [], False),
    ("odor_choice", "q_learning", 240, [], False),
    ("bandit", "sarsa", 300, [], True),
    ("cue_choice", "q_learning", 400, [], True),
    ("cue_choice", "actor_critic", 400, [], True),
]


def synthetic(task, n_trials, rng):
    """Half the subjects are SARSA learners and half actor-critics, so half are misspecified."""
    n, tables = N_SUBJECTS // 2, []
    rates = {"alpha": np.exp(rng.uniform(np.log(0.03), np.log(0.8), n))}
    for k, (learner, params) in enumerate(
        [
            ("sarsa", {"beta": rng.uniform(1, 8, n), "stickiness": rng.uniform(0, 1, n)}),
            ("actor_critic", {"eta": rng.uniform(0.1, 1.5, n), "decay": rng.uniform(0, 0.4, n)}),
        ]
    ):
        sim = nrl.simulate(task, learner, rates | params, n_subjects=n, n_trials=n_trials, rng=rng)
        trials = nrl.record(sim, rng=rng)
        tables.append(trials.assign(subject=trials["subject"] + k * n))
    return tables


@njit
def fast_and_slow(n_trials, grows, rng):
    """A fast and a slow value both drive choice. The fast one's weight may grow with practice."""
    rates = np.array([rng.uniform(0.4, 1), np.exp(rng.uniform(-6, -3.5))])
    fast, slow, hazard = rng.uniform(0.3, 2), rng.uniform(2, 10), np.exp(rng.uniform(-7, -4))
    choice, reward, q, good = np.zeros(n_trials, np.int64), np.zeros(n_trials), np.zeros((2, 2)), 0
    for t in range(n_trials):
        good ^= rng.random() < hazard
        gap = q[1] - q[0]
        logit = fast * (t / n_trials if grows else 1) * gap[0] + slow * gap[1]
        choice[t] = rng.random() < 1 / (1 + np.exp(-logit))
        reward[t] = rng.random() < (0.7 if choice[t] == good else 0.3)
        q[choice[t]] += rates * (reward[t] - q[choice[t]])
    return choice, reward


def with_two_rates(n_trials, rng):
    played = (fast_and_slow(n_trials, k % 2, rng) for k in range(N_SUBJECTS))
    tables = (
        pd.DataFrame({"subject": k, "choice": c, "reward": r}) for k, (c, r) in enumerate(played)
    )
    return [pd.concat(tables, ignore_index=True)]


def optima(trials, learner, **options):
    """Each subject's highest objective, and the starts that it took."""
    study = Study(trials, [learner], FitOptions(**options))
    spec = study.spec(learner, "mixture" if options["signals"] else None)
    estimates = [fit.estimate for fit in fit_subjects(spec, study.subjects, None)]
    return np.array([x.objective for x in estimates]), [x.n_started for x in estimates]


def main(seed):
    rng, matched = np.random.default_rng(seed), []
    print("| Task | Learner | Trials | Also | Matched to 0.01 | Worst gap | Mean starts |")
    print("|---|---|---|---|---|---|---|")
    for name, learner, n_trials, free, with_signals in CASES:
        signals = {"da_cue": "cue", "da_outcome": "outcome"} if with_signals else None
        task = "bandit" if name == TWO_RATES else name
        tables = (
            with_two_rates(n_trials, rng) if name == TWO_RATES else synthetic(task, n_trials, rng)
        )
        options, gaps, starts = {"task": task, "free": free, "signals": signals}, [], []
        for trials in tables:
            default, n_starts = optima(trials, learner, **options)
            gaps += list(optima(trials, learner, **options, n_starts=100, rng=rng)[0] - default)
            starts += n_starts
        matched += list(found := np.array(gaps) < 0.01)
        also = ", ".join(free + ["signals"] * with_signals)
        print(
            f"| {name} | {learner} | {n_trials} | {also} | {found.mean():.0%} | "
            f"{max(gaps):.2g} | {np.mean(starts):.0f} |",
            flush=True,
        )
    print(f"\nAll {len(matched):,} subjects: {np.mean(matched):.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
