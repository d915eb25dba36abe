"""CSV, TSV, JSON Lines and text files, as people save them."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distmodels.config import make_config
from distmodels.errors import BadFileError, UserError
from distmodels.storage.corpus import find_corpus
from distmodels.storage.formats.delimited import DelimitedReader
from distmodels.storage.location import Location
from distmodels.storage.settings import InputSettings
from tests.inputs import read_column, read_rows

ROWS = [
    {"id": "007", "text": 'Café, he said "no"\n\nand left'},
    {"id": "1e3", "text": "nan"},
    {"id": "2024-01-01", "text": "null"},
    {"id": "x", "text": None},
]
CSV = 'id,text\n007,"Café, he said ""no""\n\nand left"\n1e3,nan\n2024-01-01,null\nx,\n'
TSV = CSV.replace(",", "\t").replace("é\t", "é,")
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CLEAN = {"a.csv": CSV, "a.tsv": TSV, "a.jsonl": JSONL}
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
}


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: "\n" + text.replace("\nx", "\n\n  \nx") + "\n \n",
        lambda text: text.replace("text", "Text").replace("id", "ID", 1 if text[0] == "i" else 0),
        lambda text: text.replace("\n", "\r\n").replace("\r\n\r\n", "\n\n"),
    ],
    ids=["clean", "byte-order mark", "no last line break", "blank rows", "capitals", "CRLF"],
)
def test_untidy_files_read_as_clean_ones(saved, name, change):
    assert read_rows(saved(name, change(CLEAN[name]))) == ROWS


def test_rows_of_empty_cells_are_blank_rows(saved):
    assert read_rows(saved("a.csv", ",\n" + CSV + ",\n,,,\n")) == ROWS
    assert read_column(saved("b.csv", 'text\na\n""\n\nb\n'), "text") == ["a", None, "b"]


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_whole_and_truncated(saved, name, suffix):
    content = COMPRESSORS[suffix](CLEAN[name].encode())
    assert read_rows(saved(f"{name}.{suffix}", content)) == ROWS
    with pytest.raises(BadFileError, match="truncated"):
        read_rows(saved(f"{name}.{suffix}", content[:-12]))


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(saved, name, encoding):
    file = saved(name, CLEAN[name].encode(encoding))
    assert read_rows(file, encoding=encoding) == ROWS
    with pytest.raises(BadFileError, match=r"not UTF-8 near line [12]\. .*--encoding"):
        read_rows(file)


def test_another_delimiter_is_named_and_never_guessed(saved):
    file = saved("a.csv", TSV.replace("\t", ";"))
    assert read_rows(file, delimiter=";") == ROWS
    with pytest.raises(BadFileError, match=r"--delimiter.*\nFound: id;text"):
        read_rows(file)
    assert read_rows(saved("b.csv", TSV), delimiter="tab") == ROWS


@pytest.mark.parametrize("setting", [{"encoding": "klingon"}, {"encoding": "hex"}, {"delimiter": ";;"}])
def test_impossible_spellings_are_refused_at_once(setting):
    with pytest.raises(UserError, match=f"input.{next(iter(setting))}"):
        make_config(setting)


@pytest.mark.parametrize("rest", ["2\tfine\n", '2\tsaid "so" too\n3\tfine\n', '2\t"Well" she said\n'])
def test_a_stray_quote_never_swallows_rows(saved, rest):
    content = f'id\ttext\n0\t5" nails\n1\t"Unclosed\n{rest}'
    with pytest.raises(BadFileError, match=r"""input\.quoting=false.\nThe row starts '1\\t"Unclosed"""):
        read_rows(saved("a.tsv", content))
    lines = [line.split("\t")[1] for line in content.splitlines()[1:]]
    assert read_column(saved("a.tsv", content), "text", quoting=False) == lines


