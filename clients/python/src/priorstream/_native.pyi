"""The engine, from engine/python. Each function releases the GIL while the engine works."""

from collections.abc import Callable, Sequence
from typing import NewType, TypeVar

import numpy as np
from numpy.typing import NDArray

from priorstream._rows import Columns
from priorstream._texts import Texts

Handle = NewType("Handle", object)
Result = TypeVar("Result")

def open(
    data_dir: bytes, create: bool, sync: bool, memory_budget: int, threads: int, max_models: int, /
) -> Handle: ...
def close(handle: Handle, /) -> None: ...
def call(handle: Handle, requests: Sequence[bytes], /) -> list[bytes]:
    """Serialised requests, and their replies."""

def observe(
    handle: Handle,
    model: object,
    task: object,
    x: object,
    y: object,
    weight: object,
    offset: object,
    item: object,
    microseconds: object,
    kind: type[Result],
    /,
) -> Result | None:
    """A `kind` whose `_reply` is the mean and the result's bytes; None unless all is plain."""

predict = observe

def observe_many(
    handle: Handle,
    common: bytes,
    columns: Columns,
    tasks: Texts,
    starts: NDArray[np.int64],
    outputs: Sequence[NDArray[np.float64]],
    on_answered: Callable[[int], object],
    /,
) -> tuple[list[bool], list[tuple[int, int, str]], list[str]]:
    """Which outputs were filled; each refused run, code and message; the unknown features."""
