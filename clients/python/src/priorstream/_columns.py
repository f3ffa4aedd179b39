"""Turns one column of the user's data into what the schema carries, or says what is wrong."""

import math
import numbers
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from priorstream._errors import InvalidArgumentError
from priorstream.v1.service_pb2 import NamedFeatures

Floats: TypeAlias = NDArray[np.float64]
Id: TypeAlias = str | int | np.integer[Any]
Ids: TypeAlias = Id | Sequence[Id] | ArrayLike
Times: TypeAlias = datetime | Sequence[datetime] | ArrayLike
Named: TypeAlias = Mapping[str, float | str]

# Seconds since the epoch, some 3,000 years on: any more is a count of a smaller unit.
MAX_SECONDS = 1e11
MAX_ID_BYTES = 1024


def floats(name: str, values: Any, dimensions: int, columns: Sequence[str] = ()) -> Floats:
    """Finite doubles with a row for each row. One dimension fewer is a single row."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values, dtype="<f8", order="C")
    except (TypeError, ValueError) as cause:
        raise InvalidArgumentError(f"{name} is not an array of numbers: {cause}") from cause
    if array.ndim == dimensions - 1:
        array = array[np.newaxis]
    if array.ndim != dimensions:
        raise InvalidArgumentError(f"{name} has shape {array.shape}; give a {dimensions}-D array")
    finite = np.isfinite(array)
    if not finite.all():
        at = np.argwhere(~finite)[0].tolist()
        place = f"{at[0]}, {columns[at[1]]!r}" if columns else ", ".join(map(str, at))
        raise InvalidArgumentError(
            f"{name}[{place}] = {array[tuple(at)]} is not finite; drop or fill that row"
        )
    return array


def identifier(name: str, value: object) -> str:
    if isinstance(value, str | int | np.integer):
        return str(value)
    raise InvalidArgumentError(f"{name} = {value!r} is no id; give text or an integer")


def identifiers(name: str, values: Ids) -> NDArray[Any]:
    """Ids that str() spells. Floats are refused, since "7.0" would not be the id "7"."""
    is_array = isinstance(values, np.ndarray | pd.Series | pd.Index)
    array = np.atleast_1d(np.asarray(values, dtype=None if is_array else object))
    if array.ndim != 1:
        raise InvalidArgumentError(f"{name} has shape {array.shape}; give one id for each row")
    kind = pd.api.types.infer_dtype(array, skipna=False)
    if kind == "integer":
        return array
    if kind != "string":
        ids = [identifier(f"{name}[{i}]", value) for i, value in enumerate(array.tolist())]
        array = np.array(ids, dtype=object)
    for text in set(array.tolist()):
        if not 0 < (size := len(text.encode())) <= MAX_ID_BYTES:
            raise InvalidArgumentError(
                f"{name}[{np.argmax(array == text)}] has {size} bytes, not 1 to {MAX_ID_BYTES}"
            )
    return array


def microseconds(values: Times) -> NDArray[np.int64]:
    """From Unix seconds or datetimes. A datetime without a zone is in UTC."""
    given: Any = values
    column = pd.Series([given] if np.ndim(given) == 0 else given).infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        seconds = floats("times", column, 1)
        if (far := np.flatnonzero(np.abs(seconds) > MAX_SECONDS)).size:
            raise InvalidArgumentError(
                f"times[{far[0]}] = {seconds[far[0]]} is too large for Unix seconds; "
                "convert it with pandas.to_datetime(times, unit=...)"
            )
        return np.rint(seconds * 1e6).astype(np.int64)
    try:
        moments = pd.DatetimeIndex(pd.to_datetime(column, utc=True, format="ISO8601"))
    except (TypeError, ValueError) as cause:
        raise InvalidArgumentError(f"times are not datetimes or ISO 8601: {cause}") from cause
    if moments.hasnans:
        raise InvalidArgumentError(f"times[{moments.isna().argmax()}] is missing")
    return moments.tz_convert(None).to_numpy("datetime64[us]").astype(np.int64)


def named_features(name: str, values: Mapping[Any, Any]) -> NamedFeatures:
    """Text is a category, and a number is a number."""
    message = NamedFeatures()
    for key, value in values.items():
        if isinstance(value, str):
            message.categories[str(key)] = value
        elif isinstance(value, numbers.Real | np.bool_) and math.isfinite(value):
            message.numbers[str(key)] = float(value)
        else:
            raise InvalidArgumentError(
                f"{name}[{key!r}] = {value!r} is neither a finite number nor text"
            )
    return message
