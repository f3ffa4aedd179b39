"""Turns one column of the user's data into what the schema carries, or says what is wrong."""

import numbers
import re
import reprlib
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from priorstream._containers import cells, objects
from priorstream._errors import InvalidArgumentError

Floats: TypeAlias = NDArray[np.float64]
Id: TypeAlias = str | int | np.integer[Any]
Ids: TypeAlias = Id | Sequence[Id] | ArrayLike
Times: TypeAlias = datetime | Sequence[datetime] | ArrayLike
# Names a cell, given its position.
Place: TypeAlias = Callable[..., str]

# Seconds since the epoch, some 3,000 years on: any more is a count of a smaller unit.
MAX_SECONDS = 1e11
# Either side of the epoch. Microseconds in 64 bits reach a little further.
MAX_YEARS = 290_000
MAX_ID_BYTES = 1024
# What NumPy writes for a missing value in an array of text.
GAPS_AS_TEXT = ("nan", "NaT", "<NA>", "None")

_SURROGATE = re.compile("[\ud800-\udfff]")
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80


def refusal(place: str, value: object, reason: str) -> InvalidArgumentError:
    if isinstance(value, np.floating | np.str_):
        value = value.item()
    return InvalidArgumentError(f"{place} = {_brief.repr(value)} {reason}")


def gap_as_text(place: str, value: str) -> InvalidArgumentError:
    return refusal(
        place,
        value,
        "is how NumPy writes a missing value as text; drop or fill that row or, "
        "if it is a real name, pass Python's own text, as from tolist()",
    )


def is_numeric(kind: type) -> bool:
    """NumPy counts its timedeltas among the integers."""
    is_real = issubclass(kind, numbers.Real | Decimal | np.bool_)
    return is_real and not issubclass(kind, np.timedelta64)


def cell_of(name: str, *column: str) -> Place:
    return lambda *at: f"{name}[{', '.join(map(repr, (*(at or (0,)), *column)))}]"


def floats(name: str, values: Any, dimensions: int) -> Floats:
    """Finite doubles with a row for each row. One dimension fewer is a single row."""
    array = doubles(values, cell_of(name))
    if array.ndim == dimensions - 1:
        array = array[np.newaxis]
    if array.ndim != dimensions:
        raise InvalidArgumentError(f"{name} has shape {array.shape}; give a {dimensions}-D array")
    require_finite(array, cell_of(name))
    return array


def require_finite(array: Floats, place: Place) -> None:
    if not (finite := np.isfinite(array)).all():
        at = np.argwhere(~finite)[0].tolist()
        raise refusal(place(*at), array[tuple(at)], "is not finite; drop or fill that row")


def doubles(values: Any, place: Place) -> Floats:
    """In the shape that they came in, with NaN for a gap."""
    if isinstance(values, list | tuple):
        return _listed_doubles(values, place)
    array = cells(values)
    if array.dtype.kind in "biuf":
        return array.astype("<f8", copy=False)
    flat = objects(array).ravel()
    kinds = set(map(type, flat))
    # NumPy would convert its own times and complex numbers too, into something else.
    if kinds <= {float, int, bool, str, Decimal, np.float64}:
        try:
            return flat.astype("<f8").reshape(array.shape)
        except (ValueError, OverflowError):
            pass
    read = [
        _double(value, place, at) for value, at in zip(flat, np.ndindex(array.shape), strict=True)
    ]
    return np.array(read, dtype="<f8").reshape(array.shape)


def _listed_doubles(values: Sequence[Any], place: Place) -> Floats:
    try:
        array = np.asarray(values)
        # A row of any other class may have a mask, or nulls.
        is_plain = array.ndim == 1 or set(map(type, values)) <= {list, tuple, np.ndarray}
        if is_plain and array.dtype.kind in "biuf":
            return array.astype("<f8", copy=False)
    except (TypeError, ValueError):
        pass
    if not pd.api.types.is_list_like(values[0]):
        return doubles(np.fromiter(values, object, len(values)), place)
    rows = [doubles(row, lambda *at, i=i: place(i, *at)) for i, row in enumerate(values)]
    for i, row in enumerate(rows):
        if row.shape != rows[0].shape:
            raise InvalidArgumentError(
                f"{place(i)} has shape {row.shape}, and {place(0)} has {rows[0].shape}"
            )
    return np.stack(rows)


def _double(value: Any, place: Place, at: tuple[int, ...]) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if value is None or value is pd.NA or value is np.ma.masked:
        return np.nan
    if isinstance(value, complex | np.complexfloating):
        if value.imag == 0:
            return float(value.real)
    elif not isinstance(value, np.datetime64 | np.timedelta64 | np.ndarray):
        try:
            return float(value)
        except OverflowError:
            return np.inf
        except (TypeError, ValueError):
            pass
    name = place(*at)
    raise refusal(
        f"{name.partition('[')[0]} is not an array of numbers: {name}", value, "is no real number"
    )


def identifier(name: str, value: object) -> str:
    if isinstance(value, np.str_) and value in GAPS_AS_TEXT:
        raise gap_as_text(name, value)
    if not isinstance(value, str | int | np.integer) or isinstance(value, np.timedelta64):
        raise refusal(name, value, "is no id; give text or an integer")
    utf8(name, text := str(value))
    return text


