"""Tuning the allocator of a process that is ours alone. The Python interface leaves its caller's as it is."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_KEPT_BYTES = 512 << 20
_LARGEST_KEPT = 32 << 20  # the most that glibc allows


def reuse_freed_memory() -> None:
    """Let each stage take over the memory of the last, whichever thread or library used it.

    Memory that goes back to the system is cleared again on its return, which can take a tenth of a short run.
    """
    import pyarrow as pa

    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, _KEPT_BYTES), (_MMAP_THRESHOLD, _LARGEST_KEPT), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
        pa.set_memory_pool(pa.system_memory_pool())
