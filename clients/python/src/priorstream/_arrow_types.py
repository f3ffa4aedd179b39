"""What each of Arrow's types means in a log, and Arrow's arrays as those of `_wire`."""

import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from priorstream import _wire as wire

# Of the extension types, only these are known to mean what they store. A pandas period does not.
PLAIN_EXTENSIONS = (None, "arrow.bool8", "arrow.json", "arrow.uuid")
WRITTEN_TYPES = {
    wire.DOUBLE: pa.float64(),
    wire.SIGNED: pa.int64(),
    wire.UNSIGNED: pa.uint64(),
    wire.BOOL: pa.bool_(),
    wire.TIME: pa.timestamp("us", "UTC"),
    wire.TEXT: pa.string(),
    wire.LIST: pa.list_(pa.string()),
}


class Leaf(NamedTuple):
    """A column of the log: a field of the schema, or what `path` leads to inside one."""

    column: wire.Column
    field: int
    path: tuple[int, ...] = ()

    def encode(self, array: Any) -> wire.Array:
        """`array` is the field's."""
        if self.column.kind == wire.UNREADABLE:
            return wire.Array()
        for i in self.path:
            if types.is_struct(array.type):
                array = array.flatten()[i]
            else:
                array = _compute().list_element(array, i)
        return _encoded(array)


def leaves(schema: Any) -> list[Leaf]:
    pandas = schema.pandas_metadata or {}
    # Parquet itself keeps only categories of text as such.
    categories = {
        column.get("field_name")
        for column in pandas.get("columns", [])
        if column.get("pandas_type") == "categorical"
    }
    found = []
    for i, field in enumerate(schema):
        for column, path in _columns(field.name, field):
            if field.name in categories and column.kind in (wire.NUMBERS, wire.NAMES):
                column = column._replace(kind=wire.CATEGORIES)
            if field.name in pandas.get("index_columns", []):
                column = column._replace(unasked=wire.LEFT_OUT)
            found.append(Leaf(column, i, path))
    return found


def _compute() -> Any:
    """It takes a tenth of a second to load, and numbers alone do not need it."""
    import pyarrow.compute

    return pyarrow.compute


def _columns(name: str, field: Any) -> Iterator[tuple[wire.Column, tuple[int, ...]]]:
    """A struct's fields are named as in JSON Lines, and so are the elements of a vector."""
    type_ = field.type
    unknown = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode() or None
    if (extension := getattr(type_, "extension_name", unknown)) not in PLAIN_EXTENSIONS:
        yield wire.Column(name, str(extension), wire.UNREADABLE), ()
    elif types.is_struct(type_):
        for i, inner in enumerate(type_):
            for column, path in _columns(f"{name}.{inner.name}", inner):
                yield column, (i, *path)
    elif types.is_fixed_size_list(type_) and types.is_floating(type_.value_type):
        for i in range(type_.list_size):
            yield wire.Column(f"{name}.{i}", str(type_.value_type), wire.NUMBERS), (i,)
    else:
        yield wire.Column(name, str(type_), *_meaning(type_)), ()


def _is_any(type_: Any, *names: str) -> bool:
    return any(getattr(types, f"is_{name}")(type_) for name in names)


def _is_list(type_: Any) -> bool:
    return _is_any(type_, "list", "large_list", "fixed_size_list", "list_view", "large_list_view")


def _meaning(type_: Any) -> tuple[str, str]:
    """Its kind, and what becomes of it if no flag names it."""
    if isinstance(type_, pa.BaseExtensionType):
        if type_.extension_name not in PLAIN_EXTENSIONS:
            return wire.UNREADABLE, wire.USED
        is_uuid = type_.extension_name == "arrow.uuid"
        return (wire.CATEGORIES, wire.USED) if is_uuid else _meaning(type_.storage_type)
    if _is_any(type_, "dictionary", "run_end_encoded"):
        kind, unasked = _meaning(type_.value_type)
        names = types.is_dictionary(type_) and kind in (wire.NUMBERS, wire.NAMES)
        return wire.CATEGORIES if names else kind, unasked
    if _is_list(type_):
        kind, unasked = _meaning(type_.value_type)
        if kind in (wire.LISTS, wire.UNREADABLE):
            return wire.UNREADABLE, wire.USED
        are_names = kind in (wire.NAMES, wire.CATEGORIES) or types.is_null(type_.value_type)
        return wire.LISTS, unasked if are_names else wire.REFUSED
    if _is_any(type_, "string", "large_string", "string_view"):
        return wire.NAMES, wire.USED
    if _is_any(type_, "binary", "large_binary", "binary_view", "fixed_size_binary"):
        return wire.NAMES, wire.REFUSED
    if _is_any(type_, "timestamp", "date"):
        return wire.TIMES, wire.USED
    is_number = _is_any(type_, "integer", "floating", "decimal", "boolean", "duration", "null")
    return wire.NUMBERS if is_number else wire.UNREADABLE, wire.USED


