"""Describing work without running it, so that a whole step reaches the scheduler as one message."""

import uuid
from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any

from dask.task_spec import List, Task, TaskRef
from distributed import Future

from distmodels.cluster.threads import limit_blas_threads


def _run(function: Callable[..., Any], *args: Any) -> Any:
    limit_blas_threads()
    return function(*args)


class Call:
    """function(*args), to be run on a worker. The function is pure, and importable from this package.

    Arguments may be other calls, futures, or flat lists of them; anything else is passed as it is.
    """

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self.key = f"{getattr(function, '__name__', 'task').strip('_')}-{uuid.uuid4().hex}"
        self._function, self._args = function, args

    def __getitem__(self, index: Any) -> Call:
        """One part of the result, so that the rest need not travel with it."""
        return Call(getitem, self, index)

    def add_to(self, graph: dict[str, Task]) -> TaskRef:
        if self.key not in graph:
            graph[self.key] = Task(self.key, _run, self._function, *(_reference(arg, graph) for arg in self._args))
        return TaskRef(self.key)


Handle = Call | Future


def _reference(arg: Any, graph: dict[str, Task]) -> Any:
    if isinstance(arg, Call):
        return arg.add_to(graph)
    if isinstance(arg, Future):
        return TaskRef(arg.key)
    if isinstance(arg, list) and any(isinstance(item, Handle) for item in arg):
        return List(*(_reference(item, graph) for item in arg))
    return arg


def tree_reduce(combine: Callable[[list[Any]], Any], parts: Sequence[Handle], width: int = 8) -> list[Handle]:
    """At most `width` partial results. The tree's shape depends on the number of parts alone."""
    level = list(parts)
    while len(level) > width:
        level = [Call(combine, level[start : start + width]) for start in range(0, len(level), width)]
    return level
