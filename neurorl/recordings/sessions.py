"""The sessions and numeric columns of a table of trials, for the fits that need no task."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl.data.columns import numbers_of, require_column
from neurorl.data.order import coded


def order_column(trials: pd.DataFrame) -> str | None:
    return next((name for name in ("trial", "time") if name in trials), None)


def columns_of(trials: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    remedy = "Name a column of the table."
    return np.column_stack([numbers_of(require_column(trials, name, remedy)) for name in names])


def sessions_of(trials: pd.DataFrame) -> Iterator[tuple[Any, np.ndarray]]:
    """Each session's subject and the positions of its rows, in order of subject."""
    (subjects, subject), (sessions, session) = (coded(trials, x) for x in ("subject", "session"))
    key = subject * len(sessions) + session
    order = np.argsort(key, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(key) else ():
        yield subjects[subject[rows[0]]], rows
