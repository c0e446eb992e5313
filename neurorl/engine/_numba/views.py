"""Arrays over memory that is already there, made without the work of a general slice."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurorl.engine._numba.bundle import make_view

FEW = 8  # options, up to which a loop over them is worth unrolling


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
