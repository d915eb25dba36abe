"""In each round every shard trains on a slice of text from the same model, and their changes are merged."""

from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from distmodels.cluster.graph import Call, Handle, tree_reduce
from distmodels.cluster.iterate import iterate
from distmodels.errors import UserError
from distmodels.kernels.lanes import aligned_copy
from distmodels.models.training import SIDES, Fitted, Training, word_vectors
from distmodels.models.word2vec.balancing import balanced
from distmodels.models.word2vec.merging import add_results, merge
from distmodels.models.word2vec.schedule import make_schedule
from distmodels.models.word2vec.settings import Word2vecSettings
from distmodels.models.word2vec.slices import sampling_tables, spans_of, train_slice
from distmodels.storage.arrays import load_arrays, save_arrays

# A warm start shrinks vectors towards their mean. Otherwise each night's epoch would overfit the old text further.
_KEPT = 0.97


def _starting_model(training: Training[Word2vecSettings], positions: np.ndarray) -> list[Handle]:
    shape = (len(positions), training.settings.dim)
    rows = (np.random.default_rng(training.seed("start")).random(shape, np.float32) - 0.5) / shape[1]
    model = dict(zip(SIDES, (rows, np.zeros_like(rows)), strict=True))
    here, there = training.shared_terms(positions) if training.is_warm else ((), ())
    if len(here):
        for side, vectors in model.items():
            earlier = training.previous.state[side][there]
            vectors[here] = _KEPT * earlier + (1 - _KEPT) * earlier.mean(axis=0)
    for side, vectors in model.items():
        save_arrays(training.scratch / f"{side}.arrays", {"vectors": aligned_copy(vectors)})
    return [Call(load_arrays, training.scratch / f"{side}.arrays") for side in SIDES]


def _mean_loss(parts: list[np.ndarray]) -> float | None:
    total, count = np.sum(parts, axis=0)
    return float(total / count) if count else None


def fit(training: Training[Word2vecSettings]) -> Fitted:
    cluster, settings, streams = training.cluster, training.settings, training.corpus.streams
    bounds = np.cumsum([0, *streams.block_tokens])
    changed_share = training.changed_share if training.is_warm else None
    schedule = make_schedule(settings, int(bounds[-1]), changed_share, training.seed("order"))
    counts = training.corpus.vocabulary.numbers("word_count")[streams.positions]
    tables = cluster.share(sampling_tables(counts, settings.sample))
    add = partial(add_results, streams.n_terms)

    def step(number: int, model: list[Handle]) -> tuple[list[Handle], Handle]:
        slices, rates, _ = schedule[number]
        shards = []
        for shard, (start, stop) in enumerate(slices):
            spans = spans_of(start, stop, bounds)
            files, seed = [streams.files[file] for file, *_ in spans], training.seed("slice", number, shard)
            shards.append(Call(train_slice, files, spans, model, tables, settings, rates, seed))
        parts = tree_reduce(add, shards)
        rows, columns, losses = ([Call(getitem, part, field) for part in parts] for field in range(3))
        return [Call(merge, model[0], rows), Call(merge, model[1], columns)], Call(_mean_loss, losses)

    start = _starting_model(training, streams.positions)
    model, losses = iterate(cluster, training.scratch / "checkpoints", start, step, len(schedule))
    history = [
        {"step": number + 1, "epoch": schedule[number].epoch, "loss": loss}
        for number, loss in enumerate(losses)
        if loss is not None
    ]
    if not history:
        raise UserError(
            "word2vec has nothing to learn from: no document has two words of the vocabulary left after subsampling. "
            "Check --text-column, or try --set vocabulary.min_count=1 --set word2vec.sample=1."
        )
    rows, columns = (side["vectors"][:, : settings.dim].copy() for side in cluster.compute(model, report=False))
    metrics: dict[str, Any] = {"loss": history[-1]["loss"], "epochs": schedule.epochs, "shards": schedule.n_shards}
    state = {"positions": streams.positions, "rows": rows, "columns": columns}
    state["vectors"] = word_vectors(*balanced(rows, columns), settings)
    return Fitted(state, {"history": history, "metrics": metrics})
