"""Frames to and from the form of `_wire`. Only what is Arrow already needs pyarrow."""

import datetime
import itertools
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Set
from decimal import Decimal
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorstream import _wire as wire
from priorstream._containers import (
    Column,
    _is,
    _listed,
    frame_columns,
    is_frame,
    list_cells,
    without_dictionary,
)
from priorstream._errors import InvalidArgumentError
from priorstream._named import LISTS

# What the program calls a frame, in its messages and its report.
NAME = "the frame"
# The classes of a column of objects. A bool is an int, and a datetime is a date.
SORTS: dict[str, Any] = {
    "text": (str, uuid.UUID),
    "bytes": bytes,
    "bool": (bool, np.bool_),
    "duration": (datetime.timedelta, np.timedelta64),
    "integer": (int, np.integer),
    "float": (float, np.floating),
    "decimal": Decimal,
    "timestamp": (datetime.datetime, np.datetime64),
    "date": datetime.date,
    "list": LISTS,
}
NUMERIC = {"bool", "integer", "float", "decimal"}


class Source(NamedTuple):
    column: wire.Column
    encode: Callable[[slice], wire.Array]


class FrameTable:
    """`index` labels its rows: it is that of a pandas frame, and otherwise counts from 0."""

    def __init__(self, log: Any) -> None:
        if _is(log, "polars", "LazyFrame"):
            log = log.collect()
        elif not is_frame(log) and hasattr(log, "__arrow_c_stream__") and not hasattr(log, "dtype"):
            import pyarrow

            log = pyarrow.table(log)
        if _is(log, "pyarrow", "Table", "RecordBatch"):
            rows, self._sources = log.num_rows, _arrow_sources(log)
        else:
            columns = _columns_of(log)
            rows = len(columns[0].values) if columns else 0
            self._sources = [source for column in columns for source in _sources(column)]
        self.index: pd.Index[Any] = pd.RangeIndex(rows)
        if isinstance(log, pd.DataFrame):
            self.index = log.index
            self._sources += _index_sources(log.index, self.names)

    @property
    def names(self) -> list[str]:
        return [source.column.name for source in self._sources]

    def write(self, out: IO[bytes]) -> None:
        rows, step = len(self.index), wire.batch_rows(len(self._sources))
        wire.write_header(out, [s.column for s in self._sources], [("", rows)], NAME, first_row=0)
        pieces = (slice(start, min(start + step, rows)) for start in range(0, rows, step))
        wire.write_batches(
            out, ((p.stop - p.start, [s.encode(p) for s in self._sources]) for p in pieces)
        )


def read_frame(source: IO[bytes]) -> pd.DataFrame:
    """Of a table of text and numbers that the program wrote."""
    columns, batches = wire.read(source)
    pieces = [[np.empty(0, wire.DTYPES.get(encoding, "O"))] for _, encoding in columns]
    for arrays in batches:
        for held, array in zip(pieces, arrays, strict=True):
            held.append(_decoded(array))
    return pd.DataFrame({c[0]: np.concatenate(p) for c, p in zip(columns, pieces, strict=True)})


def _decoded(array: wire.Array) -> NDArray[Any]:
    if array.encoding == wire.TEXT:
        spans = itertools.pairwise(array.values.tolist())
        return _listed([array.text[start:stop].decode() or None for start, stop in spans])
    if array.gaps is None or not array.gaps.any():
        return array.values
    return np.where(array.gaps, np.nan, array.values)


def _columns_of(log: Any) -> list[Column]:
    if is_frame(log):
        return frame_columns(log)
    if not isinstance(log, Mapping):
        raise InvalidArgumentError(
            f"log is a {type(log).__name__}; give a path, a frame or a dict of columns"
        )
    columns: list[Column] = []
    for name, values in log.items():
        if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__len__"):
            raise InvalidArgumentError(
                f"column {name!r} is a {type(values).__name__}; give a value for each row"
            )
        if columns and len(values) != len(columns[0].values):
            raise InvalidArgumentError(
                f"column {name!r} has {len(values)} rows, and column {columns[0].name!r} has "
                f"{len(columns[0].values)}"
            )
        if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
            values = pd.Series(values)
        if isinstance(values, pd.Series) or _is(values, "polars", "Series"):
            columns.append(frame_columns(values.to_frame())[0]._replace(name=str(name)))
        else:
            columns.append(Column(str(name), values, getattr(values, "dtype", None), False))
    return columns


def _index_sources(index: "pd.Index[Any]", taken: list[str]) -> Iterator[Source]:
    """A level that has a name can be given as a column."""
    for level, name in enumerate(index.names):
        if name is not None and str(name) not in taken:
            (column,) = _columns_of({name: index.get_level_values(level)})
            for source in _sources(column):
                yield source._replace(column=source.column._replace(unasked=wire.LEFT_OUT))


def _arrow_sources(table: Any) -> list[Source]:
    from priorstream._arrow_types import Leaf, leaves

    def source(leaf: Leaf) -> Source:
        def encode(rows: slice) -> wire.Array:
            array = without_dictionary(table.column(leaf.field)[rows])
            return leaf.encode(array.combine_chunks() if hasattr(array, "chunks") else array)

        return Source(leaf.column, encode)

    return list(map(source, leaves(table.schema)))


