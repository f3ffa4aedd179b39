"""The two ways to wait: all that differs between the blocking and the asyncio client.

Everything else is written once, as coroutines. Under `Blocking` they never suspend.
"""

import asyncio
import contextlib
import selectors
import socket
import threading
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any, Protocol


class Waiting(Protocol):
    def turn(self) -> contextlib.AbstractAsyncContextManager[object]:
        """Excludes the client's other callers."""

    async def sleep(self, seconds: float) -> None: ...

    async def resolve(self, host: str, port: int) -> Sequence[tuple[Any, ...]]:
        """As socket.getaddrinfo."""

    async def ready(self, peer: socket.socket, write: bool, seconds: float | None) -> bool:
        """Whether `peer` became readable, or writable if `write`, within `seconds`."""


class Blocking:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        with self._lock:
            yield

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def resolve(self, host: str, port: int) -> Sequence[tuple[Any, ...]]:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)

    async def ready(self, peer: socket.socket, write: bool, seconds: float | None) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(peer, selectors.EVENT_READ | (selectors.EVENT_WRITE if write else 0))
            return bool(selector.select(seconds))


class Asyncio:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    def turn(self) -> contextlib.AbstractAsyncContextManager[object]:
        return self._lock

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def resolve(self, host: str, port: int) -> Sequence[tuple[Any, ...]]:
        return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)

    async def ready(self, peer: socket.socket, write: bool, seconds: float | None) -> bool:
        loop = asyncio.get_running_loop()
        # Not asyncio.wait_for: before Python 3.12 it drops a cancellation that meets the event.
        outcome: asyncio.Future[bool] = loop.create_future()

        def settle(is_ready: bool) -> None:
            if not outcome.done():
                outcome.set_result(is_ready)

        descriptor = peer.fileno()
        with contextlib.ExitStack() as cleanup:
            loop.add_reader(descriptor, settle, True)
            cleanup.callback(loop.remove_reader, descriptor)
            if write:
                loop.add_writer(descriptor, settle, True)
                cleanup.callback(loop.remove_writer, descriptor)
            if seconds is not None:
                cleanup.callback(loop.call_later(seconds, settle, False).cancel)
            return await outcome
