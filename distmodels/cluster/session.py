"""A run's connection to Dask: starting work, waiting for it, and saying why it cannot finish."""

import concurrent.futures
import gc
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import cached_property, partial
from typing import Any, Self

import dask
from dask.utils import format_bytes, key_split
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from distmodels.cluster.background import in_background, in_daemon_thread
from distmodels.cluster.checks import require_same_code, require_shared_storage
from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.history import SPAN, forget_history
from distmodels.cluster.local import local_cluster, local_size
from distmodels.cluster.settings import ClusterSettings
from distmodels.cluster.threads import limit_blas_threads, restore_blas_threads
from distmodels.errors import ClusterError, UserError
from distmodels.progress import Progress
from distmodels.storage.arrays import ArrayFile, Arrays, load_arrays, save_sections
from distmodels.storage.location import Location

_POLL_SECONDS = 0.1
_CENSUS_SECONDS = 2.0
_COLLECTIONS_BEFORE_FULL = 200
_MAPPED_BYTES = 768 << 20
_HELD_BYTES = 128 << 20


def _identity(value: Any) -> Any:
    return value


def _spread(split: Callable[..., Sequence[Arrays]], location: Location, *args: Any) -> Location:
    save_sections(location, dict(enumerate(split(*args))))
    return location


def _collect(merge: Callable[..., Any], files: list[Location], part: int, *args: Any) -> Any:
    return merge((ArrayFile(file).section(part) for file in files), part, *args)


def _collect_held(merge: Callable[..., Any], splits: list[Sequence[Arrays]], part: int, *args: Any) -> Any:
    return merge((sections[part] for sections in splits), part, *args)


def _close(client: Client) -> None:
    with suppress(TimeoutError):  # a scheduler that hangs takes no farewell
        client.close()


def _can_work(worker: dict[str, Any]) -> bool:
    return worker["status"] != "paused" or bool(worker["metrics"].get("task_counts", {}).get("executing"))


