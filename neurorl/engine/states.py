"""What a rule sees as a state: the row of a table, or a short list of weighted features.

`table[state]` and `table[state, action]` work on both. On features they read the weighted sum, and
`+=` moves each feature by its weight times the change, as linear TD does.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types

from neurorl.engine._numba.compiler import by_type, extend, only_increments


class Features(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray


class Compound(NamedTuple):
    """The features of a task in which several can be active at once."""

    rows: np.ndarray
    weights: np.ndarray


def _is_features(kind: types.Type) -> bool:
    return getattr(kind, "instance_class", None) in (Features, Compound)


@only_increments(
    "A state of several features has no one entry to set. Change its value with += or -=, or set "
    "each feature's own entry, table[feature(state, k)]."
)
def _is_compound(index: types.Type) -> bool:
    kinds = [index, *index] if isinstance(index, types.BaseTuple) else []
    return any(getattr(kind, "instance_class", None) is Compound for kind in kinds)


@by_type
def n_features(state: Any) -> Any:
    """How many features the state has: one on a tabular task.

    Parameters
    ----------
    state
        A state, as a rule is given it.

    Returns
    -------
    int
        The count.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return 0.0, 1.0 * nrl.n_features(step.state)
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    return (lambda state: len(state.rows)) if _is_features(state) else (lambda state: 1)


@by_type
def feature(state: Any, k: Any) -> Any:
    """The table row of the state's k-th feature.

    Parameters
    ----------
    state
        A state, as a rule is given it.
    k
        Which of the state's features, from 0.

    Returns
    -------
    int
        An index into an array of states.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return m.q[nrl.feature(step.state, 0), step.action], 0.0
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    if _is_features(state):
        return lambda state, k: np.intp(state.rows[k])
    return lambda state, k: state


@by_type
def weight(state: Any, k: Any) -> Any:
    """The weight of the state's k-th feature.

    Parameters
    ----------
    state
        A state, as a rule is given it.
    k
        Which of the state's features, from 0.

    Returns
    -------
    float
        1 on a tabular task.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return nrl.weight(step.state, 0), 0.0
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    return (lambda state, k: state.weights[k]) if _is_features(state) else (lambda state, k: 1.0)


@by_type
def entry(table: Any, row: Any, action: Any) -> Any:
    """The index of an action's value, or of the state's where the table has no actions."""
    if table.ndim == 1:
        return lambda table, row, action: row
    return lambda table, row, action: (row, action)


@by_type
def _split(index: Any) -> Any:
    return (lambda index: (index, 0)) if _is_features(index) else (lambda index: index)


def _indexed_by_features(table: Any, index: Any) -> bool:
    if not isinstance(table, types.Array):
        return False
    if _is_features(index):
        return table.ndim == 1
    pair = isinstance(index, types.BaseTuple) and len(index) == table.ndim == 2
    return pair and _is_features(index[0])


@extend(operator.getitem)
def _read(table: Any, index: Any) -> Any:
    def read(table: Any, index: Any) -> Any:
        state, action = _split(index)
        total = 0.0
        for k in range(len(state.rows)):
            total += state.weights[k] * table[entry(table, state.rows[k], action)]
        return total

    return read if _indexed_by_features(table, index) else None


@extend(operator.setitem)
def _write(table: Any, index: Any, number: Any) -> Any:
    def write(table: Any, index: Any, number: Any) -> None:
        state, action = _split(index)
        change = number - table[index]
        for k in range(len(state.rows)):
            table[entry(table, state.rows[k], action)] += state.weights[k] * change

    return write if _indexed_by_features(table, index) else None
