import os
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client
from hypothesis import HealthCheck, settings

from distmodels.cluster.local import local_cluster
from distmodels.cluster.session import Cluster
from distmodels.cluster.settings import ClusterSettings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora, which are not part of the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def judge(data):
    """The independent scorer that lies beside the corpora."""
    sys.path.append(str(SHARED / "tools"))
    import judge

    return judge


@pytest.fixture(scope="session")
def process_client():
    """A client of two real worker processes."""
    with (
        local_cluster(ClusterSettings(workers=2, processes=True)) as local,
        Client(local.scheduler_address, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.fixture(scope="module")
def cluster():
    with Cluster(ClusterSettings(workers=2)) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def command():
    """Runs `distmodels` as its own process."""

    def run(*args, **options):
        line = [sys.executable, "-m", "distmodels", *map(os.fspath, args)]
        return subprocess.run(line, capture_output=True, text=True, timeout=500, **options)

    return run
