"""Search each learner's ranges on each task, through Optuna.

Every competitor gets the same number of trials and runs, on the same seeds. None of those seeds is
used for the final scores.
"""

from collections import defaultdict
from itertools import cycle, islice
from statistics import fmean
from typing import Any

import pandas as pd

from neurorl.experiments.arena import Arena
from neurorl.experiments.design import Design, Tuning
from neurorl.experiments.entrant import Entrant
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.grid import grid
from neurorl.experiments.job import Job
from neurorl.experiments.runner import Runner
from neurorl.experiments.seeds import derive
from neurorl.schema.extras import import_extra

Chosen = dict[tuple[str, str], dict[str, float]]  # by the names of the learner and the task


def tune(experiment: Experiment, tuning: Tuning, runner: Runner) -> tuple[Chosen, pd.DataFrame]:
    """The best values, and a table of every trial."""
    optuna = import_extra("optuna", "tune")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        design = experiment.design
        searches = [_Search(design, tuning, *cell) for cell in experiment.cells if cell[0].ranges]
        # A Bayesian trial depends on those before it, so only the searches run side by side.
        wave = 1 if tuning.method == "bayesian" else tuning.trials
        for _ in range(tuning.trials // wave):
            asked = [(search, *search.ask()) for search in searches for _ in range(wave)]
            outcomes = runner.perform([job for *_, job in asked], "Tuning")
            for (search, trial, job), outcome in zip(asked, outcomes, strict=True):
                search.tell(trial, job, runner.scores(job, outcome).mean(), outcome.diverged.sum())
    finally:
        optuna.logging.set_verbosity(verbosity)
    chosen = {(x.entrant.name, x.arena.name): x.best() for x in searches}
    return chosen, pd.DataFrame([row for search in searches for row in search.rows])


class _Search:
    def __init__(self, design: Design, tuning: Tuning, entrant: Entrant, arena: Arena) -> None:
        optuna = import_extra("optuna", "tune")
        self.design, self.runs, self.entrant, self.arena = design, tuning.runs, entrant, arena
        self.rows: list[dict[str, Any]] = []
        seed = derive(design.seed, "search", arena.name) >> 32
        if tuning.method == "bayesian":
            n_random = min(10, max(3, tuning.trials // 3))
            sampler = optuna.samplers.TPESampler(n_startup_trials=n_random, seed=seed)
        else:
            sampler = optuna.samplers.RandomSampler(seed=seed)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        start = entrant.start(arena.task)
        self.study.enqueue_trial({k: entrant.ranges[k].place(x) for k, x in start.items()})
        if tuning.method == "grid":  # one that is smaller than the budget goes round again
            for places in islice(cycle(grid(entrant, tuning.trials - 1)), tuning.trials - 1):
                self.study.enqueue_trial(places)

    def ask(self) -> tuple[Any, Job]:
        trial = self.study.ask()
        values = self.entrant.at(
            {k: trial.suggest_float(k, 0, 1) for k in sorted(self.entrant.ranges)}
        )
        purpose = "tuning", trial.number
        return trial, Job(self.design, self.entrant, self.arena, purpose, values, range(self.runs))

    def tell(self, trial: Any, job: Job, score: float, n_diverged: int) -> None:
        self.study.tell(trial, score)
        names = {"algorithm": self.entrant.name, "task": self.arena.name, "trial": trial.number + 1}
        self.rows.append({**names, "score": score, "n_diverged": n_diverged, **(job.values or {})})

    def best(self) -> dict[str, float]:
        """By the mean over the trials of a setting. A tie goes to the one that was tried first."""
        names, scores = list(self.entrant.ranges), defaultdict(list)
        for row in self.rows:
            scores[tuple(row[name] for name in names)].append(row["score"])
        return dict(zip(names, max(scores, key=lambda key: fmean(scores[key])), strict=True))
