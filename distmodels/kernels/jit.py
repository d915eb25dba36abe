"""The one way that functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.extending

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused so that they vectorise. NaN and infinity keep their meaning,
# so a model that diverges is still caught before it is published.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL, and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def intrinsic(function: Callable[..., Any]) -> Any:
    """Define an operation by the LLVM code that it generates. Callers do not pass the first argument."""
    return numba.extending.intrinsic(function)
