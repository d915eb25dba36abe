"""The 100 leading singular vectors of a TF-IDF matrix. Our time includes weighting it and writing the vectors."""

import time
from dataclasses import replace

import numpy as np

from benchmarks.harness import measure

RANK, ERROR = 100, 1e-3


def _matrix(out):
    import distmodels

    matrix = distmodels.open(out).dtm("tfidf").matrix.astype(np.float32)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def propack(out, tolerance):
    from scipy.sparse.linalg import svds

    matrix, started = _matrix(out), time.perf_counter()
    values = svds(matrix, RANK, tol=tolerance, solver="propack", rng=0, return_singular_vectors="vh")[1]
    return {"seconds": time.perf_counter() - started, "values": sorted(values.tolist(), reverse=True)}


def randomized(out, n_iter):
    from sklearn.utils.extmath import randomized_svd

    matrix, started = _matrix(out), time.perf_counter()
    values = randomized_svd(matrix, RANK, n_oversamples=60, n_iter=n_iter, random_state=0)[1]
    return {"seconds": time.perf_counter() - started, "values": values.tolist()}


def run(bench):
    import distmodels

    for name in ("english", "newsgroups"):
        out = bench.folder()
        ours = bench.train(bench.data / name, out, models="lsa,dtm")
        ours = replace(ours, seconds=ours.result["stages"]["lsa"])
        exact = np.array(measure(propack, out, 0).result["values"])
        our_error = abs(distmodels.open(out)["lsa"].singular_values / exact - 1).max()
        # Each peer gets the least effort that reaches the error.
        for method, efforts in ((propack, (0.3, 0.1, 0.01, 0)), (randomized, (6, 9, 12, 18))):
            for effort in efforts:
                peer = measure(method, out, effort)
                if (error := abs(peer.result["values"] / exact - 1).max()) <= ERROR:
                    break
            bench.compare(f"svd, {name}", ours, f"{method.__name__}({effort})", peer, error=[our_error, error])
