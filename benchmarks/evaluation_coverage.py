"""How often nominal 95% intervals hold the true value, in 2,000 experiments a cell.

Each task has its own location and spread, and normal, log-normal or bimodal runs. With
NEURORL_REFERENCE_DATA a fourth population draws from real Atari scores, pooled over six agents.
"""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from neurorl import evaluation as ev

CALLS, AT_ONCE = 20, 100  # experiments go through one call as if they were algorithms
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "log-normal": lambda rng, size: rng.lognormal(0, 0.691, size) - np.exp(0.691**2 / 2),
    "bimodal": lambda rng, size: rng.normal(rng.choice([-0.9, 0.9], size), 0.45),
}


def populations(n_tasks, rng):
    """A large sample of runs x tasks stands for each population."""
    location, spread = rng.normal(1, 0.5, n_tasks), rng.uniform(0.1, 0.5, n_tasks)
    for draw in SHAPES.values():
        yield location + spread * draw(rng, (100_000, n_tasks))
    if folder := os.environ.get("NEURORL_REFERENCE_DATA"):
        atari = pd.read_csv(Path(folder, "data/dopamine_atari/scores.csv"))
        games = atari.pivot(index=["algorithm", "run"], columns="task", values="score").to_numpy()
        yield np.tile(games[:, rng.choice(games.shape[1], n_tasks, replace=False)], (4, 1))


def coverage(population, runs, rng):
    """`runs` has each task's number of runs."""
    truth = {"iqm": stats.trim_mean(population, 0.25, axis=None), "mean": population.mean()}
    task = np.tile(np.repeat(np.arange(len(runs)), runs), AT_ONCE)
    table = pd.DataFrame({"algorithm": np.repeat(np.arange(AT_ONCE), sum(runs)), "task": task})
    table["run"] = table.groupby(["algorithm", "task"]).cumcount()
    parts = []
    for _ in range(CALLS):
        drawn = population[rng.integers(len(population), size=len(task)), task]
        scores = ev.prepare(table.assign(score=drawn))
        for interval in ("stretched", "percentile"):
            found = ev.aggregate(scores, interval=interval, n_resamples=1000, rng=rng)
            parts.append(found.assign(interval=interval))
    found = pd.concat(parts, ignore_index=True)
    held = found["statistic"].map(truth).between(found["low"], found["high"])
    return 100 * held.groupby([found["statistic"], found["interval"]]).mean()


def main():
    warnings.simplefilter("ignore", ev.EvaluationWarning)
    rng, rows = np.random.default_rng(0), []
    cells = [(m, str(n), [n] * m) for m in (26, 5, 1) for n in (3, 5, 10)]
    shown = {
        "IQM, default": ("iqm", "stretched"),
        "IQM, percentile": ("iqm", "percentile"),
        "Mean, default": ("mean", "stretched"),
    }
    for n_tasks, label, runs in [*cells, (5, "3 to 10", [3, 4, 5, 7, 10])]:
        found = pd.DataFrame([coverage(x, runs, rng) for x in populations(n_tasks, rng)])
        ranges = {name: f"{found[x].min():.1f}-{found[x].max():.1f}" for name, x in shown.items()}
        rows.append({"Tasks": n_tasks, "Runs": label} | ranges)
    print(ev.to_markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
