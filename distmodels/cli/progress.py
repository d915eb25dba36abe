"""A bar for each stage on a terminal, and plain lines anywhere else. Both go to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click
lazy from rich import progress
lazy from rich.console import Console

from distmodels.progress import Progress

_SECONDS_BETWEEN_LINES = 15


class _Lines(Progress):
    def stage_started(self, name: str) -> None:
        self._name, self._last_line = name, time.monotonic()
        click.echo(f"{name}: started", err=True)

    def advanced(self, done: float, total: float) -> None:
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            click.echo(f"{self._name}: {done / total:.0%}", err=True)

    def stage_finished(self, name: str, seconds: float) -> None:
        click.echo(f"{name}: done in {seconds:.1f} s", err=True)


class _Bars(Progress):
    def __init__(self) -> None:
        columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
        self.display = progress.Progress(
            "{task.description:<14}", *columns, console=Console(stderr=True), refresh_per_second=5
        )

    def stage_started(self, name: str) -> None:
        self.display.start()
        self._task = self.display.add_task(name, total=None)

    def advanced(self, done: float, total: float) -> None:
        # A full bar would stop the clock, and a stage may have another phase to come.
        self.display.update(self._task, completed=min(done / total, 0.99), total=1)

    def stage_finished(self, name: str, seconds: float) -> None:
        self.display.update(self._task, completed=1, total=1)


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    bars = _Bars()
    try:
        yield bars
    finally:
        bars.display.stop()
