"""Keeping a long-lived scheduler from growing with every run.

Dask files each graph under a span, and keeps every span's task groups for as long as it lives. Training sends a graph
a step. So all our work goes under one span, which a run empties when it ends.
"""

from contextlib import suppress

from distributed import Client, Scheduler

from distmodels.cluster.background import in_background

_NAME = "distmodels"
_PATIENCE_SECONDS = 2
SPAN = {"name": (_NAME,), "ids": (_NAME,)}


def _empty_span(dask_scheduler: Scheduler) -> None:
    if span := dask_scheduler.extensions["spans"].spans.get(_NAME):
        span.groups.clear()
        span._metadata = None


def forget_history(client: Client) -> None:
    # Tidying is no reason to fail or to wait: the scheduler may be gone, or lack this package.
    with suppress(Exception):
        if client.status == "running":
            in_background(client, client.run_on_scheduler, _empty_span).result(_PATIENCE_SECONDS)
