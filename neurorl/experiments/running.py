"""Cut runs into jobs, spread them over workers, keep what is finished, and score it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import parallel_map
from neurorl.experiments.algorithm import Algorithm, Values, read_algorithm
from neurorl.experiments.benchmark_task import BenchmarkTask
from neurorl.experiments.config import Evaluation, ExperimentConfig
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.population import evolve
from neurorl.experiments.seeds import Seeds, derive
from neurorl.experiments.store import Store
from neurorl.experiments.training import DIVERGED, RunResult, Trainer
from neurorl.tasks.stepped import Stepped
from neurorl.tasks.tabular import Tabular

_STEPS_IN_A_BATCH, _MOST_RUNS_IN_A_BATCH, _TYPICAL_EPISODE = 2_000_000, 200, 100


@dataclass(frozen=True)
class Job:
    config: ExperimentConfig
    algorithm: Algorithm
    benchmark: BenchmarkTask
    purpose: tuple[int | str, ...]  # names the seeds
    values: Values | None  # of the entrant's ranges; None if each run draws or adapts its own
    runs: range
    n_points: int = 1

    @property
    def key(self) -> str:
        """Tells this job from every other one of its experiment."""
        values = repr(self.values and sorted(self.values.items()))
        names = self.algorithm.name, self.benchmark.name, *self.purpose, values, repr(self.runs)
        return f"{derive(*names):016x}"

    @property
    def group(self) -> tuple[str, str, int | str]:
        """The algorithm, the task and the stage of the experiment."""
        return self.algorithm.name, self.benchmark.name, self.purpose[0]

    def seeds(self, run: int) -> Seeds:
        return Seeds.of(self.config, self.benchmark.name, *self.purpose, run)

    def batches(self) -> list["Job"]:
        """Pieces worth sending and storing. They do not depend on the number of workers."""
        episode = min(self.benchmark.task.max_steps, _TYPICAL_EPISODE)
        steps = self.benchmark.budget * (1 if self.config.unit == "steps" else episode)
        size = int(np.clip(_STEPS_IN_A_BATCH // steps, 1, _MOST_RUNS_IN_A_BATCH))
        return [replace(self, runs=self.runs[k : k + size]) for k in range(0, len(self.runs), size)]

    def perform(self) -> RunResult:
        config, algorithm, task = self.config, self.algorithm, self.benchmark.task
        start = algorithm.start(task) if self.values is None else self.values
        if self.values is None and config.tuning and config.method == "population":
            size, model = config.tuning.population, algorithm.model(task, start)
            share = self.benchmark.budget // size
            members = [Trainer(model, config, share, self.n_points) for _ in range(size)]
            return RunResult.stack(
                [evolve(members, algorithm, start, self.seeds(k)) for k in self.runs]
            )

        @lru_cache(maxsize=1)
        def trainer_with(*settings: tuple[str, float]) -> Trainer:
            model = algorithm.model(task, {**start, **dict(settings)})
            return Trainer(model, config, self.benchmark.budget, self.n_points)

        results = []
        for seeds in map(self.seeds, self.runs):
            values = _draw(algorithm, seeds) if self.values is None else self.values
            trainer = trainer_with(*((name, values[name]) for name in algorithm.ranged_settings))
            trainer.restart(algorithm.parameters(values), seeds)
            results.append(_train(trainer, [values[name] for name in algorithm.ranges]))
        return RunResult.stack(results)


def _draw(algorithm: Algorithm, seeds: Seeds) -> Values:
    return algorithm.at({name: derive(seeds.agent, name) / 2**64 for name in algorithm.ranges})


def _train(trainer: Trainer, values: list[float]) -> RunResult:
    evaluations = []
    for point in trainer.points[:-1].tolist() if trainer.config.score == "evaluation" else ():
        trainer.train(point)
        evaluations.append(trainer.evaluate())
    trainer.train(trainer.budget)
    return RunResult.of([trainer], trainer, evaluations, [values])


class Runner(NamedTuple):
    store: Store
    n_jobs: int | None
    floors: dict[str, float]  # by task: the random policy's return

    def perform(self, jobs: Sequence[Job], label: str) -> list[RunResult]:
        batches = [job.batches() for job in jobs]
        every = {batch.key: batch for parts in batches for batch in parts}
        done = {key: stored for key in every if (stored := self.store.load(key))}
        for key in done:
            self.store.verify(every[key].group, done[key], every[key].perform)
        left = [batch for key, batch in every.items() if key not in done]

        def keep(batch: Job, result: RunResult) -> None:
            self.store.save(batch.key, result)
            done[batch.key] = result

        holds_the_gil = any(isinstance(batch.benchmark.task, Stepped) for batch in left)
        prefer = "processes" if holds_the_gil else "threads"
        parallel_map(_perform, left, self.n_jobs, label, 1, prefer, on_result=keep)
        return [RunResult.join([done[batch.key] for batch in parts]) for parts in batches]

    def scores(self, job: Job, result: RunResult) -> np.ndarray:
        return self.capped(job, result.diverged, getattr(result, job.config.score))

    def capped(self, job: Job, diverged: np.ndarray, earned: np.ndarray) -> np.ndarray:
        """A diverged run scores what it earned or what chance earns, whichever is less."""
        chance = self.floors[job.benchmark.name]
        capped = np.where(diverged, np.minimum(earned, chance), earned)
        # Errors, unlike returns, can themselves blow up.
        return np.where(abs(capped) < DIVERGED, capped, chance)


def _perform(batches: Sequence[Job]) -> list[RunResult]:
    return [batch.perform() for batch in batches]


_RUNS, _STEPS = 10, 5000


def baselines(experiment: Experiment, runner: Runner) -> pd.DataFrame:
    """`task, random, oracle, exact, random_se`. Where it is not exact, `random` is simulated."""
    config, rows = experiment.config.model_copy(update={"steps": _STEPS}), []
    of_returns = config.evaluation.measure == "return"
    if of_returns:
        config = config.model_copy(update={"evaluation": Evaluation(episodes=0)})
    for benchmark in experiment.benchmarks:
        name, task = benchmark.name, benchmark.task
        if isinstance(task, Tabular) and of_returns:
            exact = task.expected_return(random=True), task.expected_return()
            rows.append((name, *exact, True, 0.0))
            continue
        short = BenchmarkTask(name, task, max(_STEPS, task.max_steps))
        job = Job(config, read_algorithm("", "random", {}), short, ("chance",), {}, range(_RUNS))
        (result,) = runner.perform([job], "Baseline")
        earned = result.training if of_returns else result.evaluation
        rows.append((name, earned.mean(), np.nan, False, earned.std(ddof=1) / _RUNS**0.5))
    return pd.DataFrame(rows, columns=["task", "random", "oracle", "exact", "random_se"])