class Cluster:
    """Connects on first use, so that a run with nothing to do starts no cluster."""

    def __init__(
        self, settings: ClusterSettings | None = None, client: Client | None = None, progress: Progress | None = None
    ) -> None:
        self.settings = settings or ClusterSettings()
        self.progress = progress or Progress()
        self._given: Any = client
        self._resources = ExitStack()
        self._has_connected = False
        self._last_worker_seen = self._last_census = time.monotonic()

    def __enter__(self) -> Self:
        limit_blas_threads()
        # A full collection stops every task for as long as many of them take, and finds next to nothing.
        self._gc_thresholds = gc.get_threshold()
        gc.set_threshold(*self._gc_thresholds[:2], max(self._gc_thresholds[2], _COLLECTIONS_BEFORE_FULL))
        return self

    def __exit__(self, *exception: Any) -> None:
        self.disconnect()
        gc.set_threshold(*self._gc_thresholds)
        restore_blas_threads()

    def disconnect(self) -> None:
        """Drop this run's tasks and any cluster that it started. The next use connects again."""
        self.__dict__.pop("client", None)
        self._resources.close()

    @property
    def is_local(self) -> bool:
        return self._given is None and self.settings.scheduler is None

    @property
    def _is_threads(self) -> bool:
        return self.is_local and not self.settings.in_processes

    def can_hold(self, n_bytes: float) -> bool:
        """Whether work data of this size may stay in memory. Threads share it there for less than a file costs."""
        return self._is_threads and n_bytes < _HELD_BYTES

    @cached_property
    def client(self) -> Client:
        """Always our own client, even on the caller's cluster: closing it cancels exactly this run's tasks."""
        # Dask gives each of these a level of its own.
        for logger in map(logging.getLogger, ("distributed", "distributed.client", "distributed.gc")):
            self._resources.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)  # failures reach the caller as one exception
        options: dict[str, Any] = {"set_as_default": False, "timeout": self.settings.connect_seconds}
        address: Any
        if self.is_local:
            local = self._resources.enter_context(local_cluster(self.settings))
            address, options["loop"], options["security"] = local.scheduler_address, local.loop, local.security
        elif self._given is not None:
            address, options["security"] = self._given.scheduler.address, self._given.security
        else:
            address = self.settings.scheduler
        try:
            client: Any = Client(address, **options)
        except (OSError, ValueError, TypeError, RuntimeError) as error:  # the last two are about TLS
            if self._has_connected:
                raise self._lost_scheduler() from error
            raise UserError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Check the address, any TLS settings and that "
                "`dask scheduler` is running, or leave out --scheduler to run on this machine."
            ) from error
        self._resources.callback(_close, client)
        if not self.is_local:
            self._resources.callback(forget_history, client)
        client.scheduler_comm.interval = 0.001  # training waits on every batch of messages
        self._has_connected = True
        self._last_worker_seen = time.monotonic()
        return client

    def launch(self, handles: Sequence[Handle]) -> list[Future]:
        """Start the calls, with all that they depend on. Futures among the arguments must still be held."""
        graph: dict[str, Any] = {}
        keys = [handle.add_to(graph).key for handle in handles if isinstance(handle, Call)]
        client = self.client
        if client.status != "running":
            raise self._lost_scheduler()
        with nullcontext() if self.is_local else dask.annotate(span=SPAN):
            started = iter(client.get(graph, keys, sync=False) if keys else ())
        return [next(started) if isinstance(handle, Call) else handle for handle in handles]

    def compute(self, handles: Sequence[Handle], report: bool = True) -> list[Any]:
        """Run the calls and fetch their results, reporting the share that has finished."""
        futures, client = self.launch(handles), self.client
        results = in_background(client, client.gather, futures)
        try:
            while not concurrent.futures.wait([results], _POLL_SECONDS).done:
                if report:
                    self.progress.advanced(sum(future.done() for future in futures), len(futures))
                self._check_alive()
            return results.result()
        except KilledWorker as error:
            raise UserError(
                f'The task "{key_split(error.task)}" killed every worker that tried it, most likely by running out '
                "of memory. Raise --memory-limit (on a cluster, each worker's memory), or lower "
                "vocabulary.max_terms, the model's dim or input.piece_bytes."
            ) from error
        except (concurrent.futures.CancelledError, CommClosedError) as error:
            raise self._lost_scheduler() from error
        finally:
            with suppress(RuntimeError):  # the loop has closed with a lost client
                results.cancel()

    def map(self, function: Callable[..., Any], items: Sequence[Any], *shared: Any) -> list[Any]:
        return self.compute([Call(function, item, *shared) for item in items])

    def share(self, value: Any) -> Future:
        """Send a value once for many tasks. Unlike scattered data, it survives the loss of a worker."""
        return self.launch([Call(_identity, value)])[0]

    def resident(self, files: Sequence[Location], n_bytes: int) -> list[Any]:
        """Arguments for `load_arrays` in tasks that read the same files again and again.

        Remote files are downloaded once and kept by Dask. The system's page cache keeps local ones, which
        lets any worker take any task; only threads, which share what they map, gain by holding on to them.
        """
        if all(file.is_local for file in files) and not (self._is_threads and n_bytes < _MAPPED_BYTES):
            return list(files)
        return self.launch([Call(load_arrays, file) for file in files])

    def exchange(
        self, splits: Sequence[tuple[Any, ...]], merges: Sequence[tuple[Any, ...]], folder: Location, n_bytes: float
    ) -> list:
        """Regroup data through storage, so that neither the scheduler nor any worker holds all of it.

        Each of `splits` is (function, *args) and returns one dict of arrays for each merge. Merge k is
        (function, *args) too, and is called as function(an iterator over the k-th dicts in order, k, *args).
        `n_bytes` is roughly the size of all the dicts.
        """
        if self.can_hold(n_bytes):
            held = [Call(*split) for split in splits]
            return self.compute([Call(_collect_held, f, held, k, *args) for k, (f, *args) in enumerate(merges)])
        scratch = folder / "exchange"
        files = self.compute([Call(_spread, f, scratch / f"{k}.arrays", *args) for k, (f, *args) in enumerate(splits)])
        results = self.compute([Call(_collect, f, files, k, *args) for k, (f, *args) in enumerate(merges)])
        scratch.remove()
        return results

    def require_memory(self, n_bytes: float, what: str, fix: str) -> None:
        """Refuse work that cannot fit in a worker, before it kills several."""
        if self.is_local:
            limit = local_size(self.settings)[1]
        else:
            limit = min((worker["memory_limit"] for worker in self._workers() if worker["memory_limit"]), default=0)
        if limit and n_bytes > limit:
            raise UserError(
                f"{what} needs about {format_bytes(int(n_bytes))} in one worker, which has {format_bytes(limit)}. "
                f"{fix}, or give each worker more memory."
            )

    def require_storage(self, readable: Sequence[Location], writable: Sequence[Location]) -> None:
        """Refuse a cluster that runs other code or cannot reach these files and folders. Give a few, not all."""
        if self.is_local:
            return
        while not self._workers():
            self._check_alive()
            time.sleep(_POLL_SECONDS)
        self._ask(require_same_code, self.client)
        self._ask(require_shared_storage, self.client, readable, writable)

    def _ask(self, question: Callable[..., Any], *args: Any) -> Any:
        """A process that hangs keeps its connections open, so Dask would wait for ever, and the run keep its lock."""
        if self.is_local:
            return question(*args)
        answer = in_daemon_thread(question, *args)
        patience = max(self.settings.no_workers_seconds, self.settings.connect_seconds)
        if concurrent.futures.wait([answer], patience).done:
            return answer.result()
        self.disconnect()
        raise ClusterError(
            f"The Dask cluster has not answered for {patience:g} seconds. Its scheduler, or a worker's storage, "
            "seems to hang: restart it, or raise cluster.no_workers_seconds. The same command resumes the run."
        )

    def _workers(self) -> list[dict[str, Any]]:
        client = self.client
        if client.status != "running":
            raise self._lost_scheduler()
        try:
            return list(self._ask(partial(client.scheduler_info, n_workers=-1))["workers"].values())
        except (OSError, AttributeError) as error:  # a client that lost its scheduler has none to ask
            raise self._lost_scheduler() from error

    def _lost_scheduler(self) -> ClusterError:
        self.disconnect()  # so that a stage which is tried again connects anew
        return ClusterError("The connection to the Dask scheduler was lost. The same command resumes the run.")

    def _check_alive(self) -> None:
        """Dask itself waits for ever when there is no worker, or when all have paused for lack of memory."""
        now = time.monotonic()
        if now - self._last_census < _CENSUS_SECONDS:
            return
        was_watching = now - self._last_census < 5 * _CENSUS_SECONDS
        workers = self._workers()
        self._last_census = time.monotonic()
        if not was_watching or any(map(_can_work, workers)):
            self._last_worker_seen = now
        if now - self._last_worker_seen <= self.settings.no_workers_seconds:
            return
        self._last_worker_seen = now  # a stage that is tried again waits as long again
        if self.is_local:
            fix = "Workers end as they start, most likely for lack of memory. Raise --memory-limit"
        elif workers:
            fix = "All have paused for lack of memory. Restart them with a higher `dask worker --memory-limit`"
        else:
            fix = f"Start one with `dask worker {self.settings.scheduler or self._given.scheduler.address}`"
        raise ClusterError(
            f"The cluster has had no worker at hand for {self.settings.no_workers_seconds:g} seconds. {fix}, "
            "or raise cluster.no_workers_seconds. The same command resumes the run."
        )
