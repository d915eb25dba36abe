"""Patterns to take out of text. They are RE2's, through Arrow, so no pattern or text can make matching hang."""

import re
from collections.abc import Sequence
from typing import Literal

from distmodels.errors import UserError
from distmodels.storage.cache import digest
from distmodels.text.lists import read_lines

Kind = Literal["url", "email", "card", "phone"]

_DIGIT = r"\p{Nd}"
_GAP = r"[\s\p{Zs}\p{Pd}.]"
_NAME = r"[\pL\pM\pN]"
# Where two match at one place, the earlier wins. Each errs towards taking too much.
PERSONAL: dict[str, str] = {
    "url": r"(?:[a-z][a-z0-9+.-]*://|\bwww\.)[^\s<>\"]+"
    r"|\b(?:[a-z0-9-]+\.)+(?:[a-z]{2,}/[^\s<>\"]*|(?:com|org|net|edu|gov|io|co\.[a-z]{2})\b[^\s<>\"]*)",
    "email": rf"(?:{_NAME}|[._%+'=!#$&*-])+(?:[@＠](?:{_NAME}|[_-])+| @ [\w-]+\.[a-z][\w-]*)(?:\.(?:{_NAME}|[_-])+)*",
    "card": rf"{_DIGIT}{{4}}(?:{_GAP}{{0,3}}{_DIGIT}{{4}}){{3,4}}(?:{_GAP}?{_DIGIT}{{3}}\b)?{_DIGIT}*"
    rf"|{_DIGIT}{{4}}{_GAP}{{0,3}}{_DIGIT}{{6}}{_GAP}{{0,3}}{_DIGIT}{{3,}}",
    "phone": rf"\+\(?{_DIGIT}(?:(?:{_GAP}|[()/]){{0,3}}{_DIGIT}){{6,}}"  # with a country code
    rf"|(?:\(|\b)0{_DIGIT}(?:(?:{_GAP}|[)/]){{0,2}}{_DIGIT}){{7,}}"  # with a trunk prefix, as in 010-1234-5678
    rf"|(?:{_DIGIT}{_GAP})?\(?{_DIGIT}{{3,}}(?:{_GAP}|[)/]){{0,3}}{_DIGIT}{{3,4}}{_GAP}{{0,3}}{_DIGIT}{{4,}}"
    rf"(?:[ -]{_DIGIT}{{4}}\b)?"  # the rest of a card number, when a digit stands before it
    r"|\b\d{3}[-.]\d{4}\b|\b1[5-8]\d\d-[03-9]\d{3}\b",  # local and service numbers, but no span of years
}

_VARIES = re.compile(r"\\[dwSp]|\[[^\]]*(?:\w-\w|\^|:)|(?<!\\)\.[*+{]")
_SYNTAX = re.compile(r"\\[a-zA-Z](?:\{\w+\})?|\[[^\]]*\]|\{[\d,]*\}|\(\?[a-z-]*[:)]|(?<!\\)[|()?*+^$.]")


def any_of(patterns: Sequence[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns)


def _matches(pattern: str, text: str) -> bool:
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.match_substring_regex(pa.array([text]), pattern)[0].as_py()


def check(patterns: Sequence[str], setting: str) -> None:
    """Messages give a pattern's number and never its text, which may be secret."""
    for number, pattern in enumerate(patterns, 1):
        try:
            matches_nothing = _matches(pattern, "")
        except ValueError as error:
            reason = str(error).removeprefix("Invalid regular expression: ").partition(":")[0]
            raise UserError(
                f"Pattern {number} of {setting} is not valid: {reason}. The syntax is RE2's, which has no "
                "look-around and no back-references; put a backslash before punctuation that is meant literally."
            ) from None
        if matches_nothing:
            raise UserError(f"Pattern {number} of {setting} matches empty text. Make it need a character: + for *.")


def refuse_spelled_secrets(patterns: Sequence[str]) -> None:
    """Settings are stored, so a pattern that spells out a whole match would itself be the leak."""
    for number, pattern in enumerate(patterns, 1):
        spelled = (run.replace("\\", "") for run in _SYNTAX.split(pattern))
        if not _VARIES.search(pattern) or any(run and _matches(f"(?i)^(?:{pattern})$", run) for run in spelled):
            raise UserError(
                f"Pattern {number} of text.redact_patterns spells out what it hides, and settings are stored with "
                "the model. Put it in a file outside the output, one pattern a line, and set text.redact_file."
            )


def read_secret_patterns(path: str) -> tuple[str, ...]:
    lines = read_lines(path, "text.redact_file")
    check(lines, "text.redact_file")
    return (*lines, *map(re.escape, lines))  # as it is written too: p@ss+word does not match itself


def fingerprint(patterns: Sequence[str]) -> str | None:
    return digest(sorted(set(patterns))) if patterns else None
