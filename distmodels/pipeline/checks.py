"""The stage before the report: say what has changed since the current version, and ask the gate."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from distmodels.config import GateSettings
from distmodels.pipeline import gate
from distmodels.pipeline.changes import write_changes
from distmodels.storage.output import Output
from distmodels.storage.tables import read_table


def compare_versions(output: Output, new: gate.Candidate, old: gate.Candidate, limits: GateSettings) -> dict[str, Any]:
    """The manifest's "changes", and if the gate is on, its reasons to hold the version and its scores."""
    models = new.manifest["models"]
    retrained = [name for name in models if models[name]["start"] != "carried" and name in old.manifest["models"]]
    with ThreadPoolExecutor(1) as pool:
        changes, findings = pool.submit(write_changes, new.models, old.models, retrained), {}
        if limits.enabled:
            sample = output.held_out_sample(old.models.folder.name)
            held, scores = gate.judge(new, old, read_table(sample) if sample.exists() else None, limits)
            findings = {"held": held, "gate": scores}
        return findings | {"changes": changes.result()}
