"""Tuning the allocator of a process that is ours alone. The Python interface leaves its caller's as it is."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_KEPT_BYTES = 512 << 20
_LARGEST_KEPT = 32 << 20  # the most that glibc allows
_ARROW_POOL = "ARROW_DEFAULT_MEMORY_POOL"


def reuse_freed_memory() -> None:
    """Let each stage take over the memory of the last, whichever thread or library used it.

    Memory that goes back to the system is cleared again on its return, which can take a tenth of a short run.
    Arrow chooses its allocator as it is imported, so this must come first.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    for option, value in ((_TRIM_THRESHOLD, _KEPT_BYTES), (_MMAP_THRESHOLD, _LARGEST_KEPT), (_ARENA_MAX, 1)):
        ctypes.CDLL(None).mallopt(option, value)
    if _ARROW_POOL not in os.environ:
        os.environ[_ARROW_POOL] = "system"  # pyarrow.set_memory_pool does not reach the Parquet writer
        import pyarrow  # noqa: F401

        del os.environ[_ARROW_POOL]  # worker processes keep their own allocators
