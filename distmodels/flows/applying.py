"""`apply` as a flow: new documents through the published models, with one task a stage."""

from collections.abc import Mapping
from typing import Any

from prefect import flow

from distmodels.flows.artifacts import publish_lines
from distmodels.flows.parameters import SomeSettings, Url
from distmodels.flows.server import prefect_server
from distmodels.flows.stages import FlowProgress, run_as_task
from distmodels.pipeline.apply import Applied, apply
from distmodels.storage.location import Location, refuse_credentials


@flow(name="distmodels-apply", persist_result=False)
def apply_flow(out: Url, source: Url, dest: Url, settings: SomeSettings = None, version: str | None = None) -> Applied:
    """Run the files of a corpus that have not been seen yet through the published models.

    Args:
        out: The folder or URL that holds the versions.
        source: The new documents: a file, folder, glob or URL.
        dest: Where their vectors, topics and labels go.
        settings: Changes to the version's own `input` and `cluster` settings.
        version: By default, the current one.
    """
    target = Location.of(dest)
    applied = apply(
        Location.of(out), source, target, settings or {}, version, progress=FlowProgress(), runner=run_as_task
    )
    publish_lines("applied", target, f"Applied version {applied.version}", applied.lines())
    return applied


def apply_as_flow(
    out: str | Location, source: str, dest: str | Location, settings: Mapping[str, Any], version: str | None = None
) -> Applied:
    """Run the flow from this process, with no set-up. Raises what `pipeline.apply.apply` raises."""
    urls = [Location.of(given).url for given in (out, source, dest)]
    refuse_credentials(settings)
    with prefect_server():
        return apply_flow(urls[0], urls[1], urls[2], dict(settings), version)
