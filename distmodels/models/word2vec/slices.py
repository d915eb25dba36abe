"""One shard's work in a round: train private copies of the vectors that its slice of text touches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distmodels.kernels import word2vec as kernels
from distmodels.kernels.lanes import aligned_zeros
from distmodels.models.word2vec.merging import Result, Update
from distmodels.models.word2vec.settings import Word2vecSettings
from distmodels.storage.arrays import Arrays, load_arrays

Span = tuple[int, int, int]  # a stream file's number, and a range of its tokens
_NOISE_POWER = 0.75
_SAMPLE = 1e-4
_CURVATURE_SAMPLE = 1024
_SIGMOID_SLOPE = 0.12  # at the scores of a trained model, where one target in six is true


def sampling_tables(counts: np.ndarray, sample: float | None) -> Arrays:
    """Each word's chance to be kept (0 for the unknown word after them), and the table for drawing negatives."""
    excess = counts / counts.sum() / (sample or max(_SAMPLE, 1 / len(counts)))
    noise = counts**_NOISE_POWER
    keep = np.append((np.sqrt(excess) + 1) / excess, 0).astype(np.float32)
    return {"keep": keep, "noise": kernels.alias_table(noise / noise.sum())}


def spans_of(start: int, stop: int, bounds: np.ndarray) -> list[Span]:
    """Where a slice's tokens are. File k has the corpus's tokens from bounds[k] to bounds[k + 1]."""
    spans = []
    while start < stop:
        at = start % int(bounds[-1])
        file = int(np.searchsorted(bounds, at, "right")) - 1
        first, length = at - int(bounds[file]), min(stop - start, int(bounds[file + 1]) - at)
        spans.append((file, first, first + length))
        start += length
    return spans


def _read(files: Sequence[Any], spans: Sequence[Span]) -> tuple[np.ndarray, np.ndarray]:
    """The spans' tokens end to end, and each document's range in them."""
    tokens, lengths = [np.zeros(0, np.uint32)], [np.zeros(1, np.int64)]
    for file, (_, start, stop) in zip(files, spans, strict=True):
        block = load_arrays(file)
        offsets = block["offsets"]
        inside = offsets[np.searchsorted(offsets, start, "right") : np.searchsorted(offsets, stop)]
        tokens.append(block["stream"][start:stop])
        lengths.append(np.diff(inside, prepend=start, append=stop))
    ends = np.cumsum(np.concatenate(lengths))
    return np.concatenate(tokens), np.stack([ends[:-1], ends[1:]], axis=1)


def _private_copy(vectors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    copy = aligned_zeros((len(terms) + 1, vectors.shape[1]))  # the kernel wants a spare row
    np.take(vectors, terms, axis=0, out=copy[:-1], mode="clip")
    return copy


def _second_moment(vectors: np.ndarray, used: np.ndarray, random: np.random.Generator) -> np.ndarray:
    sample = vectors[random.choice(used, _CURVATURE_SAMPLE) if len(used) else used]
    return (sample.T @ sample).astype(np.float64) / _CURVATURE_SAMPLE


def train_slice(
    files: Sequence[Any],
    spans: Sequence[Span],
    model: Sequence[Arrays],
    tables: Arrays,
    settings: Word2vecSettings,
    rates: tuple[float, float],
    seed: int,
) -> Result:
    """`files` has each span's file, and `model` the rows and the columns."""
    random = np.random.default_rng(seed)
    stream, runs = _read(files, spans)
    runs = runs[random.permutation(len(runs))]
    words, windows = kernels.subsample(stream, runs, tables["keep"], settings.window, int(random.integers(2**63)))
    targets = kernels.draw_targets(words, tables["noise"], int(random.integers(2**63)))
    used = words, targets.reshape(-1)
    terms, visits = zip(*(kernels.renumber(side, len(tables["noise"])) for side in used), strict=True)
    rows, columns = (_private_copy(side["vectors"], own) for side, own in zip(model, terms, strict=True))
    is_cbow, work = settings.method == "cbow", kernels.workspace(settings.window, rows.shape[1])
    loss = kernels.train_windows(rows, columns, words, windows, targets, rates, is_cbow, work)

    n_contexts = np.mean(windows[:, 1] - windows[:, 0]) - 1 if len(words) else 0
    step = _SIGMOID_SLOPE * np.mean(rates)
    with np.errstate(all="ignore"):  # a model that diverged is refused later, with advice
        curvatures = (
            step * n_contexts * kernels.TARGETS * _second_moment(columns, used[1], random),
            step * (1 if is_cbow else n_contexts) * _second_moment(rows, used[0], random),
        )
    updates = []
    for side, trained in enumerate((rows, columns)):
        kernels.subtract_rows(trained, model[side]["vectors"], terms[side])
        tallies = np.stack([visits[side], visits[side] ** 2], axis=1)
        updates.append(Update(terms[side], trained[:-1], tallies, curvatures[side], 1))
    return updates[0], updates[1], loss
