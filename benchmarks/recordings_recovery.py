"""Synthetic raw photometry and spikes through the whole path: is the truth given back?"""

import numpy as np
import pandas as pd

import neurorl as nrl
from neurorl import recordings as rec

N_SETS, DECAY = 4, 0.5
SIGNALS = {"da_cue": "cue", "da_outcome": "outcome"}
TRUTHS = {
    "sarsa": {"alpha": 0.05, "beta": 1.8},
    "q_learning": {"alpha": 0.05, "beta": 1.8},
    "actor_critic": {"alpha": 0.05, "beta": 1.8, "eta": 0.05, "decay": 0.025},
}
CLOSE = {"delay": (0.5, 1.0)}
KINDS = {
    "photometry": (rec.synthetic_photometry, {}, False),
    "spikes": (rec.synthetic_spikes, {}, False),
    "photometry, events 0.5-1 s apart": (rec.synthetic_photometry, CLOSE, False),
    "the same, with `decay=0`": (rec.synthetic_photometry, CLOSE, True),
}
rng = np.random.default_rng(0)


def one_data_set(learner, make, options, keeps_tails):
    """Whether the true model ranks first, and the errors of alpha and of the sensor's decay."""
    sim = nrl.simulate("cue_choice", learner, TRUTHS[learner], n_subjects=8, n_sessions=3, rng=rng)
    sessions = make(nrl.record(sim, snr=4, rng=rng), rng=rng, **options)
    decay = np.nan
    if make is rec.synthetic_photometry:
        sessions = [(rec.preprocess(x), events) for x, events in sessions]
        first = [x for x, _ in sessions[:3]], [events for _, events in sessions[:3]]
        decay = rec.encode(*first, "reward").kinetics.decay
    trials = pd.concat(rec.responses(*x, decay=0 if keeps_tails else None) for x in sessions)

    model = {"task": "cue_choice", "signals": SIGNALS, "readout": "rpe", "n_jobs": 1}
    scores = nrl.cross_validate(trials, **model).query("target != 'choices'")
    winner = scores.groupby("model")["score"].mean().idxmax()
    alpha = nrl.fit(trials, learner, **model).table["alpha"].mean()
    return winner == f"{learner}:rpe", alpha / TRUTHS[learner]["alpha"] - 1, decay / DECAY - 1


def spread(errors):
    return "" if np.isnan(errors).any() else f"{errors.min():+.0%} to {errors.max():+.0%}"


print("| Recording | True learner ranks first | Error of alpha | Error of the decay |")
print("|---|---|---|---|")
for kind, recipe in KINDS.items():
    found = [one_data_set(learner, *recipe) for learner in TRUTHS for _ in range(N_SETS)]
    wins, alpha, decay = np.transpose(found)
    cells = kind, f"{wins.sum():.0f} of {len(wins)}", spread(alpha), spread(decay)
    print(f"| {' | '.join(cells)} |", flush=True)
