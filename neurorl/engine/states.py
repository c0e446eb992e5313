"""What a rule sees as a state: the row of a table, or a short list of weighted features.

`table[state]` and `table[state, action]` work on both. On features they read the weighted sum, and
`+=` moves each feature by its weight times the change, as linear TD does.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurorl.engine.bundle import make_view
from neurorl.engine.compiler import by_type, extend

FEW = 8  # options, up to which a loop over them is worth unrolling


class Features(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray


def _is_features(kind: Any) -> bool:
    return getattr(kind, "instance_class", None) is Features


@by_type
def n_features(state: Any) -> Any:
    """How many features the state has: one on a tabular task."""
    return (lambda state: len(state.rows)) if _is_features(state) else (lambda state: 1)


@by_type
def feature(state: Any, k: Any) -> Any:
    """The table row of the state's k-th feature."""
    if _is_features(state):
        return lambda state, k: np.intp(state.rows[k])
    return lambda state, k: state


@by_type
def weight(state: Any, k: Any) -> Any:
    """The weight of the state's k-th feature."""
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


@intrinsic
def head(typing: Any, table: Any, index: Any, length: Any) -> Any:
    """table[*index, :length] without the work of a general slice."""
    kind = types.Array(table.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(table)(context, builder, args[0])
        first = [*cgutils.unpack_tuple(builder, args[1]), cgutils.intp_t(0)]
        data = cgutils.get_item_pointer(context, builder, table, array, first)
        return make_view(context, builder, kind, data, [args[2]])

    return kind(
        table, types.BaseTuple.from_types([types.intp] * (table.ndim - 1)), types.intp
    ), emit


@intrinsic
def few_like(typing: Any, vector: Any) -> Any:
    """Room for `FEW` such numbers on the stack, which the compiler can turn into registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(vector.dtype), size=FEW)
        return make_view(context, builder, vector, data, [cgutils.intp_t(FEW)])

    return vector(vector), emit
