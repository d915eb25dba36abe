"""The usual benchmark files: pairs with a score, and analogy questions."""

import csv
import io
import math
import re
from collections.abc import Iterator

from distmodels.errors import UserError
from distmodels.storage.location import Location

KINDS = ("similarity", "analogy", "sts")
_SUFFIXES = {"similarity": (".tsv", ".txt", ".csv"), "analogy": (".txt",), "sts": (".tsv", ".csv")}
# A header is known by its name for the score, so that a first pair whose score is "n/a" is not taken for one.
_SCORE_HEADING = re.compile(r"score|sim|relat|human|mean|gold|rating|label|점수|유사도", re.IGNORECASE)

Pair = tuple[str, str, float]


def find_benchmarks(given: Location) -> list[tuple[str, Location]]:
    """The kind and place of each file. Its folder's name gives the kind, since word and sentence pairs look alike."""
    if not given.exists():
        raise UserError(f"There is no {given}.")
    if given.parent.name in KINDS and "." in given.name:
        return [(given.parent.name, given)]
    folders = [given] if given.name in KINDS else [given / kind for kind in KINDS if (given / kind).exists()]
    files = [(folder.name, file) for folder in folders for file in folder.children() if file.name[0] not in "._"]
    found = [(kind, file) for kind, file in files if file.name.lower().endswith(_SUFFIXES[kind])]
    if not found:
        raise UserError(
            f"Cannot tell what kind of test {given} is. Give a file with --similarity, --analogy or --sts, held-out "
            "text with --corpus, or a folder that holds the folders similarity, analogy and sts."
        )
    return found


def _lines(file: Location) -> Iterator[tuple[int, str]]:
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {file} as text in UTF-8: {reason}.") from error
    if "\0" in text:
        raise UserError(f"{file} is not text in UTF-8: it holds zero bytes. Save it as UTF-8.")
    numbered = enumerate(io.StringIO(text, newline=None), 1)
    return ((number, line.rstrip()) for number, line in numbered if line.strip())


def _bad_line(file: Location, number: int, line: str, expected: str) -> UserError:
    return UserError(f"Line {number} of {file} is {line[:120]!r}, but it should be {expected}.")


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _fields(line: str, of_words: bool) -> list[str]:
    if not of_words:  # sentences hold quotation marks that need not pair up
        return line.split("\t")
    return next(csv.reader([line], delimiter="\t")) if "\t" in line else line.split()


def read_pairs(file: Location, of_words: bool) -> list[Pair]:
    """Words or sentences. The file may have a header, and comments that start with #."""
    pairs: list[Pair] = []
    may_be_header = True
    for number, line in _lines(file):
        fields = [field.strip() for field in _fields(line, of_words)]
        score = _number(fields[2].strip('"')) if len(fields) == 3 else None
        if score is not None and all(fields):
            pairs.append((fields[0], fields[1], score))
        elif line.startswith("#"):
            continue
        elif not (may_be_header and len(fields) == 3 and _SCORE_HEADING.search(fields[2])):
            what = "words" if of_words else "sentences"
            raise _bad_line(file, number, line, f"two {what} and a score such as 7.5, with tabs between them")
        may_be_header = False
    if not pairs:
        raise UserError(f"{file} holds no pairs.")
    return pairs


def read_analogies(file: Location) -> list[list[str]]:
    """Lines of `a b c d`. Those that start with a colon name a section."""
    questions = []
    for number, line in _lines(file):
        if line.lstrip().startswith(":"):
            continue
        if len(words := line.split()) == 4:
            questions.append(words)
        elif not line.startswith("#"):
            raise _bad_line(
                file, number, line, "four words with spaces between them, or a section's name after a colon"
            )
    if not questions:
        raise UserError(f"{file} holds no questions.")
    return questions
