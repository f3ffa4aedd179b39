"""A frame's shared columns, as the `shared` field of `Rows` and its lists."""

import contextlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorstream._columns import Place, cell_of
from priorstream._containers import Column, encoded, list_cells
from priorstream._errors import InvalidArgumentError
from priorstream._frames import field_header
from priorstream._named import LISTS, Tags, checked_tags, is_list, shared_value
from priorstream._texts import Texts, coded
from priorstream.v1.service_pb2 import Rows


class SharedCells:
    """Each different value is checked and serialised once. None is a column that is absent."""

    def __init__(self, name: str, columns: Sequence[Column | None], count: int) -> None:
        # The columns that have lists, with each row's values.
        self.lists: dict[str, list[Tags]] = {}
        absent = Texts(np.broadcast_to(np.int64(-1), count), [])
        self.columns = [(column and self._read(name, column)) or absent for column in columns]
        # No row takes more.
        self.row_bytes = len(_field("")) * len(columns)
        for column in self.columns:
            if column is not absent:
                self.row_bytes += len(_field(max(column.texts, key=_size, default="")))

    def serialise(self, start: int, stop: int) -> bytes:
        return b"".join(self._fields[start:stop].ravel().tolist())

    @cached_property
    def _fields(self) -> NDArray[np.object_]:
        # A gap's code picks the last.
        return np.column_stack(
            [np.array([*map(_field, [*texts, ""])], object)[codes] for codes, texts in self.columns]
        )

    def _read(self, name: str, column: Column) -> Texts | None:
        if (found := encoded(column.values)) is not None:
            # Otherwise the refusal is made below, with its row.
            with contextlib.suppress(InvalidArgumentError):
                return Texts(found[0], [shared_value(name, value) for value in found[1]])
        values, place = list_cells(column), cell_of(name, column.name)
        if values.dtype == object and any(issubclass(k, LISTS) for k in set(map(type, values))):
            self.lists[column.name] = tags_of_rows(values, place)
            return None
        return _texts(values, place)


def _size(text: str) -> int:
    return len(text.encode())


def _field(text: str) -> bytes:
    return field_header(Rows.SHARED_FIELD_NUMBER, len(data := text.encode())) + data


def _texts(values: NDArray[Any], place: Place) -> Texts:
    distinct: Any
    try:
        is_text = values.dtype.kind in "OU" and pd.api.types.infer_dtype(values, False) == "string"
        codes, distinct = coded(list(values)) if is_text else pd.factorize(values)
    except (TypeError, UnicodeError):
        # One of the cells is refused below.
        codes, distinct = np.arange(len(values)), values
    texts: list[str] = []
    try:
        texts.extend(shared_value("", value) for value in distinct)
    except InvalidArgumentError:
        shared_value(place(int(np.argmax(codes == len(texts)))), distinct[len(texts)])
        raise
    return Texts(codes, texts)


def tags_of_rows(values: NDArray[Any], place: Place) -> list[Tags]:
    """A single value is a list of one, and a gap a list of none."""
    return [
        checked_tags(place(row), cell if is_list(cell) else [cell])
        for row, cell in enumerate(values)
    ]
