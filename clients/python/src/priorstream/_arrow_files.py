"""Parquet and Arrow files, and directories of Parquet parts, to and from the form of `_wire`."""

import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from priorstream import _wire as wire
from priorstream._arrow_types import WRITTEN_TYPES, Leaf, decoded, leaves

END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Beside these lie files of rows that have been deleted or replaced.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}

# A column's name, and how many before it have the same.
Key = tuple[str, int]


class Part(NamedTuple):
    """`name` is empty unless it is in a directory, and `rows` is 0 if that is not known."""

    path: str
    name: str
    is_parquet: bool
    rows: int
    leaves: dict[Key, Leaf]

    @property
    def partitions(self) -> dict[str, str]:
        pairs = (folder.split("=", 1) for folder in self.name.split("/")[:-1] if "=" in folder)
        return {unquote(k): "" if v == NO_PARTITION else unquote(v) for k, v in pairs}


def send_table(path: str, socket: IO[bytes], replies: IO[bytes]) -> None:
    if os.path.isdir(path):
        parts = list(_parts([(f"{path}/{name}", name) for name in _names_of_parts(path, "")]))
        if not parts:
            raise ValueError("it has no Parquet parts, other than those whose names hide them")
    else:
        parts = list(_parts([(path, "")]))
    columns = _united(parts)
    wire.write_header(socket, list(columns.values()), [(part.name, part.rows) for part in parts])
    wishes = replies.read(len(columns))
    wanted = {key for key, wish in zip(columns, wishes, strict=True) if wish}
    batches = (batch for part in parts for batch in _encoded_batches(part, columns, wanted))
    wire.write_batches(socket, batches)


def receive_table(source: IO[bytes], format_: str, file: IO[bytes]) -> None:
    columns, batches = wire.read(source)
    schema = pa.schema([(name, WRITTEN_TYPES[encoding]) for name, encoding in columns])
    if format_ == "parquet":
        # Computed numbers seldom come twice.
        repeating = [name for name, encoding in columns if encoding != wire.DOUBLE]
        writer = pq.ParquetWriter(file, schema, write_page_checksum=True, use_dictionary=repeating)
    else:
        writer = (pa.ipc.new_file if format_ == "arrow" else pa.ipc.new_stream)(file, schema)
    for arrays in batches:
        writer.write_batch(pa.RecordBatch.from_arrays(list(map(decoded, arrays)), schema=schema))
    writer.close()


def _names_of_parts(root: str, folder: str) -> Iterator[str]:
    """In the order of their names, with day=2 before day=10."""

    def natural(name: str) -> list[Any]:
        return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"([0-9]+)", name))]

    names = sorted(os.listdir(f"{root}/{folder}"), key=natural)
    for log in sorted(TABLE_LOGS.keys() & names):
        raise ValueError(
            f"it is a {TABLE_LOGS[log]} table, whose files may hold rows that the table no longer "
            "has; export it as plain Parquet"
        )
    if "_temporary" in names and "_SUCCESS" not in names:
        raise ValueError(f"it is not completely written: it has {folder}_temporary and no _SUCCESS")
    for name in names:
        if os.path.isdir(f"{root}/{folder}{name}"):
            if not name.startswith(".") and ("=" in name or not name.startswith("_")):
                yield from _names_of_parts(root, f"{folder}{name}/")
        elif not name.startswith(("_", ".")) and not name.endswith("_$folder$"):
            yield folder + name


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError) as cause:
        fault = "is cut short, damaged or not Parquet" if name else "is cut short or damaged"
        if isinstance(cause, MemoryError | NotImplementedError | PermissionError):
            fault = "cannot be read"
        raise ValueError(f"{name or 'it'} {fault} ({str(cause).strip()})") from cause


def _open_parquet(path: str) -> Any:
    # By default, whole row groups would be held, and Spark's times would overflow after 2262.
    return pq.ParquetFile(
        pa.OSFile(path),
        buffer_size=1 << 16,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
    )


def _open_arrow(path: str) -> tuple[Any, Iterator[Any]]:
    """Its schema and its batches."""
    file = pa.OSFile(path)
    if file.read_at(4, 0) == b"FEA1":
        raise ValueError("it is Feather of version 1; write it again with a current library")
    if file.read_at(6, 0) == b"ARROW1":
        reader = pa.ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    # pyarrow would take a cut between two batches for the end.
    if file.read_at(8, max(file.size() - 8, 0)) != END_OF_STREAM:
        raise ValueError("it is cut short: the Arrow stream lacks its end mark")
    file.seek(0)
    stream = pa.ipc.open_stream(file)

    def batches() -> Iterator[Any]:
        yield from stream
        if file.tell() < file.size():
            raise ValueError("more follows the end of its Arrow stream; write the parts as one")

    return stream.schema, batches()