def is_id(text: str) -> bool:
    if text.isascii():
        return 0 < len(text) <= MAX_ID_BYTES
    return is_utf8(text) and len(text.encode()) <= MAX_ID_BYTES


def is_utf8(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)


def utf8(place: str, text: str) -> bytes:
    if not is_utf8(text):
        raise refusal(place, text, "cannot be written as UTF-8")
    return text.encode()


def identifiers(name: str, values: Ids) -> NDArray[Any]:
    """Ids that str() spells. Floats are refused, since "7.0" would not be the id "7"."""
    array = _column(name, values, "id")
    kind = pd.api.types.infer_dtype(array, skipna=False)
    if kind == "integer":
        return array
    # NumPy's variable-width text is "string" even where it has gaps.
    distinct = set(array.tolist()) if kind == "string" else set()
    if not distinct or not all(isinstance(text, str) for text in distinct):
        ids = _spelt(name, array)
        array, distinct = np.array(ids, dtype=object), set(ids)
    if not distinct.isdisjoint(GAPS_AS_TEXT):
        for i, text in enumerate(array):
            if text in GAPS_AS_TEXT and (array.dtype != object or isinstance(text, np.str_)):
                raise gap_as_text(f"{name}[{i}]", text)
    if bad := {t for t in distinct if not is_id(t)}:
        i, text = next((i, text) for i, text in enumerate(array) if text in bad)
        size = len(utf8(f"{name}[{i}]", text))
        raise InvalidArgumentError(f"{name}[{i}] has {size} bytes, not 1 to {MAX_ID_BYTES}")
    return array


def _spelt(name: str, array: NDArray[Any]) -> list[str]:
    values = objects(array).tolist()
    if set(map(type, values)) <= {str, int, bool}:
        return list(map(str, values))
    require_present(array, cell_of(name))
    return [identifier(f"{name}[{i}]", value) for i, value in enumerate(values)]


def require_present(array: NDArray[Any], place: Place) -> None:
    """Comes before a check of types, since one gap makes floats of a column of integers."""
    if (gaps := np.flatnonzero(pd.isna(array))).size:
        raise refusal(place(int(gaps[0])), array[gaps[0]], "is missing; drop or fill that row")


def _column(name: str, values: Any, noun: str) -> NDArray[Any]:
    array = np.atleast_1d(cells(values))
    if array.ndim != 1:
        raise InvalidArgumentError(f"{name} has shape {array.shape}; give one {noun} for each row")
    return array


def microseconds(values: Times) -> NDArray[np.int64]:
    """From Unix seconds or datetimes. A datetime without a zone is in UTC."""
    array = _column("times", values, "time")
    is_text = pd.api.types.infer_dtype(array, skipna=False) == "string" and array.dtype == object
    if not is_text and (gaps := np.flatnonzero(pd.isna(array))).size:
        raise InvalidArgumentError(f"times[{gaps[0]}] is missing")
    if array.dtype.kind == "M":
        return _from_datetimes(array)
    if array.dtype.kind in "iuf" or not array.size:
        return _from_seconds(array)
    array = objects(array)
    if not is_text and _are_seconds(array):
        return _from_seconds(array)
    given = pd.Index(array, dtype=object)
    moments = pd.to_datetime(given, utc=True, format="ISO8601", errors="coerce")
    bad = np.array(moments.isna())
    # pandas reads two words as the present moment.
    recent = np.flatnonzero(moments > pd.Timestamp.now("UTC") - pd.Timedelta(days=2))
    bad[recent] = given[recent].isin(["now", "today"])
    if bad.any():
        i = bad.argmax()
        raise refusal(f"times[{i}]", array[i], "is not a datetime or ISO 8601 text")
    return _from_datetimes(moments.tz_convert(None).to_numpy())


def _are_seconds(array: NDArray[np.object_]) -> bool:
    """Refuses a mix of numbers and datetimes, and whatever is neither."""
    forms = {kind: _time_form(kind) for kind in set(map(type, array))}
    first = forms[type(array[0])]
    if first is None or set(forms.values()) != {first}:
        i = next(i for i, value in enumerate(array) if not first or forms[type(value)] != first)
        reason = "is no time; give only datetimes and ISO 8601 text, or only Unix seconds"
        raise refusal(f"times[{i}]", array[i], reason)
    return first == "seconds"


def _time_form(kind: type) -> str | None:
    if issubclass(kind, str | date | np.datetime64):
        return "moment"
    return "seconds" if is_numeric(kind) and not issubclass(kind, bool | np.bool_) else None


def _from_seconds(array: NDArray[Any]) -> NDArray[np.int64]:
    seconds = floats("times", array, 1)
    if (far := np.flatnonzero(np.abs(seconds) > MAX_SECONDS)).size:
        raise InvalidArgumentError(
            f"times[{far[0]}] = {seconds[far[0]]} is too large for Unix seconds; "
            "convert it with pandas.to_datetime(times, unit=...)"
        )
    return np.rint(seconds * 1e6).astype(np.int64)


def _from_datetimes(array: NDArray[np.datetime64]) -> NDArray[np.int64]:
    if array.size and np.can_cast(array.dtype, "datetime64[ms]"):
        for i in (array.argmin(), array.argmax()):
            if abs(array[i].astype("datetime64[Y]").astype(np.int64)) > MAX_YEARS:
                raise refusal(f"times[{i}]", array[i], "is too far from 1970; check its unit")
    return array.astype("datetime64[us]").astype(np.int64)
