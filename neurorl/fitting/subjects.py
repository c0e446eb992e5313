"""Each subject's share of a data set, small enough to send to another machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from neurorl.engine.tape import Tape
from neurorl.readouts.signals import Observations, Signals, prepare
from neurorl.schema.columns import numbers_of, require_column, require_filled
from neurorl.schema.messages import source_of
from neurorl.schema.order import changes
from neurorl.tasks.dataset import Dataset

NO_SIGNALS = prepare([])


@dataclass
class Subject:
    label: Any
    tape: Tape
    counted: np.ndarray  # for each step, whether its choice is scored
    recorded: list[Observations] = field(default_factory=list)

    @cached_property
    def signals(self) -> Signals:
        return prepare(self.recorded) if self.recorded else NO_SIGNALS


def split_subjects(
    data: Dataset, signals: Mapping[str, str], covariates: Sequence[str] = ()
) -> list[Subject]:
    counted = data.scored_choices()
    subjects = [
        Subject(label, data.tape_of(k), counted[data.steps_of(k)])
        for k, label in enumerate(data.subjects)
    ]
    for column, event in signals.items():
        whole = _observations(data, column, event, covariates)
        bounds = np.searchsorted(whole.step, data.first_step)
        for k, subject in enumerate(subjects):
            part = Observations._make(x[..., bounds[k] : bounds[k + 1]] for x in whole)
            subject.recorded.append(part._replace(step=part.step - data.first_step[k]))
    return subjects


def _observations(
    data: Dataset, column: str, event: str, covariates: Sequence[str]
) -> Observations:
    table, tape = data.table, data.tape
    steps = data.steps_at(event)
    remedy = "Name the signal's column as it is in the table."
    response = numbers_of(require_column(table, column, remedy))

    # A signal is taken once a trial, or else at every step.
    trial = tape.trial_of_step()[steps]
    per_trial = bool(np.all(trial[1:] > trial[:-1]))
    period, starts = (trial, tape.first_steps()) if per_trial else (steps, np.arange(tape.n_steps))
    reward = np.add.reduceat(tape.reward, starts)
    previous = np.where(changes(data.session[tape.row[starts]]), 0, np.roll(reward, 1))

    rows, further = tape.row[steps], []
    if not (kept := (~np.isnan(response) & data.scored)[rows]).all():
        steps, rows, period = steps[kept], rows[kept], period[kept]
    if not len(steps):
        raise ValueError(f"{source_of(table)}Column {column!r} has no value in any scored trial.")
    rows, period = _without_copying(rows, len(table)), _without_copying(period, len(starts))
    for name in covariates:
        values = require_column(table, name, "Name a column of the table.").iloc[rows]
        require_filled(values, f"A covariate is needed wherever {column!r} has a value.")
        further.append(numbers_of(values))
    return Observations(
        step=steps,
        response=response[rows],
        position=numbers_of(table["trial"])[rows] if per_trial else steps.astype(float),
        unit=data.session[rows],
        covariates=np.array([previous[period], *further]),
        reward=reward[period],
        state=tape.state[steps].astype(int) * (len(data.task.states) + 1) + tape.next_state[steps],
    )


def _without_copying(rising: np.ndarray, n: int) -> Any:
    """Indices that leave nothing out become a slice."""
    return slice(None) if len(rising) == n else rising
