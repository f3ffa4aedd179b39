"""Judging a policy from a log. The `evaluate` command does the work."""

import itertools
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

import numpy as np
import pandas as pd

from priorstream._containers import Column, cells, frame_columns, is_frame, list_cells
from priorstream._errors import InternalError, InvalidArgumentError
from priorstream._local import Argument, find_program
from priorstream._named import checked_tags, is_list, shared_value

# The model's options that are on unless a flag turns them off.
ON_BY_DEFAULT = ("intercept", "item_effects", "item_slope", "mood")
# The flags whose columns are quantities, whatever their type.
NUMBER_FLAGS = ("label", "propensity", "position", "weight", "offset", "time", "features")


@dataclass(frozen=True)
class Estimate:
    """Of the mean reward of a row, with its 95% interval as (low, high)."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Evaluation:
    """docs/evaluating.md describes each field. `difference` is `doubly_robust` less `logging`.

    `warnings` are reasons not to rely on the estimates, and `notes` are about the log's columns.
    `shared` are the model's shared columns, as `create_model` takes them.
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
    shared: list[str]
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

    def listed(*names: str) -> set[str]:
        """The columns that these flags give, by name in any case or by number."""
        texts = [text for name in names for text in _texts(name, flags.get(name))]
        words = {word.strip().lower() for text in texts for word in text.split(",")}
        return {c.name for i, c in enumerate(columns, 1) if {c.name.lower(), str(i)} & words}

    text = listed("shared", "tags", "categorical")
    used = listed("features") | text if flags.get("features") else {c.name for c in columns}
    used -= listed("ignore")
    ids = text | listed("task", "item")
    ids |= {c.name for c in columns if c.is_category and c.name not in listed(*NUMBER_FLAGS)}
    ids |= {c.name for c in columns if c.name.lower() == "task" and flags["task"] is None}
    split, given_separator = listed("tags"), str(flags.get("tag_separator") or "|")
    tags = {
        c.name: _tags(c, c.name in text, given_separator if c.name in split else None)
        for c in columns
        if c.name in split or (c.name in used and _has_lists(c))
    }
    separator = _absent_from({tag for rows in tags.values() for row in rows for tag in row})
    series = [
        pd.Series(map(separator.join, tags[c.name]), name=c.name, dtype=object)
        if c.name in tags
        else _series(c, c.name in ids)
        for c in columns
    ]
    pd.concat(series, axis=1).to_csv(path, index=False)
    if tags:
        more = [name for name in tags if name not in split]
        flags = flags | {"tags": [*_texts("tags", flags.get("tags")), *more]}
        flags["tag_separator"] = separator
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


def _series(column: Column, is_id: bool) -> "pd.Series[Any]":
    """A gap makes floats of a column of integers, so as in `observe` the id 3.0 is "3"."""
    values = list_cells(column) if _has_lists(column) else cells(column.values)
    if not is_id or values.dtype.kind not in "fO":
        return pd.Series(values, name=column.name, dtype=values.dtype)
    place = f"column {column.name!r}"
    spelt = [shared_value(place, value) if _is_whole_float(value) else value for value in values]
    return pd.Series(spelt, name=column.name, dtype=object)


def _is_whole_float(value: object) -> bool:
    return isinstance(value, float | np.floating) and float(value).is_integer()


def _has_lists(column: Column) -> bool:
    values = list_cells(column)
    return values.dtype == object and any(map(is_list, values))


def _tags(column: Column, is_text: bool, separator: str | None) -> list[tuple[str, ...]]:
    """Each row's values. Only a cell of text is split at `separator`, and never a list's value."""
    rows = []
    for row, cell in enumerate(list_cells(column)):
        place = f"row {row}, column {column.name!r}"
        if not is_list(cell):
            cell = cell.split(separator) if separator and isinstance(cell, str) else [cell]
        elif not (is_text or all(isinstance(tag, str) or tag is None for tag in cell)):
            raise InvalidArgumentError(
                f"{place} is a list of numbers; if they are ids, give the column to `tags`, and "
                "otherwise make a column of each, or give it to `ignore`"
            )
        rows.append(checked_tags(place, cell))
    return rows


def _absent_from(values: set[str]) -> str:
    """A character that none of them has."""
    taken = set("".join(values))
    private_use = map(chr, itertools.count(0xE000))
    return next(c for c in itertools.chain("|^~", private_use) if c not in taken)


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
