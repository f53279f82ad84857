"""Sixteen float32 values as one numba value, with arithmetic, `exp` and `log`.

A frame's states make rows of about a hundred values. LLVM's loop vectoriser spends most of such a row on
set-up and remainders, and can't vectorise `exp`, so the kernels spell out their vectors. LLVM maps them to
whatever the processor has.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
LOWEST = np.float32(-1e30)
"""Stands in for minus infinity, which would turn differences into NaN."""

_inlined = njit(forceinline=True, error_model="numpy")

_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS = 23


def kernel(function: Any) -> Any:
    """Compiles and caches. numba watches only a kernel's own file, so this one's checksum goes into its name."""
    function.__qualname__ += f"_{zlib.crc32(Path(__file__).read_bytes()):x}"
    return njit(cache=True, nogil=True, error_model="numpy")(function)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("float32_lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INTS(order))


def _repeat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, vector, [0] * WIDTH)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _lanes else _repeat(builder, context.cast(builder, value, kind, types.float32))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _lanewise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """A function of two vectors, either of which may be a scalar."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, value, kind) for value, kind in pairs))

        return _lanes(a, b), generate

    return apply


def _across(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """A reduction whose result fills every lane."""

    def butterfly(builder: Any, vector: Any, _: Any) -> Any:
        for step in (8, 4, 2, 1):
            vector = emit(builder, vector, _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)]))
        return vector

    reduce = _lanewise(butterfly)
    return _inlined(lambda vector: reduce(vector, vector))


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define(symbol: Any, instruction: str) -> None:
    function = _lanewise(_arithmetic(instruction))
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: function(a, b)) if _lanes in (a, b) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
maximum = _lanewise(_emit_maximum)
max_across = _across(_emit_maximum)
sum_across = _across(_arithmetic("fadd"))


@intrinsic
def repeated(_: Any, value: Any) -> Any:
    return _lanes(value), lambda context, builder, signature, values: _as_lanes(context, builder, values[0], value)


@intrinsic
def first(_: Any, vector: Any) -> Any:
    return types.float32(vector), lambda _, builder, __, values: builder.extract_element(values[0], ir.IntType(32)(0))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """For the arguments (array, index, count): a pointer, and a mask of the first `count` lanes."""
    if signature.args[0].dtype != types.float32 or signature.args[0].layout != "C":
        raise TypeError("lanes need a contiguous float32 array")
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    count = _repeat(builder, builder.trunc(values[2], ir.IntType(32)))
    mask = builder.icmp_signed("<", _INTS(list(range(WIDTH))), count)
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer()), mask


@intrinsic
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Up to `count` values from a flat `index`. Lanes past the count hold `LOWEST`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, mask = _address(context, builder, signature, values)
        filler = _FLOATS([float(LOWEST)] * WIDTH)
        return _call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, pointer, ir.IntType(32)(4), mask, filler)

    return _lanes(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    """Write up to `count` lanes at a flat `index`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, mask = _address(context, builder, signature, values)
        _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values[3], pointer, ir.IntType(32)(4), mask)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, vector), generate


def _emit_scaled(builder: Any, vector: Any, exponent: Any) -> Any:
    shifted = builder.shl(builder.fptosi(exponent, _INTS), _INTS([_MANTISSA_BITS] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(vector, _INTS), shifted), _FLOATS)


def _emit_exponent(builder: Any, vector: Any, base: Any) -> Any:
    distance = builder.sub(builder.bitcast(vector, _INTS), builder.bitcast(base, _INTS))
    return builder.sitofp(builder.ashr(distance, _INTS([_MANTISSA_BITS] * WIDTH)), _FLOATS)


_times_power_of_two = _lanewise(_emit_scaled)
_octaves_above = _lanewise(_emit_exponent)
_rounded = _lanewise(lambda builder, vector, _: _call(builder, "llvm.rint.v16f32", _FLOATS, vector))

# The polynomial that interpolates 2**x over [-1/2, 1/2] at Chebyshev points, accurate to float32.
_NODES = 0.5 * np.cos(np.pi * (np.arange(6) + 0.5) / 6)
_C5, _C4, _C3, _C2, _C1, _C0 = np.polyfit(_NODES, 2**_NODES, 5)
_LN2, _ROOT_HALF = np.log(2), np.sqrt(0.5)
_LOWEST_OCTAVE = -60.0  # negligible beside 1, and far from the slow denormal numbers


@_inlined
def exp(x: Any) -> Any:
    """For x <= 0. Results below 1e-18 are raised to it."""
    octaves = maximum(x * (1 / _LN2), _LOWEST_OCTAVE)
    whole = _rounded(octaves, octaves)
    f = octaves - whole
    return _times_power_of_two(((((f * _C5 + _C4) * f + _C3) * f + _C2) * f + _C1) * f + _C0, whole)


@_inlined
def log(x: Any) -> Any:
    """For positive x, by the series of artanh on a mantissa near 1."""
    octaves = _octaves_above(x, _ROOT_HALF)
    mantissa = _times_power_of_two(x, 0.0 - octaves)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    return s * (((square * (2 / 7) + 2 / 5) * square + 2 / 3) * square + 2.0) + octaves * _LN2


@_inlined
def log_add(a: Any, b: Any) -> Any:
    """log(exp(a) + exp(b))"""
    return maximum(a, b) + log(exp(0.0 - maximum(a - b, b - a)) + 1.0)
