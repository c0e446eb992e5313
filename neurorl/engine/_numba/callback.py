"""Let a compiled task call Python, so that any environment meets the same compiled rules."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Answer = tuple[float, float, float]


class Callback(int):
    """A function's address, to put among a task's variables. It keeps the function alive."""

    function: Callable[[int], Answer]

    def __new__(cls, function: Callable[[int], Answer]) -> "Callback":
        address = super().__new__(cls, id(function))
        address.function = function
        return address

    def __reduce__(self) -> Any:
        raise TypeError("a callback is an address, which means nothing in a copy")


@intrinsic
def call_python(typing: Any, callback: Any, number: Any) -> Any:
    """Call a `Callback` with an integer. It must give a tuple of three floats, or raise."""
    answer = types.UniTuple(types.float64, 3)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        argument = python.long_from_ssize_t(args[1])
        result = python.call_function_objargs(builder.inttoptr(args[0], python.pyobj), [argument])
        python.decref(argument)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)  # Python's exception is still set
        floats = [python.float_as_double(python.tuple_getitem(result, k)) for k in range(3)]
        python.decref(result)
        python.gil_release(lock)
        return context.make_tuple(builder, answer, floats)

    return answer(types.intp, types.intp), emit
