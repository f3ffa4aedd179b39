"""The verbs, as coroutines. `Client` runs these same ones to their end."""

import inspect
import os
import warnings
from collections.abc import Sequence
from typing import ClassVar, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm
from typing_extensions import Self, Unpack

from priorstream._bulk import Bulk
from priorstream._columns import Id, Ids, Times, identifier
from priorstream._connection import Connection
from priorstream._item_verbs import ItemVerbs, Policy
from priorstream._named import Named, optional_message
from priorstream._options import Changes, Options, enum_value, write_changes, write_options
from priorstream._priors import HyperPosterior, PriorLike, read_hyper_posterior, write_prior
from priorstream._results import (
    ForgetResult,
    ObserveResult,
    Predictions,
    PredictResult,
    Ranking,
    Task,
    read_observe,
    read_parts,
    read_predict,
    read_predictions,
    read_task,
    vector,
)
from priorstream._retraction import Retraction, rows_left
from priorstream._rows import Features, Rows, Table
from priorstream._session import Session
from priorstream._tls import Tls
from priorstream._waiting import Asyncio, Waiting
from priorstream.v1 import service_pb2 as pb
from priorstream.v1.model_pb2 import ModelOptions

DEFAULT_ADDRESS = "127.0.0.1:7400"
DEFAULT_TIMEOUT = 30.0
PROGRESS_DELAY = 1.0


