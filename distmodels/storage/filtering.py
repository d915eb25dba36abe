"""Which rows meet a condition. As in SQL, a comparison with a missing value is neither true nor false."""

from collections.abc import Mapping
from datetime import date
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from distmodels.storage.conditions import Comparison, Condition, comparisons

FOR_EVER = 10**6  # days
_NOUNS = {date: "a date written YYYY-MM-DD", bool: "true or false", int: "a number", float: "a number"}


class IncomparableError(ValueError):
    """A column holds values of another kind than the filter compares it with."""


def _is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _parsed(column: pa.Array, kind: type) -> pa.Array:
    """Text, as CSV files and Hive folders have it, read as what it is compared with."""
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    text = pc.if_else(pc.equal(text, ""), None, text)
    if kind is date:
        return pc.replace_substring_regex(text, r"^(.{10})[T ].*", r"\1").cast(pa.date32())
    if kind is int and pc.all(pc.match_substring_regex(text, r"^-?\d{1,18}$"), min_count=0).as_py():
        return text.cast(pa.int64())  # floating point would round long ones
    return text.cast(pa.bool_() if kind is bool else pa.float64())


def _operand(column: pa.Array, comparison: Comparison) -> pa.Array:
    """The column as the kind of value that it is compared with. Times are compared by their day."""
    kind = type(comparison.value)
    if pa.types.is_null(column.type):
        return column.cast(pa.scalar(comparison.value).type)
    if _is_string(column.type):
        return column.cast(pa.large_string()) if kind is str else _parsed(column, kind)
    if kind is date and pa.types.is_temporal(column.type):
        return column.cast(pa.date32(), safe=False)
    return column


def _compare(column: pa.Array, comparison: Comparison) -> pa.Array:
    if comparison.value is None:
        return column.is_null(nan_is_null=True) if comparison.operator == "equal" else column.is_valid()
    try:
        # In the column's own precision: 0.1 as a 32-bit number is not 0.1 as a 64-bit one.
        is_narrow = column.type == pa.float32() and isinstance(comparison.value, float)
        value = pa.scalar(comparison.value, column.type if is_narrow else None)
        return pc.call_function(comparison.operator, [_operand(column, comparison), value])
    except (pa.ArrowException, OverflowError) as error:
        found = f" ({error})" if _is_string(column.type) else f", but it holds {column.type}"
        noun = _NOUNS.get(type(comparison.value), "text")
        raise IncomparableError(f'input.where needs {noun} in column "{comparison.column}"{found}') from error


def holds(condition: Condition, columns: Mapping[str, pa.Array]) -> pa.BooleanArray:
    """True, false or null for each row. `columns` are by the names that the condition uses."""
    if isinstance(condition, Comparison):
        return _compare(columns[condition.column], condition)
    parts = [holds(part, columns) for part in condition.parts]
    if condition.operator == "not":
        return pc.invert(parts[0])
    return reduce(pc.and_kleene if condition.operator == "and" else pc.or_kleene, parts)


def days_unchanged(condition: Condition, columns: Mapping[str, pa.Array]) -> int:
    """For how many days, today included, the condition is sure to keep the same rows."""
    least = FOR_EVER
    for comparison in comparisons(condition):
        if comparison.moves:
            days = _operand(columns[comparison.column], comparison)
            ahead = pc.days_between(pa.scalar(comparison.value), days).drop_null().to_numpy()
            # A row changes sides on the day that the bound reaches it, or on the day after.
            delays = {"greater": [0], "less_equal": [0], "less": [1], "greater_equal": [1]}
            for delay in delays.get(comparison.operator, [0, 1]):
                least = int((ahead + delay).min(initial=least, where=ahead + delay > 0))
    return least
