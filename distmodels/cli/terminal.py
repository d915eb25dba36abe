"""Writing to a terminal, where a corpus's text must stay text."""

import json
import sys
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from distmodels.printable import plain


def _shown(text: str) -> str:
    """Letters that the terminal's encoding lacks are spelled out too."""
    encoding = sys.stdout.encoding or "utf-8"
    return plain(text).encode(encoding, "backslashreplace").decode(encoding)


def say(*lines: str) -> None:
    for line in lines:
        click.echo(_shown(line))


def say_json(value: Any) -> None:
    """Values that JSON has no type for, such as ids that are dates, become text."""
    dumps = partial(json.dumps, value, indent=1, allow_nan=False, default=str)
    readable = dumps(ensure_ascii=False)
    is_harmless = all(_shown(line) == line for line in readable.split("\n"))
    click.echo(readable if is_harmless else dumps(ensure_ascii=True))


def _width(text: str) -> int:
    spacing = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def say_table(rows: Sequence[Sequence[Any]]) -> None:
    """Rows of equal length, in columns that line up in Korean too."""
    cells = [[_shown(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(padded).rstrip())
