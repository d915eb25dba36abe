"""Terms of several words: phrases, which replace their words, and n-grams, which are counted beside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.kernels.counting import look_up
from distmodels.kernels.phrases import find_phrases
from distmodels.text.tokens import Tokens


def _joined(firsts: pa.Array, seconds: pa.Array, separator: str) -> pa.Array:
    return pc.binary_join_element_wise(firsts, seconds, pa.scalar(separator, pa.large_string()))


def content_positions(tokens: Tokens, words: pa.Array) -> np.ndarray:
    """Each token's position in `words`; len(words) if it is not there, or is no content."""
    positions = pc.index_in(tokens.terms, value_set=words).fill_null(len(words)).to_numpy().astype(np.uint32)
    stream = look_up(positions, tokens.ids)
    if tokens.content is not None:
        stream[~tokens.content] = len(words)
    return stream


class PhraseTable:
    """One pass's phrases: firsts[k] followed by seconds[k]."""

    def __init__(self, firsts: Sequence[str], seconds: Sequence[str]) -> None:
        encoded = pa.array([*firsts, *seconds], pa.large_string()).dictionary_encode()
        first, second = encoded.indices.to_numpy().astype(np.uint32).reshape(2, -1)
        order = np.lexsort((second, first))
        self._words, self._seconds = encoded.dictionary, second[order]
        self._indptr = np.searchsorted(first[order], np.arange(len(self._words) + 1))
        self._phrases = _joined(self._words.take(first[order]), self._words.take(self._seconds), "_")

    def join(self, tokens: Tokens) -> Tokens:
        words = content_positions(tokens, self._words)
        starts, numbers = find_phrases(words, tokens.offsets, self._indptr, self._seconds)
        used = pa.array(numbers).dictionary_encode()
        ids, keep = tokens.ids.copy(), np.ones(len(tokens.ids), bool)
        ids[starts], keep[starts + 1] = len(tokens.terms) + used.indices.to_numpy(), False
        content = None if tokens.content is None else tokens.content[keep]
        joined = Tokens(tokens.terms, ids[keep], tokens.offsets - np.searchsorted(starts, tokens.offsets), content)
        return joined.respelled(pa.concat_arrays([tokens.terms, self._phrases.take(used.dictionary)]))


def with_ngrams(words: Tokens, longest: int) -> Tokens:
    """Each word, followed by the n-grams that start with it. An n-gram is content if all its words are."""
    n_tokens, n_words = len(words.ids), len(words.terms)
    room = np.repeat(words.offsets[1:], np.diff(words.offsets)) - np.arange(n_tokens)
    n_starting = np.minimum(room, longest)
    slots = np.append(0, np.cumsum(n_starting))
    ids = np.empty(slots[-1], np.uint32)
    content = None if words.content is None else np.empty(len(ids), bool)
    terms, grams, starts = [words.terms], words.ids, np.arange(n_tokens)
    for extra in range(longest):
        if extra:
            fits = n_starting[starts] > extra
            starts = starts[fits]
            encoded = pa.array(grams[fits].astype(np.int64) * n_words + words.ids[starts + extra]).dictionary_encode()
            heads, tails = np.divmod(encoded.dictionary.to_numpy(), max(1, n_words))
            terms.append(_joined(terms[-1].take(heads), words.terms.take(tails), " "))
            grams = encoded.indices.to_numpy()
        places = slots[starts] + extra
        ids[places] = grams + sum(map(len, terms[:-1]))
        if content is not None and words.content is not None:
            content[places] = words.content[starts + extra] & (content[places - 1] if extra else True)
    features = Tokens(pa.concat_arrays(terms), ids, slots[words.offsets], content)
    if not pc.any(pc.match_substring(words.terms, " ")).as_py():
        return features
    # A given token may read like an n-gram, and a document must use one entry for both.
    first_entries = pc.index_in(features.terms, value_set=features.terms).to_numpy().astype(np.uint32)
    return replace(features, ids=look_up(first_entries, ids))
