"""Files of text, compressed or not: what CSV and JSON Lines share, and documents with no structure round them."""

import codecs
import lzma
import posixpath
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import BadFileError
from distmodels.storage.bundles import members_of
from distmodels.storage.formats.base import BATCH_BYTES, Group, Reader

HEAD_BYTES = 1 << 16  # read to learn a file's columns
_USUAL_COMPRESSION = 3
_LONGEST_RECORD = 1 << 30


class TextReader(Reader):
    label = "text"

    @property
    def whole(self) -> list[Group]:
        return [Group(self.file.size * (_USUAL_COMPRESSION if self.file.compression else 1), None)]

    def bad(self, problem: str, quotation: str | None = None) -> BadFileError:
        return BadFileError(f"{self.file.location} {problem}", quotation)

    def _decoded(self, size: int) -> Iterator[bytes]:
        """Checked UTF-8 without a byte-order mark, in blocks."""
        encoding, compression = self.settings.encoding, self.file.compression
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        decoder, n_lines, mark = codecs.getincrementaldecoder(encoding)(), 1, codecs.BOM_UTF8
        with ExitStack() as stack:
            stream = stack.enter_context(self.file.open())
            if compression == "xz":
                stream = stack.enter_context(lzma.open(stream))
            elif compression:
                stream = stack.enter_context(pa.input_stream(stream, compression))
            while True:
                block = stream.read(size)
                try:
                    text = decoder.decode(block, final=not block)
                except UnicodeError as error:
                    n_lines += block.count(b"\n", 0, getattr(error, "start", 0))
                    raise self.bad(
                        f"has bytes that are not {encoding.upper()} near line {n_lines}. "
                        "Name its encoding with --encoding, such as cp1252, utf-16 or cp949."
                    ) from error
                if not block:
                    return
                n_lines += block.count(b"\n")
                yield (block if is_utf8 else text.encode()).removeprefix(mark)
                mark = b""

    def after_last_record(self, block: bytes) -> int:
        return max(block.rfind(b"\n"), block.rfind(b"\r")) + 1

    def unfinished(self, record: bytes) -> BadFileError:
        return self.bad("has a line of more than 1 GB. Split it.")

    def blocks(self, size: int = BATCH_BYTES) -> Iterator[bytes]:
        """Runs of whole records in UTF-8, each ending in a line break."""
        pending: list[bytes] = []
        n_pending = n_tried = 0
        for block in chain(self._decoded(size), [None]):
            pending.append(b"\n" if block is None else block)
            n_pending += len(pending[-1])
            if block is None or n_pending > 2 * n_tried:  # a giant record is not searched again for each block
                joined = b"".join(pending)
                end = self.after_last_record(joined)
                pending = [joined[end:]]
                n_pending = n_tried = len(joined) - end
                if end:
                    yield joined[:end]
            if n_pending > (0 if block is None else _LONGEST_RECORD):
                raise self.unfinished(pending[0])


class DocumentReader(TextReader):
    """The file is one document. Its name and its folder's are columns, to serve as an id and a label."""

    def describe(self) -> tuple[pa.Schema, list[Group]]:
        return pa.schema({"text": pa.large_string(), "file": pa.string(), "folder": pa.string()}), self.whole

    def _batch(self, texts: pa.Array, names: list[str], schema: pa.Schema) -> pa.RecordBatch:
        folder = pa.scalar(posixpath.dirname(self.file.name) or None, pa.string())
        columns = {"text": texts, "file": names, "folder": pa.repeat(folder, len(texts))}
        return pa.record_batch([columns[name] for name in schema.names], schema)

    def _checked(self, content: bytes) -> bytes:
        if b"\0" in content:
            raise self.bad("holds NUL bytes, as UTF-16 and binary files do. Set --encoding, or remove the file.")
        return content

    def _content(self) -> bytes:
        if self.file.size > _LONGEST_RECORD:
            raise self.bad("is more than 1 GB. If each line is a document, set input.format=lines.")
        with self.blamed():
            return self._checked(b"".join(self._decoded(min(BATCH_BYTES, self.whole[0].n_bytes + 16))))

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        files = members_of(self.file)
        texts = pa.array([DocumentReader(file, self.settings)._content() for file in files], pa.large_string())
        yield self._batch(texts, [file.name for file in files], schema)


class LineReader(DocumentReader):
    """Each line that is not blank is a document."""

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        for block in self.blocks():
            lines = pc.utf8_trim_whitespace(pa.array(self._checked(block).splitlines(), pa.large_string()))
            lines = lines.filter(pc.not_equal(lines, ""))
            yield self._batch(lines, [self.file.name] * len(lines), schema)
