"""How large a corpus's matrices will be, from a part of its text. Distinct things are extrapolated by Heaps' law."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from distmodels.config import Config
from distmodels.errors import BadFileError, UserError
from distmodels.storage.bundles import bundled
from distmodels.storage.corpus import InputFile
from distmodels.storage.formats.base import BATCH_BYTES, ROW_BYTES
from distmodels.storage.reading import plan_file, read_batches, row_bytes
from distmodels.text.analyzer import Analyzer
from distmodels.text.tokens import Tokens

_N_PLACES = 16
_BYTES_A_PLACE = 8 << 20  # read, to count rows and bytes
_SAMPLE_BYTES = 3 << 20  # tokenised
_LEAST_SAMPLE_BYTES = 200_000


@dataclass(frozen=True)
class Sizes:
    documents: float
    text_bytes: float
    tokens: float
    terms: int
    cells: float  # distinct terms in a document, summed over the documents
    pairs: float  # cells of the co-occurrence matrix


def _evenly(weights: Sequence[int], n_places: int) -> list[int]:
    """Items at evenly spaced places of the total weight, or all if they are few."""
    if len(weights) <= n_places:
        return list(range(len(weights)))
    ends = np.cumsum(np.maximum(weights, 1))
    return np.unique(np.searchsorted(ends, (np.arange(n_places) + 0.5) * ends[-1] / n_places)).tolist()


def _read_some(files: Sequence[InputFile], config: Config) -> tuple[list[pa.Array], float]:
    """Batches of text from all over the corpus, and the share of it that they cover."""
    units = bundled(files, config.input)
    spans, planned_size = [], 0
    for file in map(units.__getitem__, _evenly([file.size for file in units], 16 * _N_PLACES)):
        with suppress(BadFileError):  # the plan has refused it, or may skip it
            layout = plan_file(file, config.input, config.input.piece_bytes)
            spans += [(file, layout.columns, span) for span in layout.spans]
        planned_size += file.size
    sizes = [span.n_bytes for *_, span in spans]
    chosen = _evenly(sizes, max(_N_PLACES, _N_PLACES * _BYTES_A_PLACE * len(sizes) // max(1, sum(sizes))))
    allowance = _N_PLACES * _BYTES_A_PLACE // max(1, len(chosen))
    batches, covered = [], 0.0
    for file, columns, span in map(spans.__getitem__, chosen):
        seen = float(span.n_bytes)
        with suppress(BadFileError):
            for n_batches, chunk in enumerate(read_batches(file, columns, span), 1):
                batches.append(chunk.text)
                n_rows = int(chunk.row_numbers[-1]) + 1 - span.first_row
                n_bytes = span.n_bytes * n_rows / span.n_rows if span.n_rows else n_batches * BATCH_BYTES
                if allowance <= n_bytes < span.n_bytes:
                    seen = n_bytes
                    break
        covered += seen
    return batches, covered / max(1, sum(sizes)) * planned_size / max(1, sum(file.size for file in units))


def _growth(values: np.ndarray) -> tuple[int, float]:
    """The number of distinct values, and the power of the sample's size with which it grows."""
    ordered = np.sort(values)
    is_first = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
    n_distinct, n_once = int(is_first.sum()) - 1, int((is_first[1:] & is_first[:-1]).sum())
    return n_distinct, min(0.95, n_once / n_distinct)  # the next value is new as often as the last one was


def _count_terms(features: Tokens, scale: float, config: Config) -> int:
    least = max(config.vocabulary.min_count, config.vocabulary.min_docs)
    counts = np.bincount(features.ids)
    n_terms = float((counts >= least).sum())
    if scale > 1.01:
        n_distinct, power = _growth(features.ids)
        # Under Zipf's law, this share of the distinct terms occurs `least` times or more.
        share = math.exp(math.lgamma(least - power) - math.lgamma(least) - math.lgamma(1 - power))
        n_terms = max(n_terms, n_distinct * scale**power * share)
    return max(1, min(round(n_terms), config.vocabulary.max_terms))


def _count_pairs(words: Tokens, owners: np.ndarray, scale: float, window: int, n_terms: int) -> float:
    ids, keys = words.ids.astype(np.int64), []
    distances = np.unique(np.linspace(1, window, min(window, 10)).astype(int))
    for distance in distances:
        is_near = owners[distance:] == owners[:-distance]
        left, right = ids[:-distance][is_near], ids[distance:][is_near]
        keys.append(np.minimum(left, right) << 32 | np.maximum(left, right))
    if not sum(map(len, keys)):
        return 0
    n_distinct, power = _growth(np.concatenate(keys))
    slowing = 0.93  # the power falls as the corpus grows, and the rarest terms are left out
    return min(n_terms**2 / 2, 1.7 * n_distinct * (scale * window / len(distances)) ** (power * slowing))


def estimate_sizes(files: Sequence[InputFile], config: Config, analyzer: Analyzer) -> Sizes:
    batches, share = _read_some(files, config)
    batches = [batch for batch in batches if batch.type == batches[0].type]
    n_rows, n_bytes = sum(map(len, batches)), sum(int(row_bytes(batch).sum()) for batch in batches)
    taken = min(1, max(_SAMPLE_BYTES // analyzer.slowness, _LEAST_SAMPLE_BYTES) / max(1, n_bytes))
    sample = [batch.take(np.arange(0, len(batch), 1 / taken).astype(int)) for batch in batches]
    words = analyzer.words(analyzer.tokenize(pa.concat_arrays(sample))) if sample else None
    if words is None or not len(words.ids):
        raise UserError("The part of the corpus that was read has no token. Check --text-column and input.where.")
    scale = n_bytes / share / sum(int(row_bytes(part).sum()) for part in sample)
    n_terms = _count_terms(analyzer.features(words), scale, config)
    owners = np.repeat(np.arange(len(words)), np.diff(words.offsets))
    return Sizes(
        documents=n_rows / share,
        text_bytes=(n_bytes - ROW_BYTES * n_rows) / share,
        tokens=len(words.ids) * scale,
        terms=n_terms,
        cells=_growth(owners << 32 | words.ids)[0] * scale * config.text.ngrams,
        pairs=_count_pairs(words, owners, scale, config.cooccurrence.window, n_terms),
    )
