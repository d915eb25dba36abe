"""Word vectors from a file: GloVe's text, word2vec's (the same under a line with the sizes), or word2vec's binary."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_128

from distmodels.errors import UserError
from distmodels.models.sif.settings import WORD_MODELS, SifSettings
from distmodels.storage.location import Location

Batch = tuple[list[str], np.ndarray]
_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
_SIZES = re.compile(r"\s*(\d{1,12})\s+(\d{1,12})\s*")
_ENDS_IN_NUMBER = re.compile(r"[ \t][-+]?\d*\.?\d+(e[-+]?\d+)?$", re.IGNORECASE)
_LINES_AT_ONCE = 4096
_MAX_DIM = 8192
_LONGEST_LINE = 1 << 20
_BLOCK_BYTES = 4 << 20


class VectorFile:
    def __init__(self, settings: SifSettings) -> None:
        self._settings, self._location = settings, Location.of(settings.vectors)
        stem, _, suffix = self._location.name.lower().rpartition(".")
        self._codec = _CODECS.get(suffix)
        is_named_binary = stem.endswith(".bin") if self._codec else suffix == "bin"
        self._is_binary = is_named_binary if settings.binary is None else settings.binary
        self._n_promised: int | None = None

    def identity(self) -> dict[str, Any]:
        """The content, wherever it lies. A file of the wrong kind is refused here, before any long work."""
        next(self._batches(), None)
        hasher = xxh3_128()
        with self._opened() as file:
            while block := file.read(_BLOCK_BYTES):
                hasher.update(block)
        return {"vectors": hasher.hexdigest(), "binary": self._is_binary}

    def read(self, wanted: set[str], lowercase: bool) -> tuple[dict[str, int], np.ndarray]:
        """The row for each spelling, and the vectors: the file's first words, and any later one that is `wanted`.

        A word also answers to its spelling as a token, unless the file has that one too.
        """
        exact: dict[str, int] = {}
        as_tokens: dict[str, int] = {}
        blocks, n_seen = [], 0
        for words, vectors in self._batches():
            kept = []
            for row, word in enumerate(words):
                token = normalize("NFC", word.lower() if lowercase else word)
                if (
                    n_seen + row < self._settings.max_file_terms or word in wanted or token in wanted
                ) and word not in exact:
                    as_tokens.setdefault(token, len(exact))
                    exact[word] = len(exact)
                    kept.append(row)
            blocks.append(vectors[kept])
            n_seen += len(words)
        if self._n_promised not in (None, n_seen):
            raise self._fault(f"its first line promises {self._n_promised:,} words, but it has {n_seen:,}")
        if not n_seen:
            raise self._fault("it has no words")
        return as_tokens | exact, np.concatenate(blocks)

    def _fault(self, reason: str) -> UserError:
        return UserError(
            f"Cannot read sif.vectors from {self._location} as {'binary' if self._is_binary else 'text'}: {reason}. "
            "A text file is UTF-8, with a word and its numbers on each line, between spaces. "
            "sif.binary says whether the file is in word2vec's binary format instead."
        )

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            file = self._location.open()
        except OSError as error:
            raise UserError(
                f'sif.vectors = "{self._settings.vectors}" is neither a word model ({", ".join(WORD_MODELS)}) nor a '
                f"file that can be opened: {error.strerror or error}."
            ) from error
        with file:
            yield file

    def _batches(self) -> Iterator[Batch]:
        with self._opened() as file:
            try:
                content = io.BufferedReader(pa.CompressedInputStream(file, self._codec)) if self._codec else file
                for words, vectors in self._binary(content) if self._is_binary else self._text(content):
                    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
                        raise self._fault(f"the vector of {words[is_finite.argmin()]!r} has NaN or infinity")
                    yield words, vectors
            except (UnicodeDecodeError, OSError) as error:
                raise self._fault(str(error)) from error

    def _sizes(self, line: str) -> int | None:
        """The vectors' length, if this is the line of sizes."""
        if not (found := _SIZES.fullmatch(line)):
            return None
        self._n_promised, dim = map(int, found.groups())
        return dim

    def _checked(self, dim: int) -> int:
        if not 1 <= dim <= _MAX_DIM:
            raise self._fault(f"by its first line a vector has {dim:,} numbers, and it must have 1 to {_MAX_DIM:,}")
        return dim

    def _text(self, file: IO[bytes]) -> Iterator[Batch]:
        reader = io.TextIOWrapper(file, encoding="utf-8-sig")
        stripped = (line.strip(" \t\n") for line in iter(lambda: reader.readline(_LONGEST_LINE), ""))
        lines: Iterator[tuple[int, str]] = ((number, line) for number, line in enumerate(stripped, 1) if line)
        if not (first := next(lines, None)):
            raise self._fault("it is empty")
        dim = self._sizes(first[1])
        if dim is None:
            dim, lines = len(first[1].encode().split()) - 1, chain([first], lines)
        self._checked(dim)
        while batch := list(islice(lines, _LINES_AT_ONCE)):
            if parsed := _parse([line for _, line in batch], dim):
                yield parsed
            else:
                number = next(number for number, line in batch if not _parse([line], dim))
                raise self._fault(f"line {number:,} is not a word and {dim} numbers")

    def _binary(self, file: IO[bytes]) -> Iterator[Batch]:
        dim = self._sizes(file.readline(64).decode("latin-1"))
        if dim is None:
            raise self._fault("its first line is not the number of words and the length of a vector")
        # The original tool ends each vector with a line break, and gensim does not.
        entry = re.compile(rb"\n?([^ \n]{0,1000}) (.{%d})" % (4 * self._checked(dim)), re.DOTALL)
        rest = b""
        while block := file.read(_BLOCK_BYTES):
            data, at, words, numbers = rest + block, 0, [], []
            while found := entry.match(data, at):
                words.append(found[1].decode())
                numbers.append(found[2])
                at = found.end()
            rest = data[at:]
            yield words, np.frombuffer(b"".join(numbers), "<f4").reshape(-1, dim)
            if len(rest) > _LONGEST_LINE:
                break
        if rest.strip():
            raise self._fault("it is cut short or damaged")


def _parse(lines: list[str], dim: int) -> Batch | None:
    """None unless each line is a word and `dim` numbers. Cut from the right, as some of GloVe's words hold spaces."""
    fields = pc.ascii_split_whitespace(pa.array(lines, pa.large_string()), max_splits=dim, reverse=True)
    if pc.min(fields.value_lengths()).as_py() != dim + 1:
        return None
    words = pc.list_element(fields, 0).to_pylist()
    if any(map(_ENDS_IN_NUMBER.search, words)):
        return None
    try:
        return words, pc.list_slice(fields, 1).flatten().cast(pa.float32()).to_numpy().reshape(-1, dim)
    except pa.ArrowInvalid:
        return None
