"""A lab's table, checked and turned into steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing, rows_of, source_of
from neurorl.data.columns import numbers_of, require_column, require_filled, truths_of
from neurorl.data.labels import codes_of
from neurorl.data.order import changes, put_in_order
from neurorl.data.step_table import StepTable, holds_steps
from neurorl.data.tables import steps_at
from neurorl.engine import Task
from neurorl.engine.environment import (
    FORCED,
    OPENS_SESSION,
    OPENS_TRIAL,
    RESTARTS,
    most_steps,
    read_steps,
    row_dtype,
)
from neurorl.engine.tape import FREE, Tape, require_room

_IN_PARTS = "Give a few subjects at a time."
_EMPTY = (
    "Fill it in, or empty the choice if the trial was missed. To leave such rows out, say which to "
    "keep with --where, or where= in read_trials."
)
_MISSED = "If one marks missed trials, name it with --missed LABEL, or missed= in read_trials."


@dataclass(frozen=True)
class Dataset:
    """The completed trials in order, and their steps."""

    task: Task
    table: pd.DataFrame
    tape: Tape
    subjects: list[Label]  # with those that completed no trial
    first_step: np.ndarray  # of each subject, and one past the last
    session: np.ndarray  # of each row, counting up through the table
    scored: np.ndarray  # for each row
    n_missed: int

    @cached_property
    def has_choices(self) -> bool:
        return bool(self.scored_choices().any())

    def steps_of(self, subject: int) -> slice:
        return slice(self.first_step[subject], self.first_step[subject + 1])

    def tape_of(self, subject: int) -> Tape:
        return self.tape.cut(*self.first_step[subject : subject + 2])

    def tapes(self) -> Iterator[Tape]:
        return map(self.tape_of, range(len(self.subjects)))

    def steps_at(self, event: str) -> np.ndarray:
        return steps_at(self.task, self.tape, event)

    def scored_choices(self) -> np.ndarray:
        """For each step, whether its action enters the likelihood."""
        free = self.tape.has(FREE)
        return free if self.scored.all() else free & self.scored[self.tape.row]


def make_dataset(
    trials: pd.DataFrame, task: Task, carry_over: bool | None = None, scored: str | None = None
) -> Dataset:
    if not isinstance(trials, pd.DataFrame):
        raise TypeError(
            f"trials must be a DataFrame; got {type(trials).__name__}. For a file use read_trials, "
            "and for a simulation its .trials."
        )
    if trials.empty:
        raise ValueError("The table of trials has no rows.")
    carry_over = task.carries_over if carry_over is None else carry_over
    trials = task.prepare(trials)
    of_steps = holds_steps(trials)
    require_room(len(trials), _IN_PARTS)
    for header in () if of_steps else task.headers_read():
        require_column(trials, header)
    table, subjects, subject, session = put_in_order(
        trials, of_steps or task.row_per_step, carry_over
    )
    opens_trial, n_missed = changes(session, table["trial"].array), 0
    if not of_steps and (missed := _missed(table, task, opens_trial)).any():
        if missed.all():
            raise ValueError(f"{source_of(table)}No trial is complete: each has an empty choice.")
        n_missed, table = int(opens_trial[missed].sum()), table[~missed]
        subject, session, opens_trial = subject[~missed], session[~missed], opens_trial[~missed]
    task = StepTable(table, task) if of_steps else task.for_table(table)

    opens_session = changes(session)
    marks = opens_trial * np.uint8(OPENS_TRIAL) | opens_session * np.uint8(OPENS_SESSION)
    marks |= (changes(subject) if carry_over else opens_session) * np.uint8(RESTARTS)
    if "forced" in table.columns:
        marks |= truths_of(require_column(table, "forced"), if_empty=False) * np.uint8(FORCED)
    require_room(most_steps(task, len(table)), _IN_PARTS)
    tape = read_steps(task, _encode(table, task), marks)
    _check_offered(table, task, tape)
    task.check_steps(table, tape)
    first_row = np.searchsorted(subject, np.arange(len(subjects) + 1))
    first_step = np.searchsorted(tape.row, first_row.astype(tape.row.dtype))
    counts = np.ones(len(table), bool)
    if scored is not None:
        values = require_column(table, scored, "scored= must name a column of 0s and 1s.")
        require_filled(values, "Say for every trial whether it is scored.")
        counts = truths_of(values, if_empty=False)
    return Dataset(task, table, tape, subjects, first_step, session, counts, n_missed)


def _missed(table: pd.DataFrame, task: Task, opens_trial: np.ndarray) -> np.ndarray:
    """The rows of every trial in which any choice is empty."""
    empty = np.zeros(len(table), bool)
    for name in set(task.choice_columns().values()):
        if not task.columns[name].may_be_empty:
            empty |= table[name].isna().to_numpy()
    if not task.row_per_step:
        return empty
    trial = np.cumsum(opens_trial)
    return np.isin(trial, trial[empty])


def _encode(table: pd.DataFrame, task: Task) -> np.ndarray:
    rows = np.zeros(len(table), row_dtype(task))
    for name, column in task.columns.items():
        for k, header in enumerate(column.headers(name) if column.read else ()):
            values = require_column(table, header)
            if not column.may_be_empty:
                require_filled(values, _EMPTY)
            cells = numbers_of(values) if column.labels is None else codes_of(values, column.labels)
            if column.labels is not None and (stray := cells == -2).any():
                raise ValueError(
                    f"Column {header!r} must hold one of {listing(column.labels)}, but has "
                    f"{listing(values[stray].unique())} in {rows_of(table, stray)}. "
                    + (_MISSED if name in task.choice_columns().values() else "Recode it.")
                )
            (rows[name] if column.size is None else rows[name][:, k])[:] = cells
    return rows


def _check_offered(table: pd.DataFrame, task: Task, tape: Tape) -> None:
    offered = task.available()
    if offered[list(task.choice_columns())].all():
        return
    bad = ~np.vstack([offered, np.ones(task.n_actions, bool)])[tape.state, tape.action]
    if bad.any():
        raise ValueError(
            f"The choice in {rows_of(table, np.unique(tape.row[bad]))} was not on offer (the first "
            f"is in the state {task.states[tape.state[bad][0]]!r}). Correct it, or empty the "
            "choice to skip the trial."
        )
