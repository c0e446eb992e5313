"""Arithmetic on whole tables, several numbers an instruction.

The compiler's own vectoriser must allow for overlap and for any length, and on a few dozen features
its checks cost more than the sums.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurorl.engine._numba.bundle import make_view
from neurorl.engine._numba.compiler import by_type
from neurorl.engine._numba.dual import ROUNDS, series

LANES = 8
_DOUBLE, _FUSED = ir.DoubleType(), ("contract",)
_BLOCK = ir.VectorType(_DOUBLE, LANES)
# The series of cos πx and sin πx, interleaved. Twenty terms suffice for |x| ≤ 1/2.
_TAYLOR = [(-1) ** (k // 2) * math.pi**k / math.factorial(k) for k in range(20)]


def aligned_zeros(size: int, dtype: Any = float) -> np.ndarray:
    """Zeros that start at a cache line, so that no block straddles two."""
    n_bytes = size * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:n_bytes].view(dtype)


def _each_block(builder: Any, n: Any, body: Callable[[Any, Any], None]) -> None:
    """Emit `body(offset, type)` for the whole blocks among n numbers, and then for the rest."""
    lanes = cgutils.intp_t(LANES)
    n_blocks, rest = builder.udiv(n, lanes), builder.urem(n, lanes)
    with cgutils.for_range(builder, n_blocks) as loop:
        body(builder.mul(loop.index, lanes), _BLOCK)
    with cgutils.for_range(builder, rest) as loop:
        body(builder.add(builder.sub(n, rest), loop.index), _DOUBLE)


def _at(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())


def _in_every_lane(builder: Any, number: Any) -> Any:
    block = _BLOCK(None)
    for lane in range(LANES):
        block = builder.insert_element(block, number, cgutils.int32_t(lane))
    return block


@intrinsic
def harmonics(typing: Any, cosines: Any, sines: Any, z: Any) -> Any:
    """Fill whole blocks with cos πkz and sin πkz for k = 0, 1, ..., to about 10⁻¹⁴."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        targets = [context.make_array(cosines)(context, builder, x) for x in args[:2]]
        whole, shift = ir.VectorType(ir.IntType(64), LANES), _BLOCK(ROUNDS)
        n_blocks = builder.udiv(targets[0].nitems, cgutils.intp_t(LANES))
        with cgutils.for_range(builder, n_blocks) as loop:
            offset = builder.mul(loop.index, cgutils.intp_t(LANES))
            first = _in_every_lane(builder, builder.sitofp(offset, _DOUBLE))
            k = builder.fadd(first, _BLOCK([float(lane) for lane in range(LANES)]))
            x = builder.fmul(k, _in_every_lane(builder, args[2]))
            # Adding `shift` rounds x to a whole number, whose parity is then the last bit.
            shifted = builder.fadd(x, shift)
            sign = builder.shl(builder.bitcast(shifted, whole), whole(63))
            rest = builder.fsub(x, builder.fsub(shifted, shift))
            square = builder.fmul(rest, rest)
            cos = series(builder, _TAYLOR[::2], square)
            sin = builder.fmul(rest, series(builder, _TAYLOR[1::2], square))
            for target, wave in zip(targets, (cos, sin), strict=True):
                signed = builder.bitcast(builder.xor(builder.bitcast(wave, whole), sign), _BLOCK)
                builder.store(signed, _at(builder, target, offset, _BLOCK), align=8)
        return context.get_dummy_value()

    return types.none(cosines, cosines, types.float64), emit


@intrinsic
def combine(typing: Any, out: Any, factors: Any, vectors: Any) -> Any:
    """out ← Σ factor * vector, for floats. No vector may be shorter than `out`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = context.make_array(out)(context, builder, args[0])
        given = zip(vectors, cgutils.unpack_tuple(builder, args[2]), strict=True)
        sources = [context.make_array(kind)(context, builder, x) for kind, x in given]
        numbers = cgutils.unpack_tuple(builder, args[1])
        blocks = [_in_every_lane(builder, number) for number in numbers]

        def body(offset: Any, kind: Any) -> None:
            total = None
            for factor, source in zip(blocks if kind is _BLOCK else numbers, sources, strict=True):
                entries = builder.load(_at(builder, source, offset, kind), align=8)
                term = builder.fmul(factor, entries, flags=_FUSED)
                total = term if total is None else builder.fadd(total, term, flags=_FUSED)
            builder.store(total, _at(builder, target, offset, kind), align=8)

        _each_block(builder, target.nitems, body)
        return context.get_dummy_value()

    return types.none(out, types.UniTuple(types.float64, len(factors)), vectors), emit


@intrinsic
def _dot(typing: Any, x: Any, y: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, given)
            for kind, given in zip(signature.args, args, strict=True)
        ]
        sums = {k: cgutils.alloca_once_value(builder, k(None)) for k in (_BLOCK, _DOUBLE)}

        def body(offset: Any, kind: Any) -> None:
            a, b = (builder.load(_at(builder, array, offset, kind), align=8) for array in arrays)
            term = builder.fmul(a, b, flags=_FUSED)
            builder.store(builder.fadd(builder.load(sums[kind]), term, flags=_FUSED), sums[kind])

        _each_block(builder, arrays[0].nitems, body)
        block, width = builder.load(sums[_BLOCK]), LANES
        while width := width // 2:
            order = ir.VectorType(cgutils.int32_t, LANES)([k ^ width for k in range(LANES)])
            block = builder.fadd(block, builder.shuffle_vector(block, block, order))
        total = builder.extract_element(block, cgutils.int32_t(0))
        return builder.fadd(total, builder.load(sums[_DOUBLE]))

    return types.float64(x, y), emit


@intrinsic
def part(typing: Any, table: Any, start: Any, length: Any) -> Any:
    """So many of a contiguous table's entries, in the order of its memory."""
    kind = types.Array(table.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(table)(context, builder, args[0]).data
        return make_view(context, builder, kind, builder.gep(data, [args[1]]), [args[2]])

    return kind(table, types.intp, types.intp), emit


@intrinsic
def flat(typing: Any, table: Any) -> Any:
    """All of a table's entries, in the order of its memory."""
    kind = types.Array(table.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(table)(context, builder, args[0])
        return make_view(context, builder, kind, array.data, [array.nitems])

    return kind(table), emit


def _are_floats(*kinds: Any) -> bool:
    return all(getattr(kind, "dtype", kind) == types.float64 for kind in kinds)


@by_type
def dot(x: Any, y: Any) -> Any:
    """The sum of the products of two tables' entries. They must be laid out alike."""

    def with_gradient(x: Any, y: Any) -> Any:
        total = 0.0
        for k in range(x.size):
            total += flat(x)[k] * flat(y)[k]
        return total

    return (lambda x, y: _dot(x, y)) if _are_floats(x, y) else with_gradient


@by_type
def scale(x: Any, factor: Any) -> Any:
    """x *= factor."""

    def with_gradient(x: Any, factor: Any) -> None:
        for k in range(x.size):
            flat(x)[k] *= factor

    if _are_floats(x, factor):
        return lambda x, factor: combine(x, (factor,), (x,))
    return with_gradient


@by_type
def add_scaled(x: Any, factor: Any, y: Any) -> Any:
    """x += factor * y, for two tables that are laid out alike."""

    def with_gradient(x: Any, factor: Any, y: Any) -> None:
        for k in range(x.size):
            flat(x)[k] += factor * flat(y)[k]

    if _are_floats(x, factor, y):
        return lambda x, factor, y: combine(x, (1.0, factor), (x, y))
    return with_gradient
