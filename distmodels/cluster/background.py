"""Asking a client for something without blocking, so that the caller decides how long to wait."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def in_background(client: Any, method: Callable[..., Any], *args: Any) -> Future:
    """Call one of the client's methods on its own event loop, where they return coroutines."""

    async def call() -> Any:
        return await method(*args)

    return asyncio.run_coroutine_threadsafe(call(), client.loop.asyncio_loop)


def in_daemon_thread(work: Callable[..., Any], *args: Any) -> Future:
    """For blocking calls that may never return. Python would wait for a pool's thread at exit."""
    outcome: Future = Future()

    def call() -> None:
        try:
            outcome.set_result(work(*args))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return outcome