def test_a_row_with_too_many_cells_is_shown(saved):
    with pytest.raises(
        BadFileError, match=r"2 cells in its first row, but 3 in another.*\nThat row starts '2,yes, no'"
    ):
        read_rows(saved("a.csv", "id,text\n1,fine\n2,yes, no\n"))


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.text('ab ,"\r\né', min_size=1, max_size=8)] * 2), max_size=8), st.integers(3, 40))
def test_blocks_end_where_the_standard_library_ends_a_row(tmp_path_factory, rows, size):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *rows])
    reader = DelimitedReader(find_corpus(Location.of(path)).files[0], InputSettings())
    parsed = [csv.reader(io.StringIO(block.decode(), newline=""), strict=True) for block in reader.blocks(size)]
    assert [tuple(row) for block in parsed for row in block if row] == [("id", "text"), *rows]
    assert [(row["id"], row["text"]) for row in read_rows(path)] == rows


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_document_longer_than_a_block(saved, name):
    texts = ["short", "é a line\n" * 700_000, "last"]
    lines = ["text", *(f'"{text}"' for text in texts)] if name == "a.csv" else [json.dumps({"text": t}) for t in texts]
    assert read_column(saved(name, "\n".join(lines)), "text") == texts


def test_json_keeps_its_types_and_passes_over_unread_keys(saved):
    lines = [
        '{"id": 9007199254740993, "text": ["a", "b"], "junk": 1, "stars": 4}',
        '{"id": 2, "junk": {"a": []}, "stars": 4.5}',
        '{"id": 3, "text": NaN, "junk": Infinity}',
    ]
    assert read_rows(saved("a.json", "\n".join(lines)), carry=["stars"]) == [
        {"id": 9007199254740993, "text": ["a", "b"], "stars": 4.0},
        {"id": 2, "text": None, "stars": 4.5},
        {"id": 3, "text": None, "stars": None},
    ]


def test_a_json_key_that_first_appears_late(saved):
    file = saved("a.jsonl", '{"text": "unlabelled text"}\n' * 9000 + '{"text": "b", "label": "late"}\n')
    assert read_column(file, "_label", label_column="label") == [None] * 9000 + ["late"]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"id": 4.5, "text": "a"}', '"id" has values that do not go together'),
        ('{"id": "4", "text": "a"}', '"id" has values that do not go together'),
        ('{"id": 4, "text": "cut sh', """The line starts '{"id": 4, "text": "cut sh"""),
        ("[1, 2]", "one whole JSON object"),
    ],
)
def test_a_bad_json_line_far_into_the_file(saved, last, message):
    with pytest.raises(BadFileError, match=message):
        read_rows(saved("a.jsonl", '{"id": 1, "text": "some words"}\n' * 9000 + last))


def test_empty_files_have_no_rows(saved, tmp_path):
    for name, content in {"a.csv": CSV, "b.csv": "", "c.csv": "id,text", "d.jsonl": "\n"}.items():
        saved(name, content)
    assert read_rows(tmp_path) == ROWS


def test_a_text_file_is_a_document_and_its_folder_a_label(saved, tmp_path):
    saved("sport/a.txt", "\ufeffone\r\ntwo")
    saved("b.txt", "")
    saved("news/c.txt.gz", gzip.compress(b"three"))
    saved("README.txt", "about this folder")
    assert read_rows(tmp_path, label_column="folder") == [
        {"id": "b.txt:0", "_label": None, "text": ""},
        {"id": "news/c.txt.gz:0", "_label": "news", "text": "three"},
        {"id": "sport/a.txt:0", "_label": "sport", "text": "one\r\ntwo"},
    ]
    assert read_column(tmp_path, "id", id_column="file") == ["b.txt", "news/c.txt.gz", "sport/a.txt"]
    assert read_column(tmp_path, "text", format="lines") == ["three", "one", "two"]


def test_utf16_text_without_a_mark_is_not_read_as_letters(saved):
    with pytest.raises(BadFileError, match="--encoding"):
        read_rows(saved("a.txt", "words".encode("utf-16-le")))
