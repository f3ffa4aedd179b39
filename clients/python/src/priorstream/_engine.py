"""The engine in this process, with the blocking client's methods."""

import functools
import operator
import os
import weakref
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

import numpy as np
import pandas as pd

from priorstream._blocking import Client
from priorstream._columns import MAX_SECONDS, Floats
from priorstream._errors import InvalidArgumentError, UnimplementedError
from priorstream._in_process import InProcess
from priorstream._results import (
    ObserveResult,
    Predictions,
    PredictResult,
    read_observe,
    read_predict,
)
from priorstream.v1 import service_pb2 as pb

Method = TypeVar("Method", bound=Callable[..., Any])

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)
_SECONDS = frozenset([float, int, np.float64, np.int64])
# As `vars`, but it leaves a result unread.
_fields_of: Callable[[Any], dict[str, Any]] = vars(Predictions)["__dict__"].__get__


def _microseconds(time: Any) -> object:
    """Of a single plain time. For any other it gives what is no integer."""
    if type(time) in _SECONDS and -MAX_SECONDS <= time <= MAX_SECONDS:
        return round(float(time) * 1e6)
    if type(time) is pd.Timestamp and 1 < time.year < 9999:
        return time.to_datetime64().astype("datetime64[us]").view(np.int64)
    if type(time) is datetime:
        return (time - (_EPOCH if time.utcoffset() is None else _UTC_EPOCH)) // _MICROSECOND
    return NotImplemented


class _Unread:
    """A single row's result. Making its arrays would take longer than learning the row, so it
    becomes the dataclass only once something other than `mean` is asked of it.
    """

    def _parse(self, reply: bytes) -> PredictResult:
        raise NotImplementedError

    def _read(self) -> Any:
        fields = _fields_of(self)
        if (reply := fields.get("_reply")) is not None:
            result = self._parse(reply[1])
            fields.update(vars(result) | fields)
            object.__setattr__(self, "__class__", type(result))
            fields.pop("_reply", None)
        return self

    if not TYPE_CHECKING:

        @property
        def mean(self) -> Floats:
            fields = _fields_of(self)
            if "mean" not in fields:
                fields["mean"] = np.array((fields["_reply"][0],))
            return fields["mean"]

        @property
        def __dict__(self) -> dict[str, Any]:
            return _fields_of(self._read())

        def __getattr__(self, name: str) -> Any:
            return object.__getattribute__(_Unread._read(self), name)

        def __repr__(self) -> str:
            return repr(self._read())

        def __reduce_ex__(self, protocol: int) -> Any:
            return self._read().__reduce_ex__(protocol)


class _Observed(_Unread, ObserveResult):
    def _parse(self, reply: bytes) -> ObserveResult:
        return read_observe(pb.ObserveReply.FromString(reply), (), None)


class _Predicted(_Unread, PredictResult):
    def _parse(self, reply: bytes) -> PredictResult:
        return read_predict(pb.PredictReply.FromString(reply), (), None)


def _quick_for_a_row(general: Method, unread: type[_Unread]) -> Method:
    """Has the engine read one row of plain values itself. All else goes to `general`."""
    learns = unread is _Observed

    @functools.wraps(general)
    def method(
        self: "Engine",
        /,
        task: Any,
        x: Any = None,
        y: Any = None,
        *,
        model: Any = "default",
        offsets: Any = None,
        items: Any = None,
        times: Any = None,
        **others: Any,
    ) -> Any:
        if not others or (learns and len(others) == 1 and "weights" in others):
            weight = others["weights"] if others else None
            time = None if times is None else _microseconds(times)
            call = self._observe if learns else self._predict
            result = call(self._handle, model, task, x, y, weight, offsets, items, time, unread)
            if result is not None:
                return result
        return general(
            self, task, x, y, model=model, offsets=offsets, items=items, times=times, **others
        )

    return cast(Method, method)


def _whole(name: str, value: Any, bits: int) -> int:
    try:
        if 0 <= (number := operator.index(value)) < 1 << bits:
            return number
    except TypeError:
        pass
    raise InvalidArgumentError(f"{name} = {value!r} is not a whole number from 0 to 2**{bits}")


class Engine(Client):
    """Models in this process, with the methods and the results of a `Client`.

    data_dir: keeps them in this directory, as `serve --data-dir` does. Without it they last as
        long as the engine.
    sync: whether a change reaches the disk before its call returns. If not, it survives a crash
        of the process, but maybe not of the machine.
    memory_budget: bytes, beyond which cold tasks stay on disk. It needs `data_dir`.
    threads: so many share the rows of `observe_many`.
    create_if_missing: if False, a directory without data raises `NotFoundError`.

    Threads may call it at once. It is closed by `close`, at the end of a `with` block, when it is
    collected or when Python exits. A copy is the same engine. It cannot be pickled, nor used in a
    forked child.
    """

    def __init__(
        self,
        data_dir: str | os.PathLike[str] | None = None,
        *,
        sync: bool = True,
        memory_budget: int | None = None,
        threads: int = 1,
        max_models: int = 1024,
        create_if_missing: bool = True,
    ) -> None:
        try:
            import priorstream._native as native
        except ModuleNotFoundError as missing:
            if missing.name != "priorstream._native":
                raise
            raise UnimplementedError(
                "this installation of priorstream is only the client, and Engine needs the wheel. "
                "In a clone, run `./dev wheel`, and `pip install --force-reinstall dist/*.whl`; "
                "or use a server, with priorstream.Client"
            ) from None
        path = b"" if data_dir is None else os.fsencode(os.path.expanduser(data_dir))
        if data_dir is not None and (not path or b"\0" in path):
            raise InvalidArgumentError(
                f"data_dir = {data_dir!r} is no path; give None to keep the models in memory"
            )
        self._data_dir = None if data_dir is None else os.fsdecode(path)
        self._handle = native.open(
            path,
            bool(create_if_missing),
            bool(sync),
            _whole("memory_budget", memory_budget or 0, 63),
            _whole("threads", threads, 31),
            _whole("max_models", max_models, 31),
        )
        weakref.finalize(self, native.close, self._handle)
        self._close: Callable[[], None] = functools.partial(native.close, self._handle)
        self._observe, self._predict = native.observe, native.predict
        self._verbs = InProcess(self._handle)

    def __repr__(self) -> str:
        return f"priorstream.Engine({'' if self._data_dir is None else repr(self._data_dir)})"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an Engine cannot be pickled; to keep its models give it a data_dir, and to share them "
            "between processes use a server"
        )

    def _beside(self, timeout: float) -> "Engine":
        """One that keeps this engine alive, and does not close it."""
        view = object.__new__(Engine)
        vars(view).update(vars(self), _owner=self, _close=lambda: None)
        return view

    def close(self) -> None:
        """Stores everything, once the calls under way have ended. Later calls are refused."""
        self._close()

    def backup(self, directory: str | os.PathLike[str]) -> int:
        """Copies the state into a new directory. Returns its bytes."""
        return super().backup(os.path.expanduser(directory))

    observe = _quick_for_a_row(Client.observe, _Observed)
    predict = _quick_for_a_row(Client.predict, _Predicted)
