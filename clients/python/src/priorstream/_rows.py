"""Arrays, dicts and frames, as the schema's `Rows`."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from priorstream._columns import Floats, Ids, Times, floats, microseconds
from priorstream._containers import Column, is_column, is_frame
from priorstream._errors import InvalidArgumentError
from priorstream._frames import field_header
from priorstream._matching import Frame
from priorstream._named import Named, NamedColumns, NamedRows, checked_features
from priorstream._shared import SharedCells
from priorstream._texts import Texts, id_texts
from priorstream.v1 import service_pb2 as pb

Features: TypeAlias = pd.DataFrame | Named | Sequence[Named] | ArrayLike


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows by column, matched by position. A single value stands for a single row.

    x: an array with the model's `features` as columns; a frame of pandas, polars or Arrow,
        matched to them by name; or a dict of named features for each row, in which text is a
        category, and a list is several values of one column. A frame's shared columns may hold
        integers and gaps too.
    y: labels. Under choice loss there are none: a row is the choice of its item.
    times: datetimes, or Unix seconds.
    losses: for the experts loss, in place of `x` and `y`: a column for each expert.
    """

    x: Features | None = None
    y: ArrayLike | None = None
    weights: ArrayLike | None = None
    offsets: ArrayLike | None = None
    items: Ids | None = None
    times: Times | None = None
    losses: ArrayLike | None = None


class Columns(NamedTuple):
    """A `Table`, for an engine in this process to read where it lies. Each array has one axis."""

    features: list[Floats]
    labels: list[Floats]
    weights: list[Floats]
    offsets: list[Floats]
    losses: list[Floats]
    times: NDArray[np.int64] | None
    items: Texts | None
    shared: list[Texts]
    # Named features by column, or else as a serialised message for each row.
    numbers: list[tuple[str, Floats]]
    categories: list[tuple[str, Texts]]
    named: list[bytes]