def _sources(column: Column) -> list[Source]:
    """A struct or a vector has several."""
    values = column.values
    if isinstance(getattr(values, "array", None), pd.arrays.ArrowExtensionArray):
        values = values.array.__arrow_array__()
    if _is(values, "pyarrow", "Array", "ChunkedArray"):
        import pyarrow

        return _arrow_sources(pyarrow.table({column.name: values}))
    if _is(column.dtype, "polars", "Array") and values.dtype.inner.is_float():
        values = values.arr.to_struct([str(i) for i in range(values.dtype.size)])
    if _is(getattr(values, "dtype", None), "polars", "Struct"):
        fields = frame_columns(values.struct.unnest())
        return [s for f in fields for s in _sources(f._replace(name=f"{column.name}.{f.name}"))]
    source = _source(column.name, *_values_and_gaps(column))
    if column.is_category and source.column.kind in (wire.NUMBERS, wire.NAMES):
        return [source._replace(column=source.column._replace(kind=wire.CATEGORIES))]
    return [source]


def _values_and_gaps(column: Column) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Numbers keep their type beside gaps, where NumPy would make floats or objects of them."""
    values, dtype = column.values, column.dtype
    if isinstance(values, pd.Series) and hasattr(dtype, "numpy_dtype"):
        return values.to_numpy(dtype.numpy_dtype, na_value=0), values.isna().to_numpy()
    if isinstance(values, np.ma.MaskedArray) and values.ndim == 1 and values.dtype.kind != "O":
        return values.data, np.ma.getmaskarray(values)
    if _is(dtype, "polars", "Datetime", "Date", "Duration"):
        return values.to_numpy(), None
    if _is(dtype, "polars", "DataType") and re.fullmatch(r"(U?Int|Float)\d\d?", str(dtype)):
        return values.fill_null(0).to_numpy(), values.is_null().to_numpy()
    return list_cells(column), None


def _source(name: str, values: NDArray[Any], known_gaps: NDArray[np.bool_] | None) -> Source:
    if values.dtype.kind not in "biufmM":
        values = values.astype(object)
        gaps = pd.isna(values) if known_gaps is None else known_gaps
        return _object_source(name, values, gaps)
    encode = wire.times if values.dtype.kind in "mM" else wire.numbers
    kind = wire.TIMES if values.dtype.kind == "M" else wire.NUMBERS
    return Source(
        wire.Column(name, str(values.dtype), kind),
        lambda rows: encode(values[rows], None if known_gaps is None else known_gaps[rows]),
    )


def _sort_of(class_: type) -> str:
    return next((name for name, of in SORTS.items() if issubclass(class_, of)), class_.__name__)


def _object_source(name: str, values: NDArray[Any], gaps: NDArray[np.bool_]) -> Source:
    sorts = set(map(_sort_of, set(map(type, values[~gaps]))))
    type_ = " and ".join(sorted(sorts))

    def spelt(kind: str, unasked: str = wire.USED) -> Source:
        def encode(rows: slice) -> wire.Array:
            cells = np.where(gaps[rows], "", values[rows])
            return wire.texts([c if type(c) is str else _spelling(c) for c in cells])

        return Source(wire.Column(name, type_, kind, unasked), encode)

    if sorts == {"text"}:
        return spelt(wire.NAMES)
    if sorts in ({"bool"}, {"integer"}) or sorts <= {"bool", "float"}:
        dtype = bool if sorts == {"bool"} else np.int64 if sorts == {"integer"} else float
        try:
            return _source(name, np.where(gaps, 0, values).astype(dtype), gaps)
        except OverflowError:
            return spelt(wire.NUMBERS)
    if sorts <= NUMERIC:
        return spelt(wire.NUMBERS)
    if sorts == {"date"}:
        return _source(name, np.where(gaps, "NaT", values).astype("M8[D]"), gaps)
    if sorts <= {"timestamp", "date"}:
        return _source(name, pd.to_datetime(values, utc=True).tz_convert(None).to_numpy(), gaps)
    if sorts == {"duration"}:
        return _source(name, pd.to_timedelta(values).to_numpy(), gaps)
    if sorts <= {"text", "bytes", *NUMERIC}:
        return spelt(wire.NAMES, wire.REFUSED)
    if sorts <= {"list", "text"}:
        return _list_source(name, values, gaps)
    return Source(wire.Column(name, type_, wire.UNREADABLE), lambda _: wire.Array())


def _spelling(value: Any) -> Any:
    """As the program spells a float that is an id."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value) if np.spacing(np.abs(value)) <= 1 else f"{value:.17e}")
    return value if isinstance(value, bytes) else str(value)


def _list_source(name: str, values: NDArray[Any], gaps: NDArray[np.bool_]) -> Source:
    def listed(cell: Any, is_gap: bool) -> Any:
        if is_gap or isinstance(cell, str | uuid.UUID):
            return [] if is_gap else [cell]
        # A set's order differs between processes.
        return sorted(cell, key=str) if isinstance(cell, Set) else cell

    lists = list(map(listed, values, gaps.tolist()))
    ends = wire.offsets(np.fromiter(map(len, lists), np.int64, len(lists)))
    flat = _listed(list(itertools.chain.from_iterable(lists)))
    elements = _source(name, flat, None)
    type_ = f"list of {elements.column.type}"
    if elements.column.kind in (wire.LISTS, wire.UNREADABLE):
        return Source(wire.Column(name, type_, wire.UNREADABLE), lambda _: wire.Array())

    def encode(rows: slice) -> wire.Array:
        own = ends[rows.start : rows.stop + 1]
        inner = elements.encode(slice(own[0], own[-1]))
        return wire.Array(wire.LIST, None, own - own[0], elements=inner)

    are_names = elements.column.kind == wire.NAMES or pd.isna(flat).all()
    unasked = elements.column.unasked if are_names else wire.REFUSED
    return Source(wire.Column(name, type_, wire.LISTS, unasked), encode)
