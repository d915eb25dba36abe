"""What someone may have meant by a word that is not a term."""

import difflib
import unicodedata
from collections.abc import Sequence

_LONGEST = 60  # difflib is quadratic in the length of a word


def _letters(word: str) -> str:
    """Decomposed, so that an accent, or one letter of a Hangul syllable, is a small difference."""
    return unicodedata.normalize("NFD", word[:_LONGEST].lower())


def nearest_spellings(word: str, terms: Sequence[str], n: int = 5) -> list[str]:
    """The most alike first, and of equals the one that comes first in `terms`."""
    wanted = _letters(word)
    letters, matcher, alike = set(wanted), difflib.SequenceMatcher(b=wanted), []
    for row, spelling in enumerate(map(_letters, terms)):
        # These tests cost a tenth of difflib's own quick ones, and leave it few terms to look at.
        if abs(len(spelling) - len(wanted)) <= 3 and len(letters.symmetric_difference(spelling)) <= 3:
            matcher.set_seq1(spelling)
            if (ratio := matcher.ratio()) >= 0.6:
                alike.append((-ratio, row))
    return [terms[row] for _, row in sorted(alike)[:n]]
