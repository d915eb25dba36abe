"""A tokenised corpus's matrices, each built through the cache when it is first asked for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from distmodels.errors import UserError
from distmodels.matrices import duplicates
from distmodels.matrices.cooccurrence import Cooccurrence, build_cooccurrence, stored_cooccurrence
from distmodels.matrices.counting import VOCABULARY_FILE, build_vocabulary
from distmodels.matrices.dtm import Dtm, build_dtm, stored_dtm, topic_positions
from distmodels.matrices.phrases import learn_phrases, stored_phrases
from distmodels.matrices.pieces import TokenisedCorpus
from distmodels.matrices.settings import MatrixSettings
from distmodels.matrices.shards import Shard, cut_shards
from distmodels.matrices.streams import Streams, build_streams, stored_streams
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.storage.arrays import ArrayFile, digest_arrays
from distmodels.storage.cache import Cache, digest
from distmodels.text.analyzer import Analyzer

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster


class CorpusMatrices:
    def __init__(
        self, cluster: "Cluster", cache: Cache, corpus: TokenisedCorpus, analyzer: Analyzer, settings: MatrixSettings
    ) -> None:
        self._cluster, self._cache, self._corpus = cluster, cache, corpus
        self._tokenizing_analyzer = analyzer
        self.settings = settings
        self.key = digest(corpus.key, settings.vocabulary_identity())
        self.statistics: dict[str, Any] = {
            "documents": sum(piece.n_docs for piece in corpus.pieces),
            "tokens": sum(piece.n_tokens for piece in corpus.pieces),
            "empty_documents": sum(piece.n_empty for piece in corpus.pieces),
        }
        if not self.statistics["tokens"]:
            raise UserError(
                f"The vocabulary is empty: the corpus has {self.statistics['documents']:,} rows and no token in them. "
                "Check --text-column, and any input.where filter."
            )

    @cached_property
    def shards(self) -> list[Shard]:
        reading = self.settings.input
        shards = cut_shards(self._corpus, reading.piece_bytes)
        shards, n_dropped = duplicates.with_unique_ids(
            self._cluster, self._cache, self._corpus, shards, reading.duplicate_ids
        )
        self.statistics |= {
            "documents": self.statistics["documents"] - n_dropped,
            "dropped_ids": n_dropped,
            "copies": 0,
        }
        if reading.duplicate_texts == "once":
            entry = self._cache.build(
                "copies", self.key, partial(duplicates.find_repeated_texts, self._cluster, shards)
            )
            shards = duplicates.marking(shards, "copies", entry.folder, entry.facts)
            self.statistics["copies"] = entry.facts["n_rows"]
        return shards

    @property
    def n_training_docs(self) -> int:
        assert self.shards
        return self.statistics["documents"] - self.statistics["copies"]

    @cached_property
    def analyzer(self) -> Analyzer:
        """With all that it learns from the corpus."""
        analyzer, text = self._tokenizing_analyzer, self.settings.text
        for done in range(text.phrase_passes if text.phrases else 0):
            build = partial(learn_phrases, self._cluster, self.shards, analyzer, self.settings.vocabulary.min_count)
            entry = self._cache.build("phrases", digest(self.key, done), build)
            if not entry.facts["n_phrases"]:
                break
            analyzer = replace(analyzer, phrases=(*analyzer.phrases, stored_phrases(entry.folder)))
        self.statistics["phrases"] = sum(len(firsts) for firsts, _ in analyzer.phrases)
        return analyzer

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Without term ids, but with the tallies that `matrices.counting` lists."""
        settings, earlier = self.settings.vocabulary, self._cache.any_finished("vocabulary")
        build = partial(build_vocabulary, self._cluster, self.shards, self.analyzer, settings, earlier)
        entry = self._cache.build("vocabulary", self.key, build)
        vocabulary = Vocabulary(ArrayFile(entry.folder / VOCABULARY_FILE)["table"])
        self.statistics |= {name: entry.facts[name] for name in ("distinct_terms", "unknown_rate")}
        self.statistics["terms"] = len(vocabulary)
        return vocabulary

    @cached_property
    def topic_positions(self) -> np.ndarray:
        settings = self.settings
        stop_words: Sequence[str] = settings.stop_words()
        if settings.dtm.stop_words is not None:
            stop_words = self.analyzer.stop_terms(stop_words, self.vocabulary.terms)
        elif not settings.text.lowercase:
            stop_words = [*stop_words, *map(str.capitalize, stop_words)]
        return topic_positions(
            self.vocabulary, stop_words, settings.dtm.max_df, self.n_training_docs, settings.vocabulary
        )

    @cached_property
    def dtm(self) -> Dtm:
        """Over the terms that topic models see."""
        positions = self.topic_positions
        build = partial(build_dtm, self._cluster, self.shards, self.analyzer, self.vocabulary, positions)
        entry = self._cache.build("dtm", digest(self.key, digest_arrays({"positions": positions})), build)
        return stored_dtm(entry.folder, entry.facts, positions)

    @cached_property
    def streams(self) -> Streams:
        build = partial(build_streams, self._cluster, self.shards, self.analyzer, self.vocabulary)
        entry = self._cache.build("streams", self.key, build)
        return stored_streams(entry.folder, entry.facts, self.vocabulary)

    @cached_property
    def cooccurrence(self) -> Cooccurrence:
        return self._counted("cooccurrence", None)

    def cooccurrence_rows(self, rows: np.ndarray) -> Cooccurrence:
        """For some of the `word_positions`, at their share of the cost."""
        return self._counted("cooccurrence.rows", rows)

    def _counted(self, kind: str, rows: np.ndarray | None) -> Cooccurrence:
        settings = self.settings.cooccurrence
        key = digest(self.key, settings.identity(), None if rows is None else digest_arrays({"rows": rows}))
        build = partial(build_cooccurrence, self._cluster, self.shards, self.analyzer, self.vocabulary, settings, rows)
        entry = self._cache.build(kind, key, build)
        return stored_cooccurrence(entry.folder, entry.facts)
