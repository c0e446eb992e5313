"""Lay out a rule's arrays in two flat buffers, so that one short loop can restart learning."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from neurorl._checks import require_known
from neurorl.engine._numba.vectors import aligned_zeros
from neurorl.engine.learner import Array, Learner
from neurorl.engine.task import Task

MAX_ENTRIES = 200_000_000


class Layout:
    """`tables` holds the numbers that can carry a gradient, emitted ones first; `words` the rest.

    An entry of `tables` starts at the parameter numbered `source`, or where that is -1 at
    `initial_tables`. The first word is the rule's random stream.
    """

    def __init__(self, learner: Learner, task: Task, slots: dict[str, int], number: np.dtype):
        declared = dict(sorted(learner.arrays.items(), key=lambda item: not item[1].emit))
        shapes = {name: _shape(array, learner, task) for name, array in declared.items()}
        n_tables = sum(prod(shapes[k]) for k, array in declared.items() if array.dtype is None)
        n_entries = sum(map(prod, shapes.values()))
        if n_entries > MAX_ENTRIES:
            raise ValueError(
                f"{learner.name} would need {n_entries:,} table entries on {task.name}; the limit "
                f"is {MAX_ENTRIES:,}. Use fewer states or a simpler learner."
            )
        self.tables, self.initial_tables = aligned_zeros(n_tables, number), np.zeros(n_tables)
        self.source, pinned = np.full(n_tables, -1, np.int32), np.zeros(n_tables, bool)
        self.words, self.initial_words = np.zeros((2, 1 + n_entries - n_tables), np.uint64)
        self.arrays: dict[str, np.ndarray] = {"rng": self.words[:1]}
        self.initial: dict[str, np.ndarray] = {}  # what each array with a dtype restarts as
        self.extras = extras_of(learner, task)

        next_table, next_word = 0, 1
        for name, array in declared.items():
            shape, size = shapes[name], prod(shapes[name])
            dense = task.basis is not None and array.shape[0] == "states"
            shaped = partial(np.reshape, shape=shape, order="F" if dense else "C")
            if array.dtype is None:
                part = slice(next_table, next_table := next_table + size)
                self.arrays[name] = shaped(self.tables[part])
                if isinstance(array.start, str):
                    # The first dense feature is the constant, so it alone holds a starting value.
                    shaped(self.source[part])[: 1 if dense else None] = slots[array.start]
                else:
                    _fill(shaped(self.initial_tables[part]), array, task)
                if array.shape[0] == "states" and not dense:
                    pinned[part].reshape(shape)[-1] = True
            else:
                part = slice(next_word, next_word := next_word + size)
                self.arrays[name] = shaped(self.words[part].view(array.dtype))
                self.initial[name] = shaped(self.initial_words[part].view(array.dtype))
                _fill(self.initial[name], array, task)
        self.pinned = np.flatnonzero(pinned)
        self.source[self.pinned], self.initial_tables[self.pinned] = -1, 0.0


def extras_of(learner: Learner, task: Task) -> list[str]:
    """The name of each number that the rule emits beside its prediction and its error."""
    names = []
    for name, array in learner.arrays.items():
        if array.emit:
            size = prod(_shape(array, learner, task))
            names += [name] if size == 1 else [f"{name}_{k}" for k in range(size)]
    return names


def _shape(array: Array, learner: Learner, task: Task) -> tuple[int, ...]:
    named = {"states": task.table_length, "actions": task.n_actions, **learner.settings}

    def length(dimension: Any) -> int:
        if isinstance(dimension, str):
            return named[require_known("dimension", dimension, named)]
        return dimension(task) if callable(dimension) else dimension

    return tuple(int(length(dimension)) for dimension in array.shape)


def _fill(target: np.ndarray, array: Array, task: Task) -> None:
    start = np.asarray(array.start(task) if callable(array.start) else array.start)
    without_end = array.shape[0] == "states" and start.shape == (task.n_rows, *target.shape[1:])
    if task.basis and array.shape[0] == "states" and start.ndim == 0 and array.dtype is None:
        target[0] = start
    else:
        target[: task.n_rows if without_end else None] = start
