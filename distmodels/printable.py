"""Showing a corpus's text in a terminal, a log or an artifact, where it must stay text."""

import re

# Control characters, which start escape sequences, and the marks that reverse the direction of a line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """One line, in which anything that a terminal would act on is spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
