"""How the score depends on each hyperparameter, with the others held."""

from typing import Any

import numpy as np
import pandas as pd

from neurorl import evaluation
from neurorl.experiments.design import Sensitivity
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.job import Job
from neurorl.experiments.runner import Runner
from neurorl.experiments.tuning import Chosen

KEYS = ["algorithm", "task", "parameter"]


def sweep(experiment: Experiment, plan: Sensitivity, held: Chosen, runner: Runner) -> pd.DataFrame:
    """`algorithm, task, parameter, value, run, score, diverged`, on seeds of their own."""
    design, jobs, labels = experiment.design, [], []
    for entrant, arena in experiment.cells:
        for name, span in entrant.ranges.items():
            for x in sorted({entrant.rounded(name, x) for x in span.levels(plan.levels)}):
                values = held[entrant.name, arena.name] | {name: x}
                purpose = "sensitivity", entrant.name, name, repr(x)
                jobs.append(Job(design, entrant, arena, purpose, values, range(plan.runs)))
                labels.append([entrant.name, arena.name, name, x])
    outcomes = runner.perform(jobs, "Sensitivity")
    table = pd.DataFrame(labels, columns=[*KEYS, "value"])
    return (
        table.loc[table.index.repeat(plan.runs)]
        .reset_index(drop=True)
        .assign(
            run=np.tile(np.arange(1, plan.runs + 1), len(jobs)),
            score=np.concatenate([runner.scores(*x) for x in zip(jobs, outcomes, strict=True)]),
            diverged=np.concatenate([outcome.diverged for outcome in outcomes]),
        )
    )


def regions(sweeps: pd.DataFrame, alpha: float = 0.05) -> pd.DataFrame:
    """For each curve: its `best` value, whether that is `at_edge`, and the unbroken stretch around
    it, from `low` to `high`, that Welch's test cannot tell from the best."""
    rows = []
    for names, curve in sweeps.groupby(KEYS, sort=False):
        table = curve.pivot(index="value", columns="run", values="score")
        values, runs = table.index, table.to_numpy()
        means, last = runs.mean(axis=1), len(runs) - 1
        best = max(range(len(runs)), key=lambda k: (means[k], -abs(k - last / 2)))
        p = evaluation.two_sample(runs, np.broadcast_to(runs[best], runs.shape)).p
        worse = np.flatnonzero(p < alpha)
        low, high = worse[worse < best].max(initial=-1), worse[worse > best].min(initial=last + 1)
        found: dict[str, Any] = {"best": values[best], "score": means[best]}
        found |= {"low": values[low + 1], "high": values[high - 1], "at_edge": best in (0, last)}
        rows.append(dict(zip(KEYS, names, strict=True)) | found)
    return pd.DataFrame(rows)
