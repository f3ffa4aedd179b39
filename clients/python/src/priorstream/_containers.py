"""Takes columns out of NumPy, pandas, polars and Arrow, with their types and gaps intact.

`numpy.asarray` alone drops a mask, makes text of a NaN in a list of text, and gives a null in an
Arrow dictionary another row's value.
"""

import array
import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

Codes: TypeAlias = NDArray[np.int64]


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


def encoded(values: Any) -> tuple[Codes, list[str] | list[int]] | None:
    """Each row's place among the different values, with -1 for a gap, and those values.

    It is for text and integers that a library holds without Python's objects, and makes none for
    each row. For any other column it is None.
    """
    if isinstance(values, pd.Series | pd.Index | ExtensionArray) and values.dtype != object:
        return _pandas_encoded(getattr(values, "array", values))
    if _is(values, "polars", "Series"):
        return _polars_encoded(values)
    if _is(values, "pyarrow", "Array", "ChunkedArray"):
        return _arrow_encoded(values)
    return None


def holds_numbers(values: Any) -> bool:
    """Whether the column's type says so."""
    if _is(values, "polars", "Series"):
        return bool(values.dtype.is_numeric())
    if _is(values, "pyarrow", "Array", "ChunkedArray"):
        types = sys.modules["pyarrow"].types
        return bool(types.is_integer(values.type) or types.is_floating(values.type))
    return getattr(values.dtype, "kind", "O") in "biuf"


def _pandas_encoded(values: Any) -> tuple[Codes, list[Any]] | None:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.inferred_type not in ("string", "integer"):
            return None
        codes, used = pd.factorize(values)
        distinct = dtype.categories.take(used.codes).tolist()
        return (codes, distinct) if set(map(type, distinct)) <= {str, int} else None
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return _arrow_encoded(values.__arrow_array__())
    if dtype.kind not in "iu" or not getattr(getattr(dtype, "numpy_dtype", 0), "isnative", False):
        return None
    codes, numbers = pd.factorize(values)
    return codes, numbers.tolist()


def _polars_encoded(values: Any) -> tuple[Codes, list[Any]] | None:
    polars = sys.modules["polars"]
    if not (
        _is(values.dtype, "polars", "String", "Categorical", "Enum") or values.dtype.is_integer()
    ):
        return None
    values = values.cast(polars.String)
    distinct = values.drop_nulls().unique(maintain_order=True)
    codes = values.cast(polars.Enum(distinct)).to_physical().cast(polars.Int64).fill_null(-1)
    return codes.to_numpy(), distinct.to_list()


def without_dictionary(values: Any) -> Any:
    """Decodes an Arrow column chunk by chunk, since Arrow cannot join or cast all dictionaries."""
    arrow = sys.modules["pyarrow"]
    if not arrow.types.is_dictionary(values.type):
        return values
    kind = values.type.value_type
    # `take` lacks the views.
    kind = {"string_view": arrow.large_string(), "binary_view": arrow.large_binary()}.get(
        str(kind), kind
    )
    if not isinstance(values, arrow.ChunkedArray):
        return values.dictionary.cast(kind).take(values.indices)
    return arrow.chunked_array(map(without_dictionary, values.chunks), kind)


def _arrow_encoded(values: Any) -> tuple[Codes, list[Any]] | None:
    arrow = sys.modules["pyarrow"]
    values = without_dictionary(values)
    kind = values.type
    is_text = str(kind) in ("string", "large_string", "string_view")
    if not (is_text or arrow.types.is_integer(kind)) or not len(values):
        return None
    coded = values.cast(arrow.large_string() if is_text else kind).dictionary_encode()
    if isinstance(coded, arrow.ChunkedArray):
        coded = coded.combine_chunks()
    codes = coded.indices.cast(arrow.int64()).fill_null(-1)
    return codes.to_numpy(), coded.dictionary.to_pylist()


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
    values = without_dictionary(values)
    if _is(values.type, "pyarrow", "BaseExtensionType"):
        # What is stored need not be the value: a pandas period is stored as an integer.
        return _listed(list(values))
    if values.null_count or _is(values.type, "pyarrow", "RunEndEncodedType"):
        return _listed(values.to_pylist())
    return np.asarray(values)
