"""The features of items, as `UpdateItems` takes them."""

from collections.abc import Mapping, Sequence
from typing import Any

from priorstream._columns import MAX_ID_BYTES, Ids
from priorstream._containers import frame_columns, is_frame
from priorstream._errors import InvalidArgumentError
from priorstream._named import checked_tags, is_list, shared_value
from priorstream._rows import Features, Rows, Table
from priorstream.v1 import service_pb2 as pb


def item_rows(items: Ids, features: Features | None, shared: Sequence[str]) -> pb.Rows:
    """Only `items` and `named` are set. `shared` are the model's shared columns."""
    present: list[str] = []
    if is_frame(features):
        present = [column.name for column in frame_columns(features) if column.name in shared]
    elif isinstance(features, Mapping):
        features = _with_text("features[0]", features, shared)
    elif isinstance(features, list | tuple):
        features = [_with_text(f"features[{i}]", row, shared) for i, row in enumerate(features)]
    rows = pb.Rows()
    Table(Rows(features, items=items), x_name="features", shared=present).write(rows)
    if rows.features:
        raise InvalidArgumentError("features need names; give a frame, or a dict for each item")
    if present and not rows.named:
        rows.named.extend(pb.NamedFeatures() for _ in rows.items)
    for at, value in enumerate(rows.shared):
        row, column = divmod(at, len(present))
        if _is_long(name := present[column], value):
            rows.named[row].lists[name].values.append(value)
        elif value:
            rows.named[row].categories[name] = value
    rows.ClearField("shared")
    return rows


def _with_text(place: str, row: Any, shared: Sequence[str]) -> Any:
    """An id in a shared column is text, even if it is given as a number."""
    if not isinstance(row, Mapping):
        return row
    named = dict(row)
    for name in filter(row.__contains__, shared):
        cell, where = named.pop(name), f"{place}[{name!r}]"
        if is_list(cell):
            named[name] = checked_tags(where, cell)
        elif value := shared_value(where, cell):
            named[name] = [value] if _is_long(name, value) else value
    return named


def _is_long(name: str, value: str) -> bool:
    """Too long for a category, though not for a list."""
    return len(name.encode()) + len(value.encode()) >= MAX_ID_BYTES
