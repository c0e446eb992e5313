"""How the score depends on each hyperparameter, with the others held."""

from typing import Any

import numpy as np
import pandas as pd

from neurorl import evaluation
from neurorl.experiments.config import Sensitivity
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.running import Job, Runner
from neurorl.experiments.tuning import Chosen

KEYS = ["algorithm", "task", "parameter"]


def sweep(
    experiment: Experiment, options: Sensitivity, held: Chosen, runner: Runner
) -> pd.DataFrame:
    """`algorithm, task, parameter, value, run, score, diverged`, on seeds of their own."""
    config, jobs, labels = experiment.config, [], []
    for algorithm, benchmark in experiment.cells:
        for name, span in algorithm.ranges.items():
            for x in sorted({algorithm.rounded(name, x) for x in span.levels(options.levels)}):
                values = held[algorithm.name, benchmark.name] | {name: x}
                purpose = "sensitivity", algorithm.name, name, repr(x)
                jobs.append(Job(config, algorithm, benchmark, purpose, values, range(options.runs)))
                labels.append([algorithm.name, benchmark.name, name, x])
    results = runner.perform(jobs, "Sensitivity")
    table = pd.DataFrame(labels, columns=[*KEYS, "value"])
    return (
        table.loc[table.index.repeat(options.runs)]
        .reset_index(drop=True)
        .assign(
            run=np.tile(np.arange(1, options.runs + 1), len(jobs)),
            score=np.concatenate([runner.scores(*x) for x in zip(jobs, results, strict=True)]),
            diverged=np.concatenate([result.diverged for result in results]),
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
        region: dict[str, Any] = {"best": values[best], "score": means[best]}
        region |= {"low": values[low + 1], "high": values[high - 1], "at_edge": best in (0, last)}
        rows.append(dict(zip(KEYS, names, strict=True)) | region)
    return pd.DataFrame(rows)
