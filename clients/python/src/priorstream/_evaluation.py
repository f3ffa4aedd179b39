"""Judging a policy from a log. The `evaluate` command does the work."""

import json
import math
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from priorstream._containers import Column, cells, frame_columns, is_frame
from priorstream._errors import InternalError, InvalidArgumentError
from priorstream._local import Argument, find_program

# The model's options that are on unless a flag turns them off.
ON_BY_DEFAULT = ("intercept", "item_effects", "item_slope", "mood")


@dataclass(frozen=True)
class Estimate:
    """Of the mean reward of a row, with its 95% interval as (low, high)."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Evaluation:
    """docs/evaluating.md describes each field. `difference` is `doubly_robust` less `logging`.

    `warnings` are reasons not to rely on the estimates, and `notes` are about the log's columns.
    """

    verdict: Literal["better", "worse", "unclear"]
    answer: str
    doubly_robust: Estimate
    snips: Estimate
    ips: Estimate
    logging: Estimate
    difference: Estimate
    effective_sample_size: float
    mean_weight: float
    largest_weight_share: float
    rows: int
    tasks: int
    items: int
    warnings: list[str]
    notes: list[str]

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The policy's three, as the command's JSON has them."""
        return {"doubly_robust": self.doubly_robust, "snips": self.snips, "ips": self.ips}

    def to_frame(self) -> pd.DataFrame:
        """A row for each estimate, with the columns `value`, `low` and `high`."""
        named = {"logging": self.logging, **self.estimates, "difference": self.difference}
        rows = [(estimate.value, *estimate.interval) for estimate in named.values()]
        return pd.DataFrame(rows, list(named), ["value", "low", "high"])


def evaluate(
    log: Any,
    *,
    policy: Literal["uniform", "mean", "thompson"] = "mean",
    item: str = "item",
    propensity: str = "propensity",
    label: str = "y",
    task: str | None = None,
    position: str | None = None,
    exploration: float = 0.0,
    report: Argument | None = None,
    binary: Argument | None = None,
    **flags: object,
) -> Evaluation:
    """Estimates what `policy` would have earned in place of the policy that wrote `log`.

    `log` is a table's path, a frame, or a dict of columns, with its rows in order of time. `label`
    names its rewards. `flags` are the other flags of `priorstream evaluate`, as in
    loss="logistic", shared=["country", "device"] or na_is_text=True. `binary` is as for
    `LocalServer`. Each of the result's `warnings` is also issued as a Python warning.
    """
    command = [find_program(binary), "evaluate"]
    columns = {"item": item, "propensity": propensity, "label": label, "task": task}
    flags |= columns | {"position": position, "policy": policy, "exploration": exploration}
    flags |= {"report": report, "json": True}
    if isinstance(log, str | os.PathLike):
        reply = _run(command, Path(log), flags, from_frame=False)
    else:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "log"
            reply = _run(command, path, _write_frame(log, path, flags), from_frame=True)
    for warning in reply["warnings"]:
        warnings.warn(warning, stacklevel=2)
    estimates = reply["estimates"] | {name: reply[name] for name in ("logging", "difference")}
    for name, estimate in estimates.items():
        value = math.nan if estimate["value"] is None else estimate["value"]
        reply[name] = Estimate(value, tuple(estimate["interval"]))
    return Evaluation(**{name: reply[name] for name in Evaluation.__annotations__})


def _write_frame(log: Any, path: Path, flags: dict[str, object]) -> dict[str, object]:
    """Returns `flags`, with those that make the command read the file as it is meant."""
    if not (is_frame(log) or isinstance(log, Mapping)):
        raise InvalidArgumentError(
            f"log is a {type(log).__name__}; give a path, a frame or a dict of columns"
        )
    try:
        columns = frame_columns(pd.DataFrame(log) if isinstance(log, Mapping) else log)
    except ValueError as cause:
        raise InvalidArgumentError(f"the log's columns do not make a table: {cause}") from cause
    if all(column.name.isdigit() for column in columns):
        raise InvalidArgumentError("the log's columns have no names")
    separator = str(flags.get("tag_separator") or "|")
    pd.concat([_series(column, separator) for column in columns], axis=1).to_csv(path, index=False)
    given = {
        name
        for flag, value in flags.items()
        if flag not in ("policy", "loss")
        for text in _texts(flag, value)
        for name in text.split(",")
    }
    # As in `observe`, a categorical type makes numbers names.
    names = [c.name for c in columns if c.is_category and c.name not in given | {"task"}]
    categorical = [*_texts("categorical", flags.get("categorical"))]
    categorical += [] if flags.get("features") else names
    return flags | {
        "categorical": categorical,
        "delimiter": ",",
        "decimal": ".",
        "na_is_text": True,
    }


def _series(column: Column, tag_separator: str) -> "pd.Series[Any]":
    """A list in a cell becomes tags."""
    values = cells(column.values)
    series: pd.Series[Any] = pd.Series(values, name=column.name, dtype=values.dtype)
    if values.dtype != object:
        return series
    tags = series[series.map(pd.api.types.is_list_like).astype(bool)]
    series[tags.index] = [tag_separator.join(map(str, cell)) for cell in tags]
    return series


def _texts(name: str, value: Any) -> Iterator[str]:
    """A flag's values, of which a list has several."""
    if isinstance(value, timedelta):
        yield f"{value.total_seconds():f}s"
    elif isinstance(value, os.PathLike) or (name in ("report", "decisions") and value):
        yield os.path.abspath(value)
    elif name == "loss" and isinstance(value, str):
        yield value.replace("_", "-")
    elif isinstance(value, Iterable) and not isinstance(value, str):
        texts = [text for entry in value for text in _texts(name, entry)]
        yield from [":".join(texts)] if name == "label_range" else texts
    elif value is not None:
        yield str(value)


def _arguments(name: str, value: object) -> Iterator[str]:
    flag = name.replace("_", "-")
    if name in ON_BY_DEFAULT:
        yield from [] if value or value is None else [f"--no-{flag}"]
    elif isinstance(value, bool):
        yield from [f"--{flag}"] if value else []
    else:
        for text in _texts(name, value):
            if not text:
                raise InvalidArgumentError(f"{name} is empty")
            # In one word, a value that begins with a dash is no flag.
            yield f"--{flag}={text}"


def _run(command: list[str], path: Path, flags: dict[str, object], from_frame: bool) -> Any:
    def placed(text: str) -> str:
        """A frame's rows count from 0, and its file's from the header."""
        if not from_frame:
            return text
        text = text.replace(f"{path}: ", "")
        return re.sub(r"\brow (\d+)", lambda found: f"row {max(int(found[1]) - 2, 0)}", text)

    words = [word for name, value in flags.items() for word in _arguments(name, value)]
    done = subprocess.run(
        [*command, path.absolute(), *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode != 0:
        reason = done.stderr.rstrip("\n").rpartition("\n")[2].removeprefix("priorstream: ")
        if done.returncode < 0:
            raise InternalError(f"priorstream was ended by signal {-done.returncode}: {reason}")
        raise InvalidArgumentError(placed(reason))
    reply = json.loads(done.stdout)
    return reply | {key: list(map(placed, reply[key])) for key in ("warnings", "notes")}
