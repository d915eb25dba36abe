"""Shuffle, open, train in steps until the held-out loss settles, and give the topics their ids."""

from functools import partial
from typing import Any

import numpy as np

from distmodels.cluster.graph import Call, Handle, tree_reduce
from distmodels.cluster.iterate import iterate
from distmodels.errors import UserError
from distmodels.kernels.lanes import aligned_zeros, padded
from distmodels.linalg.alignment import match_rows
from distmodels.matrices.weighted import corpus_weights
from distmodels.models.base import top_rows
from distmodels.models.identity import PROFILE_TERMS, lasting_ids
from distmodels.models.lda.blocks import Blocks, shuffle_into_blocks
from distmodels.models.lda.opening import OPENING_CELLS, first_horizon, open_cold, open_warm
from distmodels.models.lda.plan import Plan, make_plan
from distmodels.models.lda.rows import n_rows
from distmodels.models.lda.scoring import COHERENCE_TERMS, npmi_of, pair_counts
from distmodels.models.lda.settings import LdaSettings
from distmodels.models.lda.steps import (
    Course,
    first_part,
    last_loss,
    merge_parts,
    merged_topics,
    sweep_blocks,
    train_on_block,
)
from distmodels.models.lda.topics import Topics, padded_vector
from distmodels.models.training import Fitted, Training
from distmodels.storage.arrays import Arrays, load_arrays

_MERGED_PARTS = 4  # a task merges at most this many itself
_COLD_STARTS = 2
_MOST_CHANGE = 0.5  # past this share of new or lost text, the old topics are no better a start than none
_ENOUGH_HELD_OUT = 100
_COHERENCE_CELLS = 4_000_000
_IDLE = 0.02  # of an even share
_SAME_TOPIC = 0.6  # Bhattacharyya coefficient; half of a topic has 0.71 with the whole


def _leading(blocks: Blocks, n_cells: int, first: int = 0) -> list[Any]:
    """Blocks from the `first` on, until they hold this many cells."""
    order = np.roll(np.arange(len(blocks.cells)), -first)
    n_needed = np.searchsorted(np.cumsum(np.take(blocks.cells, order)), n_cells) + 1
    return [blocks.sources[number] for number in order[:n_needed]]


def _resume(old: Arrays, source: Any, term_counts: np.ndarray, probe: Any, term_prior: float, enough: bool) -> Any:
    """`open_warm`, from the published probabilities of the terms that both versions have."""
    totals = old["totals"]
    counts = aligned_zeros((len(term_counts), padded(len(totals))))
    shared = old["vectors"][old["there"]]
    shared *= (totals + term_prior * len(old["vectors"])).astype(np.float32)
    shared -= term_prior
    counts[old["here"], : len(totals)] = shared.clip(0, out=shared)
    return open_warm(
        source, term_counts, probe, Topics(counts, totals, term_prior, padded_vector(old["prior"])), enough
    )


def _openings(training: Training[LdaSettings], blocks: Blocks, course: Course, n_topics: int, old: Any) -> list[Call]:
    shared, term_prior = (blocks.term_counts, blocks.probe), training.settings.term_prior
    if course.plan.is_warm:
        source = blocks.sources[int(np.argmax(blocks.cells))]
        return [Call(_resume, old, source, *shared, term_prior, blocks.n_held_out >= _ENOUGH_HELD_OUT)]
    samples = [_leading(blocks, OPENING_CELLS, -start - 1) for start in range(_COLD_STARTS)]
    return [
        Call(open_cold, sample, *shared, n_topics, term_prior, course.first_horizon, training.seed("opening", start))
        for start, sample in enumerate(samples)
    ]


def _online_step(blocks: Blocks, course: Course, step: int, parts: list[Handle]) -> tuple[list[Handle], Handle]:
    plan = course.plan
    sources = blocks.sources[step % plan.n_kept_rounds * plan.n_tasks :][: plan.n_tasks]
    results = [
        Call(train_on_block, parts, source, blocks.term_counts, blocks.probe, course, step, task)
        for task, source in enumerate(sources)
    ]
    merged = tree_reduce(merge_parts, results, _MERGED_PARTS)
    return merged, Call(last_loss, merged)


