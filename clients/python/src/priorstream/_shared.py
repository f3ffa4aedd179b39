"""A frame's shared columns, as the `shared` field of `Rows` and its lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorstream._columns import Place, cell_of
from priorstream._containers import Column, list_cells
from priorstream._frames import field_header
from priorstream._named import LISTS, Tags, checked_tags, is_list, shared_value
from priorstream.v1.service_pb2 import Rows

_ABSENT = field_header(Rows.SHARED_FIELD_NUMBER, 0)


class SharedCells:
    """Each different value is checked and serialised once. None is a column that is absent."""

    def __init__(self, name: str, columns: Sequence[Column | None], count: int) -> None:
        self._fields = np.empty((count, len(columns)), dtype=object)
        self._fields.fill(_ABSENT)
        # No row takes more.
        self.row_bytes = len(_ABSENT) * len(columns)
        # The columns that have lists, with each row's values.
        self.lists: dict[str, list[Tags]] = {}
        for position, column in enumerate(columns):
            if column is None:
                continue
            values, place = list_cells(column), cell_of(name, column.name)
            if values.dtype == object and any(issubclass(k, LISTS) for k in set(map(type, values))):
                self.lists[column.name] = tags_of_rows(values, place)
            else:
                self._fields[:, position] = self._serialised(values, place)

    def serialise(self, start: int, stop: int) -> bytes:
        return b"".join(self._fields[start:stop].ravel().tolist())

    def _serialised(self, values: NDArray[Any], place: Place) -> NDArray[np.object_]:
        try:
            codes, distinct = pd.factorize(values)
        except (TypeError, UnicodeError):
            # One of the cells is refused below.
            codes, distinct = np.arange(len(values)), values
        used, firsts = np.unique(codes, return_index=True)
        texts = [
            shared_value(place(int(row)), value).encode()
            for row, value in zip(firsts[used >= 0], distinct, strict=True)
        ]
        # A gap has the code -1.
        fields = [*(field_header(Rows.SHARED_FIELD_NUMBER, len(t)) + t for t in texts), _ABSENT]
        self.row_bytes += max(map(len, fields))
        return np.array(fields, dtype=object)[codes]


def tags_of_rows(values: NDArray[Any], place: Place) -> list[Tags]:
    """A single value is a list of one, and a gap a list of none."""
    return [
        checked_tags(place(row), cell if is_list(cell) else [cell])
        for row, cell in enumerate(values)
    ]
