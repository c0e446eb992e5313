"""CPU time of the evaluation layer beside rliable, on one core, and its memory.

NEURORL_REFERENCE_DATA names the folder with the Atari scores. NEURORL_RLIABLE_PYTHON names a Python
with `rliable` and `pandas<3`, which takes two minutes; without it the peer's columns are empty.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import cpu_seconds

THRESHOLDS = np.linspace(0, 8, 81)
AGGREGATES = "Atari: four aggregates, 50,000 resamples"
PROFILES = "Atari: profiles, 2,000 resamples x 81 thresholds"
IMPROVEMENT = "Atari: improvement, one pair, 2,000 resamples"


def seconds(job, repeats):
    return float(np.median([cpu_seconds(job) for _ in range(repeats)]))


def peer_job(atari, name):
    from rliable import library, metrics

    arrays = {
        agent: rows.pivot(index="run", columns="task", values="score").to_numpy()
        for agent, rows in atari.groupby("algorithm")
    }
    four = [getattr(metrics, f"aggregate_{x}") for x in ("iqm", "mean", "median", "optimality_gap")]
    pair = {"pair": (arrays["Rainbow"], arrays["IQN"])}
    return {
        AGGREGATES: lambda: library.get_interval_estimates(
            arrays, lambda x: np.array([f(x) for f in four]), reps=50_000
        ),
        PROFILES: lambda: library.create_performance_profile(arrays, THRESHOLDS, reps=2000),
        IMPROVEMENT: lambda: library.get_interval_estimates(
            pair, metrics.probability_of_improvement, reps=2000
        ),
    }[name]


def peer_seconds(name):
    python = os.environ.get("NEURORL_RLIABLE_PYTHON")
    if not python or name not in (AGGREGATES, PROFILES, IMPROVEMENT):
        return np.nan
    return float(subprocess.check_output([python, __file__, name]))


def synthetic(n_algorithms, n_tasks, n_runs):
    rng = np.random.default_rng(0)
    means = rng.normal(0.2 * np.arange(n_algorithms)[:, None], 0.5, (n_algorithms, n_tasks))
    return {f"a{k}": rng.normal(row, 1, (n_runs, n_tasks)) for k, row in enumerate(means)}


def main(atari):
    import neurorl as nrl
    from neurorl import evaluation as ev

    warnings.simplefilter("ignore", ev.EvaluationWarning)
    large, tenth, small = synthetic(11, 15, 1000), synthetic(11, 15, 100), synthetic(4, 1, 50)
    nrl.compare(synthetic(2, 2, 5))  # imports
    jobs = {
        AGGREGATES: lambda: ev.aggregate(atari, n_resamples=50_000),
        PROFILES: lambda: ev.performance_profile(atari, THRESHOLDS),
        IMPROVEMENT: lambda: ev.probability_of_improvement(atari, [("Rainbow", "IQN")]),
        "Atari: all of compare": lambda: nrl.compare(atari),
    }
    jobs = {} if atari is None else jobs
    jobs |= {
        "PBP, 11 algorithms x 15 tasks x 1,000 runs": lambda: ev.performance_percentiles(large),
        "compare, 11 x 15 x 100 runs": lambda: nrl.compare(tenth, n_resamples=2000),
        "compare, 11 x 15 x 1,000 runs": lambda: nrl.compare(large, n_resamples=2000),
        "AdaStop, 4 algorithms, batches of 10": lambda: ev.adastop(small, n=10),
    }
    rows = []
    for name, job in jobs.items():
        ours, theirs = seconds(job, 5 if name.startswith("Atari") else 1), peer_seconds(name)
        rows.append((name, ours, theirs, f"{theirs / ours:,.0f}x" if theirs > 0 else ""))
    print(ev.to_markdown(pd.DataFrame(rows, columns=["CPU s", "neurorl", "rliable", "Ratio"]), 3))

    rows, scores = [], ev.prepare(synthetic(6, 55, 5))
    for n_resamples in (2000, 20_000, 200_000):
        tracemalloc.start()
        ev.aggregate(scores, n_resamples=n_resamples)
        peak, kept = tracemalloc.get_traced_memory()[1] / 1e6, 6 * 4 * 8 * n_resamples / 1e6
        tracemalloc.stop()
        rows.append((f"{n_resamples:,}", peak, kept, peak - kept))
    columns = ["Resamples, 6 x 55 x 5", "Peak MB", "Statistics kept", "The rest"]
    print(ev.to_markdown(pd.DataFrame(rows, columns=columns), 2))


if __name__ == "__main__":
    folder = os.environ.get("NEURORL_REFERENCE_DATA")
    atari = pd.read_csv(Path(folder, "data/dopamine_atari/scores.csv")) if folder else None
    if sys.argv[1:]:  # in the peer's Python
        print(seconds(peer_job(atari, sys.argv[1]), 1))
    else:
        main(atari)
