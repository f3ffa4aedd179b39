"""Rows a second on the grouped stream, and how time and memory grow with it."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import priorstream
import wabbit
from harness import Bench, Measure, compare, heading, timed
from simulated import ROWS_A_TASK, Stream

PYTHON_LOOP_ROWS = 200_000
PLAIN = ("--noise", "shared", "--tails", "normal", "--factors", "0")


def main_stream(bench: Bench) -> Stream:
    return Stream(bench, bench.rows // ROWS_A_TASK)


def rate(stream: Stream, file: Path, *flags: str, wall: bool = False) -> Measure:
    """Of `replay`: rows a CPU second or, with `wall`, rows a second."""

    def measure() -> float:
        seconds = timed(lambda: stream.bench.run("replay", file, *flags))
        return stream.rows / (seconds.wall if wall else seconds.cpu)

    return measure


def durable_rate(stream: Stream, file: Path, *flags: str) -> Measure:
    """Rows a second, pipelined to a new server that syncs its data directory."""

    def measure() -> float:
        with (
            tempfile.TemporaryDirectory(dir=stream.bench.scratch) as directory,
            stream.bench.serve("--data-dir", directory) as server,
        ):
            return rate(stream, file, *flags, "--server", server.address, wall=True)()

    return measure


def compare_defaults(defaults: ArrayLike, theirs: ArrayLike, plain: ArrayLike) -> None:
    compare("  with defaults", defaults, theirs)
    compare("  plain / with defaults", plain, defaults, at_most=1.5)


def compare_priors(
    work: str, stream: Stream, targets: tuple[float | None, float | None] = (None, None)
) -> None:
    """A recording, from the plainest model to the defaults, against Vowpal Wabbit's cache."""
    recording = stream.recording()
    gaussian, theirs, plain, defaults = stream.bench.alternate(
        rate(stream, recording, *PLAIN, "--prior", "gaussian"),
        wabbit.rate(stream, cached=True),
        rate(stream, recording, *PLAIN),
        rate(stream, recording),
    )
    compare(f"{work}, plain gaussian", gaussian, theirs, at_least=targets[0])
    compare(f"{work}, plain", plain, theirs, at_least=targets[1])
    compare_defaults(defaults, theirs, plain)


def compare_threads(work: str, stream: Stream, file: Path, *flags: str) -> None:
    heading("threads: rows a second", "--threads 2", "--threads 1")
    two, one = stream.bench.alternate(
        *(rate(stream, file, *flags, "--threads", count, wall=True) for count in ("2", "1"))
    )
    compare(work, two, one, at_least=1.6)


def compare_durable(work: str, stream: Stream, target: float, *flags: str, cached: bool) -> None:
    heading("loopback TCP, durable and synced: rows a second", against="Vowpal Wabbit")
    by_cpu, ours, by_wall = stream.bench.alternate(
        wabbit.rate(stream, cached=cached),
        durable_rate(stream, stream.recording() if cached else stream.csv(), *flags),
        wabbit.rate(stream, cached=cached, wall=True),
    )
    compare(f"{work}, a CPU second", ours, by_cpu, at_least=target)
    compare(f"{work}, a second on its 2 threads", ours, by_wall)


def replay(bench: Bench) -> None:
    stream = main_stream(bench)
    heading("grouped rows, one thread: rows a CPU second", against="Vowpal Wabbit")
    ours, theirs = bench.alternate(rate(stream, stream.csv()), wabbit.rate(stream))
    compare("CSV, defaults / its text", ours, theirs, at_least=2)


def logistic(bench: Bench) -> None:
    stream = dataclasses.replace(main_stream(bench), logistic=True)
    heading("logistic loss: rows a CPU second", against="Vowpal Wabbit")
    ours, theirs = bench.alternate(
        rate(stream, stream.recording(), "--loss", "logistic"), wabbit.rate(stream, cached=True)
    )
    compare("recording, defaults / its cache", ours, theirs, at_least=1.5)


def threads(bench: Bench) -> None:
    stream = main_stream(bench)
    compare_threads("recording, defaults", stream, stream.recording())


def socket(bench: Bench) -> None:
    compare_durable("recording / its cache", main_stream(bench), 1.5, cached=True)


def features(bench: Bench) -> None:
    heading("other widths: rows a CPU second", against="Vowpal Wabbit")
    for count in (4, 64, 256):
        # Wide streams have fewer rows, and as many numbers.
        stream = Stream(bench, main_stream(bench).tasks * 16 // max(count, 16), count)
        compare_priors(f"{count} features, {stream.rows:,} rows", stream)


def growth(bench: Bench) -> None:
    large = main_stream(bench)
    small = dataclasses.replace(large, tasks=large.tasks // 10)
    heading(f"growth from {small.tasks:,} to {large.tasks:,} tasks")
    rates = bench.alternate(*(rate(stream, stream.recording()) for stream in (large, small)))
    costs = 1e6 * ROWS_A_TASK / rates
    compare("CPU time a task / in the shorter stream", costs[0], costs[1], "{:.1f} us", at_most=1.2)

    resident = []
    for stream in (large, small):
        with bench.serve() as server:
            bench.run("replay", stream.recording(), "--server", server.address)
            resident.append(server.resident_bytes())
    per_task = (resident[0] - resident[1]) / (large.tasks - small.tasks)
    size = large.features + 1
    # A triangle of X'X, and X'y, y'y and the count.
    packed = 8 * (size * (size + 1) // 2 + size + 2)
    work = f"memory a task / 1.5 x its {packed:,} B cache + 150 B"
    compare(work, per_task, 1.5 * packed + 150, "{:,.0f} B", at_most=1)


def python(bench: Bench) -> None:
    stream = main_stream(bench)
    table = np.concatenate(list(stream.blocks()))
    y, tasks, x = table[:, 0].copy(), table[:, 1].astype(int), table[:, 2:].copy()
    heading("from Python: rows a second", against="Vowpal Wabbit")
    with priorstream.local(binary=bench.binary) as client:

        def observe() -> None:
            client.create_model(features=stream.names)
            client.observe_many(tasks, x, y, progress=False)
            client.delete_model("default")

        ours, theirs = bench.alternate(
            lambda: stream.rows / timed(observe).wall,
            wabbit.python_loop(stream, min(stream.rows, PYTHON_LOOP_ROWS)),
        )
    compare("observe_many / its loop over lines", ours, theirs, at_least=10)
