"""One run: a learner in training, its evaluation on a frozen copy, and the result."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.rollout import Rollout
from neurorl.experiments.algorithm import Values
from neurorl.experiments.config import ExperimentConfig
from neurorl.experiments.seeds import Seeds

DIVERGED = 1e50  # no reward explains a value of this size
_LONGEST_CHUNK = 2**20  # of play between tallies, which bounds the memory for returns


def curve_points(budget: int, n_points: int) -> np.ndarray:
    """Where along the budget a curve's points are."""
    return np.arange(1, n_points + 1) * budget // n_points


class Trainer(ABC):
    """One learner's budget, and the returns that it has earned along it.

    Reusable: `restart` begins a run that owes nothing to the one before.
    """

    def __init__(self, config: ExperimentConfig, budget: int, n_points: int) -> None:
        self.config, self.budget, self.points = config, budget, curve_points(budget, n_points)
        self.totals, self.counts = np.zeros((2, n_points))  # of the episodes up to each point

    def restart(self, values: Values, seeds: Seeds, member: int = 0) -> None:
        self.set(values)
        self.began = time.perf_counter()
        self.seeds, self.spent = seeds, 0
        self.totals[:] = self.counts[:] = 0

    def set(self, values: Values) -> None:
        self.values = values

    def tally(self, ends: ArrayLike, returns: ArrayLike) -> None:
        """Count episodes that ended at these places in the budget."""
        point = np.searchsorted(self.points, ends)
        self.totals += np.bincount(point, returns, len(self.points))
        self.counts += np.bincount(point, None, len(self.points))

    def train(self, until: int) -> float:
        """Spend the budget up to `until`, and give the mean return of the episodes on the way."""
        total, count = self.totals.sum(), self.counts.sum()
        self.spend(until)
        count = self.counts.sum() - count
        return (self.totals.sum() - total) / count if count else np.nan

    def evaluated_points(self) -> list[int]:
        """If evaluations are scored, each point but the last, which `RunResult.of` evaluates."""
        return self.points[:-1].tolist() if self.config.score == "evaluation" else []

    def train_fully(self) -> list[float]:
        """Spend it all, and give the evaluations on the way."""
        evaluations = []
        for point in self.evaluated_points():
            self.spend(point)
            evaluations.append(self.evaluate())
        self.spend(self.budget)
        return evaluations

    @property
    def n_steps(self) -> int:
        return self.spent

    def has_diverged(self) -> bool:
        return False

    @abstractmethod
    def spend(self, until: int) -> None: ...

    @abstractmethod
    def evaluate(self) -> float: ...

    @abstractmethod
    def inherit(self, other: Self) -> None:
        """Take a copy of all that another has learnt."""


