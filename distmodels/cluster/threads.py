"""One BLAS thread a task: parallelism comes from Dask, and a sum's order must not follow the core count."""

import threading

from threadpoolctl import threadpool_limits

_lock = threading.Lock()
_limits: list[threadpool_limits] = []


def limit_blas_threads() -> None:
    with _lock:
        if not _limits:
            import scipy.linalg  # noqa: F401  # its BLAS, which numba calls, must be loaded to be limited

            _limits.append(threadpool_limits(1, user_api="blas"))


def restore_blas_threads() -> None:
    with _lock:
        while _limits:
            _limits.pop().restore_original_limits()
