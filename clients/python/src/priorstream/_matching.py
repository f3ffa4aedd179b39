"""A frame of any library, matched to a model's columns by name."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from priorstream._columns import (
    Floats,
    cell_of,
    doubles,
    is_utf8,
    require_finite,
    require_present,
    utf8,
)
from priorstream._containers import Column, cells, frame_columns
from priorstream._errors import InvalidArgumentError
from priorstream._named import Named


class Frame:
    """`declared` are the model's columns, in its order, and `others` the rest."""

    def __init__(self, name: str, frame: Any, declared: Sequence[str]) -> None:
        self._name = name
        columns: dict[str, Column] = {}
        for column in frame_columns(frame):
            if column.name in columns:
                raise InvalidArgumentError(f"{name} has two columns named {column.name!r}")
            utf8(f"a name in {name}", column.name)
            columns[column.name] = column
        self._count = frame.size if isinstance(frame, np.ndarray) else len(frame)
        missing = [column for column in declared if column not in columns]
        # Any other frame is also an array, and is taken wherever that array has one reading.
        self._is_array = not isinstance(frame, pd.DataFrame)
        is_in_order = len(declared) == len(columns) and all(
            wanted == given or wanted not in columns
            for wanted, given in zip(declared, columns, strict=True)
        )
        if missing and is_in_order and self._is_array:
            warnings.warn(
                f"{name} has the columns {list(columns)}, which are taken by position for the "
                f"model's {list(declared)}; rename them, or pass an array",
                stacklevel=1,
            )
            declared = list(columns)
        elif missing:
            raise InvalidArgumentError(
                f"{name} lacks the model's column {missing[0]!r}; it has {list(columns)}"
            )
        self.declared = [columns.pop(column) for column in declared]
        self.others = list(columns.values())

    def require_no_text(self) -> None:
        """Among features it is most often an id or a note, and is a category only if so typed."""
        for column in self.declared:
            if column.is_category or not self._is_array:
                self._require_no_text(column, "make it numeric")
        for column in self.others:
            if not column.is_category:
                self._require_no_text(column, "give it the category type")

    def dense(self) -> Floats:
        """The declared columns."""
        matrix = np.empty((len(self.declared), self._count), dtype="<f8")
        for numbers, column in zip(matrix, self.declared, strict=True):
            numbers[:] = self._numbers(column)
        return np.ascontiguousarray(matrix.T)

    def named(self) -> list[Named]:
        """The other columns, for each row."""
        names = [column.name for column in self.others]
        columns = [
            self._categories(column) if column.is_category else self._numbers(column).tolist()
            for column in self.others
        ]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _numbers(self, column: Column) -> Floats:
        place = cell_of(self._name, column.name)
        numbers = doubles(column.values, place)
        if numbers.ndim != 1:
            raise InvalidArgumentError(f"{place(0)} has shape {numbers.shape[1:]}; give a number")
        require_finite(numbers, place)
        return numbers

    def _categories(self, column: Column) -> list[Any]:
        place = cell_of(self._name, column.name)
        require_present(array := cells(column.values), place)
        if isinstance(column.dtype, pd.CategoricalDtype):
            # As pandas spells them, which NumPy would not for a date.
            array = np.array(list(map(str, column.dtype.categories)), dtype=object)
            array = array[column.values.cat.codes.to_numpy()]
        texts = list(map(str, array.tolist()))
        for text in dict.fromkeys(texts):
            if not is_utf8(text):
                utf8(place(texts.index(text)), text)
        return texts

    def _require_no_text(self, column: Column, remedy: str) -> None:
        array = cells(column.values)
        if array.dtype.kind in "biuf" and not column.is_category:
            return
        for row, value in enumerate(array):
            if isinstance(value, str | bytes) or column.is_category:
                raise InvalidArgumentError(
                    f"column {column.name!r} of {self._name} has type {column.dtype}, with "
                    f"{str(value)[:80]!r} at {cell_of(self._name, column.name)(row)}; "
                    f"{remedy}, or leave it out"
                )