class Table:
    """Checked `Rows`, from which any run of rows is written into a message."""

    def __init__(
        self,
        rows: Rows,
        features: Sequence[str] = (),
        experts: Sequence[str] = (),
        x_name: str = "x",
        shared: Sequence[str] = (),
    ):
        """`x_name` is what the caller knows `rows.x` as."""
        self._x = x_name
        self._lengths: dict[str, int] = {}
        # By the name of their field: an array with a row for each row, or a list of columns.
        self._doubles: dict[str, Floats | list[Floats]] = {}
        self._named: NamedRows | NamedColumns | None = None
        self._shared: SharedCells | None = None
        self._items = None if rows.items is None else id_texts("items", rows.items)
        self._times = None if rows.times is None else microseconds(rows.times)
        # The columns of a frame that become named features.
        self._joining: list[Column] = []
        self._add_features(rows.x, features, shared)
        self.require_no_feature("y", rows.y)
        self.require_no_feature("items", rows.items)
        self._measure("items", self._items and self._items.codes)
        self._measure("times", self._times)
        for name, field, values in (
            ("y", "labels", rows.y),
            ("weights", "weights", rows.weights),
            ("offsets", "offsets", rows.offsets),
        ):
            if values is not None:
                self._pack(name, field, floats(name, values, 1))
        if is_frame(rows.losses):
            if not experts:
                raise InvalidArgumentError("losses are given, but the model has no experts")
            self._pack_frame("losses", "losses", Frame("losses", rows.losses, experts))
        elif rows.losses is not None:
            self._pack("losses", "losses", floats("losses", rows.losses, 2))

        if len(set(self._lengths.values())) > 1:
            lengths = ", ".join(f"{name} has {count}" for name, count in self._lengths.items())
            raise InvalidArgumentError(
                f"the numbers of rows differ: {lengths}; a dict or a 1-D {x_name} is a single row"
            )
        self.count = next(iter(self._lengths.values()), 0)
        self.index = _index(rows)

    def require_no_feature(self, name: str, column: object) -> None:
        """Passing a whole frame as x would make its labels and ids features, for good."""
        for feature in self._joining:
            if is_column(column, feature):
                raise InvalidArgumentError(
                    f"column {feature.name!r} is given as {name} and is also in {self._x}; "
                    f"leave it out of {self._x}"
                )

    def row_bytes(self) -> int:
        """No row takes more in a message."""
        named = 0 if self._named is None else self._named.row_bytes
        named += 0 if self._shared is None else self._shared.row_bytes
        item = 0 if self._items is None else max(map(len, self._items.texts), default=0)
        doubles = sum(len(self._by_column(field)) for field in self._doubles)
        return 8 * doubles + named + 4 * item + 32

    def columns(self) -> Columns:
        named = self._named
        return Columns(
            **{
                f: self._by_column(f)
                for f in ("features", "labels", "weights", "offsets", "losses")
            },
            times=self._times,
            items=self._items,
            shared=[] if self._shared is None else self._shared.columns,
            numbers=named.numbers if isinstance(named, NamedColumns) else [],
            categories=named.categories if isinstance(named, NamedColumns) else [],
            named=named.messages if isinstance(named, NamedRows) else [],
        )

    def write(self, message: pb.Rows) -> None:
        message.ParseFromString(self.serialise(0, self.count))

    def serialise(self, start: int, stop: int, library_order: bool = False) -> bytes:
        """Named features are in order of name or, if `library_order`, as protobuf has them."""
        parts: list[bytes | memoryview] = [_count_field(stop - start)]
        for field, data, stride in self._packed:
            parts += (
                field_header(field, (stop - start) * stride),
                data[start * stride : stop * stride],
            )
        if self._named is not None:
            parts.append(self._named.serialise(start, stop, library_order))
        if self._items is not None or self._times is not None:
            others = pb.Rows(
                items=None if self._items is None else self._items.between(start, stop),
                times=None if self._times is None else self._times[start:stop].tolist(),
            )
            parts.append(others.SerializeToString())
        if self._shared is not None:
            parts.append(self._shared.serialise(start, stop))
        return b"".join(parts)

    def _measure(self, name: str, column: Sized | None) -> None:
        if column is not None:
            self._lengths[name] = len(column)

    def _pack(self, name: str, field: str, values: Floats) -> None:
        self._measure(name, values)
        if values.size:
            self._doubles[field] = values.reshape(len(values), -1)

    def _pack_frame(self, name: str, field: str, frame: Frame) -> None:
        self._lengths[name] = frame.count
        if (columns := frame.dense()) and frame.count:
            self._doubles[field] = columns

    def _by_column(self, field: str) -> list[Floats]:
        values = self._doubles.get(field, [])
        return values if isinstance(values, list) else list(values.T)

    @cached_property
    def _packed(self) -> list[tuple[int, memoryview, int]]:
        """Each field's number, its doubles as they lie in memory, and the bytes of a row.

        That is their packed encoding already, so no number passes through Python.
        """
        packed = []
        for field, values in self._doubles.items():
            rows = np.ascontiguousarray(np.array(values).T if isinstance(values, list) else values)
            number = pb.Rows.DESCRIPTOR.fields_by_name[field].number
            packed.append((number, rows.data.cast("B"), rows.nbytes // len(rows)))
        return packed

    def _add_features(self, x: Any, features: Sequence[str], shared: Sequence[str]) -> None:
        if is_frame(x):
            self._add_frame(Frame(self._x, x, features, shared), bool(shared))
        elif isinstance(x, pd.Series):
            raise InvalidArgumentError(
                f"{self._x} is a Series, which could be a column or a row; "
                "use to_frame() or to_dict(), or if these are labels, pass them as y="
            )
        elif isinstance(x, Mapping):
            self._add_named([x])
        elif isinstance(x, Sequence) and x and isinstance(x[0], Mapping):
            self._add_named(x)
        elif x is not None:
            self._pack(self._x, "features", floats(self._x, x, 2))

    def _add_named(self, rows: Sequence[Any]) -> None:
        self._named = NamedRows(
            [checked_features(f"{self._x}[{i}]", row) for i, row in enumerate(rows)]
        )
        self._measure(self._x, rows)

    def _add_frame(self, frame: Frame, has_shared: bool) -> None:
        self._shared = frame.shared() if has_shared else None
        frame.require_no_text()
        self._pack_frame(self._x, "features", frame)
        self._joining = frame.others
        lists = {} if self._shared is None else self._shared.lists
        if frame.others or lists:
            self._named = frame.named(lists)


@lru_cache(maxsize=1024)
def _count_field(count: int) -> bytes:
    return pb.Rows(count=count).SerializeToString()


def _index(rows: Rows) -> "pd.Index[Any] | None":
    """The index of the pandas objects among the columns, which must agree."""
    indexes = [
        (name, column.index)
        for name, column in vars(rows).items()
        if isinstance(column, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        require_same_index(indexes[0][0], indexes[0][1], name, index)
    return indexes[0][1] if indexes else None


def require_same_index(
    name: str, index: "pd.Index[Any]", other_name: str, other: "pd.Index[Any]"
) -> None:
    if not index.equals(other):
        raise InvalidArgumentError(
            f"{name} and {other_name} have different indexes; align them, "
            "or use to_numpy() to match rows by position"
        )
