"""A cluster on this machine, listening on loopback only."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Scheduler, SchedulerPlugin, SpecCluster, Worker
from distributed.comm import inproc
from distributed.scheduler import WorkerStatusPlugin
from distributed.system import MEMORY_LIMIT

from distmodels.cluster.settings import ClusterSettings

_LEAST_WORKER_BYTES = 1 << 30
_LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 1.0
DASK_SETTINGS = {
    # Measurements for a dashboard that nobody sees, each of which takes the GIL from the tasks.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "10GB",
    # Debugging logs would hold tasks' arguments, mapped files among them, until long after the run.
    "distributed.admin.low-level-log-length": 0,
    # The default routes import Bokeh where it is installed, and nobody is told this port.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A laptop that slept has not lost its workers.
    "distributed.scheduler.worker-ttl": None,
    # A worker of one thread that pauses for lack of memory may never go on. One that is restarted does.
    "distributed.worker.memory.pause": False,
    # Certificates in the environment are meant for some other cluster.
    "distributed.comm.require-encryption": False,
}
_ONE_WORKER = {"distributed.scheduler.work-stealing": False, "distributed.scheduler.active-memory-manager.start": False}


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
    # Their failures reach us through Dask; what they print is only that they were stopped.
    supervisor = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        yield
    finally:
        # All at once, so that none is started meanwhile. Not SIGKILL, which would leave their semaphores behind.
        with suppress(ProcessLookupError):
            os.killpg(supervisor.pid, signal.SIGTERM)
        supervisor.communicate()


class _NoBatching(SchedulerPlugin):
    """Dask holds messages back for some milliseconds to spare a network. Here that only leaves cores idle."""

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        scheduler.stream_comms[worker].interval = 0


def _stop_threads(cluster: SpecCluster, worker: Worker) -> None:
    """Let running tasks finish the files that they are writing, but never keep Ctrl-C waiting for a long kernel."""
    threads = list(worker.executor._threads)
    cluster.sync(worker.close, executor_wait=False)
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


@contextmanager
def local_cluster(settings: ClusterSettings) -> Iterator[SpecCluster]:
    """Threads of one worker by default: kernels release the GIL, and threads share results without copying.

    Those talk through queues and leave no port open. Worker processes connect over loopback.
    """
    n_workers, memory_limit = local_size(settings)
    # Dask would learn this address by pointing a socket at a public one.
    inproc.global_manager._ip = inproc.global_manager._ip or _LOOPBACK
    node: dict[str, Any] = {"protocol": "tcp", "host": _LOOPBACK} if settings.in_processes else {"protocol": "inproc"}
    node |= {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
    # No limit for threads: this process's memory is mostly not the worker's to spill.
    threads = {"cls": Worker, "options": node | {"nthreads": n_workers, "memory_limit": 0}}
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(DASK_SETTINGS | ({} if settings.in_processes else _ONE_WORKER)))
        cluster: Any = SpecCluster(
            scheduler={"cls": Scheduler, "options": node | {"port": 0, "plugins": [_NoBatching()]}},
            workers={} if settings.in_processes else {0: threads},
            silence_logs=logging.CRITICAL,
        )
        stack.callback(cluster.close)
        for server in (cluster.scheduler, *cluster.workers.values()):
            cluster.loop.add_callback(server.http_server.stop)  # Dask starts one even with nothing to serve
        # This feed serves scaling, which we do not do. Dask never stops it, and if its timer fires as the loop ends,
        # Python prints a stray TimeoutError.
        cluster.loop.add_callback(cluster.scheduler.plugins[WorkerStatusPlugin.name].bcomm.abort)
        for worker in cluster.workers.values():
            worker.batched_stream.interval = 0
            stack.callback(_stop_threads, cluster, worker)
        if settings.in_processes:
            stack.enter_context(_worker_processes(cluster.scheduler_address, n_workers, memory_limit))
        yield cluster
