"""The sessions and numeric columns of a table of trials, for the fits that need no task."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl.schema.columns import numbers_of, require_filled
from neurorl.schema.labels import codes_of, sorted_labels
from neurorl.schema.messages import require_column


def order_column(trials: pd.DataFrame) -> str | None:
    return next((name for name in ("trial", "time") if name in trials), None)


def columns_of(trials: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    remedy = "Name a column of the table."
    return np.column_stack([numbers_of(require_column(trials, name, remedy)) for name in names])


def sessions_of(trials: pd.DataFrame) -> Iterator[tuple[Any, np.ndarray]]:
    """Each session's subject and the positions of its rows, in order of subject."""
    (subjects, subject), (sessions, session) = (_coded(trials, x) for x in ("subject", "session"))
    key = subject * len(sessions) + session
    order = np.argsort(key, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(key) else ():
        yield subjects[subject[rows[0]]], rows


def _coded(trials: pd.DataFrame, name: str) -> tuple[list[Any], np.ndarray]:
    if name not in trials:
        return [1], np.zeros(len(trials), int)
    require_filled(values := require_column(trials, name), f"Give every row its {name}.")
    return (labels := sorted_labels(values)), codes_of(values, labels)
