"""Documents' vectors go to storage; a sample gives starting centres; k-means refines them; a last pass names them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from distmodels.cluster.graph import Call, tree_reduce
from distmodels.cluster.kmeans import kmeans
from distmodels.errors import UserError
from distmodels.linalg.alignment import match_rows, unit_rows
from distmodels.matrices.documents import Documents
from distmodels.matrices.shards import Shard
from distmodels.models.base import Model, highest
from distmodels.models.clusters.infer import assign, document_vectors
from distmodels.models.clusters.seeding import starting_centres
from distmodels.models.clusters.settings import ClustersSettings
from distmodels.models.groups import add_tallies, counts_by_group, telling_scores
from distmodels.models.identity import PROFILE_TERMS, lasting_ids
from distmodels.models.training import Fitted, Training
from distmodels.storage.arrays import ArrayFile, Arrays, load_arrays, save_arrays
from distmodels.storage.location import Location

_SAMPLE_SIZE = 20_000
_SAME_CLUSTER = 0.5  # the cosine between two versions' term profiles


def _write_points(shard: Shard, base: Model, file: Location) -> int:
    """Stores the unit vectors that are not zero, with their rows in the shard and their texts' hashes."""
    documents = Documents(shard.tokens(), base.analyzer, base.vocabulary)
    vectors = document_vectors(base, documents)[1]
    rows = np.flatnonzero(vectors.any(axis=1))
    hashes = documents.words.document_hashes()[rows]
    save_arrays(file, {"points": unit_rows(vectors[rows]), "rows": rows, "hashes": hashes})
    return len(rows)


def _sample(parts: list[Any]) -> Arrays:
    """The distinct texts with the lowest hashes: the next version's sample is then mostly the same documents."""
    blocks = [load_arrays(part) for part in parts]
    hashes, first = np.unique(np.concatenate([block["hashes"] for block in blocks]), return_index=True)
    points = np.concatenate([block["points"] for block in blocks])
    return {"hashes": hashes[:_SAMPLE_SIZE], "points": points[first[:_SAMPLE_SIZE]]}


def _start(sample: Arrays, members: Arrays | None, k: int, seed: int) -> np.ndarray:
    """The base model's axes may have turned, so a warm start goes by which documents were together."""
    earlier = np.full(len(sample["hashes"]), -1)
    if members:
        _, here, there = np.intersect1d(sample["hashes"], members["member_hashes"], return_indices=True)
        earlier[here] = members["member_clusters"][there]
    return starting_centres(sample["points"], earlier, k, seed)


def _members(sample: Arrays, centres: np.ndarray) -> Arrays:
    return {"member_hashes": sample["hashes"], "member_clusters": assign(sample["points"], centres)}


def _tally(file: Location, dtm_file: Location, centres: np.ndarray, n_terms: int) -> tuple[Any, np.ndarray, float]:
    """For each cluster the number of its documents that have each term, and of all; and their squared distances."""
    block, rows = ArrayFile(file), load_arrays(dtm_file)
    points = block["points"]
    nearest = assign(points, centres)
    groups = np.full(len(rows["indptr"]) - 1, -1)
    groups[block["rows"]] = nearest
    doc_counts = counts_by_group(rows | {"counts": np.ones_like(rows["counts"])}, groups, len(centres), n_terms)
    squares = np.square(points - centres[nearest]).sum(dtype=np.float64)
    return doc_counts, np.bincount(nearest, minlength=len(centres)), float(squares)


def _profiles(parts: list[tuple[Any, ...]]) -> tuple[Arrays, float]:
    doc_counts, sizes, squares = add_tallies(parts)
    totals = doc_counts.sum(axis=0)
    top_rows, top_scores = (np.zeros((len(sizes), PROFILE_TERMS), kind) for kind in (np.int32, np.float32))
    for number in range(len(sizes)):
        scores = telling_scores(doc_counts[[number]].toarray()[0], totals, 1)
        top = highest(scores, PROFILE_TERMS)
        top_rows[number, : len(top)], top_scores[number, : len(top)] = top, scores[top]
    return {"sizes": sizes, "top_rows": top_rows, "top_scores": top_scores}, squares


def _profile_matrix(state: Any) -> Any:
    rows, scores = state["top_rows"], unit_rows(state["top_scores"])
    bounds = np.arange(len(rows) + 1) * rows.shape[1]
    return sp.csr_array((scores.ravel(), rows.ravel(), bounds), (len(rows), len(state["positions"])), copy=True)


def _lasting_ids(training: Training[ClustersSettings], state: Arrays) -> Arrays:
    """Matched on telling terms, which outlast both the documents and the base model."""
    matches, earlier = np.full(len(state["sizes"]), -1), {}
    if training.previous is not None:
        earlier = training.previous.state
        here, there = training.shared_terms(state["positions"])
        cosines = (_profile_matrix(state)[:, here] @ _profile_matrix(earlier)[:, there].T).toarray()
        matches = match_rows(cosines, _SAME_CLUSTER)
    top_terms = training.term_ids(state["positions"][state["top_rows"]])
    return lasting_ids(top_terms, state["top_scores"], matches, earlier, training.first_free_id)


def fit(training: Training[ClustersSettings]) -> Fitted:
    cluster, settings, shards, dtm = training.cluster, training.settings, training.corpus.shards, training.corpus.dtm
    files, base = [training.scratch / f"{shard.number}.arrays" for shard in shards], training.base_on_workers()
    sizes = cluster.compute([Call(_write_points, shard, base, file) for shard, file in zip(shards, files, strict=True)])
    if not sum(sizes):
        raise UserError(
            f"{settings.vectors} gives every document a zero vector. Set clusters.vectors to another model."
        )
    [sample] = cluster.launch([Call(_sample, tree_reduce(_sample, [Call(_sample, [file]) for file in files]))])
    members = None
    if training.is_warm:
        members = {name: training.previous.state[name] for name in ("member_hashes", "member_clusters")}
    [centres] = cluster.compute([Call(_start, sample, members, settings.k, training.seed("start"))])
    centres, n_passes = kmeans(cluster, list(zip(files, sizes, strict=True)), centres, settings.max_iterations)

    tallies = [Call(_tally, *pair, centres, dtm.n_terms) for pair in zip(files, dtm.files, strict=True)]
    described = Call(_profiles, tree_reduce(add_tallies, tallies))
    (by_cluster, squares), members = cluster.compute([described, Call(_members, sample, centres)])
    by_cluster["centres"] = centres
    # dask-ml leaves a cluster that lost all its documents at the origin, where it would catch stray new ones.
    by_size = np.argsort(-by_cluster["sizes"], kind="stable")[: np.count_nonzero(by_cluster["sizes"])]
    state = {name: array[by_size] for name, array in by_cluster.items()}
    state |= _lasting_ids(training, state | {"positions": dtm.positions})
    state = {name: array[np.argsort(state["ids"])] for name, array in state.items()}

    k = len(by_size)
    notes = [f"clusters.k was lowered from {settings.k} to {k}: the documents fill no more."] if k < settings.k else []
    metrics = {"clusters": k, "mean_squared_distance": squares / sum(sizes), "iterations": n_passes}
    return Fitted(state | members | {"positions": dtm.positions}, {"metrics": metrics, "notes": notes})
