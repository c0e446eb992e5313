"""The columns that an experimenter sets before a simulation, such as a laser or a drug."""

from collections.abc import Mapping
from math import prod
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neurorl._checks import listing
from neurorl.data.designs import Vary, columns_of, make_design
from neurorl.engine import Learner, Task
from neurorl.engine.design import NO_DESIGN, Design

Columns: TypeAlias = Mapping[str, Any] | pd.DataFrame
Shape: TypeAlias = tuple[int, int, int]  # subjects, sessions, trials
KEYS = ("subject", "session", "trial")


def numbering(shape: Shape) -> dict[str, np.ndarray]:
    numbers = np.indices(shape).reshape(3, -1)
    numbers += 1
    return dict(zip(KEYS, numbers, strict=True))


def plan_columns(
    shape: Shape, task: Task, learner: Learner, columns: Columns | None, vary: Vary
) -> tuple[dict[str, Any], Design]:
    """The given columns with a value for every trial, and the design that the loop reads."""
    given = {} if columns is None else {str(name): x for name, x in columns.items()}
    if not given and not vary:
        return {}, NO_DESIGN
    if task.row_per_step:
        raise ValueError(f"{task.name} has a row for each step, so columns cannot be set by trial.")
    if taken := [name for name in given if name in KEYS or name in task.columns]:
        raise ValueError(f"The simulation writes {listing(taken)} itself. Give another name.")
    table = pd.DataFrame(numbering(shape))
    for name, values in given.items():
        table[name] = _every_trial(name, values(table) if callable(values) else values, shape)
    from_task = all(name in task.columns for name in learner.inputs)
    inputs = () if from_task else learner.inputs
    if absent := [name for name in columns_of(inputs, vary) if name not in table.columns]:
        raise ValueError(
            f"The simulation needs {listing(absent)} before it starts. Give the values in "
            f"columns=, as in columns={{{absent[0]!r}: lambda t: t['trial'] % 5 == 0}}."
        )
    return {name: table[name].array for name in given}, make_design(table, inputs, vary)


def _every_trial(name: str, values: Any, shape: Shape) -> Any:
    if np.shape(values) == (prod(shape),):
        return values.array if isinstance(values, pd.Series) else values
    try:
        return np.broadcast_to(values, shape).ravel()
    except ValueError:
        raise ValueError(
            f"Column {name!r} must broadcast to subjects x sessions x trials, {shape}, or have "
            f"{prod(shape):,} values; its shape is {np.shape(values)}."
        ) from None
