"""Taking boilerplate and personal details out of text, before it is tokenised, cached or quoted."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import UserError
from distmodels.text.patterns import PERSONAL, any_of

REDACTED = "█"  # no letter, so it shows in an excerpt and is no word
_INNER_SPACE = "\ufdd0"  # a noncharacter, which stands for the spaces inside a token while its list is one text


def _composed(texts: pa.Array) -> pa.Array:
    """In NFC, so that a pattern finds its words however they were typed."""
    is_foreign = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    composed = [unicodedata.normalize("NFC", text) for text in texts.filter(is_foreign).to_pylist()]
    return pc.replace_with_mask(texts, is_foreign, pa.array(composed, texts.type)) if composed else texts


def _relisted(lists: pa.Array, values: pa.Array, keep: pa.Array) -> pa.Array:
    """Lists shaped like `lists`, of those of the flat `values` that are to be kept."""
    ends = np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)
    kept = np.flatnonzero(keep.to_numpy(zero_copy_only=False))
    return pa.LargeListArray.from_arrays(np.searchsorted(kept, np.append(0, ends)), values.take(kept))


def _is_string(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _can_hold_text(kind: pa.DataType) -> bool:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    is_flat_text = not kind.num_fields and re.search("string|binary|json", str(kind))
    return bool(is_flat_text) or any(map(_can_hold_text, inner))


@dataclass(frozen=True)
class Cleaner:
    strip: Sequence[str]
    kinds: Sequence[str]
    own: Sequence[str]

    def _secrets(self, among: Sequence[str] = tuple(PERSONAL)) -> str:
        """One pattern for all, as taking one thing out could break up another. Tokens lose their case, so it does."""
        built_in = [PERSONAL[kind] for kind in among if kind in self.kinds]
        # A space stands for any white space, since a name may be broken across lines.
        own = [re.sub(r"(\[(?:\\.|[^\]])*\]|\\\S)|\\? ", lambda m: m[1] or r"(?:[\s\pZ]+)", p) for p in self.own]
        patterns = built_in + sorted({unicodedata.normalize("NFC", p) for p in own}, key=lambda p: (-len(p), p))
        return f"(?i){any_of(patterns)}" if patterns else ""

    def _redacted(self, texts: pa.Array) -> pa.Array:
        if not (secrets := self._secrets()):
            return texts
        try:
            return pc.replace_substring_regex(_composed(texts) if self.own else texts, secrets, REDACTED)
        except pa.ArrowInvalid:  # each is valid alone; the message would quote them
            raise UserError("The patterns to redact are too large to match together. Use fewer or simpler.") from None

    def texts(self, texts: pa.Array) -> pa.Array:
        texts = self._redacted(texts)
        if not self.strip:
            return texts
        for pattern in self.strip:
            texts = pc.replace_substring_regex(texts, pattern, " ")
        return self._redacted(texts)  # markup may have stood in the middle of a secret

    def token_lists(self, lists: pa.Array) -> pa.Array:
        """A match may lie inside one token or run across several."""
        tokens = pc.replace_substring(self._redacted(lists.flatten()), " ", _INNER_SPACE)
        joined = pc.binary_join(_relisted(lists, tokens, tokens.is_valid()), pa.scalar(" ", tokens.type))
        lists = pc.split_pattern(self.texts(joined), " ")
        tokens = pc.replace_substring(lists.flatten(), _INNER_SPACE, " ")
        return _relisted(lists, tokens, pc.invert(pc.is_in(tokens, pa.array(["", REDACTED], tokens.type))))

    def column(self, values: pa.Array, name: str) -> pa.Array:
        """A label or carried column, redacted."""
        if _is_string(values.type):
            return self._redacted(values)
        if _can_hold_text(values.type):
            raise UserError(
                f'Column "{name}" holds {values.type}, which text.redact cannot clean. '
                "Store it as plain strings, or leave it out of input.carry."
            )
        return values

    def refuse_secret_ids(self, ids: pa.Array) -> None:
        """Ids are never changed. Digits are common in them, so only a whole, punctuated number counts."""
        if not _is_string(ids.type):
            return
        anywhere = self._secrets(("url", "email"))
        whole = any_of([PERSONAL[kind] for kind in ("card", "phone") if kind in self.kinds])
        numbers = ids.filter(pc.invert(pc.utf8_is_digit(ids)))
        for pattern, values in ((anywhere, ids), (whole and f"^(?:{whole})$", numbers)):
            if pattern and pc.any(pc.match_substring_regex(values, pattern)).as_py():
                raise UserError(
                    "Some ids hold what text.redact takes out, and ids are written to the output as they are. "
                    "Choose another --id-column, or number the rows with --id-column none."
                )
