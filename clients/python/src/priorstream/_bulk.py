"""Cuts rows of many tasks into requests, and joins the replies."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pandas as pd

from priorstream._columns import Floats, Ids
from priorstream._errors import Error, InvalidArgumentError, error_for
from priorstream._frames import field_header
from priorstream._results import Predictions, by_level, vector
from priorstream._rows import Table, require_same_index
from priorstream._texts import Texts, id_texts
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


def task_column(tasks: Ids | None, table: Table) -> tuple[Texts, "pd.Index[Any] | None"]:
    """Each row's task, and the index that the pandas columns share."""
    if tasks is None:
        return Texts(np.zeros(table.count, np.int64), [ONLY_TASK]), table.index
    ids = id_texts("tasks", tasks)
    if len(ids.codes) != table.count:
        raise InvalidArgumentError(
            f"tasks has {len(ids.codes)} entries for {table.count} rows; give each row's task"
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
        self._tasks, self._index = task_column(tasks, table)
        self._shared = pb.ObserveRequest(model=model, quantiles=levels).SerializeToString()
        self._table = table
        self._levels = levels
        self._advance = advance

        ids = self._tasks.codes
        is_bound = np.ones(len(ids) + 1, dtype=bool)
        is_bound[1:-1] = ids[1:] != ids[:-1]
        bounds = np.flatnonzero(is_bound)
        row_bytes = max(table.row_bytes(), 8 * (len(COLUMNS) + len(levels)))
        most = max(MESSAGE_BYTES // row_bytes, 1)
        for run in np.flatnonzero(np.diff(bounds) > most):
            is_bound[bounds[run] : bounds[run + 1] : most] = True
        # Where each request's rows start, and then their number.
        self._bounds = np.flatnonzero(is_bound)

        self._answered = 0
        self._refusals: list[tuple[int, pb.Reply]] = []
        self._recent: list[bytes] = []
        self._joined_rows = 0
        self._next_join = self._first_after(JOIN_ROWS)
        self._unknown: list[str] = []
        self._parts: dict[str, list[Floats]] = {column: [] for column in (*COLUMNS, "quantiles")}

    def requests(self, library_order: bool = False) -> Iterator[bytes]:
        """Ends early once a request is refused."""
        names = [text.encode() for text in self._tasks.texts]
        tasks = map(names.__getitem__, self._tasks.codes[self._bounds[:-1]].tolist())
        for task, (start, stop) in zip(tasks, pairwise(self._bounds.tolist()), strict=True):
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
        if self._answered >= self._next_join:
            self._join()

    def hand_over(self, observe_many: Callable[..., Any]) -> None:
        """In place of requests and replies, has `_native.observe_many` read the columns."""
        count = self._table.count
        outputs = {column: np.empty(count) for column in COLUMNS}
        outputs["quantiles"] = np.empty(count * len(self._levels))
        filled, refusals, self._unknown = observe_many(
            self._shared,
            self._table.columns(),
            self._tasks,
            self._bounds,
            list(outputs.values()),
            self._note_answered,
        )
        for column in compress(outputs, filled):
            self._parts[column].append(outputs[column])
        self._refusals = [(run, pb.Reply(code=code, message=why)) for run, code, why in refusals]

    def _first_after(self, rows: int) -> int:
        """The first request that starts at or after that row."""
        return int(np.searchsorted(self._bounds, rows))

    def _note_answered(self, requests: int) -> None:
        self._answered, rows = requests, int(self._bounds[requests])
        self._advance(rows - self._joined_rows)
        self._joined_rows = rows
        self._next_join = self._first_after(rows + JOIN_ROWS)

    def _join(self) -> None:
        """Parsing messages end to end joins their arrays."""
        message = pb.ObserveReply.FromString(b"".join(self._recent))
        self._recent.clear()
        for column, parts in self._parts.items():
            if values := getattr(message.predictions, column):
                parts.append(vector(values))
        self._unknown = sorted({*self._unknown, *message.unknown_features})[:UNKNOWN_FEATURES]
        self._note_answered(self._answered)

    def result(self) -> Predictions:
        if self._refusals:
            raise self._failure()
        self._join()
        columns = {
            column: parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0), *parts])
            for column, parts in self._parts.items()
        }
        quantiles = by_level(columns.pop("quantiles"), self._levels)
        return Predictions(
            **columns, quantiles=quantiles, index=self._index, unknown_features=self._unknown
        )

    def _failure(self) -> Error:
        learned = np.arange(self._table.count) < self._bounds[self._answered]
        for request, _ in self._refusals:
            learned[self._rows(request)] = False
        request, reply = self._refusals[0]
        rows = self._rows(request)
        (task,) = self._tasks.between(rows[0], rows[0] + 1)
        error = error_for(
            reply.code,
            f"rows {rows[0]} to {rows[-1]}, of task {task!r}: {reply.message} "
            f"({learned.sum()} of {len(learned)} rows were learned: see this error's `learned`)",
        )
        error.learned = learned
        return error

    def _rows(self, request: int) -> range:
        return range(self._bounds[request], self._bounds[request + 1])
