"""The stage before the report: say what has changed since the current version, and ask the gate."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from distmodels.cluster.session import Cluster
from distmodels.config import GateSettings
from distmodels.matrices.corpus import CorpusMatrices
from distmodels.pipeline import gate, sample
from distmodels.pipeline.changes import write_changes
from distmodels.storage.output import Output


def _compare(output: Output, new: gate.Candidate, old: gate.Candidate, limits: GateSettings) -> dict[str, Any]:
    """The manifest's "changes", and if the gate is on, its reasons to hold the version and its scores."""
    models = new.manifest["models"]
    retrained = [name for name in models if models[name]["start"] != "carried" and name in old.manifest["models"]]
    with ThreadPoolExecutor(1) as pool:
        changes, findings = pool.submit(write_changes, new.models, old.models, retrained), {}
        if limits.enabled:
            earlier = sample.stored(output, old.models.folder.name)
            held, scores = gate.judge(new, old, earlier.documents if earlier else None, limits)
            findings = {"held": held, "gate": scores}
        return findings | {"changes": changes.result()}


def check_version(
    cluster: Cluster,
    corpus: CorpusMatrices,
    output: Output,
    new: gate.Candidate,
    old: gate.Candidate | None,
    limits: GateSettings,
    sketch: Callable[[], list[int]],
) -> dict[str, Any]:
    """Findings for the manifest. Meanwhile the workers draw the sample on which the next version will be judged."""
    with ThreadPoolExecutor(1) as pool:
        comparing = pool.submit(_compare, output, new, old, limits) if old else None
        if any(gate.is_scored(new.models[name]) for name in new.manifest["models"]):
            documents = sample.held_out_sample(cluster, corpus, new.models.vocabulary)
            sample.store(output.held_out_sample(new.models.folder.name), documents, sketch())
    return comparing.result() if comparing else {}
