"""The pass that gives every input row its output row. Training and `apply` both end with it."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from distmodels.cluster.graph import Call
from distmodels.cluster.session import Cluster
from distmodels.errors import DistmodelsError
from distmodels.matrices.documents import Documents
from distmodels.matrices.shards import Shard
from distmodels.models.base import DocumentModel
from distmodels.models.stored import StoredModels
from distmodels.storage.columns import ID, LABEL
from distmodels.storage.location import Location
from distmodels.storage.tables import SOURCES_KEY, VERSION_KEY, table_of, write_table


def documents_path(model: Any) -> str:
    """The folder of a document model's rows, in a version or a destination."""
    return f"{model.name}/{model.documents_path}".rstrip("/")


def _load_models(version: Location, names: Sequence[str]) -> dict[str, DocumentModel]:
    stored = StoredModels(version)
    return {name: model for name in names if isinstance(model := stored[name], DocumentModel)}


def _write_shard(shard: Shard, files: Mapping[str, str], loaded: Mapping[str, Any], root: Location) -> dict[str, int]:
    """Returns the number of documents in which each model knew no term."""
    models = [loaded[name] for name in files]
    documents = Documents(shard.tokens(for_training=False), models[0].analyzer, models[0].vocabulary)
    rows = shard.rows(for_training=False)
    sources = json.dumps(list(dict.fromkeys(name for piece in shard.pieces for name in piece.sources)))
    n_unknown = {}
    for model in models:
        columns = model.infer(documents)
        if any(isinstance(values, np.ndarray) and not np.isfinite(values).all() for values in columns.values()):
            raise DistmodelsError(f"{model.name} gave NaN or infinity for a document, so nothing was published.")
        carried = {
            f"input_{name}" if name in columns else name: rows[name]
            for name in rows.column_names
            if name not in (ID, LABEL)
        }
        table = table_of({ID: rows[ID], **columns, **carried})
        metadata = {VERSION_KEY: model.version, SOURCES_KEY: sources}
        write_table(root / documents_path(model) / files[model.name], table, metadata)
        if "n_tokens" in columns:
            n_unknown[model.name] = len(table) - len(pc.indices_nonzero(table["n_tokens"].combine_chunks()))
    return n_unknown


def write_files(
    cluster: Cluster, jobs: Sequence[tuple[Shard, Mapping[str, str]]], version: Location, root: Location
) -> dict[str, int]:
    """Each job is a shard, and by model the name of the file to write for it in root/MODEL/documents."""
    models = Call(_load_models, version, tuple({name for _, files in jobs for name in files}))
    n_unknown: Counter[str] = Counter()
    for result in cluster.compute([Call(_write_shard, shard, files, models, root) for shard, files in jobs]):
        n_unknown.update(result)
    return dict(n_unknown)


def write_documents(
    cluster: Cluster, shards: Sequence[Shard], version: Location, names: Sequence[str], root: Location
) -> dict[str, int]:
    """Write root/MODEL/documents/part-N.parquet for the named document models of a version."""
    jobs = [(shard, dict.fromkeys(names, f"part-{shard.number:05d}.parquet")) for shard in shards]
    return write_files(cluster, jobs, version, root)
