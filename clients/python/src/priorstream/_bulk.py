"""Cuts rows of many tasks into requests, and joins the replies."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from priorstream._columns import Ids, identifiers
from priorstream._errors import InvalidArgumentError, error_for
from priorstream._results import Predictions, read_predictions
from priorstream._rows import Table, require_same_index
from priorstream.v1 import service_pb2 as pb

# A longer run of one task's rows is cut, so that neither request nor reply nears a frame's limit.
MESSAGE_BYTES = 1 << 20
COLUMNS = ("mean", "sd", "log_density", "loss")


class Bulk:
    """A request for each run of consecutive rows of one task."""

    def __init__(self, model: str, tasks: Ids, table: Table, levels: Sequence[float]) -> None:
        ids = identifiers("tasks", tasks)
        if len(ids) != table.count:
            raise InvalidArgumentError(
                f"tasks has {len(ids)} entries for {table.count} rows; give each row's task"
            )
        self._index = table.index
        if isinstance(tasks, pd.Series):
            self._index = tasks.index if table.index is None else table.index
            require_same_index("tasks", tasks.index, "the rows", self._index)
        self._template = pb.Request(observe=pb.ObserveRequest(model=model, quantiles=levels))
        self._table = table
        self._levels = levels

        positions = np.arange(len(ids))
        is_first = np.ones(len(ids), dtype=bool)
        is_first[1:] = ids[1:] != ids[:-1]
        in_run = positions - np.maximum.accumulate(positions * is_first)
        row_bytes = max(table.row_bytes(), 8 * (len(COLUMNS) + len(levels)))
        starts = np.flatnonzero(in_run % max(MESSAGE_BYTES // row_bytes, 1) == 0)
        self._tasks = [str(task) for task in ids[starts].tolist()]
        self._bounds: list[int] = [*starts.tolist(), len(ids)]

        self._answered = 0
        self._refusals: list[tuple[int, pb.Reply]] = []
        self._predictions = pb.Predictions()

    def requests(self) -> Iterator[pb.Request]:
        """Ends early once a request is refused."""
        for task, start, stop in zip(self._tasks, self._bounds, self._bounds[1:], strict=False):
            if self._refusals:
                return
            request = pb.Request()
            request.CopyFrom(self._template)
            observe = request.observe
            observe.task = task
            self._table.write(observe.rows, start, stop)
            yield request

    def receiver(self, advance: Callable[[int], object]) -> Callable[[pb.Reply], None]:
        def receive(reply: pb.Reply) -> None:
            rows = self._rows(self._answered)
            if reply.code:
                self._refusals.append((self._answered, reply))
            elif reply.duplicate:
                lost = {column: [np.nan] * len(rows) for column in COLUMNS}
                quantiles = [np.nan] * (len(rows) * len(self._levels))
                self._predictions.MergeFrom(pb.Predictions(**lost, quantiles=quantiles))
            else:
                self._predictions.MergeFrom(reply.observe.predictions)
            self._answered += 1
            advance(len(rows))

        return receive

    def result(self) -> Predictions:
        if not self._refusals:
            return read_predictions(self._predictions, self._levels, self._index)
        learned = np.arange(self._table.count) < self._bounds[self._answered]
        for request, _ in self._refusals:
            learned[self._rows(request)] = False
        request, reply = self._refusals[0]
        rows = self._rows(request)
        error = error_for(
            reply.code,
            f"rows {rows[0]} to {rows[-1]}, of task {self._tasks[request]!r}: {reply.message} "
            f"({learned.sum()} of {len(learned)} rows were learned: see this error's `learned`)",
        )
        error.learned = learned
        raise error

    def _rows(self, request: int) -> range:
        return range(self._bounds[request], self._bounds[request + 1])
