"""Runs Vowpal Wabbit in this process, so that starting Python is not counted against it."""

import itertools
import os
from pathlib import Path

import numpy as np
import vowpalwabbit
from numpy.typing import NDArray

from harness import Measure, timed
from simulated import Stream

# A weight for each task and feature, beside the shared ones.
PER_TASK = "-q tx"
LOGISTIC = "--loss_function logistic --link logistic"


def run(settings: str, *arguments: str | Path) -> None:
    """One pass of its own native loop, which predicts each row and then learns it."""
    bits = [] if "-b" in settings.split() else ["-b", "22"]
    words = ["--quiet", *bits, *settings.split(), *map(str, arguments)]
    workspace = vowpalwabbit.Workspace(arg_list=words)
    if not workspace.parser_ran:
        workspace.run_parser()
        workspace.parser_ran = True
    workspace.finish()


def _settings(stream: Stream) -> str:
    return f"{PER_TASK} {LOGISTIC if stream.logistic else ''}"


def rate(stream: Stream, *, cached: bool = False, wall: bool = False) -> Measure:
    """As `pass_rate`, from text or its cache."""
    source: list[str | Path] = ["-d", stream.vw_text()]
    if cached:
        cache = stream.file("cache", lambda path: run("--noop", *source, "--cache_file", path))
        source = ["--cache_file", cache]
    return pass_rate(stream.rows, _settings(stream), source, wall=wall)


def pass_rate(rows: int, settings: str, source: list[str | Path], *, wall: bool = False) -> Measure:
    """Rows a CPU second on one core. With `wall`, rows a second on all.

    Its Python package has no --onethread, and always parses on a second thread. The two threads
    cost as much CPU or less when they share a core.
    """

    def measure() -> float:
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cores if wall else {max(cores)})
        seconds = timed(lambda: run(settings, *source))
        os.sched_setaffinity(0, cores)
        return rows / (seconds.wall if wall else seconds.cpu)

    return measure


def python_loop(stream: Stream, rows: int) -> Measure:
    """Rows a second to predict and learn the first `rows` lines, formatted beforehand."""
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

    return lambda: rows / timed(loop).wall


def predictions(text: Path, settings: str) -> NDArray[np.float64]:
    output = text.with_suffix(".predictions")
    run(settings, "-d", text, "-p", output)
    return np.loadtxt(output)
