"""The topics that training starts from.

Learning only refines: it does not part two themes that share a topic. So both starts go through spare topics, and then
merge the pairs that cost least. A cold start finds them on a sample, a warm start in the words that were added.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from distmodels.cluster.slices import on_threads
from distmodels.kernels.lanes import aligned_copy, aligned_empty, padded
from distmodels.models.lda.rows import concatenate, head, n_rows, take
from distmodels.models.lda.topics import Topics
from distmodels.storage.arrays import Arrays, load_arrays

OPENING_CELLS = 600_000  # visited by one cold start
_MOST_PASSES = 60
_MOST_TRIES = 8
_COMPARED_TERMS = 8192
_COMPARED_CELLS = 60_000
_SEED_DOCS = 3
_LEAST_GAIN = 0.002  # nats a token, for a new topic to take an old one's place

Opening = tuple[float, Topics]  # with its loss


def first_prior(n_topics: int) -> np.ndarray:
    return np.full(n_topics, 0.8 / np.sqrt(n_topics))


def first_horizon(n_docs: int, n_tokens: float, n_topics: int) -> float:
    """In tokens. Short, so that the model turns over often while themes take shape, but a document for each topic."""
    return min(n_tokens, max(min(0.005 * n_tokens, 25_000), max(50, n_topics) * n_tokens / n_docs))


class _Merger:
    """Merging two topics loses likelihood only if they differ both in their terms and in their documents.

    The loss is taken as the entropy of the choice between them, times a squared Hellinger distance for each.
    """

    def __init__(self, topics: Topics, sample: Arrays) -> None:
        n_topics = topics.n_topics
        usage = topics.mixtures(sample) - topics.prior
        views = (topics.counts[:_COMPARED_TERMS], usage)
        self._roots = [np.sqrt(np.ascontiguousarray(view.T[:n_topics]).clip(1e-12)) for view in views]
        self._overlaps = [roots @ roots.T for roots in self._roots]
        self._masses = topics.totals[:n_topics] + 1e-9
        self.costs = self._costs(np.arange(n_topics))

    def _costs(self, rows: np.ndarray) -> np.ndarray:
        left, right = self._masses[rows, None], self._masses
        costs = left * np.log1p(right / left) + right * np.log1p(left / right)
        for overlaps in self._overlaps:
            lengths = np.sqrt(overlaps.diagonal())
            costs *= (1 - overlaps[rows] / lengths[rows, None] / lengths).clip(0)
        costs[np.arange(len(rows)), rows] = np.inf
        return costs

    def background(self) -> tuple[int, np.ndarray]:
        """The topic (never the last) that tells documents apart least, and how it is spread among the others."""
        usage = self._roots[1] ** 2
        lengths = usage.sum(axis=0)
        likeness = self._roots[1] @ np.sqrt(lengths) / np.sqrt(usage.sum(axis=1) * lengths.sum())
        topic = int((self._masses * (1 - likeness))[:-1].argmin())
        beside = usage @ (usage[topic] / lengths)
        beside[topic] = 0
        return topic, beside / beside.sum()

    def cheapest_groups(self, n_groups: int) -> np.ndarray:
        """Merge the cheapest pair until `n_groups` remain. Returns each topic's group."""
        owners = np.arange(len(self.costs))
        for _ in range(len(owners) - n_groups):
            kept, gone = np.unravel_index(self.costs.argmin(), self.costs.shape)
            owners[owners == gone] = kept
            self._masses[kept] += self._masses[gone]
            for roots, overlaps in zip(self._roots, self._overlaps, strict=True):
                roots[kept] = np.sqrt(roots[kept] ** 2 + roots[gone] ** 2)
                overlaps[kept] = overlaps[:, kept] = roots @ roots[kept]
            is_left = owners == np.arange(len(owners))
            self.costs[kept] = self.costs[:, kept] = np.where(is_left, self._costs(np.array([kept]))[0], np.inf)
            self.costs[gone] = self.costs[:, gone] = np.inf
        return np.unique(owners, return_inverse=True)[1]


def _regroup(topics: Topics, moves: np.ndarray, term_counts: np.ndarray, prior: np.ndarray) -> Topics:
    """moves[i, j] is the share of topic i that goes to the new topic j."""
    counts = aligned_empty((len(term_counts), padded(len(prior))))
    np.matmul(topics.counts[:, : len(moves)], aligned_copy(moves.astype(np.float32)), out=counts)
    return Topics.matching(counts, term_counts, topics.term_prior, prior)


