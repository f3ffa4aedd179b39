"""The keywords of `replay` and `evaluate` as the command's flags, and its messages in keywords."""

import os
import re
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from priorstream._errors import InvalidArgumentError
from priorstream._options import MICROSECOND, Options

Time: TypeAlias = str | float | date | np.datetime64


class LogOptions(Options, total=False):
    """A model's options, and how to read its log. docs/files.md documents each as a flag."""

    weight: str
    offset: str
    categorical: Iterable[str]
    tags: Iterable[str]
    ignore: Iterable[str]
    tag_separator: str
    missing: Literal["error", "skip", "zero"]
    time_unit: Literal["s", "ms", "us", "ns"]
    date_order: Literal["dmy", "mdy"]
    since: Time
    until: Time
    # A day, a period as the tuple (from, to), or a list of those.
    skip: Time | tuple[Time, Time] | list[Time | tuple[Time, Time]]
    # Only for a file of text.
    columns: Iterable[str]
    delimiter: str
    decimal: Literal[".", ","]
    skip_rows: int
    na_is_text: bool


ON_BY_DEFAULT = {"intercept", "item_effects", "item_slope", "mood"}
SWITCHES = {*ON_BY_DEFAULT, "variational", "na_is_text", "compare", "rank", "json", "for_python"}
PLACEHOLDERS = {"COLUMN", "OUT.csv", "DIR", "ADDRESS"}
COLUMN_LISTS = {"features", "categorical", "shared", "tags", "ignore", "columns"}


def flags(keywords: Mapping[str, Any], names: Sequence[str]) -> Iterator[str]:
    """`names` are the columns of a frame, or empty."""
    for name, value in keywords.items():
        if value is None:
            continue
        flag = name.replace("_", "-")
        if (name in SWITCHES) != isinstance(value, bool | np.bool_):
            wanted = "True or False" if name in SWITCHES else "a value, and not True or False"
            raise InvalidArgumentError(f"{name} = {value!r} is not valid: give {wanted}")
        if name not in SWITCHES:
            # In one word, a value that begins with a dash is no flag.
            yield from (f"--{flag}={_checked(name, text)}" for text in _texts(name, value, names))
        elif value and name not in ON_BY_DEFAULT:
            yield f"--{flag}"
        elif not value and name in {*ON_BY_DEFAULT, "rank"}:
            yield f"--no-{flag}"


def _checked(name: str, text: str) -> str:
    if not text or "\0" in text:
        raise InvalidArgumentError(f"{name} = {text!r} is not valid")
    return text


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _texts(name: str, value: Any, names: Sequence[str]) -> list[str]:
    if name in COLUMN_LISTS and _is_several(value):
        # The flag would split a name at its commas, so such a column goes by its number.
        listed = [str(names.index(c) + 1) if c in names and "," in c else str(c) for c in value]
        return listed or (["[]"] if name == "features" else [])
    if name == "skip":
        periods = value if isinstance(value, list) else [value]
        return ["..".join(map(_text, p)) if _is_several(p) else _text(p) for p in periods]
    if name in ("loss", "inference"):
        return [str(value).replace("_", "-")]
    if not _is_several(value):
        return [_text(value)]
    texts = list(map(_text, value))
    if name in ("label_range", "quantiles"):
        return [(":" if name == "label_range" else ",").join(texts)] if texts else []
    if name != "prior_file":
        raise InvalidArgumentError(f"{name} = {value!r} is not valid: give one value")
    return texts


def _text(value: object) -> str:
    if isinstance(value, timedelta | np.timedelta64):
        return f"{pd.Timedelta(value) // MICROSECOND}us"
    if isinstance(value, date):
        return value.isoformat()
    return str(os.fspath(value) if isinstance(value, os.PathLike) else value)


def in_keywords(message: str, known: Mapping[str, Any]) -> str:
    """Turns `pass --missing skip` into `pass missing="skip"`. `known` has each keyword's type."""

    def respelt(found: re.Match[str]) -> str:
        verb, name, value = found["verb"] or "", found["flag"], found["value"] or ""
        name = (name or "").replace("-", "_")
        if name.removeprefix("no_") in SWITCHES & known.keys():
            return f"{verb}{name.removeprefix('no_')}={not name.startswith('no_')}{value}"
        if name not in known:
            return found[0]
        bare = value.strip().strip("\"'")
        if bare in PLACEHOLDERS:
            return f"{verb}`{name}`"
        if bare.replace("-", "_") in typing.get_args(known[name]):
            return f'{verb}{name}="{bare.replace("-", "_")}"'
        if bare and (verb == "pass " or value[1] in "\"'") and not bare.startswith("--"):
            if name in COLUMN_LISTS:
                return f"{verb}{name}=[" + ", ".join(f'"{c}"' for c in bare.split(",")) + "]"
            return f'{verb}{name}="{bare}"'
        return f"{verb}`{name}`{value}"

    # The user's own text is in quotes, and stays as it is.
    quoted = r'"(?:[^"\\]|\\.)*"'
    value = rf" (?:{quoted}|'.'|(?!--)[^\s;,()\"]+(?:,[^\s;,()\"]+)*)"
    flag = rf"(?P<verb>pass )?--(?P<flag>[a-z][a-z-]*)(?P<value>{value})?"
    return re.sub(f"{quoted}|{flag}", respelt, message)
