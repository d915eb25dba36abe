"""Machine words: instructions that numba does not expose, hashing, and random numbers from a counter."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from distmodels.kernels.jit import inlined, intrinsic
from distmodels.kernels.lanes import address


@intrinsic
def load_word(typing: Any, data: Any, index: Any) -> Any:
    """The eight bytes from data[index], as a little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args, ir.IntType(64)), align=1)

    return types.uint64(data, index), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of array.flat[index]. An index out of bounds is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, flag = address(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
        declaration = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, declaration, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = flag(0), flag(3), flag(1)
        builder.call(function, [pointer, for_reading, keep_close, is_data])

    return types.void(array, index), generate


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


@intrinsic
def float_from_bits(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.FloatType())

    return types.float32(types.int32), generate


@intrinsic
def bits_of_float(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(32))

    return types.int32(types.float32), generate


@inlined
def mix(word: Any) -> np.uint64:
    """SplitMix64's output function (Steele et al. 2014): every input bit reaches every output bit."""
    z = np.uint64(word) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def uniform(seed: Any, counter: Any) -> np.float32:
    """The counter-th number in [0, 1) of the stream that `seed` names."""
    word = mix(np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15))
    return np.float32(np.int32(word >> np.uint64(40))) * np.float32(2.0**-24)
