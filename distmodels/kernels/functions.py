"""float32 exp, log and sigmoid as plain arithmetic, which the compiler can vectorise where libm's calls stop it."""

from typing import Any

import numpy as np

from distmodels.kernels.bits import bits_of_float, float_from_bits
from distmodels.kernels.jit import inlined

_F = np.float32


@inlined
def exp(x: Any) -> Any:
    """e**x to a relative 1e-5, with x held to ±60 so that later products stay clear of slow subnormals."""
    power = min(max(_F(x), _F(-60)), _F(60)) * _F(1.4426950409)
    whole = np.floor(power + _F(0.5))
    r = (power - whole) * _F(0.6931471806)
    series = _F(1) + r * (_F(1) + r * (_F(1 / 2) + r * (_F(1 / 6) + r * (_F(1 / 24) + r * _F(1 / 120)))))
    return series * float_from_bits(np.int32((np.int32(whole) + 127) << 23))


@inlined
def log(x: Any) -> Any:
    """ln x to an absolute 1e-5, for positive x: the exponent, plus the series of 2 atanh for the mantissa."""
    bits = bits_of_float(_F(x))
    exponent = np.int32((bits - 0x3F3504F3) >> 23)  # leaves a mantissa between √½ and √2
    mantissa = float_from_bits(np.int32(bits - (exponent << 23)))
    s = (mantissa - _F(1)) / (mantissa + _F(1))
    return _F(exponent) * _F(0.6931471806) + s * (_F(2) + s * s * (_F(2 / 3) + s * s * _F(2 / 5)))


@inlined
def sigmoid(x: Any) -> Any:
    return _F(1) / (_F(1) + exp(-x))
