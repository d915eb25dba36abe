"""The training loop: steps are submitted ahead of need, and the state is saved so that a run can resume."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.session import Cluster
from distmodels.storage.arrays import load_arrays, save_arrays
from distmodels.storage.cache import read_record, write_record
from distmodels.storage.location import Location

Step = Callable[[int, list[Handle]], tuple[Sequence[Handle], Handle]]


class _Checkpoints:
    def __init__(self, cluster: Cluster, folder: Location) -> None:
        self._cluster, self._folder = cluster, folder
        self._saved_at = time.monotonic()

    def _files(self, n_steps: int, n_parts: int) -> list[Location]:
        return [self._folder / f"{n_steps}/{part}.arrays" for part in range(n_parts)]

    def restore(self) -> tuple[list[Handle], list[Any]] | None:
        record = read_record(self._folder / "latest.json")
        if record is None:
            return None
        files = self._files(len(record["reports"]), record["n_parts"])
        return [Call(load_arrays, file) for file in files], record["reports"]

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._cluster.settings.checkpoint_seconds

    def save(self, state: list[Handle], reports: list[Any]) -> list[Handle]:
        """Returns the same state with no ancestors, so that a lost worker replays only the steps since."""
        files = self._files(len(reports), len(state))
        self._cluster.compute([Call(save_arrays, *pair) for pair in zip(files, state, strict=True)], report=False)
        write_record(self._folder / "latest.json", {"reports": reports, "n_parts": len(state)})
        for earlier in self._folder.children():
            if earlier.name.isdigit() and earlier != files[0].parent:
                earlier.remove()
        self._saved_at = time.monotonic()
        return [Call(load_arrays, file) for file in files]


def iterate(
    cluster: Cluster,
    folder: Location,
    state: Sequence[Handle],
    step: Step,
    max_steps: int,
    stop: Callable[[list[Any]], bool] = lambda reports: False,
    ahead: int = 2,
    likely_steps: int | None = None,
) -> tuple[list[Handle], list[Any]]:
    """Run `step(number, state) -> (state, report)` until `stop(reports)` or `max_steps`. Returns both.

    Each part of the state is a dict of arrays, and a report is a small JSON value. `step` only builds calls, from
    its arguments alone. `ahead` steps are in flight at once; those past the stop are discarded. Checkpoints lose
    nothing, so the result is the same wherever they fall. `likely_steps` only scales the progress bar.
    """
    checkpoints = _Checkpoints(cluster, folder)
    latest, reports = checkpoints.restore() or (list(state), [])
    in_flight: deque[list[Any]] = deque()
    finished = latest
    while len(reports) < max_steps:
        while len(reports) + len(in_flight) < max_steps and len(in_flight) < (1 if checkpoints.is_due() else ahead):
            parts, report = step(len(reports) + len(in_flight), latest)
            in_flight.append(cluster.launch([*parts, report]))
            latest = in_flight[-1][:-1]
        *finished, report = in_flight.popleft()
        reports += cluster.compute([report], report=False)
        cluster.progress.advanced(len(reports), min(max_steps, max(likely_steps or max_steps, len(reports) + 1)))
        if stop(reports):
            break
        if not in_flight and len(reports) < max_steps and checkpoints.is_due():
            latest = checkpoints.save(finished, reports)
    return finished, reports
