"""Put a table of trials in the order in which they were run."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import Label, rows_of
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.data.labels import codes_of, session_order, sorted_labels


class Ordered(NamedTuple):
    table: pd.DataFrame  # sorted, and with `subject`, `session` and `trial`
    subjects: list[Label]
    subject: np.ndarray  # each row's place in `subjects`
    session: np.ndarray  # counts up through the whole table


def changes(*keys: Any) -> np.ndarray:
    """True at the first row, and wherever any key differs from the row before."""
    differs = np.zeros(len(keys[0]), bool)
    differs[:1] = True
    for key in keys:
        differs[1:] |= np.asarray(key[1:] != key[:-1], bool)
    return differs


def opens_trial(table: pd.DataFrame) -> np.ndarray:
    """For each row of an ordered table, whether it is its trial's first."""
    return changes(*(table[name].array for name in ("subject", "session", "trial")))


def coded(
    table: pd.DataFrame, name: str, order: Callable[..., Any] = sorted_labels
) -> tuple[Any, np.ndarray]:
    """The labels of an optional column in order, and each row's place among them."""
    if name not in table.columns:
        return [1], np.zeros(len(table), int)
    values = require_column(table, name)
    require_filled(values, f"Give every row its {name}.")
    firsts = np.flatnonzero(changes(values.array))  # labels come in long runs
    labels = order(heads := values.iloc[firsts])
    return labels, codes_of(heads, labels).repeat(np.diff(firsts, append=len(values)))


def put_in_order(table: pd.DataFrame, row_per_step: bool, carry_over: bool) -> Ordered:
    """Sort by subject, session, trial, and `step` where a trial has several rows."""
    subjects, subject = coded(table, "subject")
    session = coded(table, "session", lambda values: session_order(values, carry_over))[1]
    if carry_over and "session" in table and not pd.api.types.is_numeric_dtype(table["session"]):
        # Names such as "pre" and "post" may come in another order for each subject.
        for rows in pd.Series(subject).groupby(subject).indices.values():
            session[rows] = coded(table.iloc[rows], "session", lambda x: session_order(x, True))[1]
    keys, counters = [subject, session], ["trial", "step"] if row_per_step else ["trial"]
    if row_per_step:
        require_column(table, "trial")
    for name in counters:
        if name in table.columns:
            require_filled(require_column(table, name), f"Number every {name}, or drop the column.")
            keys.append(numbers_of(table[name]))
    if not _is_sorted(keys):
        if not row_per_step and "trial" in table.columns:
            _warn_if_shuffled(table, subject * (session.max() + 1) + session, keys[2])
        order = np.lexsort(keys[::-1])
        table, keys = table.iloc[order], [key[order] for key in keys]
    if counters[-1] in table.columns and not (fresh := changes(*keys)).all():
        repeated = ~fresh | np.append(~fresh[1:], False)
        absent = " or ".join(name for name in ("subject", "session") if name not in table.columns)
        hint = f" If the rows belong to different {absent}s, name that column." if absent else ""
        raise ValueError(
            f"Column {counters[-1]!r} repeats a number within a session, in "
            f"{rows_of(table, repeated)}. Remove the duplicates or renumber them.{hint} If the "
            f"rows are in order, ignore the column with --column {counters[-1]}= or drop it."
        )
    opens = changes(*keys[:2])
    firsts = np.flatnonzero(opens)
    session = np.arange(len(firsts)).repeat(np.diff(firsts, append=len(opens)))
    added: dict[str, Any] = {name: 1 for name in ("subject", "session") if name not in table}
    if "trial" not in table.columns:
        added["trial"] = np.arange(1, len(table) + 1) - firsts[session]
    return Ordered(table.assign(**added), subjects, keys[0], session)


def shuffled_rows(session: np.ndarray, trial: np.ndarray) -> np.ndarray:
    """The rows at which the trial's number falls, in sessions where it also rises.

    A session that is merely upside down has one reading. Numbers that repeat are left for
    `put_in_order` to refuse.
    """
    shuffled = np.zeros(len(trial), bool)
    if _is_sorted([session, trial]) or pd.MultiIndex.from_arrays([session, trial]).has_duplicates:
        return shuffled
    change = pd.Series(trial).groupby(session).diff()
    return ((change < 0) & (change > 0).groupby(session).transform("any")).to_numpy()


def _warn_if_shuffled(table: pd.DataFrame, session: np.ndarray, trial: np.ndarray) -> None:
    if (shuffled := shuffled_rows(session, trial)).any():
        warnings.warn(
            f"Column 'trial' falls in {rows_of(table, shuffled)}, so the rows were sorted by it. "
            "If they were already in the order in which they were run, drop that column.",
            stacklevel=2,
        )


def _is_sorted(keys: list[np.ndarray]) -> bool:
    tied = np.ones(len(keys[0]) - 1, bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
    return True
