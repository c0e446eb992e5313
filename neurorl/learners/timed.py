"""What the learners in continuous time share."""

import math

from neurorl.data.event_stream import TimedTask
from neurorl.engine import Array, Learner, Number, Parameter, Params, Task
from neurorl.engine.tape import Tape

REFERENCE_INTERVAL = 60.0  # seconds between rewards at which `spacing` changes nothing
SPACING = Parameter(0.0, 0.0, 1.5, free=False)


def timed(task: Task) -> TimedTask:
    if not isinstance(task, TimedTask):
        raise ValueError(
            f"This learner needs the times of events, which the task {task.name} does not have. "
            "Give task='events', and a table with time, event and reward."
        )
    return task


def n_kinds(task: Task) -> int:
    return len(timed(task).kinds)


def n_subjects(task: Task) -> int:
    return len(timed(task).schedules())


def _tick(task: Task) -> float:
    return timed(task).tick


TICK = Array(start=_tick, dtype=float)


class TimedLearner(Learner):
    """The base of rules that read the time of each event."""

    def cautions(self, task: Task, tape: Tape | None) -> list[str]:
        timed(task)
        return []

    def all_parameters(self) -> dict[str, Parameter]:
        """Only those declared: a discount for each step, `gamma`, has no meaning here."""
        return {k: x for k, x in super().all_parameters().items() if k in self.parameters}


def stretch(p: Params, reward_interval: float) -> Number:
    """(interval / 60 s) to the power `spacing`."""
    return math.exp(p.spacing * math.log(reward_interval / REFERENCE_INTERVAL))


def spaced(rate: Number, stretch: Number) -> Number:
    """1 - exp(-κ·intervalᵖ), with the κ that gives `rate` at 60 s (Burke et al. 2026)."""
    return 1 - (1 - rate) ** stretch
