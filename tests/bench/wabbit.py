"""Runs Vowpal Wabbit in this process, so that starting Python is not counted against it."""

import functools
import itertools
from pathlib import Path

import numpy as np
import vowpalwabbit
from numpy.typing import NDArray

from harness import Seconds
from simulated import Stream

# A weight for each task and feature, beside the shared ones.
PER_TASK = "-q tx"
LOGISTIC = "--loss_function logistic --link logistic"


def run(settings: str, *arguments: str | Path) -> None:
    """One pass of its own native loop, which predicts each row and then learns it."""
    words = ["--quiet", "-b", "22", *settings.split(), *map(str, arguments)]
    workspace = vowpalwabbit.Workspace(arg_list=words)
    if not workspace.parser_ran:
        workspace.run_parser()
        workspace.parser_ran = True
    workspace.finish()


def _settings(stream: Stream) -> str:
    return f"{PER_TASK} {LOGISTIC if stream.logistic else ''}"


@functools.cache
def from_text(stream: Stream) -> Seconds:
    text = stream.vw_text()
    return stream.bench.time(lambda: run(_settings(stream), "-d", text))


@functools.cache
def from_cache(stream: Stream) -> Seconds:
    cache = stream.file(
        "cache", lambda path: run("--noop", "-d", stream.vw_text(), "--cache_file", path)
    )
    return stream.bench.time(lambda: run(_settings(stream), "--cache_file", cache))


def python_loop(stream: Stream, rows: int) -> Seconds:
    """Predicts and learns the first `rows` lines, which are formatted beforehand."""
    with stream.vw_text().open() as file:
        lines = [line.rstrip() for line in itertools.islice(file, rows)]

    def loop() -> None:
        workspace = vowpalwabbit.Workspace(f"--quiet -b 22 {_settings(stream)}")
        for line in lines:
            example = workspace.parse(line)
            # Learning leaves the prediction from before it in the example.
            workspace.learn(example)
            example.get_simplelabel_prediction()
            workspace.finish_example(example)
        workspace.finish()

    return stream.bench.time(loop)


def predictions(text: Path, settings: str) -> NDArray[np.float64]:
    output = text.with_suffix(".predictions")
    run(settings, "-d", text, "-p", output)
    return np.loadtxt(output)
