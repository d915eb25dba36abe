"""What differs from the previous version: in full under changes/, and in brief for the manifest."""

from typing import Any

import numpy as np
import pyarrow as pa

from distmodels.linalg.alignment import rotation_onto, unit_rows
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.base import WordModel
from distmodels.models.stored import StoredModels
from distmodels.storage.tables import VERSION_KEY, write_table

_N_EXAMPLES = 20
_N_COMPARED = 10_000  # rarer words move by chance
_WORDS = pa.schema({"model": pa.string(), "term_id": pa.int32(), "term": pa.string(), "moved": pa.float32()})
_GROUPS = pa.schema(
    {
        "model": pa.string(),
        "id": pa.int32(),
        "status": pa.string(),
        "share": pa.float64(),
        "previous_share": pa.float64(),
        "top_terms": pa.list_(pa.string()),
    }
)


def _only_in(vocabulary: Vocabulary, other: Vocabulary, status: str) -> pa.Table:
    table = vocabulary.table.select(["term_id", "term", "count"]).filter(~np.isin(vocabulary.term_ids, other.term_ids))
    return table.append_column("status", pa.repeat(status, len(table)))


def _moved(new: WordModel, old: Any) -> pa.Table:
    """1 - cosine for the commonest shared terms, furthest first, once the spaces face the same way."""
    commonest = new.vocabulary.take(new.state["positions"][:_N_COMPARED])
    here, there = commonest.shared_with(old.own_vocabulary)
    now, before = unit_rows(new.vectors[here]), unit_rows(old.vectors[there])
    cosines = np.einsum("ij,ij->i", now @ rotation_onto(new.vectors, old.vectors, here, there), before)
    moved = np.where(now.any(axis=1) | before.any(axis=1), 1 - cosines, 0).clip(0, 2)
    order = np.argsort(-moved, kind="stable")
    terms = commonest.table.take(here[order])
    return pa.table([pa.repeat(new.name, len(order)), terms["term_id"], terms["term"], moved[order]], schema=_WORDS)


def _groups(model: Any) -> dict[int, dict[str, Any]]:
    if model.name == "lda":
        return {topic["topic_id"]: topic for topic in model.topics(8)}
    return {cluster["cluster_id"]: cluster for cluster in model.clusters(8)}


def _group_rows(new: Any, old: Any, names_old_terms: bool) -> list[dict[str, Any]]:
    now, before = _groups(new), _groups(old)
    return [
        {
            "id": number,
            "status": "new" if number not in before else "kept" if number in now else "retired",
            "share": now[number]["share"] if number in now else 0.0,
            "previous_share": before[number]["share"] if number in before else 0.0,
            "top_terms": (before | now)[number]["top_terms"] if number in now or names_old_terms else [],
        }
        for number in sorted(now | before)
    ]


def redaction_of(models: StoredModels) -> list[Any]:
    analyzer = models.analyzer
    return [analyzer.settings.redact, analyzer.settings.redact_patterns, analyzer.secrets_fingerprint]


def write_changes(new: StoredModels, old: StoredModels, names: list[str]) -> dict[str, Any]:
    """`names` are the models that both versions have, and that were trained again."""
    # What is redacted now must not come back as a lost term.
    names_old_terms = redaction_of(new) == redaction_of(old)
    gained, lost = _only_in(new.vocabulary, old.vocabulary, "new"), _only_in(old.vocabulary, new.vocabulary, "lost")
    n_lost, lost = len(lost), lost if names_old_terms else lost.slice(0, 0)
    moved, groups = {}, {}
    for name in names:
        model, earlier = new[name], old[name]
        if "ids" in model.state:
            groups[name] = _group_rows(model, earlier, names_old_terms)
        elif isinstance(model, WordModel) and model.vectors.shape[1] == earlier.state["vectors"].shape[1]:
            moved[name] = _moved(model, earlier)
    tables = {
        "terms": pa.concat_tables([gained, lost]),
        "words": pa.concat_tables([_WORDS.empty_table(), *moved.values()]),
        "groups": pa.Table.from_pylist([row | {"model": name} for name in groups for row in groups[name]], _GROUPS),
    }
    for name, table in tables.items():
        write_table(new.folder / f"changes/{name}.parquet", table, {VERSION_KEY: new.folder.name})
    return {
        "since": old.folder.name,
        "new_terms": {"count": len(gained), "examples": gained["term"][:_N_EXAMPLES].to_pylist()},
        "lost_terms": {"count": n_lost, "examples": lost["term"][:_N_EXAMPLES].to_pylist()},
        "moved_words": {
            name: table.select(["term", "moved"]).slice(0, _N_EXAMPLES).to_pylist() for name, table in moved.items()
        },
        "groups": groups,
    }
