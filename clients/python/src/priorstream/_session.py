"""Numbers a client's changes, so that each counts once however often it is sent."""

import contextlib
import os
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from priorstream._connection import Connection
from priorstream._errors import error_for
from priorstream._frames import integer_field
from priorstream._waiting import Waiting
from priorstream.v1.service_pb2 import Reply, Request, StatsRequest

SEQUENCE = Request.SEQUENCE_FIELD_NUMBER


def checked(reply: Reply) -> Reply:
    if reply.code:
        raise error_for(reply.code, reply.message)
    return reply


class Session:
    """Callers take turns on one connection."""

    def __init__(self, connection: Connection, waiting: Waiting) -> None:
        self._connection = connection
        self._waiting = waiting
        self._start_afresh()

    async def close(self) -> None:
        async with self._turn():
            self._connection.close()

    async def call(self, request: Request, patient: bool = False) -> Reply:
        """For a request that is harmless to repeat."""
        async with self._turn():
            return await self._call(request, patient)

    async def create(self, model: str, request: Request) -> Reply:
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
    ) -> None:
        """Pipelines serialised changes to a model. A given `producer`'s are numbered from 1."""
        async with self._turn():
            sequence = 0 if producer else await self._position(model)
            refused = False

            def numbered() -> Iterator[bytes]:
                nonlocal sequence
                name = Request(producer=producer or self._producer).SerializeToString()
                for request in requests:
                    sequence += 1
                    yield name + integer_field(SEQUENCE, sequence) + request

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
                self._connection.close()
                self._start_afresh()
            yield

    async def _call(self, request: Request, patient: bool = False) -> Reply:
        replies: list[Reply] = []
        await self._connection.exchange([request.SerializeToString()], replies.append, patient)
        return checked(replies[0])

    async def _position(self, model: str) -> int:
        if (position := self._positions.get(model, 0)) is not None:
            return position
        reply = await self._call(Request(stats=StatsRequest(model=model)))
        producers = (producer for entry in reply.stats.models for producer in entry.producers)
        return next((entry.sequence for entry in producers if entry.name == self._producer), 0)
