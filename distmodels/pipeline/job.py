"""The stages of one training run, from input files to a finished version."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cached_property, partial
from importlib.metadata import version as installed_version
from typing import Any

from distmodels.cluster.session import Cluster
from distmodels.config import Config
from distmodels.matrices.corpus import CorpusMatrices
from distmodels.matrices.language import check_language
from distmodels.matrices.pieces import PieceStore
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.base import DocumentModel
from distmodels.models.settings import MATRIX_NEEDS
from distmodels.models.stored import StoredModels
from distmodels.models.training import Training
from distmodels.pipeline import gate, sample, versions
from distmodels.pipeline.changes import redaction_of
from distmodels.pipeline.checks import check_version
from distmodels.pipeline.documents import write_documents
from distmodels.pipeline.fitting import MODEL_FILES, fit_model, install_model
from distmodels.pipeline.lineage import changed_share, plan_models
from distmodels.pipeline.stages import Stage
from distmodels.storage import ledger
from distmodels.storage.cache import Cache, Entry, digest
from distmodels.storage.corpus import IN_MEMORY, Corpus
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from distmodels.storage.output import MANIFEST, Output
from distmodels.text.analyzer import Analyzer

_SHARE_WORTH_REFINING = 0.06


def _above_ids(model: Any) -> int:
    """The lowest number above a model's topic or cluster ids."""
    return int(model.state["ids"].max()) + 1 if model and "ids" in model.state else 0