def _gibbs_step(blocks: Blocks, course: Course, step: int, state: list[Handle]) -> tuple[list[Handle], Handle]:
    """The state is the parts, then each task's assignments."""
    n_tasks, shared = course.plan.n_tasks, (blocks.term_counts, blocks.probe, course, step)
    parts, assigned = (state[:-n_tasks], state[-n_tasks:]) if step else (state, [None] * n_tasks)
    results = [
        Call(sweep_blocks, parts, blocks.sources[task::n_tasks], assigned[task], *shared, task)
        for task in range(n_tasks)
    ]
    merged = tree_reduce(merge_parts, [result[0] for result in results], _MERGED_PARTS)
    return [*merged, *(result[1] for result in results)], Call(last_loss, merged)


def _conclude(
    parts: list[Arrays], term_counts: np.ndarray, probe: Any, sample: list[Any], settings: LdaSettings
) -> tuple[Arrays, float]:
    """The model's arrays and its loss."""
    topics = merged_topics(parts, term_counts, settings)
    n_topics = topics.n_topics
    vectors = topics.counts[:, :n_topics] + np.float32(topics.term_prior)
    vectors *= topics.scales[:n_topics]
    top, blocks = top_rows(vectors, COHERENCE_TERMS), [load_arrays(source) for source in sample]
    pairs = np.sum([pair_counts(rows, top, len(vectors)) for rows in blocks], axis=0)
    coherence = npmi_of(pairs, sum(map(n_rows, blocks)))
    arrays = {"vectors": vectors, "totals": topics.totals[:n_topics], "prior": topics.prior[:n_topics]}
    return arrays | {"coherence": coherence}, topics.loss(*probe)


def _train(
    training: Training[LdaSettings], blocks: Blocks, plan: Plan, n_topics: int, old: Any
) -> tuple[Arrays, list[float]]:
    """The model's arrays, and the loss at the opening and after each step."""
    cluster, settings = training.cluster, training.settings
    horizon = first_horizon(blocks.n_docs, blocks.n_tokens, n_topics)
    course = Course(settings, plan, horizon, blocks.n_tokens, training.seed("steps"))
    is_gibbs = settings.method == "gibbs"
    state, losses = iterate(
        cluster,
        training.scratch / f"checkpoints-{n_topics}",
        [Call(first_part, _openings(training, blocks, course, n_topics, old))],
        partial(_gibbs_step if is_gibbs else _online_step, blocks, course),
        plan.max_steps,
        partial(plan.has_settled, tolerance=settings.tolerance),
        likely_steps=plan.n_steps + 1,
    )
    parts, sample = state[: -plan.n_tasks] if is_gibbs else state, _leading(blocks, _COHERENCE_CELLS)
    concluding = Call(_conclude, parts, blocks.term_counts, blocks.probe, sample, settings)
    arrays, loss = cluster.compute([concluding], report=False)[0]
    return arrays, [*losses, loss]


def _is_idle(topics: Arrays) -> np.ndarray:
    return topics["totals"] < _IDLE * topics["totals"].mean()


