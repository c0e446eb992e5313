"""How often nominal 95% intervals hold the true value.

Each task has its own location and spread, and normal, log-normal or bimodal runs. With
NEURORL_REFERENCE_DATA a fourth shape draws from real Atari scores, pooled over six agents. Coverage
depends on how the tasks lie, so the first table averages over 20 sets of tasks (2,000 experiments a
shape); ranges are over the shapes. The second takes each set alone (1,000 experiments).
"""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from neurorl import evaluation as ev

AT_ONCE = 100  # experiments go through one call as if they were algorithms
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "log-normal": lambda rng, size: rng.lognormal(0, 0.691, size) - np.exp(0.691**2 / 2),
    "bimodal": lambda rng, size: rng.normal(rng.choice([-0.9, 0.9], size), 0.45),
}


def populations(n_tasks, rng):
    """A large sample of runs x tasks stands for each population."""
    location, spread = rng.normal(1, 0.5, n_tasks), rng.uniform(0.1, 0.5, n_tasks)
    for draw in SHAPES.values():
        yield location + spread * draw(rng, (20_000, n_tasks))
    if folder := os.environ.get("NEURORL_REFERENCE_DATA"):
        atari = pd.read_csv(Path(folder, "data/dopamine_atari/scores.csv"))
        games = atari.pivot(index=["algorithm", "run"], columns="task", values="score").to_numpy()
        yield np.tile(games[:, rng.choice(games.shape[1], n_tasks, replace=False)], (4, 1))


def coverage(population, runs, rng, calls=1, intervals=("stretched", "percentile")):
    """`runs` has each task's number of runs."""
    truth = {"iqm": stats.trim_mean(population, 0.25, axis=None), "mean": population.mean()}
    task = np.tile(np.repeat(np.arange(len(runs)), runs), AT_ONCE)
    table = pd.DataFrame({"algorithm": np.repeat(np.arange(AT_ONCE), sum(runs)), "task": task})
    table["run"] = table.groupby(["algorithm", "task"]).cumcount()
    parts = []
    for _ in range(calls):
        drawn = population[rng.integers(len(population), size=len(task)), task]
        scores = ev.prepare(table.assign(score=drawn))
        for interval in intervals:
            found = ev.aggregate(scores, interval=interval, n_resamples=1000, rng=rng)
            parts.append(found.assign(interval=interval))
    found = pd.concat(parts, ignore_index=True)
    held = found["statistic"].map(truth).between(found["low"], found["high"])
    return 100 * held.groupby([found["statistic"], found["interval"]]).mean()


def on_average(rng):
    rows = []
    cells = [(m, str(n), [n] * m) for m in (26, 5, 1) for n in (3, 5, 10)]
    shown = {
        "IQM, percentile": ("iqm", "percentile"),
        "Mean, default": ("mean", "stretched"),
    }
    for n_tasks, label, runs in [*cells, (5, "3 to 10", [3, 4, 5, 7, 10])]:
        sets = [
            pd.DataFrame([coverage(x, runs, rng) for x in populations(n_tasks, rng)])
            for _ in range(20)
        ]
        found = sum(sets) / len(sets)
        ranges = {name: f"{found[x].min():.1f}-{found[x].max():.1f}" for name, x in shown.items()}
        each = zip([*SHAPES, "Atari"], found["iqm", "stretched"], strict=False)
        default = {f"IQM, {shape}": f"{held:.1f}" for shape, held in each}
        rows.append({"Tasks": n_tasks, "Runs": label} | default | ranges)
    return pd.DataFrame(rows)


def set_by_set(rng):
    rows = []
    for n_tasks, n_runs in (5, 3), (5, 5), (26, 3):
        sets = (x for _ in range(8) for x in populations(n_tasks, rng))
        found = np.array(
            [coverage(x, [n_runs] * n_tasks, rng, 10, ["stretched"])["iqm"].item() for x in sets]
        )
        rows.append((n_tasks, n_runs, f"{(found < 93).sum()} of {len(found)}", found.min()))
    return pd.DataFrame(
        rows, columns=["Tasks", "Runs", "Sets with IQM coverage under 93", "Lowest"]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ev.EvaluationWarning)
    for study in (on_average, set_by_set):
        print(ev.to_markdown(study(np.random.default_rng(0))))
