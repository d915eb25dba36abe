"""Everything that turns text into terms. It is stored with each version, so that new text is treated alike.

Most imports wait until they are needed, because loading numba takes longer than most queries.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from distmodels.errors import UserError
from distmodels.storage.location import Location
from distmodels.text import korean, patterns
from distmodels.text.scripts import is_unspaced
from distmodels.text.settings import TextSettings

if TYPE_CHECKING:
    from distmodels.text.cleaning import Cleaner
    from distmodels.text.joining import PhraseTable
    from distmodels.text.tokens import Tokens

NUMBER = "<number>"
_NUMBER_PATTERN = r"^[+-]?\p{Nd}+(?:[.,:/]\p{Nd}+)*$"
_KIWI_SLOWNESS = 32
PhrasePass = tuple[list[str], list[str]]  # the first words, and the second


@dataclass(frozen=True)
class Analyzer:
    """Works in three steps, so that the costly first one is cached whatever the later ones do."""

    settings: TextSettings
    dictionary: tuple[str, ...] = ()  # Kiwi's user dictionary
    secrets_fingerprint: str | None = None  # of the patterns in text.redact_file, which are never stored
    phrases: tuple[PhrasePass, ...] = ()
    kiwi_version: str | None = None  # while training: the one in the cache key, which every worker must have

    @classmethod
    def from_settings(cls, settings: TextSettings) -> "Analyzer":
        """With the content of any file that the settings name."""
        identity = settings.identity()
        if settings.redact_file:  # it is read again later, perhaps from another working directory
            settings = settings.model_copy(update={"redact_file": Location.of(settings.redact_file).url})
        kiwi_version = identity["tokenizer"] if settings.chosen_tokenizer == "kiwi" else None
        return cls(settings, identity["user_dictionary"], identity["redact_file"], kiwi_version=kiwi_version)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Analyzer":
        return cls(
            TextSettings(**stored["settings"]),
            tuple(stored.get("dictionary", ())),
            stored.get("secrets_fingerprint"),
            tuple((firsts, seconds) for firsts, seconds in stored.get("phrases", ())),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": self.settings.model_dump(mode="json"),
            "dictionary": self.dictionary,
            "secrets_fingerprint": self.secrets_fingerprint,
            "phrases": self.phrases,
        }

    def tokenizer_identity(self) -> dict[str, Any]:
        """What decides the result of `tokenize`."""
        tokenizer = self.settings.chosen_tokenizer
        return {
            "tokenizer": [korean.installed_version(), self.dictionary] if tokenizer == "kiwi" else tokenizer,
            "unicode": unicodedata.unidata_version,
            "lowercase": self.settings.lowercase,
            "strip": self.settings.strip,
            # Reading the secret patterns here also sends them along to workers, which need not see their file.
            "redact": self._cleaner and [sorted(self._cleaner.kinds), patterns.fingerprint(self._cleaner.own)],
        }

    @property
    def slowness(self) -> int:
        """Pieces shrink by this factor, so that a slow tokenizer's tasks still take seconds."""
        return _KIWI_SLOWNESS if self.settings.chosen_tokenizer == "kiwi" else 1

    @property
    def redacts(self) -> bool:
        return bool(self.settings.redact or self.settings.redact_patterns or self.settings.redact_file)

    @cached_property
    def _cleaner(self) -> "Cleaner | None":
        settings = self.settings
        if not (self.redacts or settings.strip):
            return None
        from distmodels.text.cleaning import Cleaner

        secret = settings.secret_patterns()
        if patterns.fingerprint(secret) != self.secrets_fingerprint:
            raise UserError(
                f"{settings.redact_file}, the file of text.redact_file, has changed since this version was trained, "
                "so new text would not be treated alike. Train again, or restore the file."
            )
        return Cleaner(settings.strip, settings.redact, settings.redact_patterns + secret)

    def cleaned(self, texts: pa.Array) -> pa.Array:
        """The texts with whatever must never be stored taken out. Excerpts go through this too, before they are cut."""
        if self._cleaner is None:
            return texts
        return self._cleaner.token_lists(texts) if pa.types.is_nested(texts.type) else self._cleaner.texts(texts)

    def cleaned_rows(self, rows: pa.Table, is_numbered: bool = False) -> pa.Table:
        """Labels and carried columns, redacted like the text. Ids cannot change, so any that need it are refused."""
        from distmodels.storage.columns import ID

        if not (self.redacts and self._cleaner):
            return rows
        if not is_numbered:
            self._cleaner.refuse_secret_ids(rows[ID].combine_chunks())
        columns = [
            rows[name] if name == ID else self._cleaner.column(rows[name].combine_chunks(), name)
            for name in rows.column_names
        ]
        return pa.table(columns, rows.schema)

    def tokenize(self, texts: pa.Array) -> "Tokens":
        """`texts` is what `storage.columns.as_text` returns."""
        return self._split(self.cleaned(texts))

    def _split(self, texts: pa.Array) -> "Tokens":
        from distmodels.text import morphemes
        from distmodels.text.scanning import scan
        from distmodels.text.tokens import Tokens

        if pa.types.is_large_list(texts.type):
            return Tokens.from_lists(texts)
        tokenizer, lowercase = self.settings.chosen_tokenizer, self.settings.lowercase
        if tokenizer != "kiwi":
            return scan(texts, tokenizer == "whitespace", lowercase)
        if self.kiwi_version not in (None, here := korean.installed_version()):
            raise UserError(f"A worker has {here}, but the client has {self.kiwi_version}. Install the same on all.")
        return morphemes.tokenize(texts, self.dictionary, lowercase)

    @cached_property
    def _phrase_tables(self) -> list["PhraseTable"]:
        from distmodels.text.joining import PhraseTable

        return [PhraseTable(*phrases) for phrases in self.phrases]

    def words(self, tokens: "Tokens") -> "Tokens":
        """The running text that word vectors learn from."""
        if self.settings.fold_numbers:
            import pyarrow.compute as pc

            tokens = tokens.respelled(pc.replace_substring_regex(tokens.terms, _NUMBER_PATTERN, NUMBER))
        for table in self._phrase_tables:
            tokens = table.join(tokens)
        return tokens

    def features(self, words: "Tokens") -> "Tokens":
        """The terms that are counted for the vocabulary and the document-term matrix."""
        from distmodels.text.joining import with_ngrams

        return words if self.settings.ngrams == 1 else with_ngrams(words, self.settings.ngrams)

    def normalised(self, word: str) -> str:
        return unicodedata.normalize("NFC", word.lower() if self.settings.lowercase else word)

    def query_terms(self, word: str) -> list[str]:
        """The terms that a typed word stands for: `Cars` gives cars, `New York` new_york, and 강아지가 강아지.

        Ordinary words are answered without numba. Korean loads Kiwi, so first try whether `normalised(word)` is a term.
        """
        tokenizer = self.settings.chosen_tokenizer
        is_ordinary = all(c.isascii() or (c.isalpha() and not is_unspaced(c)) for c in word)
        if tokenizer == "kiwi" or not is_ordinary or (self.settings.fold_numbers and re.search(r"\d", word)):
            return self._terms_of([word])
        terms = [self.normalised(run) for run in re.findall(r"[^\W_]+" if tokenizer == "words" else r"\S+", word)]
        for firsts, seconds in self.phrases if len(terms) > 1 else ():
            pairs = set(zip(firsts, seconds, strict=True))
            for at in range(len(terms) - 1):
                if tuple(terms[at : at + 2]) in pairs:
                    terms[at : at + 2] = ["_".join(terms[at : at + 2])]
        return terms

    def _terms_of(self, typed: Sequence[str]) -> list[str]:
        tokens = self.words(self._split(pa.array(typed, pa.large_string())))
        is_korean = self.settings.chosen_tokenizer == "kiwi"
        terms = tokens.terms.take(tokens.ids).to_pylist()
        return [term for term in terms if not (is_korean and term.startswith(korean.ENDING_MARK))]

    def stop_terms(self, entries: Sequence[str], known: pa.Array) -> list[str]:
        """The terms that stop words stand for. An entry that is none of the `known` terms is tokenised."""
        import pyarrow.compute as pc

        spellings = [self.normalised(entry) for entry in entries]
        is_known = pc.is_in(pa.array([*entries, *spellings], known.type), known).to_numpy(zero_copy_only=False)
        others = [entry for entry, found in zip(entries, is_known.reshape(2, -1).any(0), strict=True) if not found]
        # A phrase that was never learned does not stand for its words.
        others = [entry for entry in others if "_" not in entry]
        return [*entries, *spellings, *(self._terms_of(others) if others else ())]
