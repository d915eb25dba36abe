"""Running a plan's stages: timing them, telling the caller, and rebuilding what turns out to be damaged."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from distmodels.errors import DamagedCacheError
from distmodels.progress import Progress
from distmodels.storage.cache import Cache
from distmodels.storage.location import Location

Stage = tuple[str, Callable[[], Any]]
# How a stage is run: directly, or inside a Prefect task with retries. A stage that failed can be run again.
StageRunner = Callable[[str, Callable[[], Any]], Any]


def run_directly(name: str, work: Callable[[], Any]) -> None:
    work()


def run_stages(
    plan: Callable[[], Iterable[Stage]],
    cache: Cache,
    runner: StageRunner,
    progress: Progress,
    seconds: dict[str, float],
) -> None:
    """Add each stage's time to `seconds`. After damage the plan starts over, and finds the rest in the cache."""
    rebuilt: set[str] = set()
    while True:
        try:
            for name, work in plan():
                progress.stage_started(name)
                started = time.perf_counter()
                runner(name, work)
                seconds[name] = round(seconds.get(name, 0) + time.perf_counter() - started, 3)
                progress.stage_finished(name, seconds[name])
            return
        except DamagedCacheError as error:
            if error.url in rebuilt:
                raise
            rebuilt.add(error.url)
            cache.discard(Location(error.url))