class TrainingJob:
    """Each stage leaves its result on the job for the later ones. `version` stays None if nothing has changed."""

    def __init__(
        self, corpus: Corpus, output: Output, config: Config, cluster: Cluster, cache: Cache, lock: Lock, request: str
    ) -> None:
        self._corpus, self._output, self._config = corpus, output, config
        self._cluster, self._cache, self._lock, self._request = cluster, cache, lock, request
        self._current = output.manifest() if output.current() else None
        self._previous = StoredModels(output.folder(self._current["version"])) if self._current else None
        self._group_ids = ledger.GroupIds(output)
        self.version: StoredModels | None = None
        self.seconds: dict[str, float] = {}

    def plan(self) -> Iterator[Stage]:
        self._entries: list[Entry] = []
        self._n_unknown: dict[str, int] = {}
        self._findings: dict[str, Any] = {"held": [], "gate": {}, "changes": None}
        yield "tokens", self._tokenize
        trained = [name for name, plan in self._plans.items() if plan.start != "carried"]
        if not trained and self._current and self._current["config"]["report"] == self._config.report.identity():
            self._note_unchanged(self._current["version"])
            return
        if not self._config.publish.fresh:
            versions.refuse_if_held(self._output, self._content_key, self._config.gate.identity())
        yield "vocabulary", self._build_vocabulary
        built: set[str] = set()
        for name, plan in self._plans.items():
            needs = self._config.settings_of(name).stages_needed(plan.start == "warm") if name in trained else ()
            for need in (need for need in needs if need not in built):
                built.add(need)
                yield need, partial(getattr, self._matrices, need)
            if plan.start != "carried":
                yield f"{name} files" if name in MATRIX_NEEDS else name, partial(self._train, name)
        if described := [name for name in trained if isinstance(self._stored[name], DocumentModel)]:
            yield "documents", partial(self._write_documents, described)
        yield "checks", self._check
        if self._config.report.enabled:
            yield "report", self._write_report
        yield "publish", self._publish

    @property
    def _content_key(self) -> str:
        """Like the request, but from what the files hold, so that touching them changes nothing."""
        recipes = {name: [plan.recipe, plan.labels] for name, plan in self._plans.items()}
        return digest(self._matrices.key, recipes, self._config.report.identity())

    @property
    def _stored(self) -> StoredModels:
        assert self.version is not None
        return self.version

    def _tokenize(self) -> None:
        config, files = self._config, self._corpus.files
        ends = [] if self._corpus.url == IN_MEMORY else [files[0].location, files[-1].location]
        self._cluster.require_storage(ends, [self._output.root, self._cache.root])
        analyzer = Analyzer.from_settings(config.text)
        self._pieces = PieceStore(self._cache.pieces, config.input, analyzer)
        check_language(self._corpus.files, config)
        self._tokenised = self._pieces.tokenize(self._cluster, self._corpus.files)
        self._matrices = CorpusMatrices(self._cluster, self._cache, self._tokenised, analyzer, config)
        self._plans = plan_models(config, self._current, self._matrices.key, self._tokenised.label_key)
        self._inputs = self._tokenised.describe(files)

    @property
    def skipped(self) -> tuple[str, ...]:
        return tuple(self._tokenised.skipped.values())

    def _note_unchanged(self, version: str) -> None:
        self._lock.check()
        self._pieces.sweep(self._corpus.files)
        request = None if self.skipped else self._request
        self._output.note_seen(version, {"request": request, "corpus": self._corpus.url, "inputs": self._inputs})

    def _read_parents(self) -> None:
        """While the workers count, rather than later, while they would wait."""
        for name, plan in self._plans.items():
            if self._previous and plan.start == "warm":
                self._previous[name].state.get("vectors")

    def _build_vocabulary(self) -> None:
        self._lock.check()
        with ThreadPoolExecutor(1) as pool:  # a failure here is met again where the vectors are used
            pool.submit(self._read_parents)
            self._cache.dedicate(self._matrices.key, spared=self._cache.any_finished("vocabulary"))
            vocabulary = self._matrices.vocabulary
        self._cache.sweep(keep_other_kinds=True)  # the spared one may spell what is now redacted
        for name, plan in self._plans.items():
            if plan.start != "carried":
                needed = self._config.settings_of(name).memory_needed(len(vocabulary))
                what = f"{name} on {len(vocabulary):,} terms"
                self._cluster.require_memory(needed, what, "Lower vocabulary.max_terms or the model's size")
                if "dtm" in self._config.settings_of(name).needs:
                    assert len(self._matrices.topic_positions)  # refuses an empty matrix before any training
        self._lock.check()
        self._pieces.sweep(self._corpus.files)
        ids = ledger.term_ids(self._output, vocabulary.terms)
        self.version = StoredModels(self._output.begin_version())
        self.version.save_shared(Vocabulary(vocabulary.table.append_column("term_id", [ids])), self._matrices.analyzer)
        self._carry_forward()

    def _carry_forward(self) -> None:
        for file in self._current["files"] if self._current else ():
            plan = self._plans.get(file.partition("/")[0])
            if plan and plan.start == "carried" and self._previous:
                (self._previous.folder / file).copy_to(self._stored.folder / file)

    def _training_key(self, name: str) -> str:
        base = self._config.settings_of(name).builds_on()
        plans = vars(self._plans[name]), base and vars(self._plans[base])
        return digest(self._matrices.key, plans, self._current and self._current["version"])

    @cached_property
    def _changed_share(self) -> float:
        if self._current is None:
            return 1.0
        share = changed_share(self._inputs, self._current["inputs"])
        # A file may have been written again, mostly as it was.
        if share > _SHARE_WORTH_REFINING and (earlier := sample.stored(self._output, self._current["version"])):
            lengths = self._matrices.statistics["tokens"], self._current["statistics"]["tokens"]
            by_text = sample.changed_share(self._sketch, earlier.sketch)
            return min(share, max(by_text, abs(1 - lengths[1] / lengths[0])))
        return share

    @cached_property
    def _sketch(self) -> list[int]:
        return sample.sketch(self._cluster, self._matrices.shards)

    def _train(self, name: str) -> None:
        plan, current = self._plans[name], self._current
        previous = self._previous[name] if self._previous and current and name in current["models"] else None
        first_free_id = self._group_ids.first_free(name, self._training_key(name), at_least=_above_ids(previous))

        def fit(folder: Location) -> dict[str, str]:
            training = Training(
                name,
                self._config.settings_of(name),
                self._config.seed,
                self._cluster,
                self._matrices,
                self._stored,
                scratch=folder / "scratch",
                output=folder / MODEL_FILES,
                previous=previous,
                is_warm=plan.start == "warm",
                changed_share=self._changed_share if plan.start == "warm" else 1.0,
                first_free_id=first_free_id,
            )
            return fit_model(training)

        key = digest(self._training_key(name), first_free_id)
        was_cached = self._cache.has(f"model.{name}", key)
        self._entries.append(self._cache.build(f"model.{name}", key, fit))
        install_model(self._entries[-1], self._stored.folder / name, verify=was_cached)

    def _write_documents(self, names: list[str]) -> None:
        folder = self._stored.folder
        self._n_unknown = write_documents(self._cluster, self._matrices.shards, folder, names, folder)

    def _describe_model(self, name: str) -> dict[str, Any]:
        plan = self._plans[name]
        if plan.start == "carried" and self._current:
            return self._current["models"][name] | {"start": "carried"}
        model = self._stored[name]
        return vars(plan) | {
            "version": model.version,
            "builds_on": model.settings.builds_on(),
            "settings": model.settings.model_dump(mode="json"),
            "documents_without_terms": self._n_unknown.get(name),
        }

    def _notes(self) -> list[str]:
        notes = [note for name in self._plans for note in self._stored[name].info.get("notes", [])]
        if self._previous and redaction_of(self._previous) != redaction_of(self._stored):
            notes.append(
                "Earlier versions were redacted differently, and may hold what this one leaves out. "
                f"If so, delete their folders in {self._output.root}/versions."
            )
        return notes

    def _manifest(self) -> dict[str, Any]:
        corpus, tokenised = self._corpus, self._tokenised
        is_warm = any(plan.start == "warm" for plan in self._plans.values())
        previous = self._current and self._current["version"]
        return {
            "version": self._stored.folder.name,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "distmodels": installed_version("distmodels"),
            "parent": previous if is_warm else None,
            "previous": previous,
            "corpus": corpus.url,
            "config": self._config.model_dump(mode="json"),
            "keys": {
                "request": self._request,
                "content": self._content_key,
                "vocabulary": self._matrices.key,
                "reading": digest(self._config.vocabulary_identity()),
            },
            "statistics": self._matrices.statistics
            | {"files": len(self._inputs), "files_read": tokenised.n_files_read},
            "models": {name: self._describe_model(name) for name in self._plans},
            "metrics": {name: self._stored[name].metrics for name in self._plans},
            "notes": self._notes(),
            **self._findings,
            "seconds": dict(self.seconds),
            "skipped_files": tokenised.skipped,
            "ignored_files": list(corpus.ignored[:100]),
            "inputs": self._inputs,
        }

    def _check(self) -> None:
        new = gate.Candidate(self._manifest(), self._stored)
        old = gate.Candidate(self._current, self._previous) if self._current and self._previous else None
        self._findings |= check_version(
            self._cluster, self._matrices, self._output, new, old, self._config.gate, lambda: self._sketch
        )

    def _write_report(self) -> None:
        from distmodels.report.page import write_report

        write_report(self._stored, self._manifest())

    def _publish(self) -> None:
        output, manifest = self._output, self._manifest()
        for file in self._corpus.files:
            if file.name not in self._tokenised.skipped:
                file.check_unchanged()
        self._lock.check()
        for name in self._plans:
            if "ids" in self._stored[name].state:
                self._group_ids.take(name, self._training_key(name), _above_ids(self._stored[name]))
        if not (self._stored.folder / MANIFEST).exists():  # this may be a retry
            output.finish_version(self._stored.folder, manifest)
        for entry in self._entries:  # their files may be hard links into the version
            self._cache.forget(entry)
        if manifest["held"]:
            versions.hold(output, manifest, manifest["held"])
        elif output.current() != manifest["version"]:
            versions.publish(output, manifest["version"])
        self._group_ids.settle()
        self._cache.sweep(keep_other_kinds=True)
        versions.prune(output, self._config.publish.keep_versions)
        if manifest["held"]:
            raise versions.held_back(output, manifest["version"], manifest["held"])
