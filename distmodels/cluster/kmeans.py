"""dask-ml's KMeans over blocks of vectors in storage, on the run's own connection."""

import uuid
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.core import flatten
from dask.utils import key_split
from dask_ml.cluster import KMeans

from distmodels.cluster.session import Cluster
from distmodels.cluster.threads import limit_blas_threads
from distmodels.storage.arrays import ArrayFile
from distmodels.storage.location import Location


def _load_points(file: Location) -> np.ndarray:
    limit_blas_threads()
    return ArrayFile(file)["points"]


def _with_fresh_keys(graph: Any) -> tuple[dict[Any, Any], dict[Any, str]]:
    """The graph's tasks under keys never used before, and the new key for each old one.

    dask-ml's passes share keys, fused in different ways. A task of one pass that the scheduler has not yet forgotten
    would stand in for the next pass's, and miss its inputs.
    """
    tasks = convert_legacy_graph(dict(graph.__dask_graph__()))
    names = {key: f"{key_split(key)}-{uuid.uuid4().hex}" for key in tasks}
    renamed = {
        names[key]: task.substitute({other: names[other] for other in (key, *task.dependencies)}, key=names[key])
        for key, task in tasks.items()
    }
    return renamed, names


def kmeans(
    cluster: Cluster, blocks: Sequence[tuple[Location, int]], centres: np.ndarray, max_iterations: int
) -> tuple[np.ndarray, int]:
    """The centres and the number of passes. A block is a file with "points", and how many.

    Blocks are read again in each pass, so memory does not follow the corpus. dask-ml adds their sums in order.
    """

    def schedule(graph: Any, keys: Any, **options: Any) -> Any:
        # Through `compute`, which notices a lost scheduler or the last worker's death where Dask would wait for ever.
        flat, (tasks, names) = list(flatten(keys)), _with_fresh_keys(graph)
        futures = cluster.client.get(tasks, [names[key] for key in flat], sync=False)
        results = dict(zip(flat, cluster.compute(futures, report=False), strict=True))

        def arranged(key: Any) -> Any:
            return [arranged(part) for part in key] if isinstance(key, list) else results[key]

        return arranged(keys)

    k, dim = centres.shape
    load = dask.delayed(_load_points)
    points = da.concatenate([da.from_delayed(load(file), (size, dim), np.float32) for file, size in blocks if size])
    with dask.config.set(scheduler=schedule):
        fitted = KMeans(k, init=centres, max_iter=max_iterations, tol=1e-5 * k).fit(points)
    return fitted.cluster_centers_, fitted.n_iter_
