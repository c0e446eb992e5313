"""What a rule sees as a state: a table's row, a short list of weighted features, or all of them.

`table[state]` and `table[state, action]` work on each. On features they read the weighted sum, and
`+=` moves each feature by its weight times the change, as linear TD does.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types

from neurorl.engine._numba.compiler import by_type, by_type_checked, extend, only_increments
from neurorl.engine._numba.vectors import LANES, add_scaled, dot, part, scale


class Features(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray


class Compound(NamedTuple):
    """The features of a task in which several can be active at once."""

    rows: np.ndarray
    weights: np.ndarray


class Dense(NamedTuple):
    """The features of a continuous observation: a weight for every row, or none after the end.

    Zeros follow the weights up to a whole block. Tables on such a task are stored by column.
    """

    weights: np.ndarray


def _is_dense(kind: types.Type) -> bool:
    return getattr(kind, "instance_class", None) is Dense


def _is_features(kind: types.Type) -> bool:
    return getattr(kind, "instance_class", None) in (Features, Compound, Dense)


@only_increments(
    "A state of several features has no one entry to set. Change its value with += or -=, or set "
    "each feature's own entry, table[feature(state, k)]."
)
def _is_compound(index: types.Type) -> bool:
    kinds = [index, *index] if isinstance(index, types.BaseTuple) else []
    return any(getattr(kind, "instance_class", None) in (Compound, Dense) for kind in kinds)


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
    return (lambda state: len(state.weights)) if _is_features(state) else (lambda state: 1)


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
    if _is_dense(state):
        return lambda state, k: np.intp(k)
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
def is_dense(state: Any) -> Any:
    """Whether the state is a continuous observation's features."""
    return (lambda state: True) if _is_dense(state) else (lambda state: False)


@by_type
def _column(table: Any, state: Any, action: Any) -> Any:
    """The entries of a table that go with a dense state's weights."""

    def column(table: Any, state: Any, action: Any) -> Any:
        n = (len(state.weights) + LANES - 1) & -LANES
        start = len(table) * action if table.ndim > 1 else 0
        if start < 0 or start + n > table.size or table.strides[0] != table.itemsize:
            raise IndexError("index is out of bounds")
        return Dense(part(table, start, n))  # numba will not return a bare view

    return column


@by_type_checked
def add(table: Any, state: Any, action: Any, amount: Any) -> Any:
    """Add `amount` times each feature's weight to its entry in a table."""

    def to_column(table: Any, state: Any, action: Any, amount: Any) -> None:
        add_scaled(_column(table, state, action).weights, amount, state.weights)

    def to_entries(table: Any, state: Any, action: Any, amount: Any) -> None:
        for k in range(n_features(state)):
            table[entry(table, feature(state, k), action)] += amount * weight(state, k)

    return to_column if _is_dense(state) else to_entries


@by_type
def extend_dense_trace(trace: Any, decay: Any, state: Any, action: Any) -> Any:
    """e ← decay * e + x. A trace of length 0 is one that a new trial has cleared."""

    def extend(trace: Any, decay: Any, state: Any, action: Any) -> None:
        scale(trace.size, decay if trace.length[0] else 0.0)
        trace.length[0] = len(trace.size)
        add(trace.table, state, action, 1.0)

    return extend if _is_dense(state) else lambda trace, decay, state, action: None


@by_type
def add_trace(table: Any, state: Any, traces: Any, amount: Any) -> Any:
    """Add a dense trace to a table. One without actions gets the traces of them all."""

    def each_action(table: Any, state: Any, traces: Any, amount: Any) -> None:
        for action in range(traces.shape[1]):
            trace = _column(traces, state, action).weights
            add_scaled(_column(table, state, action).weights, amount, trace)

    return each_action if _is_dense(state) else lambda table, state, traces, amount: None


@by_type
def remember(store: Any, slot: Any, state: Any) -> Any:
    """Keep a tabular or a dense state in a row of floats, from which `recall` gives it back."""

    def weights(store: Any, slot: Any, state: Any) -> None:
        for k in range(len(state.weights)):
            store[slot, k] = state.weights[k]

    def row(store: Any, slot: Any, state: Any) -> None:
        store[slot, 0] = feature(state, 0)

    return weights if _is_dense(state) else row


@by_type
def recall(store: Any, slot: Any, like: Any) -> Any:
    """The state that was remembered. `like` is any other of the same task."""
    if _is_dense(like):
        return lambda store, slot, like: Dense(
            part(store, slot * store.shape[1], len(like.weights))
        )
    return lambda store, slot, like: int(store[slot, 0])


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

    def read_column(table: Any, index: Any) -> Any:
        state, action = _split(index)
        return dot(_column(table, state, action).weights, state.weights)

    if not _indexed_by_features(table, index):
        return None
    return read_column if _is_dense(index) or _is_dense(index[0]) else read


@extend(operator.setitem)
def _write(table: Any, index: Any, number: Any) -> Any:
    def write(table: Any, index: Any, number: Any) -> None:
        state, action = _split(index)
        add(table, state, action, number - table[index])

    return write if _indexed_by_features(table, index) else None
