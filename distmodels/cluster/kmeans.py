"""dask-ml's KMeans over blocks of vectors in storage, on the run's own connection."""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from dask_ml.cluster import KMeans

from distmodels.cluster.session import Cluster
from distmodels.cluster.threads import limit_blas_threads
from distmodels.storage.arrays import ArrayFile
from distmodels.storage.location import Location


def _load_points(file: Location) -> np.ndarray:
    limit_blas_threads()
    return ArrayFile(file)["points"]


def kmeans(
    cluster: Cluster, blocks: Sequence[tuple[Location, int]], centres: np.ndarray, max_iterations: int
) -> tuple[np.ndarray, int]:
    """The centres and the number of passes. A block is a file with "points", and how many.

    Blocks are read again in each pass, so memory does not follow the corpus. dask-ml adds their sums in order.
    """

    def schedule(graph: Any, keys: Any, **options: Any) -> Any:
        # Through `compute`, which notices a lost scheduler or the last worker's death where Dask would wait for ever.
        flat = list(flatten(keys))
        results = dict(
            zip(flat, cluster.compute(cluster.client.get(graph, flat, sync=False), report=False), strict=True)
        )

        def arranged(key: Any) -> Any:
            return [arranged(part) for part in key] if isinstance(key, list) else results[key]

        return arranged(keys)

    k, dim = centres.shape
    load = dask.delayed(_load_points)
    points = da.concatenate([da.from_delayed(load(file), (size, dim), np.float32) for file, size in blocks if size])
    with dask.config.set(scheduler=schedule):
        fitted = KMeans(k, init=centres, max_iter=max_iterations, tol=1e-5 * k).fit(points)
    return fitted.cluster_centers_, fitted.n_iter_
