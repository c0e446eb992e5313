"""Is the true theory found in synthetic raw photometry of contingency degradation?

    python benchmarks/theories_recovery.py [--trace] [--studies N] [--first K] [TRUE_THEORY ...]

Each study has 8 mice with 10 sessions of about an hour. Uncued rewards begin in the sixth. The
error at every tick goes through a sensor, with bleaching, motion and noise. Then come the calls
behind `neurorl extract --task events` and `neurorl fit --task events`, with their defaults.
With --trace, the two kinds of TD are compared on the whole trace at 5 Hz, by their errors.
"""

import argparse
import time
from itertools import product

import numpy as np
import pandas as pd

import neurorl as nrl

N_MICE, N_SESSIONS, N_TRIALS = 8, 10, 200
TASK = nrl.task("events", design="degradation")
PUBLISHED = {
    "anccr": {"timescale": 52.0, "alpha": 0.02},
    "td_context": {"alpha": 0.1, "tau": 2.6},
    "td_csc": {"alpha": 0.1, "tau": 2.6},
}


def extracted(theory, rng, trace):
    """One study's table, and its mice's parameters, which are the published ones ± about 20%."""
    params = {k: x * rng.lognormal(0, 0.2, N_MICE) for k, x in PUBLISHED[theory].items()}
    sizes = {"n_subjects": N_MICE, "n_sessions": N_SESSIONS, "n_trials": N_TRIALS}
    sim = nrl.simulate(TASK, theory, params, **sizes, rng=rng)
    steps = nrl.replay(sim.trials, theory, params, task=nrl.task("events", every_tick=True))
    table = steps[["subject", "session", "time", "event", "reward"]].assign(da_all=steps["rpe"])
    responses = []
    for _, mouse in table.groupby("subject"):
        for raw, events in nrl.recordings.synthetic_photometry(mouse, rng=rng):
            cleaned = nrl.recordings.preprocess(raw, scale="dff")
            if trace:
                responses.append(nrl.recordings.with_trace(cleaned, events, step=0.2))
            else:
                responses.append(nrl.recordings.event_responses(cleaned, events))
    return pd.concat(responses, ignore_index=True), params


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trace", action="store_true")
parser.add_argument("--studies", type=int, default=10)
parser.add_argument("--first", type=int, default=1, help="to go on from an earlier run")
parser.add_argument("theories", nargs="*")
given, began = parser.parse_args(), time.process_time()
learners, options = list(PUBLISHED), {"signals": {"da_all": "all"}}
if given.trace:
    learners, options = ["td_context", "td_csc"], {"signals": {"dff": "trace"}, "readout": "rpe"}

rows = []
numbers = range(given.first, given.first + given.studies)
for number, theory in product(numbers, given.theories or learners):
    rng = np.random.default_rng([number, list(PUBLISHED).index(theory)])
    table, truth = extracted(theory, rng, given.trace)
    found = nrl.analyse(table, learners, task="events", **options)
    best, fitted = found.conclusions["best"][0], found.fits[f"{theory}:rpe"].table
    ratios = {f"{k} / true": (fitted[k] / x).median() for k, x in truth.items()}
    rows.append({"true": theory, "among the best": theory in best, "alone": best == [theory]})
    rows[-1] |= ratios | {"verdict's alpha": found.conclusions["alpha"][0]}
    spent = time.process_time() - began
    print(f"{theory}, study {number}: {best}, {pd.Series(ratios).round(2).to_dict()}", end=" ")
    print(f"({spent:.0f} CPU s)", flush=True)
print(pd.DataFrame(rows).groupby("true").mean().round(3).to_string())
