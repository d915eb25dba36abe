"""`input.where`."""

from datetime import UTC, date, datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distmodels.config import make_config, parse_assignment
from distmodels.errors import UserError
from distmodels.storage import conditions
from distmodels.storage.filtering import FOR_EVER, days_unchanged, holds
from distmodels.storage.settings import InputSettings
from tests.corpora import write_corpus
from tests.inputs import read_column

TODAY = date(2025, 3, 1)
DAYS = [date(2023, 12, 31), date(2024, 1, 1), date(2024, 3, 1), date(2024, 12, 31), None, date(2025, 3, 1)]
TABLE = pa.table(
    {
        "id": list("abcdef"),
        "text": ["words"] * 6,
        "split": ["train", "test", None, "train", "dev", "train"],
        "stars": [1, 10, 2, None, -3, 9007199254740993],
        "score": pa.array([0.1, 0.5, None, 0.9, 0.1, 0.0], pa.float32()),
        "is ok": [True, False, None, True, True, False],
        "day": DAYS,
        "moment": [day and datetime(day.year, day.month, day.day, 23, 30, tzinfo=UTC) for day in DAYS],
    }
)


@pytest.fixture(autouse=True)
def fixed_day(monkeypatch):
    monkeypatch.setattr(conditions, "today", lambda: TODAY)


@pytest.mark.parametrize(
    ("where", "sql"),
    [
        ('split == "train"', "split = 'train'"),
        ("Split != 'train'", "split <> 'train'"),
        ('split in ["test", "dev"] or stars > 5', "split in ('test', 'dev') or stars > 5"),
        ('split not in ("test",)', "split not in ('test')"),
        ("split is None or not stars >= 2", "split is null or not stars >= 2"),
        ("split != null and -3 < stars <= 10", "split is not null and stars > -3 and stars <= 10"),
        ("stars == 9007199254740992 or stars == 2", "stars = 9007199254740992 or stars = 2"),
        ("score == 0.1 or score > 0.6", "score = 0.1::float or score > 0.6"),
        ('column("is ok")', '"is ok"'),
        ('column("is ok") == false', 'not "is ok"'),
        ('"2024-01-01" <= day <= "2024-12-31"', "day between '2024-01-01' and '2024-12-31'"),
        ('"2024-01-01" <= moment <= "2024-12-31"', "day between '2024-01-01' and '2024-12-31'"),
        ("moment > today - days(365)", "day > date '2025-03-01' - 365"),
        ("day == today", "day = '2025-03-01'"),
    ],
)
def test_the_filter_agrees_with_sql_on_parquet_and_csv(tmp_path, where, sql):
    expected = [row[0] for row in duckdb.from_arrow(TABLE).filter(sql).project("id").fetchall()]
    assert 0 < len(expected) < len(TABLE)
    pyarrow.csv.write_csv(TABLE, tmp_path / "a.csv")
    for corpus in (write_corpus(tmp_path / "parquet", TABLE, 2, row_group_size=2), tmp_path / "a.csv", TABLE):
        assert read_column(corpus, "id", where=where) == expected


def test_numbered_rows_keep_their_place_in_the_file(tmp_path):
    write_corpus(tmp_path, TABLE, row_group_size=2)
    found = read_column(tmp_path, "id", where="split == 'train'", id_column="none", piece_bytes=100)
    assert found == [f"part-000.parquet:{row}" for row in (0, 3, 5)]


@pytest.mark.parametrize(
    "where",
    ['split = "train"', "split == train", "len(text) > 3", "a.b == 1", "day > 2024-1-1", 'day > "2024-13-01"', "", "1"],
)
def test_what_is_not_a_filter_is_refused_at_once(where):
    with pytest.raises(UserError, match=r"input\.where"):
        make_config({"input.where": where})


def test_a_filter_is_never_run(tmp_path):
    with pytest.raises(UserError):
        make_config(parse_assignment(f"input.where=split == open({str(tmp_path / 'made')!r}, 'w')"))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("splt == 'a'", r'no column "splt" \(found: id, text, split'),
        ("stars == 'a'", 'needs text in column "stars", but it holds int64'),
        ("split > 3", "needs a number in column \"split\".*'train'"),
        ("stars > today", 'needs a date written YYYY-MM-DD in column "stars"'),
        ("written > '2024-01-15'", "YYYY-MM-DD.*'01/02/2024'"),
    ],
)
def test_a_column_that_does_not_fit_the_filter(where, message):
    with pytest.raises(UserError, match=message):
        read_column(TABLE.append_column("written", [["01/02/2024"] * 6]), "id", where=where)


def test_only_a_relative_filter_changes_with_the_day(monkeypatch):
    moving, fixed = InputSettings(where="day > today - days(7)"), InputSettings(where="day > '2024-01-01'")
    before = moving.identity(), moving.model_dump(), fixed.identity()
    monkeypatch.setattr(conditions, "today", lambda: TODAY + timedelta(1))
    assert moving.identity() != before[0]
    assert (moving.model_dump(), fixed.identity()) == before[1:]


@given(st.lists(st.none() | st.integers(-12, 6), max_size=4), st.sampled_from(["<", "<=", ">", ">=", "==", "!="]))
def test_the_day_on_which_the_kept_rows_first_change(offsets, operator):
    columns = {"day": pa.array([None if days is None else TODAY + timedelta(days) for days in offsets], pa.date32())}
    filters = [conditions.parse_condition(f"day {operator} today - days(5)", TODAY + timedelta(n)) for n in range(20)]
    changes = (n for n, later in enumerate(filters) if holds(later, columns) != holds(filters[0], columns))
    assert days_unchanged(filters[0], columns) == next(changes, FOR_EVER)
