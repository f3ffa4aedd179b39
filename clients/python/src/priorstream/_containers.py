"""Takes columns out of NumPy, pandas, polars and Arrow, with their types and gaps intact.

`numpy.asarray` alone drops a mask, makes text of a NaN in a list of text, and gives a null in an
Arrow dictionary another row's value.
"""

import array
import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray


class Column(NamedTuple):
    """Of a frame."""

    name: str
    values: Any
    dtype: object
    is_category: bool


def _is(value: object, library: str, *classes: str) -> bool:
    """Imports nothing: whoever holds such an object has loaded its library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c) for c in classes))


def is_frame(value: object) -> bool:
    return (
        isinstance(value, pd.DataFrame)
        or _is(value, "polars", "DataFrame")
        or _is(value, "pyarrow", "Table", "RecordBatch")
        or (isinstance(value, np.ndarray) and value.dtype.names is not None)
    )


def frame_columns(frame: Any) -> list[Column]:
    if isinstance(frame, pd.DataFrame):
        return [Column(str(n), c, c.dtype, _is_category(c.dtype)) for n, c in frame.items()]
    if isinstance(frame, np.ndarray):
        fields: Any = np.atleast_1d(frame)
        return [Column(n, fields[n], fields.dtype[n], False) for n in fields.dtype.names]
    if _is(frame, "polars", "DataFrame"):
        return [Column(c.name, c, c.dtype, _is_category(c.dtype)) for c in frame.get_columns()]
    columns = zip(frame.schema.names, frame.columns, strict=True)
    return [Column(name, c, c.type, _is_category(c.type)) for name, c in columns]


def _is_category(dtype: object) -> bool:
    return (
        isinstance(dtype, pd.CategoricalDtype)
        or _is(dtype, "polars", "Categorical", "Enum")
        or _is(getattr(dtype, "pyarrow_dtype", dtype), "pyarrow", "DictionaryType")
    )


def is_column(values: Any, column: Column) -> bool:
    """Whether `values` were taken from that column of a frame."""
    if isinstance(values, pd.Series) or _is(values, "polars", "Series"):
        return bool(values.name == column.name)
    # Arrow's arrays have no names, but share their table's memory.
    return bool(memory := _arrow_memory(values)) and memory == _arrow_memory(column.values)


def _arrow_memory(values: Any) -> list[object]:
    if not _is(values, "pyarrow", "Array", "ChunkedArray"):
        return []
    return [
        (chunk.offset, [buffer and buffer.address for buffer in chunk.buffers()])
        for chunk in getattr(values, "chunks", [values])
        if len(chunk)
    ]


def cells(values: Any) -> NDArray[Any]:
    """An array in which a gap is None, NaN, NaT or NA. Python's own values stay objects."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(np.ma.getmaskarray(values), np.nan, objects(np.asarray(values)))
    if isinstance(values, pd.Series | pd.Index | ExtensionArray):
        return _pandas_cells(values)
    if _is(values, "polars", "Series"):
        # NumPy has no 128-bit integers, and would take a struct's fields for numbers.
        if values.null_count() or _is(values.dtype, "polars", "Struct") or _is_wide(values.dtype):
            return _listed(values.to_list())
        return np.asarray(values.to_numpy())
    if _is(values, "pyarrow", "Array", "ChunkedArray"):
        return _arrow_cells(values)
    if not hasattr(values, "__array__") and not isinstance(values, array.array | memoryview):
        return np.asarray(values, dtype=object)
    return np.asarray(values)


def list_cells(column: Column) -> NDArray[Any]:
    """As `cells`, with one for each row even where they are lists. Categories stay exact."""
    values = column.values
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.take(_listed([*column.dtype.categories, None]), np.asarray(values.cat.codes))
    array = cells(values)
    return array if array.ndim == 1 else _listed(array.tolist())


def objects(values: NDArray[Any]) -> NDArray[np.object_]:
    """`astype(object)` would turn nanoseconds into plain integers."""
    if values.dtype.kind in "mM":
        return _listed(list(values.flat)).reshape(values.shape)
    return values.astype(object, copy=False)


def _listed(values: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def _is_wide(dtype: object) -> bool:
    return str(dtype).endswith("Int128")


def _pandas_cells(values: Any) -> NDArray[Any]:
    if isinstance(values.dtype, pd.ArrowDtype):
        return _arrow_cells(getattr(values, "array", values).__arrow_array__())
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(values).tz_convert(None).to_numpy()
    return np.asarray(values)


def _arrow_cells(values: Any) -> NDArray[Any]:
    if _is(values.type, "pyarrow", "DictionaryType"):
        values = values.cast(values.type.value_type)
    if _is(values.type, "pyarrow", "BaseExtensionType"):
        # What is stored need not be the value: a pandas period is stored as an integer.
        return _listed(list(values))
    if values.null_count or _is(values.type, "pyarrow", "RunEndEncodedType"):
        return _listed(values.to_pylist())
    return np.asarray(values)
