"""Sixteen floats as one value, for loops too short for the compiler to vectorise well.

An embedding row is a handful of such values. LLVM lowers them to whatever the CPU has (AVX-512, AVX2, NEON).
Arrays are C-contiguous and indexed flat; rows are padded with zeros to a multiple of LANES.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from distmodels.kernels.jit import inlined, intrinsic

LANES = 16
_CACHE_LINE = 64
_FUSE = ("contract", "arcp")


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def _aligned(allocate: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts on a cache line: a load that straddles two lines costs twice as much."""
    n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = allocate(n_bytes + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + n_bytes].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    return _aligned(np.empty, shape, dtype)


def aligned_copy(matrix: np.ndarray, width: int | None = None) -> np.ndarray:
    """A copy that starts on a cache line, with rows padded to `width` (by default, a multiple of LANES)."""
    shape = len(matrix), padded(matrix.shape[1]) if width is None else width
    copy = (aligned_empty if shape == matrix.shape else aligned_zeros)(shape, matrix.dtype)
    copy[:, : matrix.shape[1]] = matrix
    return copy


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """For intrinsics whose first two arguments are an array and a flat index: that element's address."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(address(context, builder, signature, args, vector), align=1)

    return (_Lanes(array.dtype)(array, index), generate) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """array.flat[index : index + LANES] = value"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, signature, args, args[2].type), align=1)

    return (types.void(array, index, value), generate) if array.layout == "C" and array.dtype == value.dtype else None


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: _Lanes) -> Any:
    if given == wanted:
        return value
    vector = context.get_value_type(wanted)
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


@intrinsic
def zeros_for(typing: Any, array: Any) -> Any:
    """Zero in every lane, of the array's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _Lanes(array.dtype)(array), generate


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = args[0].type.element
        name = f"llvm.vector.reduce.fadd.v{LANES}f{value.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(scalar, [scalar, args[0].type]), name)
        return builder.call(reduce, [scalar(-0.0), args[0]], fastmath=("reassoc",))

    return value.dtype(value), generate


def _define_operator(symbols: tuple[Callable[..., Any], ...], instruction: str) -> None:
    """Let an arithmetic operator take lanes on one side, and lanes or a number on the other."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, _Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = [_as_lanes(context, builder, *pair, result) for pair in zip(args, signature.args, strict=True)]
            return getattr(builder, instruction)(*operands, flags=_FUSE)

        return result(left, right), generate

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        if isinstance(left, _Lanes) or isinstance(right, _Lanes):
            return lambda left, right: apply(left, right)
        return None

    for symbol in symbols:
        overload(symbol)(choose)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")


@inlined
def dot_rows(left: np.ndarray, i: int, right: np.ndarray, j: int) -> float:
    """left[i] · right[j], for matrices of one padded width."""
    width = left.shape[1]
    products = zeros_for(left)
    for lane in range(0, width, LANES):
        products += load(left, i * width + lane) * load(right, j * width + lane)
    return total(products)


@inlined
def add_scaled_row(target: np.ndarray, i: int, scale: float, source: np.ndarray, j: int) -> None:
    """target[i] += scale * source[j], for matrices of one padded width."""
    width = target.shape[1]
    for lane in range(0, width, LANES):
        at = i * width + lane
        store(target, at, load(target, at) + scale * load(source, j * width + lane))
