"""Is the true theory found in synthetic raw photometry of contingency degradation?

    python benchmarks/theories_recovery.py [N_STUDIES [TRUE_THEORY ...]]

Each study has 8 mice with 10 sessions of about an hour. Uncued rewards begin in the sixth. The
error at every tick goes through a sensor, with bleaching, motion and noise. Then come the calls
behind `neurorl extract --task events` and `neurorl fit --task events`, with their defaults.
"""

import sys
import time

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


def extracted(theory, rng):
    """The responses of one study, whose mice differ from the published values by about 20%."""
    params = {k: x * rng.lognormal(0, 0.2, N_MICE) for k, x in PUBLISHED[theory].items()}
    sizes = {"n_subjects": N_MICE, "n_sessions": N_SESSIONS, "n_trials": N_TRIALS}
    sim = nrl.simulate(TASK, theory, params, **sizes, rng=rng)
    steps = nrl.replay(sim.trials, theory, params, task=nrl.task("events", every_tick=True))
    table = steps[["subject", "session", "time", "event", "reward"]].assign(da_all=steps["rpe"])
    responses = []
    for _, mouse in table.groupby("subject"):
        for raw, events in nrl.recordings.synthetic_photometry(mouse, rng=rng):
            cleaned = nrl.recordings.preprocess(raw, scale="dff")
            responses.append(nrl.recordings.event_responses(cleaned, events))
    return pd.concat(responses, ignore_index=True)


if __name__ == "__main__":
    n_studies, began = int(sys.argv[1]) if len(sys.argv) > 1 else 10, time.process_time()
    for theory in sys.argv[2:] or PUBLISHED:
        best = []
        for seed in range(n_studies):
            table = extracted(theory, np.random.default_rng(seed))
            found = nrl.analyse(table, list(PUBLISHED), task="events", signals={"da_all": "all"})
            best.append(found.conclusions["best"][0])
            print(f"  seed {seed}: {best[-1]} ({time.process_time() - began:.0f} s)", flush=True)
        among, alone = sum(theory in x for x in best), sum(x == [theory] for x in best)
        print(f"{theory}: among the best in {among} of {n_studies} studies, and alone in {alone}")
