"""Parquet files and tables in memory, from their columns to even chunks of text."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distmodels.errors import BadFileError, UserError
from distmodels.storage.corpus import find_corpus
from distmodels.storage.location import Location
from distmodels.storage.memory import text_array
from distmodels.storage.reading import plan_file, read_chunks
from distmodels.storage.settings import InputSettings
from tests.corpora import planted, write_corpus
from tests.inputs import read_column, read_rows

TEXTS = ["a first text", None, "", "café 비 a text of more than twelve bytes", "a first text"]
STRING_TYPES = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()]


def chunks_of(folder, piece_bytes, max_readers):
    (file,) = find_corpus(Location.of(folder)).files
    layout = plan_file(file, InputSettings(), piece_bytes, max_readers)
    chunks = [chunk for span in layout.spans for chunk in read_chunks(file, layout.columns, span)]
    return sorted(chunks, key=lambda chunk: chunk.first_row)


@pytest.mark.parametrize("kind", [*STRING_TYPES, pa.dictionary(pa.int8(), pa.string())], ids=str)
def test_every_string_type_gives_the_same_text(tmp_path, kind):
    column = pa.array(TEXTS).cast(kind)
    write_corpus(tmp_path, pa.table({"text": column, "id": column, "n": range(5)}))
    assert read_column(tmp_path, "text") == TEXTS
    assert read_column(tmp_path, "text", where="n > 1") == TEXTS[2:]
    assert read_column(tmp_path, "n", where="text == 'a first text'", carry=["n"]) == [0, 4]


@pytest.mark.parametrize("kind", [pa.list_(pa.string()), pa.large_list(pa.large_string()), pa.list_(pa.binary())])
def test_token_lists_are_untouched(tmp_path, kind):
    lists = [["New York", "É"], None, [], ["a"]]
    write_corpus(tmp_path, pa.table({"text": pa.array(lists, kind)}))
    assert read_column(tmp_path, "text") == lists


def test_hive_folders_are_columns_of_text(tmp_path):
    for folder in ("code=007/city=S%C3%A3o", "code=__HIVE_DEFAULT_PARTITION__/city=x"):
        write_corpus(tmp_path / folder, pa.table({"text": ["a"]}))
    assert read_rows(tmp_path, carry=["code", "city"]) == [
        {"id": "code=007/city=S%C3%A3o/part-000.parquet:0", "code": "007", "city": "São", "text": "a"},
        {"id": "code=__HIVE_DEFAULT_PARTITION__/city=x/part-000.parquet:0", "code": None, "city": "x", "text": "a"},
    ]
    assert read_column(tmp_path, "city", where="code == 7", carry=["city"]) == ["São"]


def test_joined_columns_never_fuse_two_words(tmp_path):
    write_corpus(tmp_path, pa.table({"Title": ["a", None, "c"], "body": pa.array(["x", "y", None], pa.binary())}))
    texts = read_column(tmp_path, "text", text_column=("title", "body"))
    assert [text.split() for text in texts] == [["a", "x"], ["y"], ["c"]]


def test_one_giant_row_group_is_cut_evenly(tmp_path):
    write_corpus(tmp_path, planted(4000), row_group_size=10**6)
    sizes = [len(chunk.text) for chunk in chunks_of(tmp_path, 100_000, 3)]
    assert len(sizes) >= 12
    assert max(sizes) < 1.2 * min(sizes[:-1])


@settings(max_examples=25)
@given(st.lists(st.integers(0, 300), max_size=60), st.integers(1, 70), st.integers(1, 9000), st.integers(2, 5))
def test_any_cut_gives_each_row_once_on_any_number_of_readers(tmp_path_factory, lengths, group, piece_bytes, readers):
    texts = pa.array([f"{at} " + "x" * length for at, length in enumerate(lengths)], pa.string())
    folder = write_corpus(tmp_path_factory.mktemp("cut"), pa.table({"text": texts}), row_group_size=group)
    alone, shared = chunks_of(folder, piece_bytes, 1), chunks_of(folder, piece_bytes, readers)
    assert [text for chunk in shared for text in chunk.text.to_pylist()] == texts.to_pylist()
    assert [row for chunk in shared for row in chunk.row_numbers] == list(range(len(texts)))
    assert [chunk.rows for chunk in alone] == [chunk.rows for chunk in shared]


@pytest.mark.parametrize("column", ["text", "id"])
def test_bytes_that_are_not_utf8_are_found_by_row(tmp_path, column):
    broken = pa.array([b"fine", b"fine too", b"caf\xe9"]).view(pa.string())
    write_corpus(tmp_path, pa.table({"id": ["a", "b", "c"], "text": ["a", "b", "c"]} | {column: broken}))
    with pytest.raises(
        BadFileError, match=rf'part-000.parquet has bytes that are not UTF-8 in column "{column}", row 2'
    ):
        read_rows(tmp_path)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [1], "body": ["a"]}, r'no column "text" \(found: id, body\)\. Set --text-column'),
        ({"text": [1.5]}, "holds double"),
        ({"Text": ["a"], "TEXT": ["b"]}, "several columns that could be"),
        ({"text": ["a"], "id": [[1]]}, "Ids and labels are plain values"),
    ],
)
def test_unusable_columns_are_explained(tmp_path, columns, message):
    with pytest.raises(BadFileError, match=message):
        read_rows(write_corpus(tmp_path, pa.table(columns)))


def test_every_file_of_the_parquet_project_is_read_or_refused(data):
    folder = data / "parquet-testing"
    described = dict(re.findall(r"^\| (\S+\.parquet) \| .*?`(.+?)`", (folder / "README.md").read_text(), re.MULTILINE))
    assert described.keys() == {path.name for path in folder.glob("*.parquet")}
    refused = {}
    for name, column in described.items():
        stored = pq.read_table(folder / name)[column].to_pylist()
        try:
            found = read_column(folder / name, "text", text_column=column, id_column="none", piece_bytes=50_000)
        except BadFileError as error:
            refused[name] = re.search(r"holds (\w+)", str(error))[1]
        else:
            assert found == [value.decode() if isinstance(value, bytes) else value for value in stored], name
    assert refused == {
        "nested_lists.snappy.parquet": "list",
        "page_v2_empty_compressed.parquet": "int32",
        "datapage_v2_empty_datapage.snappy.parquet": "float",
    }


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_tables_in_memory(make):
    columns = {"id": [7, 3, 5], "text": ["a b", None, "c"]}
    assert read_rows(make(columns), piece_bytes=20) == pa.table(columns).to_pylist()


@pytest.mark.parametrize("make", [list, iter, np.array, pd.Series, pl.Series, pa.array])
def test_texts_in_memory_are_numbered(make):
    assert read_rows(make(["a", "b"])) == [{"id": 0, "text": "a"}, {"id": 1, "text": "b"}]


def test_pandas_index_missing_values_and_unread_columns():
    frame = pd.DataFrame({"text": ["a", np.nan], "junk": [object(), 1]}, index=pd.Index(["x", "y"], name="id"))
    assert read_rows(frame) == [{"id": "x", "text": "a"}, {"id": "y", "text": None}]
    with pytest.raises(UserError, match="found: id, text, junk"):
        read_rows(frame, text_column="body")


@pytest.mark.parametrize("texts", ["one string", pd.DataFrame({"text": ["a"]}), ["a", 1]])
def test_what_is_not_a_list_of_texts_is_refused(texts):
    with pytest.raises(UserError):
        text_array(texts)
