"""The headline: single events of interleaved users, each with an item, as a recommender sends."""

import gc
import tempfile
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import priorstream
import speed
import wabbit
from harness import Bench, compare, heading, line, median_and_range, verdict
from simulated import ITEMS, Stream

USERS = 100_000
ITEM = ("--item", "item")
# By name: the work, its features, whether its labels are clicks, and the target.
FORMS = {
    "ids": ("ids only", 0, False, 2),
    "16": ("16 features", 16, False, 1.5),
    "clicks": ("16 features, clicks", 16, True, 1),
    "64": ("64 features", 64, False, 0.5),
}
ROWS = (*FORMS, "socket", "threads", "slowest", "grouped")
IN_FLIGHT = 100
WARM_UP_TASKS = 1024
SLOWEST_MS = 50


def event_stream(bench: Bench, features: int = 16, clicks: bool = False) -> Stream:
    return Stream(bench, USERS, features, clicks, events=bench.rows * 2 // 5)


def call_ms(bench: Bench, table: NDArray[np.float64], **options: Any) -> list[float]:
    """Sends a new durable server `IN_FLIGHT` rows at a time, and waits for all their replies.

    A call's time includes the client's own work, so no Observe of it took longer.
    """
    times = []
    with (
        tempfile.TemporaryDirectory(dir=bench.scratch) as directory,
        bench.serve("--data-dir", directory) as server,
        priorstream.Client(server.address) as client,
    ):
        client.create_model(items=True, **options)
        # Python's collector would otherwise pause a call to walk all that is imported.
        gc.freeze()
        for first in range(0, len(table), IN_FLIGHT):
            rows = table[first : first + IN_FLIGHT]
            tasks, items = rows[:, 1:3].astype(int).T
            start = time.perf_counter()
            client.observe_many(tasks, rows[:, 3:], rows[:, 0], items=items, progress=False)
            times.append(1e3 * (time.perf_counter() - start))
    return times


def slowest(bench: Bench, table: NDArray[np.float64], **options: Any) -> None:
    """`table` has rows of label, task, item and any features. `options` are the model's."""
    first_rows = np.sort(np.unique(table[:, 1], return_index=True)[1])
    warm = first_rows[min(WARM_UP_TASKS, len(first_rows) // 2)] // IN_FLIGHT + 1
    runs = np.array([call_ms(bench, table, **options) for _ in range(bench.repeat)])
    heading(f"a durable server, {IN_FLIGHT} Observes in flight", "", "")
    for work, calls in (
        ("from the first row", runs),
        (f"after warm-up, from row {warm * IN_FLIGHT:,}", runs[:, warm:]),
    ):
        worst = calls.max(axis=1)
        target = verdict(f"< {SLOWEST_MS} ms", bool(np.median(worst) < SLOWEST_MS))
        line(f"the slowest {work}", ratio=median_and_range(worst, 0, " ms"), target=target)
    line("the median call", ratio=f"{np.median(runs):.1f} ms")
    print("Each run's slowest began at row:", *(runs.argmax(axis=1) * IN_FLIGHT))


def events(bench: Bench) -> None:
    stream = event_stream(bench)
    print(f"\n{stream.rows:,} events of {USERS:,} users and {ITEMS:,} items, with Zipf weights")
    if forms := [form for name, form in FORMS.items() if name in bench.only]:
        heading("single events, from text: rows a CPU second", against="Vowpal Wabbit")
    for work, features, clicks, target in forms:
        form = event_stream(bench, features, clicks)
        flags = (*ITEM, "--loss", "logistic") if clicks else ITEM
        bare, plain, theirs, defaults = bench.alternate(
            speed.rate(form, form.csv(), *flags, *speed.PLAIN, "--trail", "0"),
            speed.rate(form, form.csv(), *flags, *speed.PLAIN),
            wabbit.rate(form),
            speed.rate(form, form.csv(), *flags),
        )
        compare(f"{work}, plain", plain, theirs, at_least=target)
        compare("  without a trail", bare, theirs)
        speed.compare_defaults(defaults, theirs, plain)
    if "socket" in bench.only:
        speed.compare_durable("16 features / its text", stream, 1, *ITEM, cached=False)
    if "threads" in bench.only:
        speed.compare_threads("single events, 16 features", stream, stream.csv(), *ITEM)
    if "slowest" in bench.only:
        slowest(bench, np.concatenate(list(stream.blocks())), features=stream.names)
    if "grouped" in bench.only:
        heading("a recording / its cache: rows a CPU second", against="Vowpal Wabbit")
        speed.compare_priors("grouped rows", speed.main_stream(bench), (10, 7))
