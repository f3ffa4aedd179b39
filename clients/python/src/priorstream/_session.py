"""Numbers a client's changes, so that each counts once however often it is sent."""

import contextlib
import hashlib
import itertools
import os
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from priorstream._connection import Connection
from priorstream._errors import FailedPreconditionError, error_for
from priorstream._frames import field_header, integer_field
from priorstream._redirects import Redirects
from priorstream._waiting import Waiting
from priorstream.v1.service_pb2 import Reply, Request, StatsRequest

BOOKMARK = Request.BOOKMARK_FIELD_NUMBER
SEQUENCE = Request.SEQUENCE_FIELD_NUMBER


def checked(reply: Reply) -> Reply:
    if reply.code:
        raise error_for(reply.code, reply.message)
    return reply


def _hash(requests: Iterable[bytes], count: int) -> bytes:
    digest = hashlib.sha256()
    for request in itertools.islice(requests, count):
        digest.update(request)
    return digest.digest()


class Session:
    """Callers take turns on one connection."""

    def __init__(self, connection: Connection, waiting: Waiting) -> None:
        self._connection = connection
        self._redirects = Redirects(connection, waiting)
        self._waiting = waiting
        self._start_afresh()

    async def close(self) -> None:
        async with self._turn():
            self._disconnect()

    async def call(self, request: Request, patient: bool = False) -> Reply:
        """For a request that is harmless to repeat."""
        async with self._turn():
            return await self._call(request, patient)

    async def create(self, model: str, request: Request) -> Reply:
        model = model or "default"
        async with self._turn():
            reply = await self._call(request)
            # The name may be a deleted model's, whose numbers went with it.
            if self._positions.get(model):
                self._positions[model] = None
            return reply

    async def change(self, model: str, request: Request, patient: bool = False) -> Reply:
        replies: list[Reply] = []
        await self.change_many(
            model, [request.SerializeToString()], replies.append, patient=patient
        )
        return checked(replies[0])

    async def change_many(
        self,
        model: str,
        requests: Iterable[bytes],
        on_reply: Callable[[Reply], None],
        producer: str | None = None,
        patient: bool = False,
        former: Iterable[bytes] = (),
    ) -> None:
        """Pipelines serialised changes to a model.

        A given `producer`'s are numbered from 1, and carry a hash of all so far. Those that the
        server has are checked against it, and answered as duplicates without being sent. `former`
        are the same requests in the bytes that release 0.1 hashed, so that its loads are known too.
        """
        model = model or "default"
        async with self._turn():
            requests = iter(requests)
            digest = hashlib.sha256()
            if producer:
                sequence, bookmark = await self._ask(model, producer)
                for request in itertools.islice(requests, sequence):
                    digest.update(request)
                    on_reply(Reply(duplicate=True))
                if sequence and digest.digest() != bookmark != _hash(former, sequence):
                    raise FailedPreconditionError(
                        f"the producer {producer!r} has sent other rows than these begin with, "
                        "so none was sent; give the new rows alone, under a new name"
                    )
            elif (position := self._positions.get(model, 0)) is not None:
                sequence = position
            else:
                sequence, _ = await self._ask(model, self._producer)
            refused = False

            def numbered() -> Iterator[bytes]:
                nonlocal sequence
                name = Request(producer=producer or self._producer).SerializeToString()
                for request in requests:
                    sequence += 1
                    envelope = name + integer_field(SEQUENCE, sequence)
                    if producer:
                        digest.update(request)
                        envelope += field_header(BOOKMARK, digest.digest_size) + digest.digest()
                    yield envelope + request

            def receive(reply: Reply) -> None:
                nonlocal refused
                refused = refused or reply.code != 0
                on_reply(reply)

            try:
                await self._connection.exchange(numbered(), receive, patient)
            except BaseException:
                # What was sent may yet be applied: its numbers can be neither reused nor skipped.
                self._start_afresh()
                raise
            if not producer:
                # Whether a refusal used up its number is for the server to say.
                self._positions[model] = None if refused else sequence

    def _disconnect(self) -> None:
        self._connection.close()
        self._redirects.close()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._producer = f"python-{uuid.uuid4().hex}"
        # The last number used with each model; None where only the server knows it.
        self._positions: dict[str, int | None] = {}

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._waiting.turn():
            if self._process != os.getpid():
                # A forked child shares neither its parent's socket nor its numbers.
                self._disconnect()
                self._start_afresh()
            yield

    async def _call(self, request: Request, patient: bool = False) -> Reply:
        return checked(await self._redirects.ask(request.SerializeToString(), patient))

    async def _ask(self, model: str, producer: str) -> tuple[int, bytes]:
        """The producer's last sequence number, and its bookmark."""
        reply = await self._call(Request(stats=StatsRequest(model=model)))
        for entry in reply.stats.models[0].producers:
            if entry.name == producer:
                return entry.sequence, entry.bookmark
        return 0, b""
