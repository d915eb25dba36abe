"""A batch of tokenised documents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from distmodels.kernels.counting import hash_documents, look_up
from distmodels.kernels.tokens import PADDING, find_strings, hash_strings, string_table


def string_buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a large string or binary array with no nulls, and where each value starts and ends in them."""
    _, offsets, data = strings.buffers()
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    bounds = np.frombuffer(offsets, np.int64)[strings.offset : strings.offset + len(strings) + 1]
    content = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    content.flags.writeable = False  # numba compiles again for each kind of array that it meets
    return content, bounds - bounds[0]


def _padded_buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    content, bounds = string_buffers(strings)
    return np.concatenate([content, np.zeros(PADDING, np.uint8)]), bounds


def hash_values(strings: pa.Array, seed: int = 0) -> np.ndarray:
    return hash_strings(*_padded_buffers(strings), seed)


class StringIndex:
    """Of distinct strings. Arrow would build its table again for each batch that is looked up."""

    def __init__(self, distinct: pa.Array) -> None:
        self._buffers = _padded_buffers(distinct)
        self._slots = string_table(*self._buffers)

    def positions_of(self, strings: pa.Array) -> np.ndarray:
        """uint32; the number of distinct strings for one that is not there."""
        return find_strings(*_padded_buffers(strings), *self._buffers, self._slots)


@dataclass(frozen=True)
class Tokens:
    """Document d is terms[ids[offsets[d]:offsets[d + 1]]].

    A term may be listed more than once, but any one document uses just one of its entries.
    `content` flags the tokens that topic models see; None means all of them.
    """

    terms: pa.LargeStringArray
    ids: np.ndarray  # uint32
    offsets: np.ndarray  # int64
    content: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def from_lists(cls, lists: pa.Array) -> Tokens:
        """From Arrow lists of strings, untouched. A null list is an empty document; null tokens are left out."""
        encoded = lists.flatten().dictionary_encode()
        offsets = np.concatenate([[0], np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)])
        ids = encoded.indices.fill_null(0).to_numpy().astype(np.uint32)
        tokens = cls(encoded.dictionary.cast(pa.large_string()), ids, offsets)
        return tokens.keep_tokens(encoded.is_valid().to_numpy(zero_copy_only=False)) if encoded.null_count else tokens

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Tokens:
        return cls(arrays["terms"]["term"].combine_chunks(), arrays["ids"], arrays["offsets"], arrays.get("content"))

    def to_arrays(self) -> dict[str, Any]:
        arrays = {"terms": pa.table({"term": self.terms}), "ids": self.ids, "offsets": self.offsets}
        return arrays if self.content is None else arrays | {"content": self.content}

    def to_lists(self) -> list[list[str]]:
        return pa.LargeListArray.from_arrays(self.offsets, self.terms.take(self.ids)).to_pylist()

    @classmethod
    def concatenate(cls, parts: Sequence[Tokens]) -> Tokens:
        if len(parts) == 1:
            return parts[0]
        first_terms = np.cumsum([0, *(len(part.terms) for part in parts[:-1])], dtype=np.uint32)
        ids = np.concatenate([part.ids + first for part, first in zip(parts, first_terms, strict=True)])
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
        content = None
        if any(part.content is not None for part in parts):
            content = np.concatenate([np.ones(len(p.ids), bool) if p.content is None else p.content for p in parts])
        return cls(pa.concat_arrays([part.terms for part in parts]), ids, offsets, content)

    def respelled(self, terms: pa.Array) -> Tokens:
        """The same tokens under new spellings. Terms that now read alike become one."""
        encoded = terms.dictionary_encode()
        ids = look_up(encoded.indices.to_numpy().astype(np.uint32), self.ids)
        return replace(self, terms=encoded.dictionary, ids=ids)

    def keep_tokens(self, keep: np.ndarray) -> Tokens:
        kept = np.flatnonzero(keep)
        content = None if self.content is None else self.content[kept]
        return Tokens(self.terms, self.ids[kept], np.searchsorted(kept, self.offsets), content)

    def keep_documents(self, keep: np.ndarray) -> Tokens:
        kept = self.keep_tokens(np.repeat(keep, np.diff(self.offsets)))
        return replace(kept, offsets=kept.offsets[np.append(keep, True)])

    def take(self, documents: np.ndarray) -> Tokens:
        """The numbered documents, in that order and as often as they are named."""
        lengths = np.diff(self.offsets)[documents]
        offsets = np.append(0, np.cumsum(lengths))
        places = np.repeat(self.offsets[documents] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Tokens(self.terms, self.ids[places], offsets, None if self.content is None else self.content[places])

    def content_only(self) -> Tokens:
        return self if self.content is None else replace(self.keep_tokens(self.content), content=None)

    def document_hashes(self) -> np.ndarray:
        """Equal for documents with the same tokens, wherever they lie in the corpus."""
        return hash_documents(self.ids, self.offsets, hash_values(self.terms))
