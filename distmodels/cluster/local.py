"""A cluster on this machine, listening on loopback only."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import LocalCluster
from distributed.system import MEMORY_LIMIT

from distmodels.cluster.settings import ClusterSettings

_LEAST_WORKER_BYTES = 1 << 30
DASK_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "10GB",
    # The default routes import Bokeh where it is installed, and nobody is told this port.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A laptop that slept has not lost its workers.
    "distributed.scheduler.worker-ttl": None,
}


def free_memory() -> int:
    return min(psutil.virtual_memory().available, MEMORY_LIMIT)


def local_size(settings: ClusterSettings) -> tuple[int, int]:
    """The number of workers, and the memory that each may count on."""
    free = free_memory()
    n_workers = settings.workers or max(1, min(CPU_COUNT, free // (settings.memory_limit or _LEAST_WORKER_BYTES)))
    return n_workers, int(settings.memory_limit or free // n_workers)


@contextmanager
def _worker_processes(address: str, n_workers: int, memory_limit: int) -> Iterator[None]:
    """Started from a module of ours, because multiprocessing would run the user's unguarded script again."""
    command = [sys.executable, "-P", "-m", "distmodels.cluster.supervisor", address, str(n_workers), str(memory_limit)]
    # In its own session, Ctrl-C reaches only us, and workers are not restarted while we shut down.
    supervisor = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield
    finally:
        children = []
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(supervisor.pid).children(recursive=True)
        supervisor.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        supervisor.communicate()


@contextmanager
def local_cluster(settings: ClusterSettings) -> Iterator[LocalCluster]:
    """Threads of one worker by default: kernels release the GIL, and threads share results without copying."""
    n_workers, memory_limit = local_size(settings)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(DASK_SETTINGS))
        cluster = LocalCluster(
            n_workers=0 if settings.in_processes else 1,
            threads_per_worker=n_workers,
            processes=False,
            memory_limit=0,  # this process's memory is mostly not the worker's to spill
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
        stack.callback(cluster.close)
        for worker in cluster.workers.values():
            # Closing must not wait for a kernel that is still running, as after Ctrl-C.
            stack.callback(cluster.sync, worker.close, executor_wait=False)
        if settings.in_processes:
            stack.enter_context(_worker_processes(cluster.scheduler_address, n_workers, memory_limit))
        yield cluster
