"""The unit of work for a pass over the corpus: consecutive pieces, cut by the data and never by the workers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from distmodels.matrices.pieces import Piece, TokenisedCorpus, group_by_weight
from distmodels.storage.arrays import ArrayFile
from distmodels.storage.location import Location
from distmodels.text.tokens import Tokens

_BYTES_A_TOKEN = 6
_TOKENS_A_ROW = 20  # a row's vectors weigh about as much as this many tokens
_MAX_PIECES = 256


@dataclass(frozen=True)
class Shard:
    number: int
    pieces: tuple[Piece, ...]
    schema: pa.Schema
    # Files that list rows by shard number: those that lose to another of their id, and copies of a text.
    dropped: tuple[Location, ...] = ()
    copies: tuple[Location, ...] = ()

    @property
    def n_tokens(self) -> int:
        return sum(piece.n_tokens for piece in self.pieces)

    def kept(self, for_training: bool) -> np.ndarray:
        """Which of the pieces' rows count. Copies of a text get an output row, but are not trained on."""
        keep = np.ones(sum(piece.n_docs for piece in self.pieces), bool)
        for file in self.dropped + (self.copies if for_training else ()):
            keep[ArrayFile(file).section(self.number).get("rows", [])] = False
        return keep

    def tokens(self, for_training: bool = True) -> Tokens:
        tokens = Tokens.concatenate([Tokens.from_arrays(ArrayFile(piece.location)) for piece in self.pieces])
        keep = self.kept(for_training)
        return tokens if keep.all() else tokens.keep_documents(keep)

    def hashes(self) -> np.ndarray:
        """`Tokens.document_hashes` for the training rows, without reading their tokens."""
        return np.concatenate([ArrayFile(piece.location)["hashes"] for piece in self.pieces])[self.kept(True)]

    def lengths(self) -> np.ndarray:
        """Of the training rows, without reading their tokens."""
        return np.concatenate([np.diff(ArrayFile(piece.location)["offsets"]) for piece in self.pieces])[self.kept(True)]

    def rows(self, for_training: bool = True) -> pa.Table:
        """Ids, labels and carried columns, in step with `tokens`."""
        rows = pa.concat_tables(ArrayFile(piece.location)["rows"].cast(self.schema) for piece in self.pieces)
        keep = self.kept(for_training)
        return (rows if keep.all() else rows.filter(keep)).combine_chunks()


def cut_shards(corpus: TokenisedCorpus, piece_bytes: int) -> list[Shard]:
    weights = [piece.n_tokens + _TOKENS_A_ROW * piece.n_docs for piece in corpus.pieces]
    largest = piece_bytes / _BYTES_A_TOKEN
    target = min(largest, max(largest / 32, sum(weights) / 8))
    groups = group_by_weight(corpus.pieces, weights, target, _MAX_PIECES)
    return [Shard(number, tuple(group), corpus.schema) for number, group in enumerate(groups)]


def by_partition(hashes: np.ndarray, n_parts: int) -> list[np.ndarray]:
    """The positions that fall to each of `n_parts`, in order."""
    if n_parts == 1:
        return [np.arange(len(hashes))]
    parts = (hashes % np.uint64(n_parts)).astype(np.uint16 if n_parts < 1 << 16 else np.int64)
    return np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts, minlength=n_parts))[:-1])
