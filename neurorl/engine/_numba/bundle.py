"""Named arrays and numbers that compiled code reaches through one address.

Every kernel then has the same signature, so the optimiser is compiled once for all learners, and a
learner once for all tasks. A kernel is built from its bundle's schema, so the two cannot disagree.
"""

from array import array
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model
from numba.mviewbuf import memoryview_get_buffer as address_of

from neurorl._checks import suggestion
from neurorl.engine._numba.dual import Dual
from neurorl.engine.fingerprint import digest

Schema = tuple[tuple[str, str, Any], ...]


class Constant(NamedTuple):
    """A number compiled into the kernel, so that the branches it rules out cost nothing."""

    value: float | int | bool


class Live(NamedTuple):
    """A 0-d array whose number the kernel itself changes, so that it is read afresh each time."""

    number: np.ndarray


class Bundle:
    """Compiled code sees these fields as attributes.

    Arrays are shared with it. Numbers and 0-d arrays may change only between its calls; a 0-d
    record is shared, which makes its fields the place for counters.
    """

    def __init__(self, **fields: Any) -> None:
        self._fields: dict[str, Any] = {}
        self._offsets: dict[str, int] = {}
        schema, size = [], 0
        for name, given in fields.items():
            field = given if isinstance(given, Bundle | Constant | Live) else np.asarray(given)
            self._fields[name], self._offsets[name] = field, size
            schema.append((name, *_describe(field)))
            size += 1 + getattr(field, "ndim", 0)
        self.schema: Schema = tuple(schema)
        self._book = array("q", [0] * size)
        self.address: int = self._book.buffer_info()[0]
        for name, field in self._fields.items():
            self._enter(name, field)

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def replace(self, **fields: np.ndarray) -> None:
        """Swap arrays for others of the same type."""
        for name, field in fields.items():
            old = self._fields[name]
            if field is old:
                continue
            if field.dtype != old.dtype or field.ndim != old.ndim or not field.flags.c_contiguous:
                raise TypeError(f"{name} must keep its type")
            self._fields[name] = field
            self._enter(name, field)

    def snapshot(self) -> "Bundle":
        """A bundle of the same arrays, which keeps them when this one's are replaced."""
        other = object.__new__(Bundle)
        vars(other).update(vars(self), _fields=dict(self._fields), _book=self._book[:])
        other.address = other._book.buffer_info()[0]
        for name, field in self._fields.items():
            if isinstance(field, Bundle):
                other._fields[name] = field.snapshot()
                other._enter(name, other._fields[name])
        return other

    def _enter(self, name: str, field: Any) -> None:
        at, field = self._offsets[name], field.number if isinstance(field, Live) else field
        if isinstance(field, Bundle):
            self._book[at] = field.address
        elif isinstance(field, np.ndarray):
            if not field.flags.forc:
                raise TypeError(f"{name} must be contiguous")
            # `ctypes` takes ten times as long, but a record's names may not fit in a buffer.
            start = field.ctypes.data if field.dtype.names else address_of(field, True, True)
            for k, word in enumerate((start, *field.shape), at):
                self._book[k] = word

    def __reduce__(self) -> Any:
        raise TypeError("a bundle holds addresses, which mean nothing in a copy")


def _describe(field: Any) -> tuple[str, Any]:
    if isinstance(field, Bundle):
        return "bundle", field.schema
    if isinstance(field, Constant):
        return "constant", field.value
    if isinstance(field, Live):
        return "live", (field.number.dtype, 0)
    return "array" if field.flags.c_contiguous else "columns", (field.dtype, field.ndim)


def _element(dtype: np.dtype) -> Any:
    if dtype.names == ("value", "partials"):
        return Dual(dtype["partials"].shape[0])
    return from_dtype(dtype)


class _Opened(types.Type):
    """A bundle in compiled code: its address alone, from which a field is loaded when named."""

    def __init__(self, schema: Schema) -> None:
        self.fields, at = {}, 0
        self.live = {name for name, form, _ in schema if form == "live"}
        for name, form, detail in schema:
            if form == "bundle":
                kind = _opened(detail)
            elif form == "constant":
                kind = {bool: types.boolean, int: types.intp}.get(type(detail), types.float64)
            else:
                element, ndim = _element(detail[0]), detail[1]
                kind = (
                    types.Array(element, ndim, "C" if form == "array" else "F") if ndim else element
                )
            self.fields[name] = at, kind, detail if form == "constant" else None
            at += 1 + getattr(kind, "ndim", 0)
        super().__init__(f"Bundle_{digest(schema)}")


_opened = cache(_Opened)


@register_model(_Opened)
class _OpenedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Opened) -> None:
        super().__init__(manager, kind, cgutils.intp_t)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Opened

    def generic_resolve(self, bundle: _Opened, name: str) -> Any:
        if name not in bundle.fields:
            raise TypingError(f"{name!r} is not declared.{suggestion(name, bundle.fields)}")
        return bundle.fields[name][1]


def make_view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A contiguous array over memory that someone else owns."""
    itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [itemsize]
    for length in shape[:0:-1] if kind.layout == "C" else shape[:-1]:
        strides.append(builder.mul(strides[-1], length))
    if kind.layout == "C":
        strides.reverse()
    fields = {
        "nitems": reduce(builder.mul, shape),
        "itemsize": itemsize,
        "data": data,
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    # Built in registers: numba's own way, on the stack, takes a twentieth of all compiling.
    model, view = context.data_model_manager[kind], context.get_constant_null(kind)
    for name, field in fields.items():
        view = model.set(builder, view, field, name)
    return view


@lower_getattr_generic(_Opened)
def _load(context: Any, builder: Any, bundle: _Opened, address: Any, name: str) -> Any:
    at, kind, constant = bundle.fields[name]
    if constant is not None:
        return context.get_constant(kind, constant)
    book = builder.inttoptr(address, cgutils.intp_t.as_pointer())
    first = len(builder.block.instructions)
    start, *shape = (
        builder.load(builder.gep(book, [cgutils.intp_t(at + i)]))
        for i in range(1 + getattr(kind, "ndim", 0))
    )
    field, last = start, len(builder.block.instructions) if name in bundle.live else None
    if not isinstance(kind, _Opened):
        data = builder.inttoptr(
            start, context.get_data_type(kind.dtype if shape else kind).as_pointer()
        )
        field = data if shape else context.unpack_value(builder, kind, data)
    # None of this changes while a kernel runs, so the compiler may load it once.
    for instruction in builder.block.instructions[first:last]:
        if instruction.opname == "load":
            instruction.set_metadata("invariant.load", builder.module.add_metadata([]))
    return make_view(context, builder, kind, field, shape) if shape else field


@cache
def opener(schema: Schema) -> Any:
    """The compiled function that turns the address of such a bundle into its fields."""

    @intrinsic
    def open_bundle(typing: Any, address: Any) -> Any:
        return _opened(schema)(types.intp), lambda context, builder, signature, args: args[0]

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
