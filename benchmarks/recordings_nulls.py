"""False positives at p ≤ 0.05 on synthetic signals that drift and carry no effect."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

import neurorl as nrl
from neurorl.recordings import permutation_test, regress

N_SETS = 1000
rng = np.random.default_rng(0)


def smooth_noise(keep, n_rows, length):
    noise = rng.normal(size=(n_rows, 300 + length))
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise)[:, 300:]


def against_values():
    """10 sessions of 200 trials; AR(1) noise of 0.98 plus as much white noise."""
    task = nrl.task("bandit", schedule="drifting")
    sim = nrl.simulate(task, "q_learning", {"alpha": 0.2}, n_sessions=10, rng=rng)
    trials = sim.steps.query("event == 'outcome'")[["session", "trial", "prediction"]]
    trials["y"] = smooth_noise(0.98, 10, 200).ravel() + rng.normal(size=2000)
    return {
        "Pearson's test": stats.pearsonr(trials["y"], trials["prediction"]).pvalue,
        "`permutation_test`": permutation_test(trials, "y", "prediction", rng=rng)["p"].item(),
    }


def over_time():
    """5 animals whose noise differs up to threefold; 100 times; 2 regressors."""
    trials = pd.DataFrame(rng.normal(size=(250, 2)), columns=["a", "b"])
    trials["subject"] = np.repeat(range(5), 50)
    traces = smooth_noise(0.9, 250, 100) * np.repeat(np.linspace(1, 3, 5), 50)[:, None]
    found = regress(trials, traces, ["a", "b"], n_resamples=499, rng=rng)
    return {
        "`regress`, any uncorrected time": found.summary["p"].min(),
        "`regress`, any adjusted time": found.summary["p_adjusted"].min(),
        "`regress`, any cluster": min(found.clusters["p_adjusted"], default=1),
    }


print(f"| Test | False positives in {N_SETS:,} data sets |\n|---|---|")
for study in (against_values, over_time):
    for name, p in pd.DataFrame([study() for _ in range(N_SETS)]).items():
        print(f"| {name} | {(p <= 0.05).mean():.1%} |", flush=True)
