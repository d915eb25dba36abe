"""Which files make up a corpus."""

import os

import pytest

from distmodels.errors import UserError
from distmodels.storage.corpus import find_corpus
from distmodels.storage.location import Location


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


def listed(corpus, *args):
    return [file.name for file in find_corpus(Location.of(corpus), *args).files]


def test_a_file_a_folder_and_a_glob(tmp_path):
    touch(tmp_path, "b.parquet", "a.parquet", "deep/er/c.PARQUET", "deep/d.pq")
    assert listed(tmp_path / "b.parquet") == ["b.parquet"]
    assert listed(tmp_path) == ["a.parquet", "b.parquet", "deep/d.pq", "deep/er/c.PARQUET"]
    assert listed(tmp_path / "*.parquet") == ["a.parquet", "b.parquet"]
    assert listed(tmp_path / "**" / "*.pq") == ["deep/d.pq"]
    assert listed(tmp_path / "de*") == ["deep/d.pq", "deep/er/c.PARQUET"]


def test_a_folder_whose_name_looks_like_a_glob(tmp_path):
    touch(tmp_path, "set[1]/a.parquet", "set1/b.parquet")
    assert listed(tmp_path / "set[1]") == ["a.parquet"]


def test_markers_notes_and_unfinished_files_are_left_out(tmp_path):
    touch(tmp_path, "a.parquet", "_SUCCESS", ".a.parquet.crc", "a.parquet.crc", "README.md", "README", "LICENSE.txt")
    touch(tmp_path, "_temporary/b.parquet", ".c.parquet", "_key=1/d.parquet", "info.json", "notes.txt", "cover.png")
    corpus = find_corpus(Location.of(tmp_path))
    assert [file.name for file in corpus.files] == ["_key=1/d.parquet", "a.parquet"]
    assert corpus.ignored == ("cover.png", "info.json", "notes.txt")


def test_our_own_output_is_never_input(tmp_path):
    touch(tmp_path, "a.parquet", "out/versions/v.parquet", "older/.distmodels", "older/lsa/documents/p.parquet")
    for corpus in (tmp_path, tmp_path / "**" / "*.parquet"):
        assert listed(corpus, [Location.of(tmp_path / "out")]) == ["a.parquet"]


def test_a_link_that_loops_lists_each_file_once(tmp_path):
    touch(tmp_path, "sub/a.parquet")
    os.symlink(tmp_path, tmp_path / "sub" / "again")
    assert listed(tmp_path) == ["sub/a.parquet"]


def test_tables_of_several_formats_are_one_corpus(tmp_path):
    touch(tmp_path, "a.parquet", "b.csv.gz", "c.jsonl.zst", "d.tsv", "license.csv", "notes.txt")
    assert listed(tmp_path) == ["a.parquet", "b.csv.gz", "c.jsonl.zst", "d.tsv", "license.csv"]
    assert listed(tmp_path, (), "text") == ["notes.txt"]


def test_text_beside_json_is_ambiguous(tmp_path):
    touch(tmp_path, "a.txt", "b.json")
    with pytest.raises(UserError, match=r"a\.txt, b\.json.*input\.format"):
        listed(tmp_path)
    assert listed(tmp_path, (), "jsonl") == ["b.json"]


def test_files_without_a_suffix_need_their_format(tmp_path):
    touch(tmp_path, "000000_0", "_SUCCESS")
    with pytest.raises(UserError, match=r"no Parquet files.*000000_0.*input\.format"):
        listed(tmp_path)
    assert listed(tmp_path, (), "parquet") == ["000000_0"]


def test_an_fsspec_url_lists_like_a_folder(tmp_path):
    root = Location.of(f"memory://{tmp_path.name}")
    for name in ("a.parquet", "day=1/b.parquet", "_SUCCESS", "out/.distmodels", "out/c.parquet"):
        (root / name).write_bytes(b"x")
    try:
        assert listed(root) == ["a.parquet", "day=1/b.parquet"]
        assert listed(root / "day=*/*.parquet") == ["day=1/b.parquet"]
        assert listed(root / "a.parquet") == ["a.parquet"]
    finally:
        root.remove()
