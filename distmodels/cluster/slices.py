"""For a task that all others wait for: sharing its work among the worker's threads, which are idle meanwhile."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from distributed import get_worker

_ROWS = 4096  # fixed, so that sums of the results do not depend on the number of threads


def _worker_threads() -> int:
    try:
        return get_worker().state.nthreads
    except ValueError:  # not called from a task
        return 1


def on_threads[Result](work: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    n_threads = min(len(items), _worker_threads())
    if n_threads < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, items))


def for_slices[Result](work: Callable[[slice], Result], n_rows: int) -> list[Result]:
    """work(rows) for consecutive slices of the rows, in order."""
    return on_threads(work, [slice(start, min(n_rows, start + _ROWS)) for start in range(0, n_rows, _ROWS)])
