"""For rules that look beyond the present step, and so need each state to be one table row."""

import math

import numpy as np

from neurorl.engine import Array, Memory, Number, Task


def _offered(task: Task) -> np.ndarray:
    if task.n_features:
        raise ValueError(f"This learner needs a tabular task, but {task.name} has features.")
    return np.vstack([task.available(), np.arange(task.n_actions) == 0])


# Which actions each state offers. The state after a terminal step has one, worth 0.
OFFERED = {"offered": Array("states", "actions", start=_offered, dtype=int)}


def is_end(m: Memory, state: int) -> bool:
    return state == len(m.offered) - 1


def best_offered(m: Memory, table: np.ndarray, state: int) -> Number:
    top: Number = -math.inf
    for action in range(table.shape[1]):
        if m.offered[state, action]:
            top = max(top, table[state, action])
    return top


def even_odds(task: Task) -> np.ndarray:
    """The policy that takes each of a state's actions equally often."""
    return task.available() / task.available().sum(axis=1, keepdims=True)
