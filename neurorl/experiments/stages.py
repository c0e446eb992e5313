"""An experiment from start to finish: baselines, tuning, sensitivity, and the final runs."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing
from neurorl._isolation import stop_idle
from neurorl.engine.agent import Agent
from neurorl.engine.environment import Environment
from neurorl.engine.fourier import FEATURE_SETTINGS, MOST_COUPLED
from neurorl.engine.model import Model
from neurorl.experiments import results
from neurorl.experiments.algorithm import Rule
from neurorl.experiments.chance import baselines_table
from neurorl.experiments.experiment import Experiment, new_test
from neurorl.experiments.results import ExperimentTables, Finished
from neurorl.experiments.running import Job, Runner
from neurorl.experiments.sensitivity import regions, sample, sweep
from neurorl.experiments.store import Store
from neurorl.experiments.training import RunResult
from neurorl.experiments.tuning import Chosen, tune
from neurorl.tasks.gym import Unplayable


def run_stages(
    experiment: Experiment, n_jobs: int | None, progress: Path | None, overwrite: bool
) -> ExperimentTables:
    stop_idle()  # one that was started earlier has the folder and import path of that time
    try:
        return _run_stages(experiment, n_jobs, progress, overwrite)
    finally:
        stop_idle()


def _run_stages(
    experiment: Experiment, n_jobs: int | None, progress: Path | None, overwrite: bool
) -> ExperimentTables:
    config = experiment.config
    chosen = {(x.name, y.name): x.start(y.task) for x, y in experiment.cells}
    cautions = _compile(experiment, chosen)
    store = Store(progress, experiment, overwrite)
    runner = Runner(store, n_jobs, floors={})
    baselines = baselines_table(experiment, runner)
    runner.floors.update(zip(baselines["task"], baselines["random"], strict=True))
    trials = sweeps = best_regions = None
    if config.tuning and config.tuning.searches:
        best, trials = tune(experiment, config.tuning, runner)
        chosen |= best
    if config.sensitivity and config.sensitivity.method == "sample":
        sweeps = sample(experiment, config.sensitivity, runner)
    elif config.sensitivity:
        sweeps = sweep(experiment, config.sensitivity, chosen, runner)
        best_regions = regions(sweeps)
    finished, decisions = final_runs(experiment, chosen, runner)
    store.confirm()
    if store.n_reused:
        logging.getLogger("neurorl").info("Reused %d runs from %s", store.n_reused, progress)
    return ExperimentTables(
        experiment,
        results.runs_table(finished, runner),
        results.curves_by_task(finished, runner),
        baselines,
        results.settings_table(finished),
        trials,
        sweeps,
        best_regions,
        results.schedules_table(finished),
        decisions,
        cautions,
    )


def _compile(experiment: Experiment, values: Chosen) -> list[str]:
    """Before any work, so that a rule that cannot compile costs none. Gives their cautions."""
    cautions = []
    for benchmark in experiment.benchmarks:
        if not isinstance(benchmark.task, Unplayable):
            Environment(benchmark.task, drawing=True)
    for algorithm, benchmark in experiment.cells:
        if not isinstance(algorithm, Rule):
            continue
        model = algorithm.model(benchmark.task, values[algorithm.name, benchmark.name])
        Agent(model)
        notes = model.learner.cautions(benchmark.task, None) + _about_features(algorithm, model)
        cautions += [f"{algorithm.name} on {benchmark.name}: {note}" for note in notes]
    return cautions


def _about_features(algorithm: Rule, model: Model) -> list[str]:
    basis, notes = model.task.basis, []
    asked = {*algorithm.settings, *algorithm.ranges} - {*model.learner.settings}
    if basis is None and (unused := sorted(asked & {*FEATURE_SETTINGS})):
        notes.append(f"Its states are discrete, so there is no use for {listing(unused)}.")
    if basis and basis.order < model.learner.feature_settings["order"]:
        notes.append(
            f"To stay within {MOST_COUPLED:,} features, the dimensions are coupled only up to "
            f"order {basis.order}."
        )
    if basis and not np.isfinite(model.task.bounds).all():
        notes.append(
            "Some observations have no bounds, so the features see x / (1 + |x|). If their usual "
            "size is far from 1, give the task low and high."
        )
    return notes


def final_runs(
    experiment: Experiment, chosen: Chosen, runner: Runner
) -> tuple[Finished, pd.DataFrame | None]:
    """Each learner has seeds of its own, since the tests take runs to be independent.

    Also gives AdaStop's decisions, if it was asked for.
    """
    config, jobs = experiment.config, []
    for algorithm, benchmark in experiment.cells:
        within_runs = algorithm.ranges and config.tuning and not config.tuning.searches
        values = None if within_runs else chosen[algorithm.name, benchmark.name]
        purpose, runs = ("final", algorithm.name), range(config.runs)
        jobs.append(Job(config, algorithm, benchmark, purpose, values, runs, config.points))
    if config.adastop is None:
        return list(zip(jobs, runner.perform(jobs, "Runs"), strict=True)), None
    return _until_decided(experiment, jobs, config.adastop.batch, runner)


def _until_decided(
    experiment: Experiment, jobs: list[Job], n: int, runner: Runner
) -> tuple[Finished, pd.DataFrame]:
    tests = {
        x.name: new_test(experiment.config, experiment.algorithms, x) for x in experiment.benchmarks
    }
    parts: list[list[RunResult]] = [[] for _ in jobs]
    for first in range(0, experiment.config.runs, n):
        wanted = {
            k: replace(job, runs=range(first, first + n))
            for k, job in enumerate(jobs)
            if job.algorithm.name in tests[job.benchmark.name].needed
        }
        scores: dict[str, dict[Label, np.ndarray]] = {}
        done = runner.perform(list(wanted.values()), "Runs")
        for (k, job), result in zip(wanted.items(), done, strict=True):
            parts[k].append(result)
            scores.setdefault(job.benchmark.name, {})[job.algorithm.name] = runner.scores(
                job, result
            )
        for task, batch in scores.items():
            tests[task].update(batch)
    finished = [
        (replace(job, runs=range(n * len(batches))), RunResult.join(batches))
        for job, batches in zip(jobs, parts, strict=True)
    ]
    tables = {task: test.table for task, test in tests.items()}
    return finished, pd.concat(tables, names=["task"]).reset_index("task").reset_index(drop=True)
