"""Named features, checked and serialised.

They are serialised by hand, in order of name, because a named producer hashes its requests. The
protobuf library's order differs between processes, and its "deterministic" one between builds.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from priorstream._columns import GAPS_AS_TEXT, gap_as_text, is_numeric, refusal, utf8
from priorstream._errors import InvalidArgumentError
from priorstream._frames import field_header
from priorstream.v1.service_pb2 import NamedFeatures, Rows

Named: TypeAlias = Mapping[str, float | str]

# The fields of a map's entry, and the tag of a value that is a double.
KEY, VALUE, DOUBLE_VALUE = 1, 2, b"\x11"
_pack_double = struct.Struct("<d").pack


def checked_features(name: str, values: Any) -> Named:
    """Text is a category, and a number is a number."""
    if not hasattr(values, "items"):
        raise refusal(name, values, "is not a dict of named features")
    row: dict[str, float | str] = {}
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


def _checked_value(place: str, value: Any) -> float | str:
    if isinstance(value, str):
        # "None" is too common a category to refuse.
        if isinstance(value, np.str_) and value in GAPS_AS_TEXT and value != "None":
            raise gap_as_text(place, value)
        return utf8(place, value).decode()
    try:
        if is_numeric(type(value)) and math.isfinite(value):
            return float(value)
    except (OverflowError, ValueError):
        pass
    raise refusal(place, value, "is neither a finite number nor text")


def as_message(row: Named) -> NamedFeatures:
    message = NamedFeatures()
    for name, value in row.items():
        if isinstance(value, str):
            message.categories[name] = value
        else:
            message.numbers[name] = value
    return message


def optional_message(name: str, values: Named | None) -> NamedFeatures | None:
    return None if values is None else as_message(checked_features(name, values))


class NamedRows:
    """Checked features for each row, as the `named` field of `Rows`."""

    def __init__(self, rows: Sequence[Named]) -> None:
        self._rows = rows
        self._fields: list[bytes] = []
        # Of the longest row's message.
        self.row_bytes = 0
        for row in rows:
            message = _serialise(row)
            self.row_bytes = max(self.row_bytes, len(message))
            self._fields.append(field_header(Rows.NAMED_FIELD_NUMBER, len(message)) + message)

    def serialise(self, start: int, stop: int, library_order: bool) -> bytes:
        if library_order:
            return Rows(named=map(as_message, self._rows[start:stop])).SerializeToString()
        return b"".join(self._fields[start:stop])


def _serialise(row: Named) -> bytes:
    numbers: list[bytes] = []
    categories: list[bytes] = []
    for name, value in sorted(row.items()):
        if isinstance(value, str):
            categories.append(_category(name, value))
        else:
            numbers += (_before_number(name), _pack_double(value))
    return b"".join(numbers + categories)


@lru_cache(maxsize=4096)
def _before_number(name: str) -> bytes:
    head = _text(KEY, name) + DOUBLE_VALUE
    return field_header(NamedFeatures.NUMBERS_FIELD_NUMBER, len(head) + 8) + head


@lru_cache(maxsize=4096)
def _category(name: str, value: str) -> bytes:
    entry = _text(KEY, name) + _text(VALUE, value)
    return field_header(NamedFeatures.CATEGORIES_FIELD_NUMBER, len(entry)) + entry


def _text(field: int, text: str) -> bytes:
    data = text.encode()
    return field_header(field, len(data)) + data
