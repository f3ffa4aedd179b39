"""Runs one of the compiled program's commands on a log, for `replay` and `evaluate`.

What passes between the two is in files that have no names, so nothing can be left behind.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

import pandas as pd
from google.protobuf import json_format

from priorstream._errors import InternalError, InvalidArgumentError
from priorstream._frame_tables import NAME, FrameTable, read_frame
from priorstream._keywords import flags, in_keywords
from priorstream._local import Argument, find_program
from priorstream._options import require_choice
from priorstream._priors import write_prior

WARNING = "priorstream: warning: "
PATHS = ("report", "predictions", "decisions", "data_dir", "tls_ca")


class Output(NamedTuple):
    figures: dict[str, Any]
    warnings: list[str]
    html: str | None
    table: pd.DataFrame | None
    # Of the log, if that is a frame.
    index: "pd.Index[Any] | None"  # type: ignore[assignment]


class _Files(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.by_path: dict[str, IO[bytes]] = {}

    def new(self) -> str:
        """The path under which the program finds it."""
        file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.by_path[path := f"/dev/fd/{file.fileno()}"] = file
        return path


def run(
    command: str,
    log: Any,
    keywords: dict[str, Any],
    known: Mapping[str, Any],
    table: str,
    binary: Argument | None,
) -> Output:
    """`known` has the type of each keyword, and `table` is the one that asks for a row's results.

    That and `report` are True to bring them back, False for none, or a path to write to.
    """
    for name in keywords:
        require_choice("keyword", name, known)
    program = find_program(binary)
    frame = None if isinstance(log, str | os.PathLike) else FrameTable(log)
    given: dict[str, Any] = keywords | {"json": True, "for_python": keywords[table] is True}
    token = given.pop("token", None)
    with _Files() as files:
        for name in PATHS:
            value = given.get(name)
            is_made = value is True and name in (table, "report")
            is_absent = value is None or value is False
            given[name] = files.new() if is_made else None if is_absent else _path(name, value)
        _translate_model_options(given, files)
        words = list(flags(given, frame.names if frame else []))
        path = files.new() if frame else _path("log", log)
        if frame:
            frame.write(files.by_path[path])
        status, out, errors = _execute([program, command, path, *words], files, token)

        def reworded(text: str) -> str:
            if frame:
                text = text.removeprefix(f"{NAME}: ").removeprefix(f"{path}: ")
            return in_keywords(text, known)

        lines = errors.rstrip("\n").split("\n")
        if status != 0:
            reason = lines[-1].removeprefix("priorstream: ").partition(" (see priorstream ")[0]
            if status < 0:
                raise InternalError(f"priorstream was ended by signal {-status}: {reason}")
            raise InvalidArgumentError(reworded(reason))
        figures = json.loads(out)
        for key in figures.keys() & {"warnings", "notes"}:
            figures[key] = list(map(reworded, figures[key]))
        said = [reworded(line.removeprefix(WARNING)) for line in lines if line.startswith(WARNING)]
        for warning in said:
            warnings.warn(warning, stacklevel=3)
        html = None
        if given["report"] and os.path.isfile(given["report"]):
            with open(given["report"], encoding="utf-8", errors="replace") as report:
                html = report.read()
        results = read_frame(files.by_path[given[table]]) if given["for_python"] else None
        return Output(figures, said, html, results, frame.index if frame else None)


def _path(name: str, value: Any) -> str:
    """Such that it is neither a flag nor the "-" of a pipe."""
    if not isinstance(value, str | os.PathLike) or not value:
        raise InvalidArgumentError(f"{name} = {value!r} is not valid: give a path")
    path = os.path.expanduser(value)
    return f"./{path}" if path.startswith("-") else path


def _translate_model_options(given: dict[str, Any], files: _Files) -> None:
    """Those that have no flag of the same name."""
    if given.pop("items", None):
        given["item"] = given["item"] or "item"
    if (experts := given.pop("experts", None)) is not None:
        given |= {"features": experts, "loss": given.get("loss") or "experts"}
    prior = given.get("prior")
    if prior is None or isinstance(prior, str):
        return
    is_list = isinstance(prior, Sequence)
    messages = map(write_prior, prior if is_list else [prior])
    priors = [json_format.MessageToDict(m, preserving_proto_field_name=True) for m in messages]
    for component in (c for entry in priors for c in entry.get("components", [])):
        component.setdefault("weight", 0)
    given |= {"prior": "finite" if is_list else "fixed", "prior_file": (path := files.new())}
    files.by_path[path].write(json.dumps(priors).encode())
    files.by_path[path].flush()


def _execute(words: list[str], files: _Files, token: str | None) -> tuple[int, str, str]:
    # The converter of Parquet and Arrow is to find its modules where this process does.
    environment = os.environ | {
        "PRIORSTREAM_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    with subprocess.Popen(
        words,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[file.fileno() for file in files.by_path.values()],
        env=environment | ({"PRIORSTREAM_TOKEN": token} if token else {}),
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            out, errors = process.communicate()
        finally:
            # After an interrupt. Unlike a kill, this lets it remove the files that it has begun.
            process.terminate()
            process.wait()
    return process.returncode, out, errors
