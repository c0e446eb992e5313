"""One run of an outside algorithm, on an environment that counts its steps and returns."""

import copy
import math
import random
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any, Self

import gymnasium
import numpy as np

from neurorl._isolation import Foul
from neurorl.engine import Task
from neurorl.experiments.algorithm import Algorithm, Values
from neurorl.experiments.config import ExperimentConfig
from neurorl.experiments.seeds import Seeds, derive
from neurorl.experiments.training import Trainer
from neurorl.tasks.as_gymnasium import make_environment

Policy = Callable[[Any], Any]


class Episodes(gymnasium.Wrapper):
    """A task's environment, with its time limit, and with each episode seeded from one stream."""

    def __init__(self, task: Task, session: int, stream: int) -> None:
        super().__init__(make_environment(task, session))
        self._task, self._rng = task, np.random.default_rng(stream)
        self._length, self.total, self._ended = 0, 0.0, True

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """The algorithm's `seed` is not used: the environment's is the experiment's to give."""
        self._length, self.total, self._ended = 0, 0.0, False
        return self.env.reset(seed=int(self._rng.integers(2**53)), options=options)

    def step(self, action: Any) -> Any:
        if self._ended:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call env.reset() first.")
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not math.isfinite(reward):
            raise ValueError(
                f"{self._task.name} gave a reward of {reward} for the action {action}."
            )
        self._length, self.total = self._length + 1, self.total + float(reward)
        truncated = truncated or self._length >= self._task.max_steps
        if truncated and self._task.limit_is_terminal:
            terminated, truncated = True, False
        self._ended = terminated or truncated
        return observation, reward, terminated, truncated, info


class Metered(Episodes):
    """What `train` is given. Every step on it, or on any copy of it, is counted."""

    def __init__(self, trainer: "OutsideTrainer") -> None:
        trainer.n_environments += 1
        stream = derive(trainer.streams[0], trainer.n_environments)
        super().__init__(trainer.task, trainer.streams[0], stream)
        self.action_space.seed(derive(trainer.streams[1], trainer.n_environments))
        self._trainer = lambda: trainer  # `deepcopy` leaves functions alone, so copies share it
        self.budget = trainer.budget  # of the whole run, of which a population's round is a part

    def step(self, action: Any) -> Any:
        trainer = self._trainer()
        trainer.charge()
        outcome = super().step(action)
        if self._ended:
            trainer.tally([trainer.spent], [self.total])
        return outcome

    def spawn(self) -> "Metered":
        """Another environment on the same budget, for another actor."""
        return Metered(self._trainer())

    def watch(self, policy: Policy) -> None:
        """Have this policy evaluated at each point of the curve, as it then stands."""
        self._trainer().watched = policy


class OutsideTrainer(Trainer):
    def __init__(
        self, algorithm: Algorithm, task: Task, config: ExperimentConfig, budget: int, n_points: int
    ) -> None:
        super().__init__(config, budget, n_points)
        self.algorithm, self.task = algorithm, task

    def restart(self, values: Values, seeds: Seeds, member: int = 0) -> None:
        super().restart(values, seeds, member)
        self.streams, self.n_environments = seeds.streams("training", member), 0
        self.policy: Any = None
        self.watched: Policy | None = None
        self._due: list[int] = []  # the points at which the watched policy is yet to be evaluated
        self._evaluations: list[float] = []
        self._limit, self._foul = 0, ""

    def charge(self) -> None:
        """Count a step that is about to be taken."""
        while self._due and self._due[0] <= self.spent:
            del self._due[0]
            self._evaluations.append(self._score(self.watched) if self.watched else np.nan)
        if self.spent >= self._limit:
            self._foul = f"overspent its {self._limit:,} steps"
            raise Foul(self._foul)
        self.spent += 1

    def spend(self, until: int) -> None:
        seed, self._limit = derive(self.streams[1], until) >> 33, until
        values = copy.deepcopy(self.algorithm.given | self.algorithm.decoded(self.values))
        if self.policy is not None:
            values["previous"] = self.policy
        _seed_libraries(seed)
        with closing(Metered(self)) as env:
            self.policy = self.algorithm.source(env, until - self.spent, seed, **values)
        self._limit = self.spent  # the policy may keep the environment, but gets no more steps
        if self._foul:  # it was caught
            raise Foul(self._foul)
        if not callable(self.policy):
            raise Foul(f"returned {type(self.policy).__name__}, and not a policy(observation)")
        if until == self.budget and self.config.score == "training" and not self.counts.any():
            raise Foul("finished no episode")

    def train_fully(self) -> list[float]:
        self._due = self.evaluated_points()
        self.spend(self.budget)
        if self._due:  # it stopped early
            self._evaluations += [self.evaluate()] * len(self._due)
        return self._evaluations

    def inherit(self, other: Self) -> None:
        self.policy = copy.deepcopy(other.policy)

    def evaluate(self) -> float:
        return self._score(self.policy)

    def _score(self, policy: Policy) -> float:
        returns, stream = [], self.seeds.streams("evaluation")[0]
        with closing(Episodes(self.task, self.streams[0], stream)) as env:
            for _ in range(self.config.evaluation.episodes):
                observation, ended = env.reset()[0], False
                while not ended:
                    observation, _, terminated, truncated, _ = env.step(policy(observation))
                    ended = terminated or truncated
                returns.append(env.total)
        return float(np.mean(returns)) if returns else np.nan


def _seed_libraries(seed: int) -> None:
    """For algorithms that draw from the global generators."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
