"""The one way that functions are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numba.extending
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Sums may be reordered and fused so that they vectorise. NaN and infinity keep their meaning,
# so a model that diverges is still caught before it is published.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


class _MachineCode(FunctionCache):
    """numba sets up its whole compiler before it loads a function, which takes as long as a small job does.

    Machine code needs only the runtime. If there is none to load, compiling sets up the rest.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial loop that releases the GIL, and keep the machine code on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _MachineCode(function)
    dispatcher._compilation_chain_init_hook = lambda: None  # it imports every installed package that extends numba
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def intrinsic(function: Callable[..., Any]) -> Any:
    """Define an operation by the LLVM code that it generates. Callers do not pass the first argument."""
    return numba.extending.intrinsic(function)
