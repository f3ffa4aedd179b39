"""Tables with types, as they pass to and from the compiled program.

engine/replay/typed/wire.h describes the form.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAGIC = b"\x8aPSCOLS1"
# The kinds of columns; what becomes of one that no flag names; and the encodings of arrays.
NUMBERS, NAMES, CATEGORIES, TIMES, LISTS, UNREADABLE = "nsctlx"
USED, LEFT_OUT, REFUSED = "uor"
NONE, DOUBLE, FLOAT, SIGNED, UNSIGNED, BOOL, TIME, DATE, TEXT, LIST = "0dfqQ?TDsl"
DTYPES = {DOUBLE: "f8", FLOAT: "f4", SIGNED: "i8", UNSIGNED: "u8", BOOL: "?", TIME: "i8"}


class Column(NamedTuple):
    name: str
    type: str
    kind: str
    unasked: str = USED


class Array(NamedTuple):
    """The `values` of texts and lists are offsets from 0, into `text` or `elements`."""

    encoding: str = NONE
    gaps: NDArray[np.bool_] | None = None
    values: NDArray[Any] = np.empty(0)
    text: bytes = b""
    elements: "Array | None" = None


def numbers(values: NDArray[Any], gaps: NDArray[np.bool_] | None = None) -> Array:
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "f":
        encoding = FLOAT if size <= 4 else DOUBLE
    else:
        encoding = BOOL if kind == "b" else UNSIGNED if (kind, size) == ("u", 8) else SIGNED
    return Array(encoding, gaps, values.astype(DTYPES[encoding], copy=False))


def times(values: NDArray[Any], gaps: NDArray[np.bool_] | None = None) -> Array:
    """Of `datetime64`, to the microsecond; or of `timedelta64`, as seconds."""
    gaps = np.isnat(values) if gaps is None else gaps | np.isnat(values)
    if values.dtype.kind == "m":
        return numbers(values / np.timedelta64(1, "s"), gaps)
    unit = np.datetime_data(values.dtype)[0]
    if unit in ("D", "s", "ms"):
        # What would overflow stays far enough out to be refused.
        bound = np.timedelta64(10**8, "D").astype(f"m8[{unit}]").astype("i8")
        values = values.view("i8").clip(-bound, bound).view(values.dtype)
    return Array(DATE if unit == "D" else TIME, gaps, values.astype("M8[us]").view("i8"))


def offsets(lengths: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def texts(values: Sequence[str] | Sequence[bytes], gaps: NDArray[np.bool_] | None = None) -> Array:
    """A lone surrogate is left for the program to refuse, which names its row."""
    encoded = [v if isinstance(v, bytes) else v.encode(errors="surrogatepass") for v in values]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return Array(TEXT, gaps, offsets(lengths), b"".join(encoded))


def batch_rows(columns: int) -> int:
    return max(64, min(1 << 14, (1 << 19) // max(columns, 1)))


def _count(count: int) -> bytes:
    return count.to_bytes(8, "little")


def _sized(text: str) -> bytes:
    data = text.encode(errors="surrogateescape")
    return _count(len(data)) + data


def _pieces(array: Array) -> Iterator[bytes]:
    yield array.encoding.encode()
    yield b"\0" if array.gaps is None else b"\1" + array.gaps.tobytes()
    yield array.values.tobytes()
    yield array.text
    if array.elements is not None:
        yield from _pieces(array.elements)


def _send(out: IO[bytes], pieces: list[bytes]) -> None:
    out.writelines([_count(sum(map(len, pieces))), *pieces])
    out.flush()


def write_header(
    out: IO[bytes],
    columns: Sequence[Column],
    parts: Sequence[tuple[str, int]],
    name: str = "",
    first_row: int = 1,
) -> None:
    pieces = [_sized(name), _count(first_row), _count(len(columns))]
    pieces += (_sized(c.name) + _sized(c.type) + (c.kind + c.unasked).encode() for c in columns)
    pieces += [_count(len(parts)), *(_sized(part) + _count(rows) for part, rows in parts)]
    out.write(MAGIC)
    _send(out, pieces)


def write_batches(out: IO[bytes], batches: Iterable[tuple[int, list[Array]]]) -> None:
    """Each is a count of rows and an array for each column. The end mark follows."""
    for rows, arrays in batches:
        _send(out, [_count(rows), *(piece for array in arrays for piece in _pieces(array))])
    _send(out, [])


def _take(source: IO[bytes], size: int) -> bytes:
    if len(data := source.read(size)) < size:
        raise EOFError("the table is cut short")
    return data


def _take_count(source: IO[bytes]) -> int:
    return int.from_bytes(_take(source, 8), "little")


def _take_sized(source: IO[bytes]) -> bytes:
    return _take(source, _take_count(source))


def _take_values(source: IO[bytes], dtype: str, count: int) -> NDArray[Any]:
    return np.frombuffer(_take(source, count * np.dtype(dtype).itemsize), dtype)


def _take_array(source: IO[bytes], count: int) -> Array:
    encoding = _take(source, 1).decode()
    gaps = _take_values(source, "?", count) if _take(source, 1) != b"\0" else None
    if encoding not in (TEXT, LIST):
        return Array(encoding, gaps, _take_values(source, DTYPES[encoding], count))
    ends = _take_values(source, "i8", count + 1)
    if encoding == TEXT:
        return Array(encoding, gaps, ends, _take(source, int(ends[-1])))
    return Array(encoding, gaps, ends, elements=_take_array(source, int(ends[-1])))


def read(source: IO[bytes]) -> tuple[list[tuple[str, str]], Iterator[list[Array]]]:
    """Of a table that the program wrote: each column's name and encoding, and the batches."""
    if _take(source, len(MAGIC)) != MAGIC:
        raise ValueError("the program is of another release than the Python package")
    header = io.BytesIO(_take_sized(source))
    _take_sized(header)
    _take_count(header)
    columns = []
    for _ in range(_take_count(header)):
        columns.append((_take_sized(header).decode(), _take_sized(header).decode()))
        _take(header, 2)

    def batches() -> Iterator[list[Array]]:
        for message in map(io.BytesIO, iter(lambda: _take_sized(source), b"")):
            rows = _take_count(message)
            yield [_take_array(message, rows) for _ in columns]

    return columns, batches()
