"""How the score depends on each hyperparameter, with the others held or drawn."""

from typing import Any

import numpy as np
import pandas as pd

from neurorl import evaluation
from neurorl.experiments.config import Sensitivity
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.running import Job, Runner
from neurorl.experiments.seeds import derive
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
                labels.append([algorithm.name, benchmark.name, name, span.shown(x)])
    results = runner.perform(jobs, "Sensitivity")
    table = pd.DataFrame(labels, columns=[*KEYS, "value"])
    return (
        table.loc[table.index.repeat(options.runs)]
        .reset_index(drop=True)
        .assign(
            run=np.tile(np.arange(1, options.runs + 1), len(jobs)),
            score=np.concatenate([runner.scores(*x) for x in zip(jobs, results, strict=True)]),
            diverged=np.concatenate([result.diverged for result in results]),
            **_failures(experiment, np.concatenate([result.failure != "" for result in results])),
        )
    )


def _failures(experiment: Experiment, failed: Any) -> dict[str, Any]:
    return {"failed": failed} if experiment.has_outside else {}


def sample(experiment: Experiment, options: Sensitivity, runner: Runner) -> pd.DataFrame:
    """`algorithm, task, parameter, value, setting, score, diverged`, over whole settings.

    Every range is drawn anew for each setting, so the spread at one value shows how much the others
    matter there. `score` is a setting's mean, and `diverged` counts its runs.
    """
    config, jobs, rows = experiment.config, [], []
    for algorithm, benchmark in experiment.cells:
        for k in range(options.samples if algorithm.ranges else 0):
            purpose = "sensitivity", algorithm.name, k
            places = {x: derive(config.seed, *purpose, x) / 2**64 for x in algorithm.ranges}
            values = algorithm.at(places)
            jobs.append(Job(config, algorithm, benchmark, purpose, values, range(options.runs)))
    for job, result in zip(jobs, runner.perform(jobs, "Sensitivity"), strict=True):
        outcome = {"setting": int(job.purpose[-1]) + 1, "score": runner.scores(job, result).mean()}
        outcome["diverged"] = result.diverged.sum()
        outcome |= _failures(experiment, np.count_nonzero(result.failure))
        for name, x in job.algorithm.shown(job.values or {}).items():
            labels = job.algorithm.name, job.benchmark.name, name, x
            rows.append(dict(zip([*KEYS, "value"], labels, strict=True)) | outcome)
    return pd.DataFrame(rows)


def regions(sweeps: pd.DataFrame, alpha: float = 0.05) -> pd.DataFrame:
    """For each curve: its `best` value, whether that is `at_edge`, and the unbroken stretch around
    it, from `low` to `high`, that Welch's test cannot tell from the best. Labels have no order, and
    so no stretch and no edge."""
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
        if isinstance(values[0], str):
            region |= {"low": np.nan, "high": np.nan, "at_edge": False}
        rows.append(dict(zip(KEYS, names, strict=True)) | region)
    return pd.DataFrame(rows)
