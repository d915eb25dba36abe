"""Starting centres, from k-means on a sample that fits in one task.

Lloyd's iterations only move centres a little, so after them a centre is taken from where it is least needed to where
it is most, for as long as that pays. This is also how a new theme wins a cluster while the others stay in place.
"""

import numpy as np
from sklearn.cluster import KMeans, kmeans_plusplus
from threadpoolctl import threadpool_limits

_LEAST_GAIN = 0.05  # of an average cluster's squared distances, so that clusters do not trade places for nothing
_MAX_MOVES = 20
_CANDIDATES = 256


def _settled(points: np.ndarray, centres: np.ndarray) -> KMeans:
    return KMeans(len(centres), init=centres, n_init=1).fit(points)


def _with_one_more(points: np.ndarray, fitted: KMeans, random: np.random.Generator) -> KMeans:
    """The new centre starts from the candidate that points would gain most by, if it then moved to their mean."""
    distances = ((points - fitted.cluster_centers_[fitted.labels_]) ** 2).sum(axis=1)
    candidates = points[random.choice(len(points), _CANDIDATES, p=distances / distances.sum(dtype=np.float64))]
    for _ in range(2):
        gains = (distances - 1 + 2 * candidates @ points.T - (candidates**2).sum(axis=1)[:, None]).clip(0)
        best, is_won = candidates[gains.sum(axis=1).argmax()], (gains > 0).astype(np.float32)
        candidates = is_won @ points / np.maximum(1, is_won.sum(axis=1))[:, None]
    return _settled(points, np.vstack([fitted.cluster_centers_, best]))


def _with_one_fewer(points: np.ndarray, fitted: KMeans) -> KMeans:
    """Joins the two clusters for which that costs least (Ward's criterion)."""
    centres = fitted.cluster_centers_.copy()
    sizes = np.bincount(fitted.labels_, minlength=len(centres)) + 1e-9
    squares = (centres**2).sum(axis=1)
    costs = (squares[:, None] + squares - 2 * centres @ centres.T) / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    pair = list(np.unravel_index(costs.argmin(), costs.shape))
    centres[pair[0]] = np.average(centres[pair], axis=0, weights=sizes[pair])
    return _settled(points, np.delete(centres, pair[1], axis=0))


def starting_centres(points: np.ndarray, earlier: np.ndarray, k: int, seed: int) -> np.ndarray:
    """At most k centres for unit `points`. `earlier` is each one's cluster in the version to start from, or -1."""
    random = np.random.default_rng(seed)
    n_distinct = len(np.unique(points.round(3) + 0, axis=0))  # float32 cannot measure a smaller distance
    k = min(k, n_distinct)
    with threadpool_limits(1, user_api="openmp"):  # a sum's order must not follow the core count
        known = [points[earlier == number].mean(axis=0) for number in np.unique(earlier[earlier >= 0])][:k]
        if 2 * len(known) > k:
            fitted = _settled(points, np.array(known))
            while fitted.n_clusters < k:
                fitted = _with_one_more(points, fitted, random)
        else:
            fitted = _settled(points, kmeans_plusplus(points, k, random_state=int(random.integers(2**32)))[0])
        for _ in range(_MAX_MOVES if 1 < k < n_distinct else 0):
            moved = _with_one_fewer(points, _with_one_more(points, fitted, random))
            if moved.inertia_ >= fitted.inertia_ * (1 - _LEAST_GAIN / k):
                break
            fitted = moved
    return fitted.cluster_centers_
