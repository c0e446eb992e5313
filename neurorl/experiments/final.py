"""The runs that are scored and compared."""

from dataclasses import replace

import pandas as pd

from neurorl.experiments.experiment import Experiment
from neurorl.experiments.job import Job
from neurorl.experiments.outcome import Outcome
from neurorl.experiments.runner import Runner
from neurorl.experiments.stopping import new_test
from neurorl.experiments.tuning import Chosen

Finished = list[tuple[Job, Outcome]]


def final_runs(
    experiment: Experiment, chosen: Chosen, runner: Runner
) -> tuple[Finished, pd.DataFrame | None]:
    """Each learner has seeds of its own, since the tests take runs to be independent.

    Also gives AdaStop's decisions, if it was asked for.
    """
    design, jobs = experiment.design, []
    for entrant, arena in experiment.cells:
        within_runs = entrant.ranges and design.tuning and not design.tuning.searches
        values = None if within_runs else chosen[entrant.name, arena.name]
        purpose, runs = ("final", entrant.name), range(design.runs)
        jobs.append(Job(design, entrant, arena, purpose, values, runs, design.points))
    if design.adastop is None:
        return list(zip(jobs, runner.perform(jobs, "Runs"), strict=True)), None
    return _until_decided(experiment, jobs, design.adastop.batch, runner)


def _until_decided(
    experiment: Experiment, jobs: list[Job], n: int, runner: Runner
) -> tuple[Finished, pd.DataFrame]:
    tests = {x.name: new_test(experiment.design, experiment.entrants, x) for x in experiment.arenas}
    parts: list[list[Outcome]] = [[] for _ in jobs]
    for first in range(0, experiment.design.runs, n):
        wanted = {
            k: replace(job, runs=range(first, first + n))
            for k, job in enumerate(jobs)
            if job.entrant.name in tests[job.arena.name].needed
        }
        scores: dict[str, dict[str, object]] = {}
        outcomes = runner.perform(list(wanted.values()), "Runs")
        for (k, job), outcome in zip(wanted.items(), outcomes, strict=True):
            parts[k].append(outcome)
            scores.setdefault(job.arena.name, {})[job.entrant.name] = runner.scores(job, outcome)
        for task, batch in scores.items():
            tests[task].update(batch)
    finished = [
        (replace(job, runs=range(n * len(found))), Outcome.join(found))
        for job, found in zip(jobs, parts, strict=True)
    ]
    tables = {task: test.table for task, test in tests.items()}
    return finished, pd.concat(tables, names=["task"]).reset_index("task").reset_index(drop=True)
