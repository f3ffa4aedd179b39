"""Named features, checked and serialised.

They are serialised by hand, in order of name, because a named producer hashes its requests. The
protobuf library's order differs between processes, and its "deterministic" one between builds.
"""

import math
import struct
from collections.abc import Mapping, Sequence, Set
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from priorstream._columns import (
    GAPS_AS_TEXT,
    Floats,
    gap_as_text,
    is_numeric,
    refusal,
    utf8,
)
from priorstream._errors import InvalidArgumentError
from priorstream._frames import field_header
from priorstream._texts import Texts
from priorstream.v1.service_pb2 import NamedFeatures, Rows

Named: TypeAlias = Mapping[str, float | str | Sequence[str] | Set[str]]
Tags: TypeAlias = tuple[str, ...]
Checked: TypeAlias = Mapping[str, float | str | Tags]

MAX_SHARED_BYTES = 16 << 10

# The fields of a map's entry, and the tag of a value that is a double.
KEY, VALUE, DOUBLE_VALUE = 1, 2, b"\x11"
LISTS = (list, tuple, set, frozenset, np.ndarray)
_pack_double = struct.Struct("<d").pack


def checked_features(name: str, values: Any) -> Checked:
    """Text is a category, a number is a number, and a list is several values of one column."""
    if not hasattr(values, "items"):
        raise refusal(name, values, "is not a dict of named features")
    row: dict[str, float | str | Tags] = {}
    for key, value in values.items():
        if type(key) is not str or not key.isascii():
            utf8(f"a name in {name}", key := str(key))
        if key in row:
            raise InvalidArgumentError(f"{name} has two features named {key!r}")
        is_plain = (type(value) is float and math.isfinite(value)) or (
            type(value) is str and value.isascii()
        )
        row[key] = value if is_plain else _checked_value(f"{name}[{key!r}]", value)
    return row


def _checked_value(place: str, value: Any) -> float | str | Tags:
    if isinstance(value, str):
        return _checked_text(place, value)
    if is_list(value):
        # Numbers may be a vector, which would be lost as names.
        if not all(isinstance(tag, str) for tag in value):
            raise refusal(place, value, "is not a list of text; write each name as text")
        return checked_tags(place, value)
    try:
        if is_numeric(type(value)) and math.isfinite(value):
            return float(value)
    except (OverflowError, ValueError):
        pass
    raise refusal(place, value, "is neither a finite number nor text")


def _checked_text(place: str, value: str) -> str:
    # "None" is too common a category to refuse.
    if isinstance(value, np.str_) and value in GAPS_AS_TEXT and value != "None":
        raise gap_as_text(place, value)
    return utf8(place, value).decode()


def is_list(value: object) -> bool:
    return isinstance(value, LISTS) and getattr(value, "ndim", 1) == 1


def checked_tags(place: str, values: Any) -> Tags:
    """Each value once, without gaps. A set's order differs between processes, so it is sorted."""
    tags = dict.fromkeys(filter(None, (shared_value(place, value) for value in values)))
    return tuple(sorted(tags) if isinstance(values, Set) else tags)


def shared_value(place: str, value: Any) -> str:
    """Empty for a gap. A gap makes floats of a column of integers, so 7.0 is the value "7"."""
    if isinstance(value, str):
        if len((text := _checked_text(place, value)).encode()) > MAX_SHARED_BYTES:
            raise refusal(place, value, f"is longer than {MAX_SHARED_BYTES} bytes")
        return text
    if isinstance(value, int | np.integer | np.bool_) and not isinstance(value, np.timedelta64):
        return str(value)
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if np.spacing(np.abs(value)) <= 1:
            return str(int(value))
        raise refusal(place, value, "may have lost its last digits; read the column as text")
    raise refusal(place, value, "is no value of a shared column; give text or an integer")


def as_message(row: Checked) -> NamedFeatures:
    message = NamedFeatures()
    for name, value in row.items():
        if isinstance(value, str):
            message.categories[name] = value
        elif isinstance(value, tuple):
            if value:
                message.lists[name].values.extend(value)
        else:
            message.numbers[name] = value
    return message


def optional_message(name: str, values: Named | None) -> NamedFeatures | None:
    return None if values is None else as_message(checked_features(name, values))


class NamedRows:
    """Checked features for each row, as the `named` field of `Rows`."""

    def __init__(self, rows: Sequence[Checked]) -> None:
        self._rows = rows
        self.messages = list(map(_serialise, rows))
        # Of the longest row's message.
        self.row_bytes = max(map(len, self.messages), default=0)

    def serialise(self, start: int, stop: int, library_order: bool) -> bytes:
        if library_order:
            return Rows(named=map(as_message, self._rows[start:stop])).SerializeToString()
        messages = self.messages[start:stop]
        return b"".join([field_header(Rows.NAMED_FIELD_NUMBER, len(m)) + m for m in messages])


class NamedColumns:
    """As `NamedRows`, of checked numbers and categories, which become rows only to be sent."""

    def __init__(self, columns: Mapping[str, Floats | Texts]) -> None:
        self._columns = columns
        self.numbers = [(n, c) for n, c in columns.items() if not isinstance(c, Texts)]
        self.categories = [(n, c) for n, c in columns.items() if isinstance(c, Texts)]
        sizes = sum(
            np.array([len(_category(name, text)) for text in texts], dtype=np.int64)[codes]
            for name, (codes, texts) in self.categories
        )
        self.row_bytes = int(np.max(sizes, initial=0))
        self.row_bytes += sum(len(_before_number(name)) + 8 for name, _ in self.numbers)

    @cached_property
    def _rows(self) -> NamedRows:
        return NamedRows(by_row(self._columns))

    def serialise(self, start: int, stop: int, library_order: bool) -> bytes:
        return self._rows.serialise(start, stop, library_order)


def by_row(columns: Mapping[str, Floats | Texts | list[Tags]]) -> list[Checked]:
    lists = [
        c.between(0, len(c.codes))
        if isinstance(c, Texts)
        else c
        if isinstance(c, list)
        else c.tolist()
        for c in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _serialise(row: Checked) -> bytes:
    numbers: list[bytes] = []
    categories: list[bytes] = []
    lists: list[bytes] = []
    for name, value in sorted(row.items()):
        if isinstance(value, str):
            categories.append(_category(name, value))
        elif isinstance(value, tuple):
            lists.append(_list(name, value))
        else:
            numbers += (_before_number(name), _pack_double(value))
    return b"".join(numbers + categories + lists)


@lru_cache(maxsize=4096)
def _before_number(name: str) -> bytes:
    head = _text(KEY, name) + DOUBLE_VALUE
    return field_header(NamedFeatures.NUMBERS_FIELD_NUMBER, len(head) + 8) + head


@lru_cache(maxsize=4096)
def _category(name: str, value: str) -> bytes:
    entry = _text(KEY, name) + _text(VALUE, value)
    return field_header(NamedFeatures.CATEGORIES_FIELD_NUMBER, len(entry)) + entry


def _list(name: str, tags: Tags) -> bytes:
    if not tags:
        return b""
    values = b"".join(_text(NamedFeatures.List.VALUES_FIELD_NUMBER, tag) for tag in tags)
    entry = _text(KEY, name) + field_header(VALUE, len(values)) + values
    return field_header(NamedFeatures.LISTS_FIELD_NUMBER, len(entry)) + entry


def _text(field: int, text: str) -> bytes:
    data = text.encode()
    return field_header(field, len(data)) + data
