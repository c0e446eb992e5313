"""Each subject's share of a data set, small enough to send to another machine."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from neurorl._checks import source_of
from neurorl.data.columns import numbers_of, require_column
from neurorl.data.dataset import Dataset
from neurorl.data.order import changes
from neurorl.engine.tape import Tape


class Observations(NamedTuple):
    """One column of one subject as it was recorded, with an entry for each observation."""

    step: np.ndarray  # on the subject's tape
    response: np.ndarray
    position: np.ndarray  # the trial's number
    session: np.ndarray
    block: np.ndarray  # the session, or the part of one, that has a drift and scale of its own
    covariates: np.ndarray  # covariates x observations; the first is the previous reward
    reward: np.ndarray  # of the trial


class Nuisance(NamedTuple):
    """What is taken out of a signal before any model sees it. `fit` describes these options."""

    drift: str = "auto"
    scale: str = "residual"
    previous_reward: bool = True


@dataclass(frozen=True)
class Subject:
    """A subject's steps, and what was observed at them.

    A learner always goes through every step. `only` narrows what is fitted or scored.
    """

    label: Hashable
    tape: Tape
    offered: np.ndarray  # states x actions: which actions the task offers
    counted: np.ndarray  # for each step, whether its choice is scored
    observed: dict[str, Observations] = field(default_factory=dict)  # by column
    included: np.ndarray | None = None  # for each step, whether its observations are; None is all
    nuisance: Nuisance = field(default_factory=Nuisance)
    cache: dict[Hashable, Any] = field(default_factory=dict)  # shared by all that `only` makes

    def only(self, steps: np.ndarray) -> "Subject":
        """The subject with just the choices and observations at these steps."""
        return replace(self, counted=self.counted & steps, included=steps)

    def observations(self, column: str) -> Observations:
        """Those that are included."""
        every = self.observed[column]
        if self.included is None:
            return every
        keep = self.included[every.step]
        return Observations._make(x.compress(keep, axis=-1) for x in every)


def split_subjects(
    data: Dataset, events: Mapping[str, str], covariates: Sequence[str] = ()
) -> list[Subject]:
    """`events` names the columns to observe, each with the event at which it was recorded."""
    counted, offered = data.scored_choices(), data.task.available()
    subjects = [
        Subject(label, data.tape_of(k), offered, counted[data.steps_of(k)])
        for k, label in enumerate(data.subjects)
    ]
    for column, event in events.items():
        whole = _observations(data, column, event, covariates)
        bounds = np.searchsorted(whole.step, data.first_step)
        for k, subject in enumerate(subjects):
            part = Observations._make(x[..., bounds[k] : bounds[k + 1]] for x in whole)
            subject.observed[column] = part._replace(step=part.step - data.first_step[k])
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

    rows, further = tape.row[steps], [numbers_of(table[name]) for name in covariates]
    is_complete = ~np.isnan([response, *further]).any(axis=0)
    if not (kept := (is_complete & data.scored)[rows]).all():
        steps, rows, period = steps[kept], rows[kept], period[kept]
    if not len(steps):
        beside = " that has every covariate" if covariates else ""
        raise ValueError(
            f"{source_of(table)}Column {column!r} has no value in any scored trial{beside}."
        )
    at, within = _without_copying(rows, len(table)), _without_copying(period, len(starts))
    further = [x[at] for x in further]
    if event == data.task.pooled_event:
        further += data.task.covariates_at(tape.event[steps], table.iloc[at])
    return Observations(
        step=steps,
        response=response[at],
        position=numbers_of(table["trial"])[at] if per_trial else steps.astype(float),
        session=data.session[at],
        block=data.session[at],
        covariates=np.array([previous[within], *further]),
        reward=reward[within],
    )


def _without_copying(rising: np.ndarray, n: int) -> slice | np.ndarray:
    """Indices that leave nothing out become a slice."""
    return slice(None) if len(rising) == n else rising
