"""Search each learner's ranges on each task, through Optuna.

Every competitor gets the same number of trials, or the same time, on the same seeds. None of those
seeds is used for the final scores.
"""

from collections import defaultdict
from itertools import cycle, islice
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import import_extra
from neurorl.experiments.algorithm import Algorithm, Values, grid
from neurorl.experiments.benchmark_task import BenchmarkTask
from neurorl.experiments.config import ExperimentConfig, Tuning
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.outside import Outside
from neurorl.experiments.running import Job, Runner
from neurorl.experiments.seeds import derive
from neurorl.experiments.training import RunResult

Chosen = dict[tuple[str, str], dict[str, float]]  # by the names of the learner and the task


def tune(experiment: Experiment, tuning: Tuning, runner: Runner) -> tuple[Chosen, pd.DataFrame]:
    """The best values, and a table of every trial."""
    optuna = import_extra("optuna", "tune")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        config = experiment.config
        searches = [_Search(config, tuning, *cell) for cell in experiment.cells if cell[0].ranges]
        # A Bayesian trial depends on those before it, and with a budget in time so does whether
        # there is another. Then only the searches run side by side.
        wave = 1 if tuning.method == "bayesian" or tuning.seconds else tuning.trials
        while unfinished := [search for search in searches if not search.is_over]:
            asked = [(search, *search.ask()) for search in unfinished for _ in range(wave)]
            results = runner.perform([job for *_, job in asked], "Tuning")
            for (search, trial, job), result in zip(asked, results, strict=True):
                search.tell(trial, job, runner.scores(job, result).mean(), result)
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
        self.config, self.tuning = config, tuning
        self.algorithm, self.benchmark = algorithm, benchmark
        self.rows: list[dict[str, Any]] = []
        self.tried: list[tuple[Values, float, bool]] = []  # the score, and whether a run failed
        self.seconds = 0.0
        seed = derive(config.seed, "search", benchmark.name) >> 32
        if tuning.method == "bayesian":
            n_random = min(10, max(3, tuning.most_trials // 3))
            sampler = optuna.samplers.TPESampler(n_startup_trials=n_random, seed=seed)
        else:
            sampler = optuna.samplers.RandomSampler(seed=seed)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        start = algorithm.start(benchmark.task)
        self.study.enqueue_trial({k: algorithm.ranges[k].place(x) for k, x in start.items()})
        if tuning.method == "grid":  # one that is smaller than the budget goes round again
            for places in islice(cycle(grid(algorithm, tuning.trials - 1)), tuning.trials - 1):
                self.study.enqueue_trial(places)

    @property
    def is_out_of_time(self) -> bool:
        return self.tuning.seconds is not None and self.seconds > self.tuning.seconds

    @property
    def is_over(self) -> bool:
        return self.is_out_of_time or len(self.rows) == self.tuning.most_trials

    def ask(self) -> tuple[Any, Job]:
        trial, places = self.study.ask(), {}
        for name, span in sorted(self.algorithm.ranges.items()):
            if span.labels:
                places[name] = trial.suggest_categorical(name, [*map(span.place, span.listed)])
            else:
                places[name] = trial.suggest_float(name, 0, 1)
        purpose, runs = ("tuning", trial.number), range(self.tuning.runs)
        values = self.algorithm.at(places)
        return trial, Job(self.config, self.algorithm, self.benchmark, purpose, values, runs)

    def tell(self, trial: Any, job: Job, score: float, result: RunResult) -> None:
        """A trial that ends after the time is up does not count, unless it is the first."""
        self.seconds += result.seconds.sum()
        if self.is_out_of_time and self.rows:
            return
        self.study.tell(trial, score)
        self.tried.append((job.values or {}, score, any(result.failure)))
        row: dict[str, Any] = {"algorithm": self.algorithm.name, "task": self.benchmark.name}
        row |= {"trial": trial.number + 1, "score": score, "n_diverged": result.diverged.sum()}
        if isinstance(self.algorithm, Outside):
            row["failed"] = np.count_nonzero(result.failure)
        if self.tuning.seconds:
            row["seconds"] = result.seconds.sum()
        self.rows.append(row | self.algorithm.shown(job.values or {}))

    def best(self) -> dict[str, float]:
        """By the mean over the trials of a setting. A tie goes to the one that was tried first.

        A setting under which a run failed comes after all the others.
        """
        names, scores, failed = list(self.algorithm.ranges), defaultdict(list), set()
        for values, score, has_failed in self.tried:
            setting = tuple(values[name] for name in names)
            scores[setting].append(score)
            if has_failed:
                failed.add(setting)
        best = max(scores, key=lambda setting: (setting not in failed, fmean(scores[setting])))
        return dict(zip(names, best, strict=True))
