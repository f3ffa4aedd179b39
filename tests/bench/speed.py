"""Rows a second on the simulated stream, and how time and memory grow with it."""

import dataclasses
import tempfile
import time

import numpy as np

import priorstream
import wabbit
from harness import Bench, compare, heading
from simulated import ROWS_A_TASK, Stream

PYTHON_LOOP_ROWS = 200_000


def main_stream(bench: Bench) -> Stream:
    return Stream(bench, bench.rows // ROWS_A_TASK)


def wabbit_rate(stream: Stream) -> float:
    return stream.rows / wabbit.from_cache(stream).cpu


def rate(stream: Stream, *flags: str) -> float:
    return stream.rows / stream.bench.time_replay(stream.recording(), *flags).cpu


def replay(bench: Bench) -> None:
    stream = main_stream(bench)
    heading("replay, one thread: rows a CPU second", against="Vowpal Wabbit")
    cached = wabbit_rate(stream)
    gaussian = rate(stream, "--prior", "gaussian")
    compare("recording, --prior gaussian / its cache", gaussian, cached, at_least=8)
    compare("recording, defaults / its cache", rate(stream), cached, at_least=5)
    from_csv = stream.rows / bench.time_replay(stream.csv()).cpu
    from_text = stream.rows / wabbit.from_text(stream).cpu
    compare("CSV, defaults / its text", from_csv, from_text, at_least=2)


def logistic(bench: Bench) -> None:
    stream = dataclasses.replace(main_stream(bench), logistic=True)
    heading("logistic loss: rows a CPU second", against="Vowpal Wabbit")
    ours = rate(stream, "--loss", "logistic")
    compare("recording, defaults / its cache", ours, wabbit_rate(stream), at_least=1.5)


def interleaved(bench: Bench) -> None:
    stream = Stream(bench, bench.rows // 50, interleaved=True)
    heading("one row a request: rows a CPU second", against="Vowpal Wabbit")
    work = f"{stream.tasks:,} tasks interleaved / its cache"
    compare(work, rate(stream), wabbit_rate(main_stream(bench)), at_least=0.5)


def threads(bench: Bench) -> None:
    stream = main_stream(bench)
    heading("threads: rows a second", "--threads 2", "--threads 1")
    two, one = (bench.time_replay(stream.recording(), "--threads", n).wall for n in (2, 1))
    compare("recording, defaults", stream.rows / two, stream.rows / one, at_least=1.6)


def socket(bench: Bench) -> None:
    stream = main_stream(bench)
    recording = stream.recording()
    heading("loopback TCP, durable and synced: rows a second", against="Vowpal Wabbit")
    seconds = []
    for _ in range(bench.repeat):
        with (
            tempfile.TemporaryDirectory(dir=bench.scratch) as directory,
            bench.serve("--data-dir", directory) as server,
        ):
            start = time.perf_counter()
            bench.run("replay", recording, "--server", server.address)
            seconds.append(time.perf_counter() - start)
    ours = stream.rows / min(seconds)
    compare("recording / its cache, a CPU second", ours, wabbit_rate(stream), at_least=1.5)
    on_two_threads = stream.rows / wabbit.from_cache(stream).wall
    compare("recording / its cache, a second on its 2 threads", ours, on_two_threads)


def features(bench: Bench) -> None:
    heading("other widths: rows a CPU second", against="Vowpal Wabbit")
    for count in (4, 64, 256):
        # Wide streams have fewer rows, and as many numbers.
        stream = Stream(bench, main_stream(bench).tasks * 16 // max(count, 16), count)
        cached = wabbit_rate(stream)
        work = f"{count} features, {stream.rows:,} rows"
        compare(f"{work}, --prior gaussian", rate(stream, "--prior", "gaussian"), cached)
        compare(f"{work}, defaults", rate(stream), cached)


def growth(bench: Bench) -> None:
    large = main_stream(bench)
    small = dataclasses.replace(large, tasks=large.tasks // 10)
    heading(f"growth from {small.tasks:,} to {large.tasks:,} tasks")
    costs = [1e6 * ROWS_A_TASK / rate(stream) for stream in (large, small)]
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
    tasks, y, x = table[:, 0].astype(int), table[:, 1].copy(), table[:, 2:].copy()
    heading("from Python: rows a second", against="Vowpal Wabbit")
    with priorstream.local(binary=bench.binary) as client:

        def observe() -> None:
            client.create_model(features=stream.names)
            client.observe_many(tasks, x, y, progress=False)
            client.delete_model("default")

        ours = stream.rows / bench.time(observe).wall
    rows = min(stream.rows, PYTHON_LOOP_ROWS)
    theirs = rows / wabbit.python_loop(stream, rows).wall
    compare("observe_many / its loop over lines", ours, theirs, at_least=10)
