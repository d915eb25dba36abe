"""The row filter's language: a few of Python's comparisons, parsed into a tree and never executed."""

import ast
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Any

_OPERATORS = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_MIRRORED = {"less": "greater", "less_equal": "greater_equal", "greater": "less", "greater_equal": "less_equal"}
_CONSTANTS = {"true": True, "false": False, "null": None}
_EXAMPLES = 'split == "train", "2024-01-01" <= date < "2025-01-01" or date > today - days(365)'


@dataclass(frozen=True)
class Comparison:
    column: str
    operator: str  # an Arrow function's name
    value: str | int | float | bool | date | None
    moves: bool = False  # the value counts from today


@dataclass(frozen=True)
class Combination:
    operator: str  # and, or, not
    parts: tuple[Condition, ...]


Condition = Comparison | Combination


def today() -> date:
    """In UTC, so that machines agree."""
    return datetime.now(UTC).date()


def comparisons(condition: Condition | None) -> list[Comparison]:
    if isinstance(condition, Combination):
        return [found for part in condition.parts for found in comparisons(part)]
    return [condition] if condition else []


def _not_understood(node: ast.AST, expected: str) -> ValueError:
    return ValueError(f"`{ast.unparse(node)}` is not {expected}. Filters look like {_EXAMPLES}")


def _column(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) if name != "today" and name not in _CONSTANTS:
            return name
        case ast.Call(func=ast.Name(id="column"), args=[ast.Constant(value=str(name))], keywords=[]):
            return name
    return None


def _value(node: ast.AST, day: date) -> tuple[Any, bool]:
    """The value, and whether it counts from today."""
    match node:
        case ast.Constant(value=str(text)) if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text), False
        case ast.Constant(value=str() | int() | float() | None as value):
            return value, False
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number, False
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name], False
        case ast.Name(id="today"):
            return day, True
        case ast.BinOp(ast.Name(id="today"), ast.Sub(), ast.Call(ast.Name(id="days"), [ast.Constant(int(n_days))], [])):
            return day - timedelta(n_days), True
    raise _not_understood(node, "a value; put text and dates in quotes")


def _comparison(left: ast.AST, operator: ast.cmpop, right: ast.AST, day: date) -> Condition:
    column = _column(left)
    if isinstance(operator, ast.In | ast.NotIn):
        if column is None or not isinstance(right, ast.List | ast.Tuple | ast.Set) or not right.elts:
            raise _not_understood(right, 'a list of values after a column, as in language in ["en", "de"]')
        one_of = Combination("or", tuple(Comparison(column, "equal", *_value(item, day)) for item in right.elts))
        return one_of if isinstance(operator, ast.In) else Combination("not", (one_of,))
    name = _OPERATORS.get(type(operator), "equal" if isinstance(operator, ast.Is) else "not_equal")
    if column is None:
        column, right, name = _column(right), left, _MIRRORED.get(name, name)
    if column is None:
        raise _not_understood(left, 'compared with a column; write a name with spaces as column("the name")')
    value, moves = _value(right, day)
    if value is None and name in _MIRRORED:
        raise ValueError("null can only be compared with == or !=")
    return Comparison(column, name, value, moves)


def _condition(node: ast.AST, day: date) -> Condition:
    match node:
        case ast.BoolOp(op=operator, values=parts):
            name = "and" if isinstance(operator, ast.And) else "or"
            return Combination(name, tuple(_condition(part, day) for part in parts))
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return Combination("not", (_condition(part, day),))
        case ast.Compare(left=first, ops=operators, comparators=rest):
            links = zip(pairwise([first, *rest]), operators, strict=True)
            return Combination("and", tuple(_comparison(left, op, right, day) for (left, right), op in links))
    if column := _column(node):
        return Comparison(column, "equal", True)
    raise _not_understood(node, "a comparison")


def parse_condition(text: str, day: date) -> Condition:
    """The filter as it stands on `day`. Raises ValueError, with what to change."""
    try:
        return _condition(ast.parse(text.strip(), mode="eval").body, day)
    except (SyntaxError, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        raise ValueError(f"the filter cannot be read ({reason}). Filters look like {_EXAMPLES}") from None
