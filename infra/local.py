"""The compose stack as plain processes on loopback, with SQLite for PostgreSQL: python infra/local.py FOLDER"""

import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
import httpx

INFRA = Path(__file__).resolve().parent
HOST = "127.0.0.1"
POOL = "distmodels"
START_SECONDS = 600
STOP_SECONDS = 30


def write_settings(folder: Path, prefect_port: int, dask_port: int) -> dict[str, str]:
    """Certificates, a password, and the environment of every process. A shell gets it by `. FOLDER/env.sh`."""
    private = folder / "private"
    private.mkdir(mode=0o700, exist_ok=True)
    made = subprocess.run(["sh", INFRA / "make-certificates.sh", private], capture_output=True, text=True)
    if made.returncode:
        raise click.ClickException(f"Cannot make certificates, which takes OpenSSL 3: {made.stderr}")
    (private / "dask.yaml").write_text((INFRA / "dask.yaml").read_text().replace("/etc/distmodels/tls", str(private)))
    if not (private / "password").exists():
        (private / "password").write_text(f"admin:{secrets.token_hex(16)}")
    password = (private / "password").read_text()
    environment = {
        "PREFECT_HOME": str(private / "prefect"),
        "PREFECT_API_URL": f"http://{HOST}:{prefect_port}/api",
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        # Leases in memory are lost in a restart, and a run that was going would keep its deployment's slot for ever.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(private / "prefect-ui"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
        "DASK_CONFIG": str(private / "dask.yaml"),
        "DISTMODELS_SCHEDULER": f"tls://{HOST}:{dask_port}",
    }
    for name in ("corpus", "out", "incoming", "applied"):
        variable = f"DISTMODELS_{name.upper()}"
        given = os.environ.get(variable) or str(folder / name)
        environment[variable] = given if "://" in given else os.path.abspath(given)
    (folder / "env.sh").touch(0o600)
    (folder / "env.sh").write_text("".join(f"export {key}={shlex.quote(text)}\n" for key, text in environment.items()))
    return environment


class Stack:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self._folder, self._environment = folder, environment
        self._running: dict[str, subprocess.Popen] = {}
        (folder / "logs").mkdir(exist_ok=True)

    def _start(self, name: str, command: list[str]) -> subprocess.Popen:
        with (self._folder / f"logs/{name}.log").open("a") as log:
            # In a group of its own, so that Ctrl-C reaches only us and we choose the order of stopping.
            return subprocess.Popen(
                [sys.executable, "-P", "-m", *command],
                env=os.environ | self._environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def _failure(self, name: str) -> click.ClickException:
        return click.ClickException(f"{name} has failed. See {self._folder}/logs/{name}.log.")

    @contextmanager
    def service(self, name: str, command: str) -> Iterator[None]:
        process = self._running[name] = self._start(name, command.split())
        try:
            yield
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def run(self, name: str, command: list[str]) -> None:
        if self._start(name, command).wait():
            raise self._failure(name)

    def watch(self) -> None:
        time.sleep(0.5)
        for name, process in self._running.items():
            if process.poll() is not None:
                raise self._failure(name)

    def wait_for(self, path: str) -> None:
        """Until Prefect's API has something at this path."""
        user, _, password = self._environment["PREFECT_API_AUTH_STRING"].partition(":")
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(auth=(user, password), trust_env=False) as client:
            while time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get(self._environment["PREFECT_API_URL"] + path).is_success:
                        return
                self.watch()
        raise click.ClickException(f"Prefect was not ready in {START_SECONDS} seconds. See {self._folder}/logs.")


def free_port(context: click.Context, option: click.Parameter, port: int) -> int:
    try:
        with socket.create_server((HOST, port)) as listener:
            return listener.getsockname()[1]
    except OSError as error:
        raise click.BadParameter(f"{port} is taken. Give another, or 0 for any.") from error


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--prefect-port", default=4200, type=click.IntRange(0, 65535), callback=free_port)
@click.option("--dask-port", default=8786, type=click.IntRange(0, 65535), callback=free_port)
@click.option("--workers", default=2, type=click.IntRange(1), help="Dask workers, of one thread each.")
def main(folder: Path, prefect_port: int, dask_port: int, workers: int) -> None:
    """Start Prefect and Dask, deploy flows/prefect.yaml, and run until Ctrl-C. FOLDER holds the data and the logs."""
    for name in ("corpus", "incoming"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    environment = write_settings(folder, prefect_port, dask_port)
    stack, scheduler = Stack(folder, environment), environment["DISTMODELS_SCHEDULER"]
    loopback = f"--host {HOST} --no-dashboard --dashboard-address {HOST}:0"
    services = {
        "prefect-server": f"prefect server start --host {HOST} --port {prefect_port}",
        "dask-scheduler": f"dask scheduler --protocol tls --port {dask_port} {loopback}",
        **{f"dask-worker-{n}": f"dask worker {scheduler} --nthreads 1 {loopback}" for n in range(1, workers + 1)},
    }
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:  # it stops them in reverse, the server last
        for name, command in services.items():
            running.enter_context(stack.service(name, command))
        stack.wait_for("/health")
        worker = f"prefect worker start --pool {POOL} --type process --install-policy never"
        running.enter_context(stack.service("prefect-worker", worker))
        stack.wait_for(f"/work_pools/{POOL}")
        deployments = str(INFRA.parent / "flows/prefect.yaml")
        stack.run("deploy", ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", deployments])
        click.echo(
            f"Prefect  http://{HOST}:{prefect_port} (the password is in {folder}/private/password)\n"
            f"Dask     {scheduler}\n"
            f"Corpus   {environment['DISTMODELS_CORPUS']}\n"
            f"Ready. To train now: . {shlex.quote(str(folder / 'env.sh'))} && "
            "prefect deployment run distmodels-train/retrain --watch"
        )
        while True:
            stack.watch()


if __name__ == "__main__":
    main()
