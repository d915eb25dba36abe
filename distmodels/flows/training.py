"""Training as a flow: the same plan as `distmodels run`, with one task a stage."""

from prefect import flow, get_run_logger

from distmodels.config import Config
from distmodels.errors import HeldBackError
from distmodels.flows.artifacts import publish_version
from distmodels.flows.parameters import Url, WholeConfig
from distmodels.flows.server import prefect_server
from distmodels.flows.stages import FlowProgress, run_as_task
from distmodels.pipeline.train import Outcome, train
from distmodels.printable import plain
from distmodels.storage.location import Location, refuse_credentials
from distmodels.storage.output import Output


@flow(name="distmodels-train", persist_result=False)
def train_flow(corpus: Url, out: Url, config: WholeConfig = None) -> Outcome:
    """Train on a corpus and publish a version.

    Args:
        corpus: A file, folder, glob or URL that every Dask worker can read.
        out: The folder or URL that holds the versions.
        config: The settings. Those left out have their defaults.
    """
    location = Location.of(out)
    try:
        outcome = train(corpus, location, config or Config(), progress=FlowProgress(), runner=run_as_task)
    except HeldBackError as error:
        if error.version in Output(location).versions():  # an earlier night's may have been pruned
            publish_version(location, error.version, is_held=True)
        raise
    if outcome.is_new:
        publish_version(location, outcome.version)
        get_run_logger().info("Published version %s.", outcome.version)
    else:
        for reason in outcome.skipped:
            get_run_logger().warning("Skipped: %s", plain(reason))
        get_run_logger().info("Nothing has changed since version %s, which stays current.", outcome.version)
    return outcome


def run_as_flow(corpus: str, out: str, config: Config) -> Outcome:
    """Run the flow from this process, with no set-up. Raises what `pipeline.train.train` raises."""
    corpus, out = Location.of(corpus).url, Location.of(out).url
    refuse_credentials(config.model_dump())
    with prefect_server():
        return train_flow(corpus, out, config)
