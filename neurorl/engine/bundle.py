"""Named arrays and numbers that compiled code reaches through one address.

Every kernel then has the same signature, so the optimiser is compiled once for all learners, and a
learner once for all tasks. A kernel is built from its bundle's schema, so the two cannot disagree.
"""

from collections import namedtuple
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from neurorl.engine.dual import Dual

Schema = tuple[tuple[str, str, Any], ...]


class Constant(NamedTuple):
    """A number compiled into the kernel, so that the branches it rules out cost nothing."""

    value: float | bool


class Bundle:
    """Compiled code sees a named tuple of these fields.

    Arrays are shared with it. Numbers and 0-d arrays are read when it opens the bundle; a 0-d
    record is shared, which makes its fields the place for counters.
    """

    def __init__(self, **fields: Any) -> None:
        self._fields: dict[str, Any] = {}
        self._offsets: dict[str, int] = {}
        schema, size = [], 0
        for name, given in fields.items():
            field = given if isinstance(given, Bundle | Constant) else np.asarray(given)
            self._fields[name], self._offsets[name] = field, size
            schema.append((name, *_describe(field)))
            size += 1 + getattr(field, "ndim", 0)
        self.schema: Schema = tuple(schema)
        self._book = np.zeros(size, np.int64)
        self.address: int = self._book.ctypes.data
        for name, field in self._fields.items():
            self._enter(name, field)

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def replace(self, **fields: Any) -> None:
        """Swap fields for others of the same type."""
        for name, field in fields.items():
            if _describe(field) != _describe(self._fields[name]):
                raise TypeError(f"{name} must keep its type")
            self._fields[name] = field
            self._enter(name, field)

    def _enter(self, name: str, field: Any) -> None:
        at = self._offsets[name]
        if isinstance(field, Bundle):
            self._book[at] = field.address
        elif isinstance(field, np.ndarray):
            if not field.flags.c_contiguous:
                raise TypeError(f"{name} must be C-contiguous")
            self._book[at : at + 1 + field.ndim] = (field.ctypes.data, *field.shape)

    def __reduce__(self) -> Any:
        raise TypeError("a bundle holds addresses, which mean nothing in a copy")


def _describe(field: Any) -> tuple[str, Any]:
    if isinstance(field, Bundle):
        return "bundle", field.schema
    if isinstance(field, Constant):
        return "constant", field.value
    return "array", (field.dtype, field.ndim)


def _element(dtype: np.dtype) -> Any:
    if dtype.names == ("value", "partials"):
        return Dual(dtype["partials"].shape[0])
    return from_dtype(dtype)


@cache
def _tuple_type(schema: Schema) -> Any:
    kinds = []
    for _, form, detail in schema:
        if form == "bundle":
            kinds.append(_tuple_type(detail))
        elif form == "constant":
            kinds.append(types.boolean if isinstance(detail, bool) else types.float64)
        else:
            element, ndim = _element(detail[0]), detail[1]
            kinds.append(types.Array(element, ndim, "C") if ndim else element)
    return types.NamedTuple(kinds, namedtuple("Fields", [name for name, *_ in schema]))  # type: ignore[misc]


def make_view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A C-contiguous array over memory that someone else owns."""
    itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [itemsize]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    populate_array(array, data, shape, strides, itemsize, meminfo=None)
    return array._getvalue()


def _load(context: Any, builder: Any, schema: Schema, address: Any) -> Any:
    book = builder.inttoptr(address, cgutils.intp_t.as_pointer())
    whole, fields, at = _tuple_type(schema), [], 0
    for (_, form, detail), kind in zip(schema, whole, strict=True):
        n_words = 1 + getattr(kind, "ndim", 0)
        start, *shape = (
            builder.load(builder.gep(book, [cgutils.intp_t(at + i)])) for i in range(n_words)
        )
        at += n_words
        if form == "bundle":
            fields.append(_load(context, builder, detail, start))
        elif form == "constant":
            fields.append(context.get_constant(kind, detail))
        else:
            element = kind.dtype if shape else kind
            data = builder.inttoptr(start, context.get_data_type(element).as_pointer())
            fields.append(
                make_view(context, builder, kind, data, shape)
                if shape
                else context.unpack_value(builder, kind, data)
            )
    return context.make_tuple(builder, whole, fields)


@cache
def opener(schema: Schema) -> Any:
    """The compiled function that turns the address of such a bundle into its named tuple."""

    @intrinsic
    def open_bundle(typing: Any, address: Any) -> Any:
        return _tuple_type(schema)(types.intp), lambda c, b, _, args: _load(c, b, schema, args[0])

    return open_bundle


# (address of a bundle, two integers of the kernel's choosing) -> an integer
KERNEL = types.intp(types.intp, types.intp, types.intp)


@intrinsic
def call(typing: Any, kernel: Any, bundle: Any, first: Any, second: Any) -> Any:
    """Call the kernel at an address. Its exceptions pass through."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(KERNEL.return_type, KERNEL.args)
        function = builder.inttoptr(args[0], ir.PointerType(kind))
        status, result = convention.call_function(
            builder, function, KERNEL.return_type, KERNEL.args, args[1:]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.intp(*[types.intp] * 4), emit
