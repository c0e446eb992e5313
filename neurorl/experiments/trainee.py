"""One learner in training, and the frozen copy on which it is examined."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.rollout import Rollout
from neurorl.engine.world import World
from neurorl.experiments.design import Design
from neurorl.experiments.entrant import Values
from neurorl.experiments.seeds import Seeds

DIVERGED = 1e50  # no reward explains a value of this size
_LONGEST_STRETCH = 2**20  # of play between tallies, which bounds the memory for returns


def curve_points(budget: int, n_points: int) -> np.ndarray:
    """Where along the budget a curve's points are."""
    return np.arange(1, n_points + 1) * budget // n_points


class Trainee:
    """Reusable: `restart` begins a run that owes nothing to the one before."""

    def __init__(self, model: Model, design: Design, budget: int, n_points: int) -> None:
        self.model, self.design, self.budget = model, design, budget
        self.agent = Agent(model)
        self.rollout = Rollout(self.agent)
        self.points = curve_points(budget, n_points)
        self.totals, self.counts = np.zeros((2, n_points))  # of the episodes up to each point

    def restart(self, values: Values, seeds: Seeds, member: int = 0) -> None:
        self.set(values)
        self.seeds, self.spent, self._steps_before = seeds, 0, self.rollout.n_steps
        self.totals[:] = self.counts[:] = 0
        self.rollout.seed(*seeds.streams("training", member))
        self.rollout.new_session()

    def set(self, values: Values) -> None:
        self.values = values
        self.agent.set(values)

    @property
    def n_steps(self) -> int:
        return self.rollout.n_steps - self._steps_before

    def train(self, until: int) -> float:
        """Spend the budget up to `until`, and give the mean return of the episodes on the way.

        The episode in progress is finished first, unless the whole budget ends within it. So
        pausing never changes what is learnt.
        """
        total, count = self.totals.sum(), self.counts.sum()
        while self.spent < until:
            stretch = min(until - self.spent, _LONGEST_STRETCH)
            if self.design.unit == "steps":
                self.rollout.play(n_steps=self.budget - self.spent, until=stretch)
                returns, lengths = self.rollout.take_episodes()
                ends, self.spent = self.spent + lengths.cumsum(), self.n_steps
            else:
                self.rollout.play(n_trials=stretch)
                returns, _ = self.rollout.take_episodes()
                ends, self.spent = self.spent + np.arange(1, stretch + 1), self.spent + stretch
            point = np.searchsorted(self.points, ends)
            self.totals += np.bincount(point, returns, len(self.points))
            self.counts += np.bincount(point, None, len(self.points))
        count = self.counts.sum() - count
        return (self.totals.sum() - total) / count if count else np.nan

    @cached_property
    def _examination(self) -> Rollout:
        model = self.model
        if self._examined_greedily:
            learner = copy.copy(model.learner)
            learner.policy = "greedy"
            model = replace(model, learner=learner, given=model.given | {"epsilon": 0.0})
        return Rollout(Agent(model))

    @property
    def _examined_greedily(self) -> bool:
        return self.design.evaluation.policy == "greedy" and self.model.learner.has_policy

    def examine(self) -> float:
        """Score a copy of the learner in a copy of the task as it stands."""
        plan = self.design.evaluation
        if not plan.episodes:
            return np.nan
        exam, agent = self._examination, self._examination.agent
        if plan.measure == "rpe":
            exam = Rollout(agent, keep_trials=plan.episodes)
        task_seed, choice_seed, rule_seed = self.seeds.streams("evaluation")
        exam.seed(task_seed, choice_seed)
        exam.new_session(restart=False)
        agent.set({**self.values, **({"epsilon": 0.0} if self._examined_greedily else {})})
        copy_memory(self.agent, agent)
        agent.memory["rng"][0] = rule_seed
        agent.run["now"]["last_choice"] = self.agent.run["now"]["last_choice"]
        _copy_task(self.rollout.world, exam.world)
        # A rule gives its errors only as it learns.
        exam.play(n_trials=plan.episodes, learn=plan.measure == "rpe")
        if plan.measure == "rpe":
            with np.errstate(over="ignore"):
                return -np.sqrt(np.mean(exam.played().outputs["rpe"] ** 2))
        return exam.take_episodes()[0].mean()

    def has_diverged(self) -> bool:
        layout = self.agent.layout
        return bool(
            (~(abs(layout.tables) < DIVERGED) & (abs(layout.initial_tables) < DIVERGED)).any()
        )


def copy_memory(source: Agent, target: Agent) -> None:
    """All of a rule's arrays, but not its random stream."""
    for name in source.model.learner.arrays:
        target.memory[name][...] = source.memory[name]


def _copy_task(source: World, target: World) -> None:
    """Its hidden variables, such as drifting probabilities, but not its random stream."""
    for name, _, (_, n_axes) in source.t.schema:
        if n_axes and name != "rng":
            target.t[name][...] = source.t[name]
    target.now["trial"] = source.now["trial"]