class AsyncClient(ItemVerbs):
    """The client for asyncio. It connects at its first call, and its callers take turns.

    address: "HOST:PORT", "tls://HOST:PORT" or "unix:PATH".
    token: for a server that asks for one. The default is $PRIORSTREAM_TOKEN.
    timeout: seconds to wait for an answer, or for a lost server to come back.
    tls_ca: a PEM file of the authorities to trust, in place of the system's. It turns TLS on.
    """

    _waiting: ClassVar[type[Waiting]] = Asyncio

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        tls_ca: str | os.PathLike[str] | None = None,
    ) -> None:
        token = os.environ.get("PRIORSTREAM_TOKEN", "") if token is None else token
        waiting = self._waiting()
        tls = None if tls_ca is None else Tls(os.fspath(tls_ca))
        self._session = Session(Connection(address, token, timeout, waiting, tls), waiting)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connection once the calls under way have ended. A later call opens another."""
        await self._session.close()

    async def create_model(
        self, model: str = "default", **options: Unpack[Options]
    ) -> ModelOptions:
        """Creates the model, unless it exists with these options. Returns them, resolved."""
        request = pb.CreateModelRequest(model=model, options=write_options(options))
        reply = await self._session.create(model, pb.Request(create_model=request))
        return reply.create_model.options

    async def update_model(
        self, model: str = "default", **changes: Unpack[Changes]
    ) -> ModelOptions:
        """Changes options from the next row on, and returns them all. `None` turns one off."""
        request = pb.Request(update_model=write_changes(model, changes))
        reply = await self._session.change(model, request)
        if reply.duplicate:
            return (await self.list_models())[model or "default"]
        return reply.update_model.options

    async def delete_model(self, model: str) -> None:
        await self._session.change(
            model, pb.Request(delete_model=pb.DeleteModelRequest(model=model))
        )

    async def observe(
        self,
        task: Id,
        x: Features | None = None,
        y: ArrayLike | None = None,
        *,
        model: str = "default",
        weights: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        items: Ids | None = None,
        times: Times | None = None,
        losses: ArrayLike | None = None,
        attributes: Named | None = None,
        quantiles: Sequence[float] = (),
        posterior: bool = False,
        queries: Rows | None = None,
    ) -> ObserveResult:
        """Learns a task's rows, and returns each one's prediction from before it was learned.

        `Rows` describes the columns. `queries` are predicted after the rows are learned.
        """
        request = pb.ObserveRequest(
            model=model,
            task=identifier("task", task),
            attributes=optional_message("attributes", attributes),
            quantiles=quantiles,
            want_posterior=posterior,
        )
        table = await self._table(model, Rows(x, y, weights, offsets, items, times, losses))
        table.write(request.rows)
        asked = None if queries is None else await self._table(model, queries)
        if asked is not None:
            asked.write(request.queries)
        reply = await self._session.change(model, pb.Request(observe=request))
        result = reply.observe
        queried = None
        if asked is not None:
            unknown = result.unknown_features
            queried = read_predictions(result.queries, quantiles, asked.index, unknown)
        return read_observe(result, quantiles, table.index, queried, reply.duplicate)

    async def observe_many(
        self,
        tasks: Ids | None,
        x: Features | None = None,
        y: ArrayLike | None = None,
        *,
        model: str = "default",
        weights: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        items: Ids | None = None,
        times: Times | None = None,
        losses: ArrayLike | None = None,
        quantiles: Sequence[float] = (),
        producer: str | None = None,
        progress: bool = True,
    ) -> Predictions:
        """As `observe`, pipelined, for rows of many tasks: `tasks` has each row's.

        With None for `tasks`, as in a log of shared columns, all rows are the task "all".

        With a `producer` name, the same call again learns only what is not yet learned. Rows that
        were learned already, or whose reply was lost, are predicted as NaN. The progress bar shows
        after a second.
        """
        table = await self._table(model, Rows(x, y, weights, offsets, items, times, losses))
        with _progress_bar(table, progress) as bar:
            bulk = Bulk(model, tasks, table, quantiles, bar.update)
            await self._load(model, bulk, producer)
            return bulk.result()

    async def _load(self, model: str, bulk: Bulk, producer: str | None) -> None:
        await self._session.change_many(
            model, bulk.requests(), bulk.receive, producer, former=bulk.requests(library_order=True)
        )

    async def retract(
        self,
        task: Id,
        x: Features | None = None,
        y: ArrayLike | None = None,
        *,
        model: str = "default",
        weights: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        items: Ids | None = None,
        times: Times | None = None,
    ) -> int | None:
        """Takes back rows that the task has learned, given as they were to `observe`.

        Returns the rows that it has left, or None if the reply was lost. If a row was never
        learned, or is older than the task's trail, it raises `NotFoundError` and takes none back.
        """
        request = pb.RetractRequest(model=model, task=identifier("task", task))
        (await self._table(model, Rows(x, y, weights, offsets, items, times))).write(request.rows)
        return rows_left(await self._session.change(model, pb.Request(retract=request)))

    async def retract_many(
        self,
        tasks: Ids | None,
        x: Features | None = None,
        y: ArrayLike | None = None,
        *,
        model: str = "default",
        weights: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        items: Ids | None = None,
        times: Times | None = None,
        producer: str | None = None,
        progress: bool = True,
    ) -> dict[str, int | None]:
        """As `retract`, for rows of many tasks. Returns the rows that each has left.

        A task that is refused stops no other. The error comes at the end, and its `retracted` says
        which rows were taken back. With a `producer` name, the same call again sends only what the
        server has not had.
        """
        table = await self._table(model, Rows(x, y, weights, offsets, items, times))
        with _progress_bar(table, progress) as bar:
            retraction = Retraction(model, tasks, table, bar.update)
            await self._session.change_many(
                model, retraction.requests(), retraction.receive, producer
            )
            return retraction.result()

    async def predict(
        self,
        task: Id | None,
        x: Features | None = None,
        y: ArrayLike | None = None,
        *,
        model: str = "default",
        offsets: ArrayLike | None = None,
        items: Ids | None = None,
        times: Times | None = None,
        losses: ArrayLike | None = None,
        attributes: Named | None = None,
        quantiles: Sequence[float] = (),
        posterior: bool = False,
        context: Rows | None = None,
        parts: bool = False,
    ) -> PredictResult:
        """Predicts rows of a task, which may be unknown or None, and changes nothing.

        Labels are scored and not learned. `context` rows count for this call only. `parts` asks
        why each mean is what it is.
        """
        request = pb.PredictRequest(
            model=model,
            task=None if task is None else identifier("task", task),
            attributes=optional_message("attributes", attributes),
            quantiles=quantiles,
            want_posterior=posterior,
            want_parts=parts,
        )
        rows = Rows(x, y, None, offsets, items, times, losses)
        if all(column is None for column in vars(rows).values()):
            # A model without features still has one thing to predict.
            rows = Rows(offsets=0.0)
        table = await self._table(model, rows)
        table.write(request.rows)
        if context is not None:
            (await self._table(model, context)).write(request.context)
        result = (await self._session.call(pb.Request(predict=request))).predict
        return read_predict(
            result, quantiles, table.index, read_parts(result.parts) if parts else None
        )

    async def rank(
        self,
        task: Id | None,
        x: Features | None = None,
        *,
        model: str = "default",
        offsets: ArrayLike | None = None,
        items: Ids | None = None,
        times: Times | None = None,
        attributes: Named | None = None,
        context: Rows | None = None,
        k: int = 0,
        policy: Policy = "mean",
        level: float | None = None,
        seed: int = 0,
        fresh: bool = False,
        exploration: float = 0.0,
        propensities: bool = False,
    ) -> Ranking:
        """The best `k` of the candidate rows, or all of them in order if `k` is 0.

        `exploration` is the probability that a slot takes any candidate that is left, in place of
        the best. That and Thompson sampling repeat their draw for one `seed` until the task learns
        a row. To explore, pass `fresh=True`: each call then draws anew, and returns its seed.
        """
        request = pb.RankRequest(
            model=model,
            task=None if task is None else identifier("task", task),
            attributes=optional_message("attributes", attributes),
            k=k,
            policy=enum_value("policy", policy, pb.RankRequest.Policy),
            level=level,
            seed=seed,
            fresh=fresh,
            exploration=exploration,
            want_propensities=propensities,
        )
        table = await self._table(model, Rows(x, offsets=offsets, items=items, times=times))
        table.write(request.candidates)
        if context is not None:
            (await self._table(model, context)).write(request.context)
        result = (await self._session.call(pb.Request(rank=request))).rank
        if result.warning:
            _warn_caller(result.warning)
        return Ranking(
            np.array(result.indices, dtype=np.int64),
            vector(result.scores),
            vector(result.propensities),
            result.prior_version,
            table.index,
            unknown_features=list(result.unknown_features),
            slot_propensities=vector(result.slot_propensities),
            seed=result.seed,
        )

    async def get_task(self, task: Id, *, model: str = "default") -> Task:
        request = pb.GetTaskRequest(model=model, task=identifier("task", task))
        return read_task((await self._session.call(pb.Request(get_task=request))).get_task)

    async def forget_task(self, task: Id, *, model: str = "default", purge: bool = False) -> bool:
        """Returns False if there was no such task. `purge` also rewrites the data directory."""
        return (await self.forget(task, model=model, purge=purge)).forgotten

    async def forget(
        self, task: Id, *, model: str = "default", purge: bool = False
    ) -> ForgetResult:
        """As `forget_task`, and also tells how much of the task stays in the items' effects."""
        request = pb.ForgetTaskRequest(model=model, task=identifier("task", task), purge=purge)
        reply = await self._session.change(model, pb.Request(forget_task=request), patient=purge)
        if reply.duplicate:
            return ForgetResult(forgotten=True, rows_left_in_items=None)
        return ForgetResult(reply.forget_task.forgotten, reply.forget_task.rows_left_in_items)

    async def get_prior(self, *, model: str = "default") -> HyperPosterior:
        reply = await self._session.call(pb.Request(get_prior=pb.GetPriorRequest(model=model)))
        return read_hyper_posterior(reply.get_prior)

    async def set_prior(
        self,
        prior: PriorLike | None = None,
        *,
        model: str = "default",
        mode: Literal["start", "freeze", "add"] = "start",
    ) -> None:
        """Uses `prior` until a learned one is better, freezes it, or adds it to a finite family.

        Without a prior, "freeze" keeps the current one and "start" ends a freeze.
        """
        request = pb.SetPriorRequest(
            model=model,
            prior=None if prior is None else write_prior(prior),
            mode=enum_value("mode", mode, pb.SetPriorRequest.Mode),
        )
        await self._session.change(model, pb.Request(set_prior=request), patient=mode == "add")

    async def refit(self, *, model: str = "default") -> pb.RefitReply:
        """Fits the prior again from all caches, however long that takes."""
        request = pb.Request(refit=pb.RefitRequest(model=model))
        return (await self._session.change(model, request, patient=True)).refit

    async def stats(self, *, model: str | None = None) -> pb.StatsReply:
        """Of one model or, by default, of all."""
        return (await self._session.call(pb.Request(stats=pb.StatsRequest(model=model)))).stats

    async def backup(self, directory: str | os.PathLike[str]) -> int:
        """Copies the state into a new directory in the server's --backup-dir. Returns its bytes."""
        request = pb.Request(backup=pb.BackupRequest(directory=os.fspath(directory)))
        return (await self._session.call(request, patient=True)).backup.bytes


def _progress_bar(table: Table, shown: bool) -> "tqdm[NoReturn]":
    return tqdm(
        total=table.count, unit="row", unit_scale=True, delay=PROGRESS_DELAY, disable=not shown
    )


def _warn_caller(message: str) -> None:
    """Names the caller's line, which is further up for the blocking client."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