class RuleTrainer(Trainer):
    def __init__(self, model: Model, config: ExperimentConfig, budget: int, n_points: int) -> None:
        super().__init__(config, budget, n_points)
        self.model, self.agent = model, Agent(model)
        self.rollout = Rollout(self.agent)

    def restart(self, values: Values, seeds: Seeds, member: int = 0) -> None:
        super().restart(values, seeds, member)
        self._steps_before = self.rollout.n_steps
        self.rollout.seed(*seeds.streams("training", member))
        self.rollout.new_session()

    def set(self, values: Values) -> None:
        super().set(values)
        self.agent.set(values)

    def inherit(self, other: Self) -> None:
        copy_memory(other.agent, self.agent)

    @property
    def n_steps(self) -> int:
        return self.rollout.n_steps - self._steps_before

    def spend(self, until: int) -> None:
        """The episode in progress is finished first, unless the whole budget ends within it.

        So pausing never changes what is learnt.
        """
        while self.spent < until:
            chunk = min(until - self.spent, _LONGEST_CHUNK)
            if self.config.unit == "steps":
                self.rollout.play(n_steps=self.budget - self.spent, until=chunk)
                returns, lengths = self.rollout.take_episodes()
                ends, self.spent = self.spent + lengths.cumsum(), self.n_steps
            else:
                self.rollout.play(n_trials=chunk)
                returns, _ = self.rollout.take_episodes()
                ends, self.spent = self.spent + np.arange(1, chunk + 1), self.spent + chunk
            self.tally(ends, returns)

    @cached_property
    def _evaluation_rollout(self) -> Rollout:
        model = self.model
        if self._evaluated_greedily:
            learner = copy.copy(model.learner)
            learner.policy = "greedy"
            model = replace(model, learner=learner, given=model.given | {"epsilon": 0.0})
        return Rollout(Agent(model))

    @property
    def _evaluated_greedily(self) -> bool:
        return self.config.evaluation.policy == "greedy" and self.model.learner.has_policy

    def evaluate(self) -> float:
        """Score a copy of the learner in a copy of the task as it stands."""
        options = self.config.evaluation
        if not options.episodes:
            return np.nan
        rollout, agent = self._evaluation_rollout, self._evaluation_rollout.agent
        if options.measure == "rpe":
            rollout = Rollout(agent, keep_trials=options.episodes)
        task_seed, choice_seed, rule_seed = self.seeds.streams("evaluation")
        rollout.seed(task_seed, choice_seed)
        rollout.new_session(restart=False)
        agent.set({**self.values, **({"epsilon": 0.0} if self._evaluated_greedily else {})})
        copy_memory(self.agent, agent)
        agent.memory["rng"][0] = rule_seed
        agent.run["now"]["last_choice"] = self.agent.run["now"]["last_choice"]
        agent.run["recent_choices"][:] = self.agent.run["recent_choices"]
        rollout.environment.copy_from(self.rollout.environment)
        # A rule gives its errors only as it learns.
        rollout.play(n_trials=options.episodes, learn=options.measure == "rpe")
        if options.measure == "rpe":
            with np.errstate(over="ignore"):
                return -np.sqrt(np.mean(rollout.played().outputs["rpe"] ** 2))
        return rollout.take_episodes()[0].mean()

    def has_diverged(self) -> bool:
        layout = self.agent.layout
        return bool(
            (~(abs(layout.tables) < DIVERGED) & (abs(layout.initial_tables) < DIVERGED)).any()
        )


def copy_memory(source: Agent, target: Agent) -> None:
    """All of a rule's arrays, but not its random stream."""
    for name in source.model.learner.arrays:
        target.memory[name][...] = source.memory[name]


class RunResult(NamedTuple):
    """Of one run; or of several, with one more axis in front."""

    training: np.ndarray  # the mean return of all training episodes
    evaluation: np.ndarray  # after training
    diverged: np.ndarray
    n_steps: np.ndarray
    curve: np.ndarray  # at each point, of the kind that is scored
    values: np.ndarray  # ranges x points for a population, else ranges x 1
    seconds: np.ndarray  # on the clock; NaN in runs that 0.1.0 stored
    failure: np.ndarray  # why an outside algorithm gave no result; else ""

    @classmethod
    def of(
        cls,
        members: Sequence[Trainer],
        best: Trainer,
        evaluations: list[float],
        values: list[list[float]],
    ) -> "RunResult":
        """`evaluations` holds the best member's evaluation at each point before the last."""
        totals, counts = np.sum([(x.totals, x.counts) for x in members], axis=0)
        final, (filled,) = best.evaluate(), np.nonzero(counts)
        if best.config.score == "evaluation":
            curve = np.array([*evaluations, final])
        else:
            # Where no episode ended, the one in progress stands in.
            source = filled[np.searchsorted(filled[:-1], np.arange(len(best.points)))]
            curve = totals[source] / counts[source]
        training = totals.sum() / counts.sum() if len(filled) else np.nan
        fields = training, final, best.has_diverged(), sum(x.n_steps for x in members), curve
        seconds = time.perf_counter() - members[0].began
        return cls._make(map(np.asarray, (*fields, np.transpose(values), seconds, "")))

    @classmethod
    def failed(cls, why: str, n_points: int, values: np.ndarray, seconds: float) -> "RunResult":
        fields = np.nan, np.nan, False, 0, np.full(n_points, np.nan), values, seconds, why
        return cls._make(map(np.asarray, fields))

    @classmethod
    def stack(cls, runs: list["RunResult"]) -> "RunResult":
        return cls._make(map(np.array, zip(*runs, strict=True)))

    @classmethod
    def join(cls, batches: list["RunResult"]) -> "RunResult":
        return cls._make(map(np.concatenate, zip(*batches, strict=True)))
