"""Search each learner's ranges on each task, through Optuna.

Every competitor gets the same number of trials and runs, on the same seeds. None of those seeds is
used for the final scores.
"""

from collections import defaultdict
from itertools import cycle, islice
from statistics import fmean
from typing import Any

import pandas as pd

from neurorl._checks import import_extra
from neurorl.experiments.algorithm import Algorithm, grid
from neurorl.experiments.benchmark_task import BenchmarkTask
from neurorl.experiments.config import ExperimentConfig, Tuning
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.running import Job, Runner
from neurorl.experiments.seeds import derive

Chosen = dict[tuple[str, str], dict[str, float]]  # by the names of the learner and the task


def tune(experiment: Experiment, tuning: Tuning, runner: Runner) -> tuple[Chosen, pd.DataFrame]:
    """The best values, and a table of every trial."""
    optuna = import_extra("optuna", "tune")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        config = experiment.config
        searches = [_Search(config, tuning, *cell) for cell in experiment.cells if cell[0].ranges]
        # A Bayesian trial depends on those before it, so only the searches run side by side.
        wave = 1 if tuning.method == "bayesian" else tuning.trials
        for _ in range(tuning.trials // wave):
            asked = [(search, *search.ask()) for search in searches for _ in range(wave)]
            results = runner.perform([job for *_, job in asked], "Tuning")
            for (search, trial, job), result in zip(asked, results, strict=True):
                search.tell(trial, job, runner.scores(job, result).mean(), result.diverged.sum())
    finally:
        optuna.logging.set_verbosity(verbosity)
    chosen = {(x.algorithm.name, x.benchmark.name): x.best() for x in searches}
    return chosen, pd.DataFrame([row for search in searches for row in search.rows])


class _Search:
    def __init__(
        self,
        config: ExperimentConfig,
        tuning: Tuning,
        algorithm: Algorithm,
        benchmark: BenchmarkTask,
    ) -> None:
        optuna = import_extra("optuna", "tune")
        self.config, self.runs, self.algorithm, self.benchmark = (
            config,
            tuning.runs,
            algorithm,
            benchmark,
        )
        self.rows: list[dict[str, Any]] = []
        seed = derive(config.seed, "search", benchmark.name) >> 32
        if tuning.method == "bayesian":
            n_random = min(10, max(3, tuning.trials // 3))
            sampler = optuna.samplers.TPESampler(n_startup_trials=n_random, seed=seed)
        else:
            sampler = optuna.samplers.RandomSampler(seed=seed)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        start = algorithm.start(benchmark.task)
        self.study.enqueue_trial({k: algorithm.ranges[k].place(x) for k, x in start.items()})
        if tuning.method == "grid":  # one that is smaller than the budget goes round again
            for places in islice(cycle(grid(algorithm, tuning.trials - 1)), tuning.trials - 1):
                self.study.enqueue_trial(places)

    def ask(self) -> tuple[Any, Job]:
        trial = self.study.ask()
        values = self.algorithm.at(
            {k: trial.suggest_float(k, 0, 1) for k in sorted(self.algorithm.ranges)}
        )
        purpose = "tuning", trial.number
        return trial, Job(
            self.config, self.algorithm, self.benchmark, purpose, values, range(self.runs)
        )

    def tell(self, trial: Any, job: Job, score: float, n_diverged: int) -> None:
        self.study.tell(trial, score)
        names = {
            "algorithm": self.algorithm.name,
            "task": self.benchmark.name,
            "trial": trial.number + 1,
        }
        self.rows.append({**names, "score": score, "n_diverged": n_diverged, **(job.values or {})})

    def best(self) -> dict[str, float]:
        """By the mean over the trials of a setting. A tie goes to the one that was tried first."""
        names, scores = list(self.algorithm.ranges), defaultdict(list)
        for row in self.rows:
            scores[tuple(row[name] for name in names)].append(row["score"])
        return dict(zip(names, max(scores, key=lambda key: fmean(scores[key])), strict=True))
