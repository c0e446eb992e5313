"""From the engine's codes back to tables with the task's labels."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, require_known
from neurorl.engine import Task
from neurorl.engine.tape import FREE, Tape

BETWEEN_TRIALS = "inter-trial"
OPTION_SEPARATOR = "|"


def categories(codes: np.ndarray, labels: Sequence[Label]) -> pd.Categorical:
    places, distinct = pd.factorize(pd.Series(list(labels), dtype=object))
    narrow = np.append(places, -1).astype(np.int8 if len(distinct) < 127 else np.int32)
    return pd.Categorical.from_codes(narrow[codes], distinct.infer_objects(), validate=False)


def _labelled(codes: np.ndarray, labels: Sequence[Label], may_be_empty: bool) -> Any:
    """Numbers stay numbers, so that users can count with them. The code -1 is an empty cell."""
    if all(label is None or isinstance(label, Real) for label in labels):
        return np.array([*labels, None], float)[codes] if may_be_empty else np.array(labels)[codes]
    return categories(codes, labels)


def _as_text(labels: pd.Categorical) -> pd.api.extensions.ExtensionArray:
    """Empty cells stay empty, which `astype` does not ensure before pandas 3."""
    return pd.Series(labels.categories).astype("str").array.take(labels.codes, allow_fill=True)


def trial_columns(task: Task, rows: np.ndarray) -> dict[str, Any]:
    columns = {}
    for name, column in task.columns.items():
        cells = rows[name].reshape(len(rows), -1).T
        for header, values in zip(column.headers(name), cells, strict=True):
            if column.shown and column.labels is None:
                columns[header] = values.copy()
            elif column.shown and column.labels is not None:
                labelled = _labelled(values, column.labels, column.may_be_empty)
                is_text = isinstance(labelled, pd.Categorical)
                columns[header] = _as_text(labelled) if is_text else labelled
    return columns


def _plain(values: pd.Series) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def steps_at(task: Task, tape: Tape, event: str) -> np.ndarray:
    """The steps with this event, each of which has a row of the trials table to itself."""
    known = list(task.events)
    if task.pooled_event is not None and task.pooled_event not in known:
        recorded = task.recorded_events or known  # which come first among the events
        known = [*recorded, task.pooled_event]
        if event == task.pooled_event:
            return np.flatnonzero(tape.event < len(recorded))
    code = known.index(require_known("event", event, known))
    steps = np.flatnonzero(tape.event == code)
    if not np.all(np.diff(tape.row[steps]) > 0):
        raise ValueError(
            f"The event {event!r} occurs several times in a trial, so one column cannot hold its "
            "signal. Use another event, or a table of steps."
        )
    return steps


def steps_table(
    task: Task,
    tape: Tape,
    outputs: Mapping[str, np.ndarray],
    trials: pd.DataFrame,
    rows: np.ndarray | None = None,
) -> pd.DataFrame:
    """One row for each step. `trials` is the table that the tape's rows point into.

    A simulation's `rows` hold the task's own columns, which `trials` may then lack.
    """
    keys = {name: _plain(trials[name])[tape.row] for name in ("subject", "session", "trial")}
    if (described := task.describe_steps(tape, trials if rows is None else rows)) is not None:
        return pd.DataFrame({**keys, **described, **outputs}, copy=False)
    states, offered = [*task.states, BETWEEN_TRIALS], task.available()
    actions: list[Label] = [None] * (len(states) * task.n_actions)
    options: list[Any] = [None] * len(states)
    for state, column in task.choice_columns().items():
        labels = list(task.columns[column].labels or ())
        actions[state * task.n_actions : state * task.n_actions + len(labels)] = labels
        options[state] = OPTION_SEPARATOR.join(str(labels[k]) for k in offered[state].nonzero()[0])
    table = keys | {
        "event": categories(tape.event, task.events),
        "state": categories(tape.state, states),
        "options": categories(tape.state, options),
        "action": _labelled(tape.state * task.n_actions + tape.action, actions, may_be_empty=True),
        "reward": tape.reward,
        "next_state": categories(tape.next_state, states),
    }
    if "forced" in trials.columns:
        table["forced"] = np.append(offered.sum(axis=1) > 1, False)[tape.state] & ~tape.has(FREE)
    return pd.DataFrame({**table, **outputs}, copy=False)