def _seeded(sample: Arrays, term_counts: np.ndarray, n_topics: int, random: np.random.Generator) -> np.ndarray:
    """Each topic is half the corpus's own term frequencies, and half a few documents."""
    counts = aligned_empty((len(term_counts), padded(n_topics)))
    counts[:] = (term_counts / term_counts.sum()).astype(np.float32)[:, None]
    common = counts[:_COMPARED_TERMS]
    common *= 0.5 + random.random(common.shape, np.float32)  # topics that drew the same documents must still differ
    n_seeds = _SEED_DOCS if n_rows(sample) > 50 * n_topics else 1
    seeds = take(sample, np.resize(random.permutation(n_rows(sample)), n_topics * n_seeds))
    owners = np.repeat(np.arange(n_rows(seeds)) % n_topics, np.diff(seeds["indptr"]))
    lengths = np.bincount(owners, seeds["values"], n_topics) + 1e-9
    np.add.at(counts, (seeds["indices"], owners), (seeds["values"] / lengths[owners]).astype(np.float32))
    return counts


def open_cold(
    sources: list[Any],
    term_counts: np.ndarray,
    probe: tuple[Arrays, Arrays],
    n_topics: int,
    term_prior: float,
    horizon: float,
    seed: int,
) -> Opening:
    """The best of as many tries as cost next to nothing."""
    random = np.random.default_rng(seed)
    sample = head(concatenate([head(load_arrays(source), OPENING_CELLS) for source in sources]), OPENING_CELLS)
    n_cells = len(sample["indices"])
    n_passes = min(_MOST_PASSES, max(1, round(OPENING_CELLS / n_cells)))
    n_wide = min(padded(n_topics + n_topics // 4 + 4), 3 * n_topics, n_topics + 64)
    tries = []
    for _ in range(min(_MOST_TRIES, max(1, OPENING_CELLS // (n_cells * n_passes)))):
        wide = Topics.matching(
            _seeded(sample, term_counts, n_wide, random), term_counts, term_prior, first_prior(n_wide)
        )
        wide.learn(sample, horizon, n_passes)
        wide = Topics.matching(wide.counts, term_counts, term_prior, wide.prior)
        groups = _Merger(wide, head(sample, _COMPARED_CELLS)).cheapest_groups(n_topics)
        topics = _regroup(wide, np.eye(n_topics)[groups], term_counts, first_prior(n_topics))
        tries.append((topics.loss(*probe), topics))
    return min(tries, key=lambda found: found[0])


def _unexplained(old: Topics, term_counts: np.ndarray) -> np.ndarray:
    """The added tokens that exceed twice what the old topics, mixed to suit them, would give."""
    earlier = old.counts @ np.ones(len(old.prior), np.float32)
    added = (term_counts - earlier).clip(0).astype(np.float32)
    terms = np.flatnonzero(added >= 0.5).astype(np.uint32)
    mixture = old.mixtures({"indptr": np.array([0, len(terms)]), "indices": terms, "values": added[terms]})[0]
    expected = old.counts @ (mixture * old.scales)
    return (added - 2 * expected).clip(0)


def _ways_to_make_room(merger: _Merger, totals: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Moves that leave one topic fewer, with the gain that each must show. The last topic is the newcomer."""
    n_topics = len(merger.costs) - 1
    staying = np.eye(n_topics + 1, n_topics)
    absorbing = staying.copy()
    absorbing[-1] = staying[merger.costs[-1].argmin()]
    yield absorbing, 0.0
    pair = np.unravel_index(merger.costs[:-1, :-1].argmin(), (n_topics, n_topics))
    smaller, larger = sorted(pair, key=lambda topic: totals[topic])
    for gone, heirs in ((smaller, np.arange(n_topics + 1) == larger), merger.background()):
        moves = staying.copy()
        moves[-1] = staying[gone]
        moves[gone] = heirs @ moves
        yield moves, _LEAST_GAIN


def open_warm(
    source: Any, term_counts: np.ndarray, probe: tuple[Arrays, Arrays], old: Topics, enough_held_out: bool
) -> Opening:
    """The `old` topics, unless one for the added text predicts better at the price of giving one up."""
    n_topics, term_prior = old.n_topics, old.term_prior
    prior = old.prior[:n_topics]
    novel = _unexplained(old, term_counts)
    plain = Topics.matching(aligned_copy(old.counts), term_counts, term_prior, prior)
    if n_topics < 2 or novel.sum() < 0.05 * term_counts.sum() / n_topics:
        return 0.0, plain
    sample = head(load_arrays(source), _COMPARED_CELLS)
    counts = aligned_copy(old.counts[:, :n_topics], padded(n_topics + 1))
    counts[:, n_topics] = novel
    wide = Topics.matching(counts, term_counts, term_prior, np.append(prior, prior.mean()))
    scored = probe if enough_held_out else (sample, sample)
    plain_loss, wide_loss = on_threads(lambda topics: topics.loss(*scored), [plain, wide])
    if plain_loss - wide_loss < _LEAST_GAIN:  # not even with room to spare
        return plain_loss, plain

    def making_room(way: tuple[np.ndarray, float]) -> Opening:
        topics = _regroup(wide, way[0], term_counts, prior)
        return topics.loss(*scored) + way[1], topics

    ways = list(_ways_to_make_room(_Merger(wide, sample), wide.totals))
    return min((plain_loss, plain), *on_threads(making_room, ways), key=lambda found: found[0])
