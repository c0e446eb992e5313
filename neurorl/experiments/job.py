"""Some runs of one learner on one task: the piece of work that a worker is sent."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from neurorl.experiments.arena import Arena
from neurorl.experiments.design import Design
from neurorl.experiments.entrant import Entrant, Values
from neurorl.experiments.outcome import Outcome
from neurorl.experiments.population import evolve
from neurorl.experiments.seeds import Seeds, derive
from neurorl.experiments.trainee import Trainee

_STEPS_IN_A_BATCH, _MOST_RUNS_IN_A_BATCH, _TYPICAL_EPISODE = 2_000_000, 200, 100


@dataclass(frozen=True)
class Job:
    design: Design
    entrant: Entrant
    arena: Arena
    purpose: tuple[int | str, ...]  # names the seeds
    values: Values | None  # of the entrant's ranges; None if each run draws or adapts its own
    runs: range
    n_points: int = 1

    @property
    def key(self) -> str:
        """Tells this job from every other one of its experiment."""
        values = repr(self.values and sorted(self.values.items()))
        names = self.entrant.name, self.arena.name, *self.purpose, values, repr(self.runs)
        return f"{derive(*names):016x}"

    def seeds(self, run: int) -> Seeds:
        return Seeds.of(self.design, self.arena.name, *self.purpose, run)

    def batches(self) -> list["Job"]:
        """Pieces worth sending and storing. They do not depend on the number of workers."""
        episode = min(self.arena.task.max_steps, _TYPICAL_EPISODE)
        steps = self.arena.budget * (1 if self.design.unit == "steps" else episode)
        size = int(np.clip(_STEPS_IN_A_BATCH // steps, 1, _MOST_RUNS_IN_A_BATCH))
        return [replace(self, runs=self.runs[k : k + size]) for k in range(0, len(self.runs), size)]

    def perform(self) -> Outcome:
        design, entrant, task = self.design, self.entrant, self.arena.task
        start = entrant.start(task) if self.values is None else self.values
        if self.values is None and design.tuning and design.method == "population":
            size, model = design.tuning.population, entrant.model(task, start)
            share = self.arena.budget // size
            members = [Trainee(model, design, share, self.n_points) for _ in range(size)]
            return Outcome.stack(
                [evolve(members, entrant, start, self.seeds(k)) for k in self.runs]
            )

        @lru_cache(maxsize=1)
        def trainee_with(*settings: tuple[str, float]) -> Trainee:
            model = entrant.model(task, {**start, **dict(settings)})
            return Trainee(model, design, self.arena.budget, self.n_points)

        outcomes = []
        for seeds in map(self.seeds, self.runs):
            values = _draw(entrant, seeds) if self.values is None else self.values
            trainee = trainee_with(*((name, values[name]) for name in entrant.ranged_settings))
            trainee.restart(entrant.parameters(values), seeds)
            outcomes.append(_train(trainee, [values[name] for name in entrant.ranges]))
        return Outcome.stack(outcomes)


def _draw(entrant: Entrant, seeds: Seeds) -> Values:
    return entrant.at({name: derive(seeds.agent, name) / 2**64 for name in entrant.ranges})


def _train(trainee: Trainee, values: list[float]) -> Outcome:
    exams = []
    for point in trainee.points[:-1].tolist() if trainee.design.score == "evaluation" else ():
        trainee.train(point)
        exams.append(trainee.examine())
    trainee.train(trainee.budget)
    return Outcome.of([trainee], trainee, exams, [values])
