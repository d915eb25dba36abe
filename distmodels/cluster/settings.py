"""Where the work runs. Nothing here changes a result."""

from pydantic import ByteSize, Field

from distmodels.settings import Settings


class ClusterSettings(Settings):
    scheduler: str | None = Field(
        None, min_length=1, description="Address of a running Dask scheduler. Default: a local cluster."
    )
    workers: int | None = Field(None, ge=1, description="Local workers. Default: one a core, as free memory allows.")
    memory_limit: ByteSize | None = Field(
        None, ge=100_000_000, description="Memory for each local worker, such as `2GB`. Implies `processes`."
    )
    processes: bool = Field(False, description="Run local workers as processes instead of threads.")
    connect_seconds: float = Field(10, gt=0, description="How long to try to reach the scheduler.")
    no_workers_seconds: float = Field(
        180, gt=0, description="How long to wait while the cluster has no worker, or does not answer."
    )
    checkpoint_seconds: float = Field(60, ge=0, description="The least time between training checkpoints.")

    @property
    def in_processes(self) -> bool:
        return self.processes or self.memory_limit is not None
