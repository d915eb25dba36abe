"""The small files that people keep by hand: stop words, Kiwi's user dictionary and patterns to redact."""

import re
import unicodedata

from distmodels.errors import UserError
from distmodels.storage.location import Location


def read_lines(path: str, setting: str) -> list[str]:
    """The lines of a UTF-8 file, composed and trimmed, without blank ones and those that start with #."""
    location = Location.of(path)
    try:
        text = location.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"Cannot read {location} for {setting}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise UserError(f"{location}, given as {setting}, is not in UTF-8. Save it as UTF-8.") from error
    if "\0" in text:
        raise UserError(f"{location}, given as {setting}, is not plain text in UTF-8. Save it as UTF-8.")
    lines = (line.strip().lstrip("\ufeff") for line in unicodedata.normalize("NFC", text).splitlines())
    entries = [line for line in lines if line and not line.startswith("#")]
    if not entries:  # what a failed export leaves
        raise UserError(f"{location}, given as {setting}, has no entries. Write one a line, or remove the setting.")
    return entries


def read_words(path: str, setting: str) -> tuple[str, ...]:
    """Entries parted by line breaks, commas, semicolons or tabs. A # or | after a space starts a comment."""
    lines = (re.sub(r"(^|\s)[#|].*", "", line) for line in read_lines(path, setting))
    entries = (entry.strip().strip('[]"“” ') for line in lines for entry in re.split(r"[,;\t]", line))
    return tuple(entry for entry in entries if entry)
