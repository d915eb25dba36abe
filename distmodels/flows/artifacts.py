"""What a flow run leaves in Prefect's interface. Artifacts name terms, and never quote a document."""

import re
import string
from collections.abc import Iterable
from typing import Any

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from distmodels.models.stored import StoredModels
from distmodels.printable import plain
from distmodels.report.summary import change_lines, summary_lines
from distmodels.storage.cache import digest
from distmodels.storage.location import Location
from distmodels.storage.output import Output
from distmodels.storage.tables import read_table

_MAX_TOPICS = 300
_TERMS_A_TOPIC = 10


def verbatim(lines: Iterable[str]) -> str:
    """Markdown that shows the lines as they are: a code block whose fence none of them can close."""
    text = "\n".join(map(plain, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def as_cell(value: Any) -> Any:
    """A table's cells are read as Markdown too, and a metric may be named after a label."""
    return re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", plain(value)) if isinstance(value, str) else value


def _key(kind: str, folder: Location) -> str:
    """Prefect lists the artifacts of one key as a history, so each output folder has keys of its own."""
    name = "-".join(re.findall("[a-z0-9]+", folder.name.lower()))[:40]
    return "-".join(filter(None, (name, kind, digest(folder.url)[:6])))


def publish_lines(kind: str, folder: Location, title: str, lines: Iterable[str]) -> None:
    create_markdown_artifact(f"## {title}\n\n{verbatim(lines)}", _key(kind, folder), title)


def _topic_lines(topics: Location) -> list[str]:
    rows = read_table(topics).sort_by([("share", "descending")]).slice(0, _MAX_TOPICS).to_pylist()
    return [f"{row['topic_id']:>4} {row['share']:6.1%}  {', '.join(row['top_terms'][:_TERMS_A_TOPIC])}" for row in rows]


def publish_version(out: Location, version: str, is_held: bool = False) -> None:
    """The summary, the metrics, the topics and what changed."""
    output = Output(out)
    manifest, folder = output.manifest(version), output.folder(version)
    title = f"Version {version}{', held back' if is_held else ''}"
    publish_lines("summary", out, title, summary_lines(manifest, StoredModels(folder)))
    metrics = [
        {"model": model, "metric": as_cell(name), "value": as_cell(value)}
        for model, measured in manifest["metrics"].items()
        for name, value in measured.items()
    ]
    create_table_artifact(metrics, _key("metrics", out), f"Metrics of version {version}")
    if "lda" in manifest["models"]:
        publish_lines("topics", out, f"Topics of version {version}", _topic_lines(folder / "lda/topics.parquet"))
    if changes := change_lines(manifest):
        publish_lines("changes", out, f"What changed in version {version}", changes)