def _stored(array: Any, dtype: Any, extra: int = 0) -> Any:
    """Its first buffer of values, whatever they are under a gap."""
    end = array.offset + len(array) + extra
    return np.frombuffer(array.buffers()[1], dtype, end)[array.offset :]


def _bits(array: Any, buffer: int) -> Any:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:] == 1


def _encoded(array: Any) -> wire.Array:
    type_ = array.type
    if array.null_count == len(array):
        return wire.Array()
    if isinstance(type_, pa.BaseExtensionType):
        if type_.extension_name != "arrow.uuid":
            return _encoded(array.storage)
        return wire.texts([str(uuid.UUID(bytes=v)) if v else "" for v in array.storage.to_pylist()])
    if types.is_run_end_encoded(type_):
        return _encoded(_compute().run_end_decode(array))
    if types.is_dictionary(type_):
        values = array.dictionary
        if _is_any(values.type, "string_view", "binary_view"):  # Which `take` lacks.
            values = values.cast(pa.large_binary())
        return _encoded(values.take(array.indices))
    gaps = ~_bits(array, 0) if array.null_count else None
    if _is_list(type_):
        lengths = _stored(_compute().list_value_length(array).cast(pa.int64()), "i8")
        ends = wire.offsets(lengths if gaps is None else np.where(gaps, 0, lengths))
        return wire.Array(wire.LIST, gaps, ends, elements=_encoded(array.flatten()))
    if types.is_boolean(type_):
        return wire.numbers(_bits(array, 1), gaps)
    if _is_any(type_, "integer", "floating"):
        letter = "f" if types.is_floating(type_) else "i" if types.is_signed_integer(type_) else "u"
        return wire.numbers(_stored(array, f"{letter}{type_.byte_width}"), gaps)
    if _is_any(type_, "timestamp", "duration"):
        letter = "M" if types.is_timestamp(type_) else "m"
        return wire.times(_stored(array, "i8").view(f"{letter}8[{type_.unit}]"), gaps)
    if types.is_date(type_):
        days = _stored(array, "i4") if types.is_date32(type_) else _stored(array, "i8") // 86400000
        return wire.times(days.astype("M8[D]"), gaps)
    if types.is_decimal(type_):
        return _encoded(array.cast(pa.string()))
    if not _is_any(type_, "string", "binary", "large_string", "large_binary"):
        return _encoded(array.cast(pa.large_binary()))
    ends = _stored(array, "i4" if _is_any(type_, "string", "binary") else "i8", 1).astype("i8")
    text = (array.buffers()[2] or b"")[int(ends[0]) : int(ends[-1])]
    return wire.Array(wire.TEXT, gaps, ends - ends[0], bytes(text))


def decoded(array: wire.Array) -> Any:
    """Of what the program wrote."""
    valid = None if array.gaps is None else np.packbits(~array.gaps, bitorder="little")
    has_offsets = array.encoding in (wire.TEXT, wire.LIST)
    values = array.values.astype("i4") if has_offsets else array.values
    if array.encoding == wire.BOOL:
        values = np.packbits(values, bitorder="little")
    buffers = [valid, values, *([array.text] if array.encoding == wire.TEXT else [])]
    return pa.Array.from_buffers(
        WRITTEN_TYPES[array.encoding],
        len(array.values) - has_offsets,
        [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers],
        children=None if array.elements is None else [decoded(array.elements)],
    )