def _parts(files: list[tuple[str, str]]) -> Iterator[Part]:
    last = None
    found: dict[Key, Leaf] = {}
    for path, name in files:
        with _reading(name):
            with open(path, "rb") as file:
                is_parquet = bool(name) or file.read(3) == b"PAR"
            parquet = _open_parquet(path) if is_parquet else None
            schema = parquet.schema_arrow if parquet else _open_arrow(path)[0]
            if last is None or not schema.equals(last, check_metadata=True):
                last, found, seen = schema, {}, Counter[str]()
                for leaf in leaves(schema):
                    found[leaf.column.name, seen[leaf.column.name]] = leaf
                    seen[leaf.column.name] += 1
        yield Part(path, name, is_parquet, parquet.metadata.num_rows if parquet else 0, found)


def _joined(first: wire.Column, column: wire.Column, part: str) -> wire.Column:
    """What a column is, given what it is in one more part. A clash matters only if it is used."""
    if first.type == "null":
        return column
    if column.type == "null" or first.kind == wire.UNREADABLE:
        return first
    if column.kind != first.kind and {column.kind, first.kind} != {wire.NAMES, wire.CATEGORIES}:
        now, before = (
            f"categories of {c.type}" if c.kind == wire.CATEGORIES else c.type
            for c in (column, first)
        )
        clash = f"{now} in {part}, and {before} in the parts before"
        return first._replace(kind=wire.UNREADABLE, type=clash, unasked=wire.USED)
    order = [wire.LEFT_OUT, wire.USED, wire.REFUSED]
    return max(first, column, key=lambda each: order.index(each.unasked))


def _united(parts: list[Part]) -> dict[Key, wire.Column]:
    """The columns of any part, and then those that the folders' names give."""
    columns: dict[Key, wire.Column] = {}
    for part in parts:
        for key, (column, _, _) in part.leaves.items():
            columns[key] = _joined(columns.get(key, column), column, part.name)
    values: dict[str, set[str]] = {}
    for part in parts:
        for name, value in part.partitions.items():
            values.setdefault(name, set()).add(value)
    for name, texts in values.items():
        # A name keeps no type, and 007 must not become 7.
        numeric = all(re.fullmatch(r"(-?(0|[1-9][0-9]*)(\.[0-9]+)?)?", text) for text in texts)
        kind = wire.NUMBERS if numeric else wire.NAMES
        columns.setdefault((name, 0), wire.Column(name, "partition", kind))
    return columns


def _batches(part: Part, fields: set[int], most_rows: int) -> Iterator[tuple[int, dict[int, Any]]]:
    """Each one's count of rows, and the arrays of those `fields`."""
    if not part.is_parquet:
        for batch in _open_arrow(part.path)[1]:
            for i in fields:
                batch.column(i).validate(full=True)
            for start in range(0, batch.num_rows, most_rows):
                piece = batch.slice(start, most_rows)
                yield piece.num_rows, {i: piece.column(i) for i in fields}
        return
    file = _open_parquet(part.path)
    names = file.schema_arrow.names
    # Columns are chosen by name, in which a dot leads into a struct.
    by_name = len(set(names)) == len(names) and not any("." in name for name in names)
    chosen = [names[i] for i in sorted(fields)] if by_name else None
    for group in range(file.num_row_groups):
        about = file.metadata.row_group(group)
        rows = max(1, min(most_rows, (16 << 20) * about.num_rows // (about.total_byte_size + 1)))
        left = about.num_rows
        for batch in file.iter_batches(rows, [group], chosen, use_threads=False):
            left -= batch.num_rows
            yield batch.num_rows, {i: batch.column(names[i] if by_name else i) for i in fields}
        if left:
            raise OSError("a row group has another number of rows than the footer says")


def _encoded_batches(
    part: Part, columns: dict[Key, wire.Column], wanted: set[Key]
) -> Iterator[tuple[int, list[wire.Array]]]:
    partitions = part.partitions

    def encoded(key: Key, rows: int, arrays: dict[int, Any]) -> wire.Array:
        if key in wanted and (leaf := part.leaves.get(key)):
            return leaf.encode(arrays[leaf.field])
        if key in wanted and (value := os.fsencode(partitions.get(key[0], ""))):
            ends = np.arange(rows + 1, dtype=np.int64) * len(value)
            return wire.Array(wire.TEXT, None, ends, value * rows)
        return wire.Array()

    fields = {leaf.field for key, leaf in part.leaves.items() if key in wanted}
    with _reading(part.name):
        for rows, arrays in _batches(part, fields, wire.batch_rows(len(wanted))):
            yield rows, [encoded(key, rows, arrays) for key in columns]
