"""Asking a client for something without blocking, so that the caller decides how long to wait."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def in_background(client: Any, method: Callable[..., Any], *args: Any) -> Future:
    """Call one of the client's methods on its own event loop, where they return coroutines."""

    async def call() -> Any:
        return await method(*args)

    return asyncio.run_coroutine_threadsafe(call(), client.loop.asyncio_loop)
