"""A frame of any library, matched to a model's columns by name."""

import difflib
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
from priorstream._containers import Column, cells, encoded, frame_columns, holds_numbers, list_cells
from priorstream._errors import InvalidArgumentError
from priorstream._named import NamedColumns, NamedRows, Tags, by_row, is_list
from priorstream._shared import SharedCells, tags_of_rows
from priorstream._texts import Texts, coded


class Frame:
    """`declared` are the model's features, in its order, and `others` what it has not declared."""

    def __init__(
        self, name: str, frame: Any, declared: Sequence[str], shared: Sequence[str] = ()
    ) -> None:
        self._name = name
        columns: dict[str, Column] = {}
        for column in frame_columns(frame):
            if column.name in columns:
                raise InvalidArgumentError(f"{name} has two columns named {column.name!r}")
            utf8(f"a name in {name}", column.name)
            columns[column.name] = column
        self.count = frame.size if isinstance(frame, np.ndarray) else len(frame)
        self._shared = {column: columns.pop(column, None) for column in shared}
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

    def shared(self) -> SharedCells:
        """A shared column that the frame lacks is absent, unless it seems to be misspelt."""
        others = {column.name.lower(): column.name for column in self.others}
        for wanted, column in self._shared.items():
            if column is None and (
                near := difflib.get_close_matches(wanted.lower(), others, 1, 0.8)
            ):
                raise InvalidArgumentError(
                    f"{self._name} lacks the model's shared column {wanted!r}, and has "
                    f"{others[near[0]]!r}; rename that, or add an empty {wanted!r}"
                )
        return SharedCells(self._name, list(self._shared.values()), self.count)

    def require_no_text(self) -> None:
        """Among features it is most often an id or a note, and is a category only if so typed."""
        for column in self.declared:
            if column.is_category or not self._is_array:
                self._require_no_text(column, "make it numeric")
        for column in self.others:
            if not column.is_category:
                self._require_no_text(
                    column, "give it the category type, make it one of the model's `shared`"
                )

    def dense(self) -> list[Floats]:
        """The declared columns."""
        return list(map(self._numbers, self.declared))

    def named(self, lists: dict[str, list[Tags]]) -> NamedColumns | NamedRows:
        """The other columns and `lists`."""
        columns = {column.name: self._other(column) for column in self.others} | lists
        plain = {name: column for name, column in columns.items() if not isinstance(column, list)}
        return NamedColumns(plain) if len(plain) == len(columns) else NamedRows(by_row(columns))

    def _other(self, column: Column) -> Floats | Texts | list[Tags]:
        if column.is_category:
            return self._categories(column)
        if holds_numbers(column.values):
            return self._numbers(column)
        values = list_cells(column)
        # Lists of numbers may be vectors, and are tags only in a shared column.
        lists = (cell for cell in values.tolist() if is_list(cell))
        if values.dtype == object and any(isinstance(tag, str) for tags in lists for tag in tags):
            return tags_of_rows(values, cell_of(self._name, column.name))
        return self._numbers(column)

    def _numbers(self, column: Column) -> Floats:
        place = cell_of(self._name, column.name)
        numbers = doubles(column.values, place)
        if numbers.ndim != 1:
            raise InvalidArgumentError(f"{place(0)} has shape {numbers.shape[1:]}; give a number")
        require_finite(numbers, place)
        return numbers

    def _categories(self, column: Column) -> Texts:
        if (found := encoded(column.values)) is not None:
            texts = list(map(str, found[1]))
            if found[0].min(initial=0) >= 0 and all(map(is_utf8, texts)):
                return Texts(found[0], texts)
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
        return Texts(*coded(texts))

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
