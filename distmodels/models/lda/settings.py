from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from distmodels.matrices.settings import Weighting
from distmodels.models.settings import ModelSettings, Need

MOST_TOPICS = 4096


class LdaSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("dtm",)

    topics: int | tuple[int, ...] = Field(
        20, description="The number of topics. Given a list, each is trained and the best on held-out text is kept."
    )
    method: Literal["online", "vb", "gibbs"] = Field(
        "online", description="Online collapsed inference, Hoffman's online variational Bayes, or Gibbs sampling."
    )
    weighting: Weighting = Field(
        "count", description="Weights in place of counts, such as `tfidf`; each document keeps its length."
    )
    passes: Annotated[int, Field(ge=1, le=100_000)] | None = Field(
        None, description="Passes over the corpus (Gibbs sweeps). Default: until held-out perplexity settles."
    )
    tolerance: float = Field(
        3e-3, gt=0, le=0.5, description="Perplexity has settled when a step (20 Gibbs sweeps) gains less than this."
    )
    document_prior: Annotated[float, Field(ge=1e-4, le=1000)] | None = Field(
        None, description="A fixed Dirichlet prior on each topic of a document (α). Default: learned for each topic."
    )
    term_prior: float = Field(0.02, ge=1e-4, le=1000, description="The Dirichlet prior on each term of a topic (η).")
    tasks: Annotated[int, Field(ge=1, le=1024)] | None = Field(
        None, description="Tasks in a step, which caps the workers kept busy. Default: from the corpus, at most 32."
    )

    @field_validator("topics", mode="wrap")
    @classmethod
    def _check_topics(cls, given: Any, validate: Any) -> int | tuple[int, ...]:
        problem = f"must be a whole number from 1 to {MOST_TOPICS}, or a list of them such as [10, 20, 40]"
        try:
            topics = validate(given)
        except ValueError as error:
            raise ValueError(problem) from error
        counts = [topics] if isinstance(topics, int) else sorted(set(topics))
        if isinstance(given, bool) or not counts or counts[0] < 1 or counts[-1] > MOST_TOPICS:
            raise ValueError(problem)
        return counts[0] if len(counts) == 1 else tuple(counts)

    @model_validator(mode="after")
    def _check_weighting(self) -> Self:
        if self.method == "gibbs" and self.weighting != "count":
            raise ValueError("Gibbs sampling needs whole counts. Leave out lda.weighting, or use lda.method=online")
        return self

    @property
    def topic_counts(self) -> tuple[int, ...]:
        return (self.topics,) if isinstance(self.topics, int) else self.topics

    def memory_needed(self, n_terms: int) -> int:
        """A task holds the tables that it merges and its own, beside those of the steps before and after."""
        return 8 * 4 * n_terms * (max(self.topic_counts) + 16)
