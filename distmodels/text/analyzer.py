"""Everything that turns text into terms. It is stored with each version, so that new text is treated alike."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from distmodels.text.settings import TextSettings

if TYPE_CHECKING:
    from distmodels.text.tokens import Tokens


@dataclass(frozen=True)
class Analyzer:
    """Works in three steps, so that the costly first one is cached whatever the later ones do."""

    settings: TextSettings

    @classmethod
    def from_settings(cls, settings: TextSettings) -> "Analyzer":
        """With the content of any file that the settings name."""
        return cls(settings)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Analyzer":
        return cls(TextSettings(**stored["settings"]))

    def to_json(self) -> dict[str, Any]:
        return {"settings": self.settings.model_dump(mode="json")}

    def tokenizer_identity(self) -> dict[str, Any]:
        """What decides the result of `tokenize`."""
        return {"tokenizer": self.settings.tokenizer or "words", "lowercase": self.settings.lowercase}

    @property
    def slowness(self) -> int:
        """Roughly how many times longer than the default scanner `tokenize` takes. Pieces shrink to match."""
        return 1

    def cleaned(self, texts: pa.Array) -> pa.Array:
        """The texts with whatever must never be stored taken out. Excerpts go through this too."""
        return texts

    def tokenize(self, texts: pa.Array) -> "Tokens":
        """`texts` is what `storage.columns.as_text` returns."""
        # Imported here because loading numba takes longer than most queries.
        from distmodels.text.scanning import scan
        from distmodels.text.tokens import Tokens

        if pa.types.is_large_list(texts.type):
            return Tokens.from_lists(texts)
        return scan(texts, self.settings.tokenizer == "whitespace", self.settings.lowercase)

    def words(self, tokens: "Tokens") -> "Tokens":
        """The running text that word vectors learn from."""
        return tokens

    def features(self, words: "Tokens") -> "Tokens":
        """The terms that are counted for the vocabulary and the document-term matrix."""
        return words
