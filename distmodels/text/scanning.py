"""The language-neutral tokenizers: runs of letters, digits and marks, or runs of anything but white space."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.kernels import tokens as kernels
from distmodels.kernels.counting import look_up
from distmodels.text.scripts import is_unspaced
from distmodels.text.tokens import Tokens, string_buffers


@cache
def _word_class(point: int) -> int:
    character = chr(point)
    if unicodedata.category(character).startswith("M"):
        return kernels.MARK
    if not character.isalnum():
        return kernels.SEPARATOR
    return kernels.UNSPACED if is_unspaced(character) else kernels.LETTER


def _whitespace_class(point: int) -> int:
    return kernels.SEPARATOR if chr(point).isspace() else kernels.LETTER


@cache
def _ascii_classes(classify: Callable[[int], int]) -> np.ndarray:
    return np.array([classify(point) for point in range(128)], np.uint8)


def _normalised(tokens: Tokens, lowercase: bool) -> Tokens:
    """Compose and lower the distinct terms beyond ASCII, which is far less work than doing so to the text."""
    is_foreign = pc.invert(pc.string_is_ascii(tokens.terms))
    foreign = tokens.terms.filter(is_foreign)
    together = pa.LargeListArray.from_arrays([0, len(foreign)], foreign)
    before = pc.binary_join(together, pa.scalar("\n", pa.large_string()))[0].as_py()
    after = unicodedata.normalize("NFC", before.lower() if lowercase else before)
    if after == before:
        return tokens
    respelled = pa.array(after.split("\n"), pa.large_string())
    terms = pc.replace_with_mask(tokens.terms, is_foreign, respelled)
    if pc.any(pc.string_is_ascii(respelled)).as_py():  # such as the Kelvin sign, which becomes a k
        return tokens.respelled(terms)
    # Only foreign terms can have become alike. Each points to its first entry, and the others go unused.
    entries, merged = pc.indices_nonzero(is_foreign).to_numpy(), np.arange(len(terms), dtype=np.uint32)
    merged[entries] = entries[pc.index_in(respelled, value_set=respelled).to_numpy()]
    return Tokens(terms, look_up(merged, tokens.ids), tokens.offsets)


def scan(texts: pa.LargeStringArray, on_whitespace: bool, lowercase: bool) -> Tokens:
    """Tokenise valid UTF-8. A null text is an empty document."""
    source, bounds = string_buffers(texts.fill_null("") if texts.null_count else texts)
    data = np.empty(len(source) + kernels.PADDING, np.uint8)
    is_ascii = kernels.copy_text(source, lowercase, data)
    classify = _whitespace_class if on_whitespace else _word_class
    classes = _ascii_classes(classify)
    if not is_ascii:
        points = kernels.foreign_points(data)
        classes = np.append(classes, np.zeros(points.max() + 1 - len(classes), np.uint8))
        classes[points] = list(map(classify, points.tolist()))
    edges, offsets = kernels.find_tokens(data, bounds, classes)
    ids, spelling, starts = kernels.intern_tokens(data, edges)
    terms = pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(spelling))
    tokens = Tokens(terms, ids, offsets)
    return tokens if is_ascii else _normalised(tokens, lowercase)
