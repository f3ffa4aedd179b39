"""Cuts rows of many tasks into requests, and joins the replies."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorstream._columns import Floats, Ids, identifiers
from priorstream._errors import Error, InvalidArgumentError, error_for
from priorstream._frames import field_header
from priorstream._results import Predictions, by_level, vector
from priorstream._rows import Table, require_same_index
from priorstream.v1 import service_pb2 as pb

# A longer run of one task's rows is cut, so that neither request nor reply nears a frame's limit.
MESSAGE_BYTES = 1 << 20
COLUMNS = ("mean", "sd", "log_density", "loss")
# Replies become arrays, and progress is shown, this many rows at a time.
JOIN_ROWS = 4096
# As many as one reply lists.
UNKNOWN_FEATURES = 32
OBSERVE = pb.Request.OBSERVE_FIELD_NUMBER
TASK = pb.ObserveRequest.TASK_FIELD_NUMBER
ROWS = pb.ObserveRequest.ROWS_FIELD_NUMBER
# The task of rows that are given none, as in `replay`.
ONLY_TASK = "all"


def task_column(tasks: Ids | None, table: Table) -> tuple[NDArray[Any], "pd.Index[Any] | None"]:
    """Each row's task, and the index that the pandas columns share."""
    if tasks is None:
        return np.full(table.count, ONLY_TASK), table.index
    ids = identifiers("tasks", tasks)
    if len(ids) != table.count:
        raise InvalidArgumentError(
            f"tasks has {len(ids)} entries for {table.count} rows; give each row's task"
        )
    table.require_no_feature("tasks", tasks)
    if not isinstance(tasks, pd.Series):
        return ids, table.index
    index = tasks.index if table.index is None else table.index
    require_same_index("tasks", tasks.index, "the rows", index)
    return ids, index


class Bulk:
    """A request for each run of consecutive rows of one task."""

    def __init__(
        self,
        model: str,
        tasks: Ids | None,
        table: Table,
        levels: Sequence[float],
        advance: Callable[[int], object],
    ) -> None:
        ids, self._index = task_column(tasks, table)
        self._shared = pb.ObserveRequest(model=model, quantiles=levels).SerializeToString()
        self._table = table
        self._levels = levels
        self._advance = advance

        positions = np.arange(len(ids))
        is_first = np.ones(len(ids), dtype=bool)
        is_first[1:] = ids[1:] != ids[:-1]
        in_run = positions - np.maximum.accumulate(positions * is_first)
        row_bytes = max(table.row_bytes(), 8 * (len(COLUMNS) + len(levels)))
        starts = np.flatnonzero(in_run % max(MESSAGE_BYTES // row_bytes, 1) == 0)
        self._tasks = [str(task).encode() for task in ids[starts].tolist()]
        self._bounds: list[int] = [*starts.tolist(), len(ids)]

        self._answered = 0
        self._refusals: list[tuple[int, pb.Reply]] = []
        self._recent: list[bytes] = []
        self._joined_rows = 0
        self._unknown: list[str] = []
        self._parts: dict[str, list[Floats]] = {column: [] for column in (*COLUMNS, "quantiles")}

    def requests(self, library_order: bool = False) -> Iterator[bytes]:
        """Ends early once a request is refused."""
        for task, start, stop in zip(self._tasks, self._bounds, self._bounds[1:], strict=False):
            if self._refusals:
                return
            rows = self._table.serialise(start, stop, library_order)
            head = (
                self._shared + field_header(TASK, len(task)) + task + field_header(ROWS, len(rows))
            )
            yield field_header(OBSERVE, len(head) + len(rows)) + head + rows

    def receive(self, reply: pb.Reply) -> None:
        if reply.code:
            self._refusals.append((self._answered, reply))
        elif reply.duplicate:
            rows = len(self._rows(self._answered))
            lost = {column: [np.nan] * rows for column in COLUMNS}
            predictions = pb.Predictions(**lost, quantiles=[np.nan] * rows * len(self._levels))
            self._recent.append(pb.ObserveReply(predictions=predictions).SerializeToString())
        else:
            self._recent.append(reply.observe.SerializeToString())
        self._answered += 1
        if self._bounds[self._answered] - self._joined_rows >= JOIN_ROWS:
            self._join()

    def _join(self) -> None:
        """Parsing messages end to end joins their arrays."""
        message = pb.ObserveReply.FromString(b"".join(self._recent))
        self._recent.clear()
        for column, parts in self._parts.items():
            parts.append(vector(getattr(message.predictions, column)))
        self._unknown = sorted({*self._unknown, *message.unknown_features})[:UNKNOWN_FEATURES]
        self._advance(self._bounds[self._answered] - self._joined_rows)
        self._joined_rows = self._bounds[self._answered]

    def result(self) -> Predictions:
        if self._refusals:
            raise self._failure()
        self._join()
        columns = {column: np.concatenate(parts) for column, parts in self._parts.items()}
        quantiles = by_level(columns.pop("quantiles"), self._levels)
        return Predictions(
            **columns, quantiles=quantiles, index=self._index, unknown_features=self._unknown
        )

    def _failure(self) -> Error:
        learned = np.arange(self._table.count) < self._bounds[self._answered]
        for request, _ in self._refusals:
            learned[self._rows(request)] = False
        request, reply = self._refusals[0]
        rows, task = self._rows(request), self._tasks[request].decode()
        error = error_for(
            reply.code,
            f"rows {rows[0]} to {rows[-1]}, of task {task!r}: {reply.message} "
            f"({learned.sum()} of {len(learned)} rows were learned: see this error's `learned`)",
        )
        error.learned = learned
        return error

    def _rows(self, request: int) -> range:
        return range(self._bounds[request], self._bounds[request + 1])
