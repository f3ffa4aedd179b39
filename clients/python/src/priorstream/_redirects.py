"""Takes a read to the worker of a Kafka group that holds its task."""

import time

from priorstream._connection import Connection
from priorstream._errors import DeadlineExceededError, UnavailableError
from priorstream._waiting import Waiting
from priorstream.v1.service_pb2 import Reply

# After this an owner is taken for gone, and the first server is asked again.
OWNER_SECONDS = 5.0


def is_redirect(reply: Reply) -> bool:
    return reply.HasField("owner") and bool(reply.owner.moving or reply.owner.address)


class Redirects:
    """Not for concurrent use."""

    def __init__(self, first: Connection, waiting: Waiting) -> None:
        self._first = first
        self._waiting = waiting
        self._owners: dict[str, Connection] = {}

    def close(self) -> None:
        while self._owners:
            self._owners.popitem()[1].close()

    async def ask(self, request: bytes, patient: bool) -> Reply:
        """The owner's reply or, once the timeout has passed, the last one that named it."""
        deadline = time.monotonic() + self._first.timeout
        pause = 0.01
        while True:
            reply = await self._first.ask(request, patient)
            if reply.owner.address:
                reply = await self._ask_owner(reply.owner.address, request) or reply
            if not is_redirect(reply) or time.monotonic() + pause >= deadline:
                return reply
            await self._waiting.sleep(pause)
            pause = min(2 * pause, 0.5)

    async def _ask_owner(self, address: str, request: bytes) -> Reply | None:
        if address not in self._owners:
            self._owners[address] = self._first.beside(address, OWNER_SECONDS)
        try:
            return await self._owners[address].ask(request)
        except (UnavailableError, DeadlineExceededError):
            self._owners.pop(address).close()
            return None
