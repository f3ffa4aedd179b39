"""`priorstream.Engine`: a frame beside `replay`, and a loop beside Vowpal Wabbit's."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import vowpalwabbit

import events
import priorstream
import speed
import wabbit
from harness import Bench, Measure, compare, heading, timed
from simulated import Stream

LOOP_ROWS = 200_000


def frame_rate(stream: Stream, log: pd.DataFrame) -> Measure:
    def learn() -> None:
        with priorstream.Engine() as engine:
            engine.create_model(features=stream.names, items=True)
            x = log[stream.names] if stream.names else None
            engine.observe_many(log.task, x, log.y, items=log["item"], progress=False)

    return lambda: len(log) / timed(learn).cpu


def our_loop(rows: list[Any], **options: Any) -> Measure:
    def loop() -> None:
        with priorstream.Engine() as engine:
            engine.create_model(items=True, **options)
            for y, task, item, x in rows:
                engine.observe(task, x, y, items=item)

    return lambda: len(rows) / timed(loop).cpu


def their_loop(rows: list[Any], text: Callable[[Any], str] | None = None) -> Measure:
    """`rows` are lines or, with `text`, what that makes them of."""

    def loop() -> None:
        workspace = vowpalwabbit.Workspace(f"--quiet -b 22 {wabbit.PER_TASK}")
        for line in rows if text is None else map(text, rows):
            workspace.learn(line)
        workspace.finish()

    return lambda: len(rows) / timed(loop).cpu


def compare_loops(work: str, stream: Stream, log: pd.DataFrame) -> None:
    log = log.head(LOOP_ROWS)
    x = log[stream.names].to_numpy().tolist() if stream.names else [None] * len(log)
    rows = list(zip(log.y.tolist(), log.task.tolist(), log["item"].tolist(), x, strict=True))
    form = "%.4f |t %d |i %d"
    if stream.names:
        form += " |x " + " ".join(f"{i}:%.4f" for i in range(stream.features))

    def text(row: Any) -> str:
        return form % (row[0], row[1], row[2], *(row[3] or ()))

    ours, plain, made, ready = stream.bench.alternate(
        our_loop(rows, features=stream.names),
        our_loop(rows, features=stream.names, factors=0),
        their_loop(rows, text),
        their_loop(list(map(text, rows))),
    )
    compare(f"{work} / its text made in the loop", ours, made, at_least=1)
    compare(f"{work} / its text made beforehand", ours, ready, at_least=1)
    # Vowpal Wabbit learns no factors here.
    compare("  factors=0 / its text made in the loop", plain, made)
    compare("  factors=0 / its text made beforehand", plain, ready)


def engine(bench: Bench) -> None:
    streams = {"ids only": events.event_stream(bench, 0), "16 features": events.event_stream(bench)}
    logs = {work: pd.read_csv(stream.csv()) for work, stream in streams.items()}
    heading("observe_many of single events: rows a CPU second", "Engine", "replay")
    for work, stream in streams.items():
        log = logs[work]
        numbers, theirs, text = bench.alternate(
            frame_rate(stream, log),
            speed.rate(stream, stream.csv(), *events.ITEM),
            frame_rate(stream, log.astype({"task": "string[pyarrow]", "item": "string[pyarrow]"})),
        )
        compare(f"{work}, ids as integers", numbers, theirs, at_least=0.8)
        compare(f"{work}, ids as Arrow's text", text, theirs, at_least=0.8)
    heading("a Python loop of events: rows a CPU second", "Engine", "Vowpal Wabbit")
    for work, stream in streams.items():
        compare_loops(work, stream, logs[work])
