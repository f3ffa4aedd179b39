"""The blocking client: the asyncio client's coroutines, with waits that never suspend."""

import functools
import os
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from typing_extensions import Self

from priorstream._verbs import DEFAULT_ADDRESS, DEFAULT_TIMEOUT, AsyncClient
from priorstream._waiting import Blocking

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Verbs(AsyncClient):
    _waiting = Blocking


def _blocking(
    verb: Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @functools.wraps(verb)
    def call(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            verb(self._verbs, *args, **kwargs).send(None)
        except StopIteration as end:
            return cast(Result, end.value)
        raise AssertionError("a blocking wait suspended")

    return call


class Client:
    """The blocking client. It connects at its first call. Threads may share it, and take turns.

    address: "HOST:PORT", "tls://HOST:PORT" or "unix:PATH".
    token: for a server that asks for one. The default is $PRIORSTREAM_TOKEN.
    timeout: seconds to wait for an answer, or for a lost server to come back.
    tls_ca: a PEM file of the authorities to trust, in place of the system's. It turns TLS on.

    A pickle holds the address, timeout and tls_ca, and never the token. A copy is the same client.
    """

    _verbs: AsyncClient

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        tls_ca: str | os.PathLike[str] | None = None,
    ) -> None:
        self._verbs = _Verbs(address, token=token, timeout=timeout, tls_ca=tls_ca)
        self._address, self._token, self._timeout = address, token, timeout
        self._tls_ca = tls_ca

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A subclass written against release 0.1 takes no tls_ca.
        tls: dict[str, Any] = {} if self._tls_ca is None else {"tls_ca": self._tls_ca}
        return functools.partial(type(self), timeout=self._timeout, **tls), (self._address,)

    def _beside(self, timeout: float) -> "Client":
        """One with a connection of its own, and no longer a timeout."""
        timeout = min(timeout, self._timeout)
        return Client(self._address, token=self._token, timeout=timeout, tls_ca=self._tls_ca)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)
    create_model = _blocking(AsyncClient.create_model)
    update_model = _blocking(AsyncClient.update_model)
    list_models = _blocking(AsyncClient.list_models)
    delete_model = _blocking(AsyncClient.delete_model)
    observe = _blocking(AsyncClient.observe)
    observe_many = _blocking(AsyncClient.observe_many)
    retract = _blocking(AsyncClient.retract)
    retract_many = _blocking(AsyncClient.retract_many)
    predict = _blocking(AsyncClient.predict)
    rank = _blocking(AsyncClient.rank)
    recommend = _blocking(AsyncClient.recommend)
    update_items = _blocking(AsyncClient.update_items)
    retire_items = _blocking(AsyncClient.retire_items)
    restore_items = _blocking(AsyncClient.restore_items)
    list_items = _blocking(AsyncClient.list_items)
    similar_items = _blocking(AsyncClient.similar_items)
    get_task = _blocking(AsyncClient.get_task)
    forget = _blocking(AsyncClient.forget)
    forget_task = _blocking(AsyncClient.forget_task)
    get_prior = _blocking(AsyncClient.get_prior)
    set_prior = _blocking(AsyncClient.set_prior)
    refit = _blocking(AsyncClient.refit)
    stats = _blocking(AsyncClient.stats)
    backup = _blocking(AsyncClient.backup)
