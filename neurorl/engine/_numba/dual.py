"""A number that carries its own gradient: a float and one SIMD vector of partial derivatives.

Comparisons look at the value alone, so `if`, `max` and `min` work as usual. Operators emit LLVM
instructions directly, which compiles several times faster than overloading them in Python.
"""

import inspect
import math
import operator
from collections.abc import Callable
from functools import reduce
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

type_f64, type_i32 = ir.DoubleType(), ir.IntType(32)
_LN2 = 0.6931471803691238, 1.9082149292705877e-10  # its first 32 bits, and the rest
ROUNDS = 1.5 * 2**52  # adding this rounds a float, and leaves the whole number in its last bits
REAL = (types.Integer, types.Float, types.Boolean)


def number_dtype(n_partials: int) -> np.dtype:
    """How numpy stores a number with at least this many partial derivatives."""
    if n_partials == 0:
        return np.dtype(float)
    width = max(2, 1 << (n_partials - 1).bit_length())
    return np.dtype([("value", float), ("partials", float, (width,))])


class Dual(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Dual{width}")

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, REAL) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, REAL) else None


@register_model(Dual)
class _DualModel(models.PrimitiveModel):
    """A vector in registers but plain doubles in memory, where numpy does not align it."""

    def __init__(self, manager: Any, kind: Dual) -> None:
        self.vector = ir.VectorType(type_f64, kind.width)
        super().__init__(manager, kind, ir.LiteralStructType([type_f64, self.vector]))

    def get_data_type(self) -> Any:
        return ir.ArrayType(type_f64, 1 + self.vector.count)

    def as_data(self, builder: Any, dual: Any) -> Any:
        vector = builder.extract_value(dual, 1)
        lanes = [builder.extract_element(vector, type_i32(i)) for i in range(self.vector.count)]
        return cgutils.pack_array(builder, [builder.extract_value(dual, 0), *lanes])

    def from_data(self, builder: Any, data: Any) -> Any:
        return self.load_from_data_pointer(builder, cgutils.alloca_once_value(builder, data))

    def fields(self, builder: Any, pointer: Any) -> tuple[Any, Any]:
        partials = cgutils.gep_inbounds(builder, pointer, 0, 1)
        return (
            cgutils.gep_inbounds(builder, pointer, 0, 0),
            builder.bitcast(partials, self.vector.as_pointer()),
        )

    def load_from_data_pointer(self, builder: Any, pointer: Any, align: Any = None) -> Any:
        parts = [builder.load(field, align=8) for field in self.fields(builder, pointer)]
        return cgutils.make_anonymous_struct(builder, parts)


@lower_cast(types.Boolean, Dual)
@lower_cast(types.Number, Dual)
def _constant(context: Any, builder: Any, source: Any, target: Dual, number: Any) -> Any:
    zeros = ir.Constant(ir.VectorType(type_f64, target.width), None)
    real = context.cast(builder, number, source, types.float64)
    return cgutils.make_anonymous_struct(builder, [real, zeros])


