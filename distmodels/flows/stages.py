"""The pipeline's stages as Prefect tasks: what is retried, what is logged, and how far each has come."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
from prefect import get_run_logger, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NONE
from prefect.states import State

from distmodels.errors import ClusterError, DistmodelsError
from distmodels.printable import plain
from distmodels.progress import Progress
from distmodels.storage.failures import is_disk_full

RETRY_DELAYS = [5.0, 60.0]  # seconds; the second leaves time for a scheduler to be restarted
_SECONDS_BETWEEN_UPDATES = 10


def may_pass(error: BaseException) -> bool:
    """Whether waiting could help: a lost scheduler or a storage hiccup, but not bad input or a full disk."""
    if isinstance(error, DistmodelsError):
        return isinstance(error, ClusterError)
    return not isinstance(error, PermissionError) and not is_disk_full(error)


def _should_retry(_task: Any, _task_run: Any, state: State) -> bool:
    return isinstance(state.data, BaseException) and may_pass(state.data)


def run_as_task(name: str, work: Callable[[], Any]) -> Any:
    """A `StageRunner`. The task is called and not submitted, so that cancelling the flow run interrupts it."""

    @task(
        name=name,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_should_retry,
        cache_policy=NONE,  # the pipeline's cache knows when inputs have changed, and Prefect's does not
        persist_result=False,
    )
    def stage() -> Any:
        return work()

    return stage()


class FlowProgress(Progress):
    """A progress artifact and log lines for each stage."""

    def stage_started(self, name: str) -> None:
        self._name, self._updated_at = name, time.monotonic()
        self._artifact: Any = None
        with suppress(httpx.HTTPError):  # hours of training are worth more than their progress bar
            self._artifact = create_progress_artifact(0.0, description=name)

    def _show(self, share: float) -> None:
        if self._artifact:
            with suppress(httpx.HTTPError):
                update_progress_artifact(self._artifact, round(100.0 * share, 1))
        self._updated_at = time.monotonic()

    def advanced(self, done: float, total: float) -> None:
        if total and time.monotonic() - self._updated_at > _SECONDS_BETWEEN_UPDATES:
            get_run_logger().info("%s: %.0f%%", self._name, 100 * done / total)
            self._show(min(float(done / total), 0.99))

    def stage_finished(self, name: str, seconds: float) -> None:
        get_run_logger().info("%s: done in %.1f s", name, seconds)
        self._show(1.0)


def _without_traceback(record: logging.LogRecord) -> bool:
    """Prefect logs every failure with its traceback, but our own are complete without one."""
    if record.exc_info and isinstance(error := record.exc_info[1], DistmodelsError):
        record.msg, record.args, record.exc_info = plain(str(error)), (), None
    return True


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_traceback)
