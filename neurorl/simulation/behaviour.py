"""Synthetic licks and reaction times."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurorl.data.tables import steps_at
from neurorl.engine import Parameter, Task
from neurorl.engine.rollout import Trajectory
from neurorl.observations.behaviour import Behaviour, terms_of
from neurorl.observations.measure import Measure
from neurorl.observations.reaction_times import Diffusion, with_side


def measures_of(behaviour: Behaviour | None) -> dict[Measure, str]:
    """Each with its event."""
    measures = {}
    for term, event in terms_of(behaviour).items():
        if not isinstance(term, Measure):
            raise ValueError(f"{type(term).__name__} has a likelihood, but cannot be simulated.")
        measures[term] = event
    return measures


def parameters_of(measures: Mapping[Measure, str]) -> dict[str, Parameter]:
    """By the names that a fit gives them."""
    return {f"{x.column}_{name}": p for x in measures for name, p in x.parameters.items()}


def draw_behaviour(
    measures: Mapping[Measure, str],
    task: Task,
    played: Trajectory,
    keys: pd.DataFrame,
    values: Sequence[Mapping[str, float]],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """A column for each measure, from each subject's own values. `keys` numbers the rows."""
    subject_of_row, session = keys["subject"].to_numpy(), keys["session"].to_numpy()
    tape, columns = played.tape, {}
    for term, event in measures.items():
        steps = term.driving_steps(tape, steps_at(task, tape, event), task.available())
        steps = steps[steps >= 0]
        drive, rows = term.drive(played.outputs, steps), tape.row[steps]
        if not (len(steps) and np.isfinite(drive).all()):
            raise ValueError(f"Nothing at or after the event {event!r} drives {term.column!r}.")
        if isinstance(term, Diffusion):
            drive = with_side(drive, tape, steps, task.available())
        column = columns[term.column] = np.full(len(subject_of_row), np.nan)
        bounds = np.searchsorted(subject_of_row[rows], np.arange(len(values) + 1) + 1)
        for own, start, stop in zip(values, bounds, bounds[1:], strict=False):
            numbers = [own.get(k, p.default) for k, p in parameters_of({term: event}).items()]
            at = rows[start:stop]
            column[at] = term.draw(drive[start:stop], session[at], np.array(numbers), rng)
    return columns
