"""Takes the client's verbs to an engine in this process."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from priorstream._bulk import Bulk
from priorstream._session import Session, checked
from priorstream._verbs import AsyncClient
from priorstream._waiting import Blocking
from priorstream.v1.service_pb2 import Reply, Request

if TYPE_CHECKING:
    from priorstream import _native

# So many requests share a sync, and an interrupt waits for them.
BATCH_REQUESTS = 1024
BATCH_BYTES = 4 << 20


class _Calls:
    """Stands for a `Connection`. Nothing is lost on the way, so nothing is sent again."""

    def __init__(self, call: Callable[[list[bytes]], list[bytes]]) -> None:
        self._call = call

    def ask(self, request: Request) -> Reply:
        return Reply.FromString(self._call([request.SerializeToString()])[0])

    async def exchange(
        self, requests: Iterable[bytes], on_reply: Callable[[Reply], None], patient: bool = False
    ) -> None:
        requests = iter(requests)
        while True:
            batch, size = [], 0
            for request in itertools.islice(requests, BATCH_REQUESTS):
                batch.append(request)
                if (size := size + len(request)) >= BATCH_BYTES:
                    break
            if not batch:
                return
            for reply in self._call(batch):
                on_reply(Reply.FromString(reply))


class _Session(Session):
    """Only a named producer's changes are numbered, and callers do not take turns."""

    def __init__(self, calls: _Calls) -> None:
        self._calls = calls
        super().__init__(calls, Blocking())  # type: ignore[arg-type]

    async def change_many(
        self,
        model: str,
        requests: Iterable[bytes],
        on_reply: Callable[[Reply], None],
        producer: str | None = None,
        patient: bool = False,
        former: Iterable[bytes] = (),
    ) -> None:
        if producer:
            await super().change_many(model, requests, on_reply, producer, patient, former)
        else:
            await self._calls.exchange(requests, on_reply)

    def _turn(self) -> contextlib.nullcontext[None]:  # type: ignore[override]
        return contextlib.nullcontext()

    async def _call(self, request: Request, patient: bool = False) -> Reply:
        return checked(self._calls.ask(request))


class InProcess(AsyncClient):
    def __init__(self, handle: "_native.Handle") -> None:
        from priorstream import _native

        self._session = _Session(_Calls(functools.partial(_native.call, handle)))
        self._observe_many = functools.partial(_native.observe_many, handle)

    async def _load(self, model: str, bulk: Bulk, producer: str | None) -> None:
        if producer:
            # It is known again by the bytes of its requests.
            await super()._load(model, bulk, producer)
        else:
            bulk.hand_over(self._observe_many)