@lower_builtin(operator.setitem, types.Array, types.Integer, Dual)
@lower_builtin(operator.setitem, types.Array, types.BaseTuple, Dual)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Store the partials as one vector: a wide load stalls behind several narrow stores."""
    table, index, number = signature.args
    kinds = list(index) if isinstance(index, types.BaseTuple) else [index]
    if len(kinds) != table.ndim or not all(isinstance(k, types.Integer) for k in kinds):
        raise TypeError("assign to one entry of an array at a time")
    given = cgutils.unpack_tuple(builder, args[1]) if kinds != [index] else [args[1]]
    indices = [context.cast(builder, i, k, types.intp) for i, k in zip(given, kinds, strict=True)]
    array = context.make_array(table)(context, builder, args[0])
    pointer = cgutils.get_item_pointer(
        context, builder, table, array, indices, True, context.enable_boundscheck
    )
    for i, field in enumerate(context.data_model_manager[number].fields(builder, pointer)):
        builder.store(builder.extract_value(args[2], i), field, align=8)
    return context.get_dummy_value()


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, width), None)
    first = builder.insert_element(blank, scalar, type_i32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(type_i32, width), None))


def _scale(builder: Any, factor: Any, vector: Any) -> Any:
    return builder.fmul(_spread(builder, factor, vector.type.count), vector, flags=("contract",))


def _fused(builder: Any, x: Any, y: Any, z: Any) -> Any:
    """x y + z."""
    return builder.fadd(builder.fmul(x, y, flags=("contract",)), z, flags=("contract",))


def series(builder: Any, coefficients: list[float], x: Any) -> Any:
    """Σ coefficients[k] xᵏ, in pairs that the processor can work on at once (Estrin's scheme)."""
    terms = [x.type(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [
            _fused(builder, high, x, low)
            for low, high in zip(terms[::2], terms[1::2], strict=False)
        ]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return terms[0]


def _select(builder: Any, keep: Any, first: Any, second: Any) -> Any:
    """Choose between floats. Unfenced, their loads would wait for the choice between addresses."""
    fence = builder.module.declare_intrinsic(
        "llvm.arithmetic.fence", [type_f64], ir.FunctionType(type_f64, [type_f64])
    )
    return builder.select(keep, builder.call(fence, [first]), second)


def _blend(builder: Any, keep: Any, first: Any, second: Any) -> Any:
    """Choose lane by lane. A choice between whole vectors would become an unpredictable branch."""
    values, partials = ([builder.extract_value(x, i) for x in (first, second)] for i in range(2))
    lanes = _spread(builder, keep, first.type.elements[1].count)
    parts = _select(builder, keep, *values), builder.select(lanes, *partials)
    return cgutils.make_anonymous_struct(builder, parts)


def _define(functions: list[Any], emit: Callable[..., Any], returns: Any = None) -> None:
    """Let numba call these functions on any mixture of duals and real numbers."""

    def generic(self: Any, args: Any, keywords: Any) -> Any:
        duals = [kind for kind in args if isinstance(kind, Dual)]
        if duals and all(isinstance(kind, (Dual, *REAL)) for kind in args):
            taken = [kind if isinstance(kind, Dual) else types.float64 for kind in args]
            return (returns or duals[0])(*taken)
        return None

    for function in functions:
        template = type("OnDuals", (AbstractTemplate,), {"generic": generic, "key": function})
        infer_global(function, types.Function(template))
        for kinds in [(Dual,), (Dual, Dual), (Dual, types.Float), (types.Float, Dual)]:
            lower_builtin(function, *kinds)(emit)


def _values(builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(signature.args, args, strict=True)
    return [builder.extract_value(x, 0) if isinstance(kind, Dual) else x for kind, x in pairs]


def _differentiable(functions: list[Any], calculus: Callable[..., Any]) -> None:
    """`calculus` gives the result, then its derivative in each argument."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def apply(function: Any, *reals: Any) -> Any:
            kinds = types.float64(*[types.float64] * len(reals))
            if isinstance(function, FunctionType):
                return context.compile_internal(builder, function, kinds, reals)
            return context.get_function(function, kinds)(builder, reals)

        result, *slopes = calculus(builder, apply, *_values(builder, signature, args))
        terms = [
            _scale(builder, slope, builder.extract_value(x, 1))
            for slope, x, kind in zip(slopes, args, signature.args, strict=True)
            if isinstance(kind, Dual)
        ]
        partials = reduce(lambda a, b: builder.fadd(a, b, flags=("contract",)), terms)
        return cgutils.make_anonymous_struct(builder, [result, partials])

    _define(functions, emit)


def _smooth(functions: list[Any], derivative: Callable[[float], float]) -> None:
    """For a function of one number, whose derivative is written in Python."""
    _differentiable(functions, lambda b, f, x: (f(functions[0], x), f(derivative, x)))


def _digamma(x: float) -> float:
    """The derivative of lgamma: by reflection and recurrence up to 10, then its series."""
    if not math.isfinite(x) or (x <= 0 and x == math.floor(x)):
        return math.nan
    total = 0.0
    if x < 0:
        total, x = -math.pi / math.tan(math.pi * x), 1 - x
    while x < 10:
        total, x = total - 1 / x, x + 1
    y = 1 / (x * x)
    tail = y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y * (1 / 240 - y / 132))))
    return total + math.log(x) - 0.5 / x - tail


def _power(b: Any, f: Any, x: Any, y: Any) -> Any:
    result = f(math.pow, x, y)
    in_base = b.fmul(y, f(math.pow, x, b.fsub(y, ONE)))
    in_exponent = b.fmul(result, f(math.log, x))
    return result, _unless_zero(b, x, in_base, y), _unless_zero(b, x, in_exponent)


def _exponential(b: Any, f: Any, x: Any) -> Any:
    """eˣ = 2ᵏ eʳ with a series in r, to 2 units in the last place.

    It is written out since a call would push every gradient out of the registers.
    """
    with b.if_else(b.fcmp_ordered("<", f(math.fabs, x), type_f64(700)), True) as (usual, extreme):
        with usual:
            shifted = _fused(b, x, type_f64(1 / math.log(2)), type_f64(ROUNDS))
            k, r = b.fsub(shifted, type_f64(ROUNDS)), x
            for part in _LN2:
                r = _fused(b, k, type_f64(-part), r)
            power = series(b, [1 / math.factorial(n) for n in range(14)], r)
            whole = ir.IntType(64)
            bits = b.add(b.bitcast(power, whole), b.shl(b.bitcast(shifted, whole), whole(52)))
            first = b.bitcast(bits, type_f64), b.block
        with extreme:
            second = f(math.exp, x), b.block
    result = b.phi(type_f64)
    result.add_incoming(*first)
    result.add_incoming(*second)
    return result, result


def _unless_zero(b: Any, x: Any, slope: Any, exponent: Any = None) -> Any:
    """An infinite slope at 0 would turn partials that are 0 into NaN."""
    singular = b.fcmp_ordered("==", x, ZERO)
    if exponent is not None:
        singular = b.and_(singular, b.fcmp_ordered("<", exponent, ONE))
    return b.select(singular, ZERO, slope)


def _comparison(function: Any, symbol: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return compare(symbol, *_values(builder, signature, args))

    _define([function], emit, types.boolean)


def _selection(functions: list[Any], symbol: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, second = (
            context.cast(builder, x, kind, signature.return_type)
            for x, kind in zip(args, signature.args, strict=True)
        )
        keep = builder.fcmp_ordered(symbol, *_values(builder, signature, args))
        return _blend(builder, keep, first, second)

    _define(functions, emit)


ZERO, ONE, MINUS = type_f64(0.0), type_f64(1.0), type_f64(-1.0)
o = operator
_differentiable([o.add, o.iadd], lambda b, f, x, y: (b.fadd(x, y), ONE, ONE))
_differentiable([o.sub, o.isub], lambda b, f, x, y: (b.fsub(x, y), ONE, MINUS))
_differentiable([o.mul, o.imul], lambda b, f, x, y: (b.fmul(x, y), y, x))
_differentiable(
    [o.truediv, o.itruediv],
    lambda b, f, x, y: (z := b.fdiv(x, y), inverse := b.fdiv(ONE, y), b.fneg(b.fmul(z, inverse))),
)
_differentiable([o.pow, o.ipow, math.pow], _power)
_differentiable([o.neg], lambda b, f, x: (b.fneg(x), MINUS))
_differentiable(
    [abs, math.fabs, np.abs],
    lambda b, f, x: (f(math.fabs, x), b.select(b.fcmp_ordered("<", x, ZERO), MINUS, ONE)),
)
_differentiable([math.exp, np.exp], _exponential)
_differentiable([math.log, np.log], lambda b, f, x: (f(math.log, x), b.fdiv(ONE, x)))
_differentiable(
    [math.log1p, np.log1p], lambda b, f, x: (f(math.log1p, x), b.fdiv(ONE, b.fadd(ONE, x)))
)
_differentiable(
    [math.sqrt, np.sqrt],
    lambda b, f, x: (z := f(math.sqrt, x), _unless_zero(b, x, b.fdiv(type_f64(0.5), z))),
)
_differentiable(
    [math.tanh, np.tanh], lambda b, f, x: (z := f(math.tanh, x), b.fsub(ONE, b.fmul(z, z)))
)
_differentiable([math.expm1, np.expm1], lambda b, f, x: (f(math.expm1, x), f(math.exp, x)))
_differentiable([math.sin, np.sin], lambda b, f, x: (f(math.sin, x), f(math.cos, x)))
_differentiable([math.cos, np.cos], lambda b, f, x: (f(math.cos, x), b.fneg(f(math.sin, x))))
_differentiable([math.sinh, np.sinh], lambda b, f, x: (f(math.sinh, x), f(math.cosh, x)))
_differentiable([math.cosh, np.cosh], lambda b, f, x: (f(math.cosh, x), f(math.sinh, x)))
_smooth([math.tan, np.tan], lambda x: 1 / math.cos(x) ** 2)
_smooth([math.atan, np.arctan], lambda x: 1 / (1 + x * x))
_smooth([math.log2, np.log2], lambda x: np.divide(1 / math.log(2), x))
_smooth([math.log10, np.log10], lambda x: np.divide(1 / math.log(10), x))
_smooth([math.erf], lambda x: 2 / math.sqrt(math.pi) * math.exp(-x * x))
_smooth([math.erfc], lambda x: -2 / math.sqrt(math.pi) * math.exp(-x * x))
_smooth([math.lgamma], _digamma)
_selection([max, np.maximum], ">=")
_selection([min, np.minimum], "<=")
for _pair in {o.lt: "<", o.le: "<=", o.gt: ">", o.ge: ">=", o.eq: "==", o.ne: "!="}.items():
    _comparison(*_pair)


@intrinsic
def value(typing: Any, number: Any) -> Any:
    """The number without its gradient.

    Parameters
    ----------
    number
        Any number in a rule.

    Returns
    -------
    float
        A plain number, which may go in an array that has a `dtype`.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return nrl.value(m.q[step.state, step.action]), 0.0
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    kind = number if isinstance(number, Dual) else types.float64
    return types.float64(kind), lambda c, b, signature, args: _values(b, signature, args)[0]


value.__signature__ = inspect.signature(lambda number: None)  # as a rule calls it


@intrinsic
def gradient_of(typing: Any, number: Any) -> Any:
    """The number with its value set to 0."""
    if isinstance(number, Dual):
        return number(number), lambda c, b, _, args: b.insert_value(args[0], ZERO, 0)
    return types.float64(types.float64), lambda *_: ZERO


@intrinsic
def matters(typing: Any, option: Any) -> Any:
    """Is this option in use? A fitted one is, even at 0, since its gradient is wanted."""
    if isinstance(option, Dual):
        return types.boolean(option), lambda *_: cgutils.true_bit
    return types.boolean(types.float64), lambda c, b, _, x: b.fcmp_ordered("!=", x[0], ZERO)


@intrinsic
def add_outer(typing: Any, matrix: Any, weight: Any, number: Any, n_rows: Any) -> Any:
    """matrix += weight * g gᵀ in its first rows, for the number's gradient g. A float has none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(number, Dual):
            gradient = builder.extract_value(args[2], 1)
            weighted = _scale(builder, args[1], gradient)
            data = context.make_array(matrix)(context, builder, args[0]).data
            rows = builder.bitcast(data, gradient.type.as_pointer())
            for i in range(number.width):
                with builder.if_then(builder.fcmp_ordered("<", type_f64(i), args[3])):
                    row = builder.gep(rows, [type_i32(i)])
                    term = _scale(builder, builder.extract_element(gradient, type_i32(i)), weighted)
                    total = builder.fadd(builder.load(row, align=8), term, flags=("contract",))
                    builder.store(total, row, align=8)
        return context.get_dummy_value()

    return types.none(matrix, types.float64, number, types.float64), emit


@intrinsic
def either(typing: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second`, without a branch."""
    kind = next((x for x in (first, second) if isinstance(x, Dual)), types.float64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _blend(builder, *args) if isinstance(kind, Dual) else _select(builder, *args)

    return kind(types.boolean, kind, kind), emit
