"""One socket to a server: pipelining, reconnecting and resending."""

import contextlib
import errno
import os
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError

from priorstream._errors import (
    DeadlineExceededError,
    InternalError,
    InvalidArgumentError,
    UnavailableError,
    error_for,
)
from priorstream._frames import frame, integer_field, take_messages
from priorstream._tls import SCHEME, Tls, shake_hands
from priorstream._waiting import Waiting
from priorstream.v1.service_pb2 import Reply, Request

# Requests that await their replies: enough to keep the server busy through a sync.
WINDOW_BYTES = 4 << 20
# Encoding this much at a time lets the server start while the rest is being encoded.
WRITE_BYTES = 256 << 10
# More than a record of TLS, so that a read leaves nothing that a wait would miss.
READ_BYTES = 64 << 10
ID = Request.ID_FIELD_NUMBER
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def parse_address(address: str) -> tuple[str, int | None]:
    """A host and its port, or the path of a Unix socket and None."""
    if address.startswith("unix:"):
        return address.removeprefix("unix:"), None
    host, _, port = address.removeprefix(SCHEME).rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InvalidArgumentError(
            f"the address {address!r} is neither HOST:PORT, tls://HOST:PORT nor unix:PATH"
        )
    return host.strip("[]"), int(port)


class Window:
    """The requests that have been sent, or are about to be, and are not yet answered."""

    def __init__(self, frames: Iterator[tuple[int, bytes]]) -> None:
        self._frames = frames
        self._pending: deque[tuple[int, bytes]] = deque()
        self._bytes = 0
        self.unsent = bytearray()

    def fill(self) -> bool:
        """Takes further requests while there is room. Returns whether any awaits a reply."""
        while self._bytes < WINDOW_BYTES and len(self.unsent) < WRITE_BYTES:
            if (entry := next(self._frames, None)) is None:
                break
            self._pending.append(entry)
            self._bytes += len(entry[1])
            self.unsent += entry[1]
        return bool(self._pending)

    def settle(self, reply: Reply) -> None:
        if not self._pending or reply.id != self._pending[0][0]:
            # The server's last word on a connection that it is closing has no request's id.
            raise error_for(reply.code or InternalError.code, reply.message or "a stray reply")
        self._bytes -= len(self._pending.popleft()[1])

    def rewind(self) -> None:
        self.unsent = bytearray().join(data for _, data in self._pending)


class Connection:
    """Not for concurrent use."""

    def __init__(
        self, address: str, token: str, timeout: float, waiting: Waiting, tls: Tls | None = None
    ) -> None:
        if not timeout > 0:
            raise InvalidArgumentError(f"timeout = {timeout} is not a positive number of seconds")
        self._address = address
        self._place = parse_address(address)
        if tls and self._place[1] is None:
            raise InvalidArgumentError(f"{address} is a Unix socket, which has no TLS")
        self._tls = tls or (Tls(None) if address.startswith(SCHEME) else None)
        self._secret = token
        self._token = Request(token=token).SerializeToString()
        self._timeout = timeout
        self._waiting = waiting
        self._peer: socket.socket | None = None
        self._received = bytearray()
        self._last_id = 0
        self._has_connected = False

    @property
    def timeout(self) -> float:
        return self._timeout

    def beside(self, address: str, timeout: float) -> "Connection":
        """One to another server, with the same token and TLS, and no longer a timeout."""
        timeout = min(timeout, self._timeout)
        return Connection(address, self._secret, timeout, self._waiting, self._tls)

    def close(self) -> None:
        if self._peer is not None:
            self._peer.close()
        self._peer = None
        self._received.clear()

    async def ask(self, request: bytes, patient: bool = False) -> Reply:
        replies: list[Reply] = []
        await self.exchange([request], replies.append, patient)
        return replies[0]

    async def exchange(
        self, requests: Iterable[bytes], on_reply: Callable[[Reply], None], patient: bool = False
    ) -> None:
        """Pipelines the serialised requests, and passes on their replies in order.

        After a lost connection the unanswered ones are sent again, so each must be safe to
        repeat. Fails after `timeout` without an answer; if `patient`, only without a connection.
        """
        window = Window(map(self._encode, requests))
        lost_at = None
        try:
            while window.fill():
                try:
                    if await self._transfer(window, on_reply, None if patient else self._timeout):
                        lost_at = None
                except OSError as cause:
                    lost_at = lost_at or time.monotonic()
                    await self._pause(cause, time.monotonic() - lost_at)
                    window.rewind()
        except BaseException:
            # Replies that are still on their way must not reach the next call.
            self.close()
            raise

    def _encode(self, request: bytes) -> tuple[int, bytes]:
        self._last_id += 1
        envelope = integer_field(ID, self._last_id) + self._token
        return self._last_id, frame(envelope + request)

    async def _pause(self, cause: OSError, lost_for: float) -> None:
        self.close()
        # A server that was never reached is most likely a wrong address: say so at once.
        if not self._has_connected or lost_for >= self._timeout:
            raise UnavailableError(f"{self._address} is unavailable: {cause}") from cause
        await self._waiting.sleep(min(max(lost_for, 0.01), 1, self._timeout - lost_for))

    async def _transfer(
        self, window: Window, on_reply: Callable[[Reply], None], seconds: float | None
    ) -> bool:
        """Writes and reads what the socket allows. Returns whether a request was answered."""
        peer = self._peer = self._peer or await self._connect()
        # If the server has closed, its reason is still to be read.
        with contextlib.suppress(*_WOULD_BLOCK, BrokenPipeError, ssl.SSLEOFError):
            while window.unsent:
                del window.unsent[: peer.send(window.unsent)]
        window.fill()
        if not await self._waiting.ready(peer, bool(window.unsent), seconds):
            raise DeadlineExceededError(f"{self._address} gave no answer in {seconds} s")
        try:
            data = peer.recv(READ_BYTES)
        except _WOULD_BLOCK:
            return False
        if not data:
            raise ConnectionError("the server closed the connection")
        self._received += data
        messages = take_messages(self._received)
        for message in messages:
            reply = self._decode(message)
            window.settle(reply)
            on_reply(reply)
        return bool(messages)

    def _decode(self, message: bytes) -> Reply:
        try:
            reply = Reply.FromString(message)
        except DecodeError as cause:
            raise InternalError(f"{self._address} is not a priorstream --listen address") from cause
        if reply.code == UnavailableError.code:
            raise ConnectionError(reply.message)
        return reply

    async def _connect(self) -> socket.socket:
        host, port = self._place
        if port is None:
            return await self._dial(socket.AF_UNIX, host)
        *others, last = await self._waiting.resolve(host, port)
        for family, *_, target in others:
            with contextlib.suppress(OSError):
                return await self._dial(family, target)
        return await self._dial(last[0], last[-1])

    async def _dial(self, family: int, target: Any) -> socket.socket:
        with contextlib.ExitStack() as on_failure:
            peer = on_failure.enter_context(socket.socket(family, socket.SOCK_STREAM))
            peer.setblocking(False)
            if family != socket.AF_UNIX:
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            code = peer.connect_ex(target)
            if code == errno.EINPROGRESS:
                ready = await self._waiting.ready(peer, True, self._timeout)
                code = (
                    peer.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                    if ready
                    else errno.ETIMEDOUT
                )
            if code:
                raise OSError(code, os.strerror(code))
            if self._tls:
                peer = secure = on_failure.enter_context(self._tls.wrap(peer, self._place[0]))
                await shake_hands(secure, self._address, self._waiting, self._timeout)
            on_failure.pop_all()
        self._has_connected = True
        return peer
