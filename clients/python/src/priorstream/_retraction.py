"""Gathers rows of many tasks into few Retract requests, and joins the replies."""

from collections.abc import Callable, Iterator

import numpy as np

from priorstream._bulk import MESSAGE_BYTES, task_column
from priorstream._columns import Ids
from priorstream._errors import error_for
from priorstream._rows import Table
from priorstream.v1 import service_pb2 as pb


class Retraction:
    """A request for each task, since each one makes the server learn its task again."""

    def __init__(
        self, model: str, tasks: Ids | None, table: Table, advance: Callable[[int], object]
    ) -> None:
        self._model = model
        self._table = table
        self._advance = advance
        (codes, ids), _ = task_column(tasks, table)
        by_task = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
        most = max(MESSAGE_BYTES // table.row_bytes(), 1)
        self._parts = [
            (task, rows[start : start + most])
            for task, rows in zip(ids, by_task, strict=False)
            for start in range(0, len(rows), most)
        ]
        self._answered = 0
        self._left: dict[str, int | None] = {}
        self._retracted = np.ones(table.count, dtype=bool)
        self._refusals: dict[str, pb.Reply] = {}

    def requests(self) -> Iterator[bytes]:
        for task, rows in self._parts:
            # Messages that are parsed end to end join their columns.
            joined = b"".join(self._table.serialise(row, row + 1) for row in rows.tolist())
            request = pb.Request(retract=pb.RetractRequest(model=self._model, task=task))
            request.retract.rows.ParseFromString(joined)
            request.retract.rows.count = len(rows)
            yield request.SerializeToString(deterministic=True)

    def receive(self, reply: pb.Reply) -> None:
        task, rows = self._parts[self._answered]
        self._answered += 1
        self._advance(len(rows))
        self._left[task] = rows_left(reply)
        if reply.code:
            self._refusals.setdefault(task, reply)
            self._retracted[rows] = False

    def result(self) -> dict[str, int | None]:
        if not self._refusals:
            return self._left
        task, reply = next(iter(self._refusals.items()))
        error = error_for(
            reply.code,
            f"{len(self._refusals)} of {len(self._left)} tasks were refused, first {task!r}: "
            f"{reply.message} ({self._retracted.sum()} of {self._table.count} rows were taken "
            "back: see this error's `retracted`)",
        )
        error.retracted = self._retracted
        raise error


def rows_left(reply: pb.Reply) -> int | None:
    return None if reply.duplicate else reply.retract.history
