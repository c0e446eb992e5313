"""Cut runs into jobs, spread them over workers, keep what is finished, and score it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from neurorl._checks import parallel_map
from neurorl._isolation import Failure, isolated
from neurorl.experiments.algorithm import Algorithm, Rule, Values
from neurorl.experiments.benchmark_task import BenchmarkTask
from neurorl.experiments.config import ExperimentConfig
from neurorl.experiments.outside import Outside
from neurorl.experiments.population import evolve
from neurorl.experiments.seeds import Seeds, derive
from neurorl.experiments.store import Store
from neurorl.experiments.training import DIVERGED, RuleTrainer, RunResult, Trainer
from neurorl.tasks.as_gymnasium import make_environment
from neurorl.tasks.stepped import Stepped

_STEPS_IN_A_BATCH, _MOST_RUNS_IN_A_BATCH, _TYPICAL_EPISODE = 2_000_000, 200, 100
_COST_OF_FEATURES = 20  # of a step on a continuous task, in tabular steps


@dataclass(frozen=True)
class Job:
    config: ExperimentConfig
    algorithm: Algorithm
    benchmark: BenchmarkTask
    purpose: tuple[int | str, ...]  # names the seeds
    values: Values | None  # of the algorithm's ranges; None if each run draws or adapts its own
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

    @property
    def adapts(self) -> bool:
        return self.values is None and self.config.method == "population"

    def batches(self) -> list["Job"]:
        """Pieces worth sending and storing. They do not depend on the number of workers."""
        task = self.benchmark.task
        episode = min(task.max_steps, _TYPICAL_EPISODE)
        steps = self.benchmark.budget * (1 if self.config.unit == "steps" else episode)
        if task.n_dimensions:
            steps *= _COST_OF_FEATURES
        size = int(np.clip(_STEPS_IN_A_BATCH // steps, 1, _MOST_RUNS_IN_A_BATCH))
        if isinstance(self.algorithm, Outside):
            size = 1
        return [replace(self, runs=self.runs[k : k + size]) for k in range(0, len(self.runs), size)]

    def perform(self) -> RunResult:
        algorithm = self.algorithm
        if not isinstance(algorithm, Outside):
            return self.perform_here()
        result = isolated(
            self.perform_here, algorithm.timeout or self.config.timeout, self._warm_up
        )
        if isinstance(result, Failure):
            (run,) = self.runs
            values = self._values_of(self.seeds(run))
            table = np.array([[values[name]] for name in algorithm.ranges]).reshape(-1, 1)
            if self.adapts:
                table = np.full((len(table), self.n_points), np.nan)
            failed = RunResult.failed(result.why, self.n_points, table, result.seconds)
            return RunResult.stack([failed])
        return result

    def _warm_up(self) -> None:
        """Our imports and compiling are not on an outside algorithm's time."""
        self._trainer({}, self.benchmark.budget)
        make_environment(self.benchmark.task, 0).close()

    def perform_here(self) -> RunResult:
        config, algorithm, budget = self.config, self.algorithm, self.benchmark.budget
        start = algorithm.start(self.benchmark.task) if self.values is None else self.values
        if self.adapts and config.tuning:
            size = config.tuning.population
            members = [self._trainer(start, budget // size) for _ in range(size)]
            return RunResult.stack(
                [evolve(members, algorithm, start, self.seeds(k)) for k in self.runs]
            )

        @lru_cache(maxsize=1)
        def trainer_with(*settings: tuple[str, float]) -> Trainer:
            return self._trainer({**start, **dict(settings)}, budget)

        results, fixed = [], algorithm.ranged_settings
        for seeds in map(self.seeds, self.runs):
            values = self._values_of(seeds)
            trainer = trainer_with(*((name, values[name]) for name in fixed))
            trainer.restart({name: x for name, x in values.items() if name not in fixed}, seeds)
            used = [[values[name] for name in algorithm.ranges]]
            results.append(RunResult.of([trainer], trainer, trainer.train_fully(), used))
        return RunResult.stack(results)

    def _values_of(self, seeds: Seeds) -> Values:
        if self.values is not None:
            return self.values
        algorithm = self.algorithm
        return algorithm.at({name: derive(seeds.agent, name) / 2**64 for name in algorithm.ranges})

    def _trainer(self, values: Values, budget: int) -> Trainer:
        algorithm, task = self.algorithm, self.benchmark.task
        if isinstance(algorithm, Rule):
            return RuleTrainer(algorithm.model(task, values), self.config, budget, self.n_points)
        from neurorl.experiments.outside_training import OutsideTrainer  # it needs Gymnasium

        return OutsideTrainer(algorithm, task, self.config, budget, self.n_points)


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

        holds_the_gil = any(
            isinstance(x.benchmark.task, Stepped) and isinstance(x.algorithm, Rule) for x in left
        )
        prefer = "processes" if holds_the_gil else "threads"
        parallel_map(_perform, left, self.n_jobs, label, 1, prefer, on_result=keep)
        return [RunResult.join([done[batch.key] for batch in parts]) for parts in batches]

    def scores(self, job: Job, result: RunResult) -> np.ndarray:
        return self.capped(job, result.diverged, getattr(result, job.config.score))

    def capped(self, job: Job, diverged: np.ndarray, earned: np.ndarray) -> np.ndarray:
        """A diverged run scores what it earned or what chance earns, whichever is less.

        A failed run has earned NaN, and scores what chance earns.
        """
        chance = self.floors[job.benchmark.name]
        capped = np.where(
            diverged & (job.config.diverged == "capped"), np.minimum(earned, chance), earned
        )
        # Errors, unlike returns, can themselves blow up.
        return np.where(abs(capped) < DIVERGED, capped, chance)


def _perform(batches: Sequence[Job]) -> list[RunResult]:
    return [batch.perform() for batch in batches]
