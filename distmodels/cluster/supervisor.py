"""Runs local worker processes, restarts any that die, and ends with the process that started it."""

import asyncio
import logging
import os
import signal
import sys
from typing import Any

import dask
from distributed import Nanny

from distmodels.cluster.local import DASK_SETTINGS

# Dask's default returns freed memory so eagerly that every NumPy temporary is faulted in afresh.
_ENVIRONMENT = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 64 << 20}


async def supervise(address: str, n_workers: int, memory_limit: int) -> None:
    options: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    nannies = [Nanny(address, nthreads=1, memory_limit=memory_limit, **options) for _ in range(n_workers)]
    starting = asyncio.gather(*nannies)
    # The parent holds the other end of this pipe, so it closes however the parent ends.
    await asyncio.to_thread(sys.stdin.buffer.read)
    starting.cancel()
    os.killpg(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # even if the parent ignores it
    logging.disable(logging.ERROR)
    with dask.config.set(DASK_SETTINGS | _ENVIRONMENT):
        asyncio.run(supervise(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