def _labelled(training: Training[LdaSettings], arrays: Arrays, old: Arrays | None) -> Arrays:
    """With ids. A topic that goes on keeps its id and, if there is room, its column; others go largest first."""
    vectors, n_topics = arrays["vectors"], len(arrays["totals"])
    order = np.argsort(-arrays["totals"], kind="stable")
    # A topic that the corpus has no use for drifts, and must not be reported as new every night.
    is_idle = _is_idle(arrays)
    matches, earlier, old_columns = np.full(n_topics, -1), {}, {}
    if old is not None:
        similarity = np.sqrt(vectors[old["here"]]).T @ np.sqrt(old["vectors"][old["there"]])
        both_idle = np.ix_(is_idle, _is_idle(old))
        similarity[both_idle] = similarity[both_idle].clip(_SAME_TOPIC + 0.01)
        matches, earlier = match_rows(similarity[order], _SAME_TOPIC), training.previous.state
        old_columns = {label: column for column, label in enumerate(old["ids"][:n_topics].tolist())}
    top = top_rows(vectors, PROFILE_TERMS)[order]
    profiles = training.term_ids(training.corpus.dtm.positions[top]), vectors[top, order[:, None]]
    labels = lasting_ids(*profiles, matches, earlier, training.first_free_id, may_drift=is_idle[order])
    columns = np.array([old_columns.get(label, -1) for label in labels["ids"].tolist()])
    columns[columns < 0] = np.setdiff1d(np.arange(n_topics), columns)
    placed = np.argsort(columns)
    in_place = {name: array.take(order[placed], axis=-1) for name, array in arrays.items()}
    return in_place | {name: array[placed] for name, array in labels.items()}


def _previous_topics(training: Training[LdaSettings]) -> Arrays | None:
    if training.previous is None:
        return None
    here, there = training.shared_terms(training.corpus.dtm.positions)
    kept = {name: training.previous.state[name] for name in ("vectors", "totals", "prior", "ids")}
    return kept | {"here": here, "there": there}


def fit(training: Training[LdaSettings]) -> Fitted:
    cluster, settings, dtm = training.cluster, training.settings, training.corpus.dtm
    old = _previous_topics(training)
    is_warm = training.is_warm and old is not None and training.changed_share <= _MOST_CHANGE
    plan = make_plan(
        settings, dtm.n_docs, sum(dtm.block_cells), dtm.n_terms, training.changed_share if is_warm else None
    )
    weights = {} if settings.weighting == "count" else corpus_weights(cluster, training.corpus, settings.weighting)
    # A warm start may not reach every block, so each version deals them differently.
    seed = training.seed("shuffle", dtm.n_docs if is_warm else 0)
    blocks = shuffle_into_blocks(cluster, dtm, settings.weighting, weights, plan, seed, training.scratch)
    if not blocks.n_tokens:
        raise UserError(
            f"lda has nothing to learn from: every {settings.weighting} weight is zero. "
            "Use more documents, or another lda.weighting."
        )

    curve, best = [], None
    # A warm start keeps the number of topics that the cold one chose.
    for n_topics in (len(old["ids"]),) if is_warm and old else settings.topic_counts:
        arrays, losses = _train(training, blocks, plan, n_topics, old)
        scores = {"perplexity": float(np.exp(losses[-1])), "coherence": float(arrays["coherence"].mean())}
        curve.append({"topics": n_topics} | scores)
        if best is None or losses[-1] < best[1][-1]:
            best = arrays, losses, curve[-1]
    assert best is not None
    arrays, losses, chosen = best

    notes = []
    if training.is_warm and not is_warm:
        notes.append("lda started from nothing, as most of the text has changed.")
    if len(curve) > 1:
        measured = "held-out text" if blocks.n_held_out else "the training text, as there is too little to hold any out"
        notes.append(f"lda kept {chosen['topics']} topics, which had the lowest perplexity on {measured}.")
    if not settings.passes and not plan.has_settled(losses[:-1], settings.tolerance):
        notes.append(f"lda was still improving after {plan.max_steps} steps. Set lda.passes to train for longer.")
    passes_a_step = 1 if settings.method == "gibbs" else plan.n_repeats / plan.n_rounds
    info = {
        "history": [
            {"step": step, "loss": loss, "perplexity": float(np.exp(loss))} for step, loss in enumerate(losses)
        ],
        "curve": training.previous.info["curve"] if is_warm and len(settings.topic_counts) > 1 else curve,
        "metrics": chosen | {"held_out_documents": blocks.n_held_out, "passes": (len(losses) - 1) * passes_a_step},
        "tasks": plan.n_tasks,
        "notes": notes,
    }
    return Fitted(weights | _labelled(training, arrays, old) | {"positions": dtm.positions}, info)
