"""How often does a default fit match a search from 100 starts? Synthetic subjects."""

import sys

import numpy as np

import neurorl as nrl

N_SUBJECTS = 100
OPTIONS = ["alpha_neg", "forget", "stickiness"]
CASES = [  # task, learner, trials, further free parameters, signals
    ("bandit", "q_learning", 500, [], False),
    ("bandit", "q_learning", 60, [], False),
    ("bandit", "q_learning", 300, OPTIONS, False),
    ("bandit", "q_learning", 300, ["q0", "bias"], False),
    ("bandit", "actor_critic", 300, [], False),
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


def heights(trials, learner, **options):
    """What the fit maximised, less a constant: the choices' and the signals' log-likelihoods."""
    fit = nrl.fit(trials, learner, **options)
    freedom = {s.label: s.signals.freedom.sum() / max(len(s.recorded), 1) for s in fit.subjects}
    gains = -0.5 * fit.signals["subject"].map(freedom) * np.log1p(-fit.signals["r2"].astype(float))
    gain = gains.groupby(fit.signals["subject"]).sum().reindex(fit.table["subject"], fill_value=0)
    return fit.table["loglik"].to_numpy() + gain.to_numpy(float), fit.table["n_starts"].to_numpy()


def main(seed):
    rng, matched = np.random.default_rng(seed), []
    print("| Task | Learner | Trials | Also | Matched to 0.01 | Worst gap | Mean starts |")
    print("|---|---|---|---|---|---|---|")
    for task, learner, n_trials, free, with_signals in CASES:
        signals = {"da_cue": "cue", "da_outcome": "outcome"} if with_signals else None
        options, gaps, starts = {"task": task, "free": free, "signals": signals}, [], []
        for trials in synthetic(task, n_trials, rng):
            default, n_starts = heights(trials, learner, **options)
            gaps += list(heights(trials, learner, **options, n_starts=100, rng=rng)[0] - default)
            starts += list(n_starts)
        matched += list(found := np.array(gaps) < 0.01)
        also = ", ".join(free + ["signals"] * with_signals)
        print(
            f"| {task} | {learner} | {n_trials} | {also} | {found.mean():.0%} | "
            f"{max(gaps):.2g} | {np.mean(starts):.0f} |"
        )
    print(f"\nAll {len(matched):,} subjects: {np.mean(matched):.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
