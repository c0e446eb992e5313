"""What a table of predator-prey steps says about its task, and whether its rows fit together."""

import copy
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import listing, rows_of, source_of
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.data.labels import sorted_labels
from neurorl.data.order import changes, opens_trial

LARGEST_GRID = 200


def fitted_to_table(task: Any, trials: pd.DataFrame) -> Any:
    """A copy of the task with the table's grid, modules, number of objects and longest episode."""
    objects = range(next(k for k in count(1) if f"module_{k}" not in trials.columns))
    modules = [f"module_{k}" for k in objects]
    places = ["x", "y", *(f"object_{axis}_{k}" for k in objects for axis in "xy")]
    for name in [*modules, *places, *(f"next_{name}" for name in places)]:
        require_filled(require_column(trials, name), "Every step needs it.")
    opens = opens_trial(trials)
    _check_modules(trials, modules, opens)
    task = copy.copy(task)
    task.is_read = True
    task.max_steps = int(np.diff(np.flatnonzero(opens), append=len(opens)).max())
    cells = _cells(trials, places, opens, task.size)
    foods, predators = _foods_and_predators(trials, modules, task)
    if (foods + predators, len(objects)) != (task.modules, task.n_active):
        task.active_predators = None  # it was a count among other modules
    task.arrange(cells, foods, predators, len(objects))
    return task


def _check_modules(trials: pd.DataFrame, modules: list[str], opens: np.ndarray) -> None:
    for name in modules:
        if (swapped := changes(trials[name].array) & ~opens).any():
            raise ValueError(
                f"Column {name!r} changes within a trial, in {rows_of(trials, swapped)}. "
                "Start a new trial wherever the objects change."
            )
    present = np.sort(trials.loc[opens, modules].to_numpy(str), axis=1)
    if (twice := (present[:, 1:] == present[:, :-1]).any(axis=1)).any():
        raise ValueError(
            f"A module is listed twice in {rows_of(trials[opens], twice)}. "
            "Give each object its own label."
        )


def _foods_and_predators(
    trials: pd.DataFrame, modules: list[str], task: Any
) -> tuple[list[Any], list[Any]]:
    seen = sorted_labels([label for name in modules for label in trials[name].unique()])
    labels = task.modules if set(seen) <= set(task.modules) else seen
    foods, predators = (
        [label for label in labels if str(label).lower().startswith(kind)]
        for kind in ("food", "predator")
    )
    if others := [label for label in labels if label not in foods + predators]:
        raise ValueError(
            f"{source_of(trials)}A module's label must begin with 'food' or 'predator', as in "
            f"'food 3'; got {listing(others)}. Rename them."
        )
    return foods, predators


def _cells(trials: pd.DataFrame, places: list[str], opens: np.ndarray, size: int) -> range:
    low, high = 0.0, size - 1.0
    for name in places:
        before, after = numbers_of(trials[name]), numbers_of(trials[f"next_{name}"])
        if (jumps := np.append(False, before[1:] != after[:-1]) & ~opens).any():
            raise ValueError(
                f"Column {name!r} differs from the previous step's 'next_{name}' in "
                f"{rows_of(trials, jumps)}. If steps are missing there, start a new trial."
            )
        low, high = min(low, before.min(), after.min()), max(high, before.max(), after.max())
    if high - low >= LARGEST_GRID:
        raise ValueError(
            f"{source_of(trials)}Positions run from {low:g} to {high:g}, but a grid has at most "
            f"{LARGEST_GRID} cells a side, counted from 0 or 1. Bin the positions."
        )
    return range(int(low), int(high) + 1)
