"""A Prefect server for the length of one command, when none is configured.

Prefect's own temporary server shares our terminal. Ctrl-C then kills it before the run can report its end, and it
prints tracebacks as it goes. This one is silent, asks for a password, and ends with the process that started it.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_UI_URL,
    get_current_settings,
    temporary_settings,
)

from distmodels.errors import DistmodelsError, UserError

_START_SECONDS = 600
_STOP_SECONDS = 15


@contextmanager
def _server_process(password: str) -> Iterator[str]:
    """Yields the URL of its API. Runs are kept in Prefect's usual database, for `prefect server start` to show."""
    with tempfile.TemporaryFile("w+") as log:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,
                env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_SERVER_UI_ENABLED": "false"},
            )
        try:
            try:
                # The socket is listening already, so this waits until the server answers or dies.
                httpx.get(f"{url}/health", timeout=_START_SECONDS, trust_env=False).raise_for_status()
            except httpx.HTTPError as error:
                log.seek(0)
                reason = " ".join(log.read().splitlines()[-3:]) or error
                raise DistmodelsError(
                    f"A temporary Prefect server did not start ({reason}). Set PREFECT_API_URL to a running one, "
                    "or PREFECT_HOME to an empty folder."
                ) from error
            try:
                yield url
            finally:
                _send_what_is_queued()
                with suppress(subprocess.TimeoutExpired):
                    server.communicate(timeout=_STOP_SECONDS)
        finally:
            server.kill()
            server.wait()


def _send_what_is_queued() -> None:
    """Prefect sends logs and task states in the background, and would try the rest at exit, with no server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=_STOP_SECONDS)
    EventsWorker.drain_all(timeout=_STOP_SECONDS)


def _require_reachable(url: str) -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        server = f"the Prefect server at {httpx.URL(url).copy_with(userinfo=b'')}"
        if failure := client.api_healthcheck():
            raise UserError(
                f"Cannot reach {server} ({failure}). Start it, or unset PREFECT_API_URL to use a temporary one."
            ) from failure
        try:
            client.api_version()  # the health check asks for no password
        except httpx.HTTPStatusError as error:
            if error.response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                raise UserError(
                    f"Access to {server} was refused. Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
                ) from error


@contextmanager
def prefect_server() -> Iterator[None]:
    """Flows that are called inside report to the configured server, or else to a temporary one on loopback."""
    if url := get_current_settings().api.url:
        _require_reachable(url)
        yield
        return
    password = f"distmodels:{secrets.token_hex()}"
    with (
        _server_process(password) as url,
        # With no address for an interface, the log offers no link to one.
        temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password, PREFECT_UI_URL: ""}),
    ):
        yield


def _serve(descriptor: int) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error"))

    def end_with_parent() -> None:
        sys.stdin.buffer.read()  # the parent holds the other end, so this returns however the parent ends
        server.should_exit = True
        threading.Event().wait(_STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])
    os._exit(0)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
