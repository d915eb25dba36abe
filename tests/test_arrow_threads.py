"""Arrow's own threads must never hold a Python object, or a finished run may abort as Python exits."""

import io
import sys
import threading

import numpy as np
import pyarrow as pa
import pytest

from distmodels.storage.arrow import arrow_copy
from distmodels.storage.location import Location
from distmodels.storage.tables import read_table, read_vectors, stream_batches, table_of, write_table


@pytest.mark.parametrize("read", [read_table, read_vectors, lambda location: list(stream_batches(location))])
def test_a_published_file_is_read_by_the_calling_thread_alone(read, tmp_path, monkeypatch):
    location, readers = Location.of(tmp_path / "words.parquet"), set()
    write_table(location, table_of({"term_id": np.arange(100), "vector": np.ones((100, 4))}))
    content = location.read_bytes()

    class Watched(io.BytesIO):
        def read(self, size=-1):
            readers.add(threading.get_ident())
            return super().read(size)

    monkeypatch.setattr(Location, "open", lambda self: Watched(content))
    read(location)
    assert readers == {threading.get_ident()}


def test_a_parsers_input_does_not_refer_to_the_bytes_that_it_came_from():
    content = bytes(range(200))
    n_references = sys.getrefcount(content)
    copy = arrow_copy(content)
    assert sys.getrefcount(content) == n_references
    assert copy.read() == content
    plain = pa.BufferReader(content)
    assert sys.getrefcount(content) > n_references and plain.size() == 200
