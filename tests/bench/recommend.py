"""Recommending: learning factors and choices, the time of a list, pauses, and memory."""

import contextlib
import dataclasses
import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import events
import wabbit
from harness import Bench, Measure, compare, heading, line, timed, verdict
from planted import RANK, Log

LRQ = "--lrq ui16"
FACTORS = ("--item", "item", "--factors")
CHOICES = ("--loss", "choice", "--no-rank")
TIMED_LISTS = 200
SCANNED_LISTS = 20
RECALL = 0.95


def learning_log(bench: Bench, share: int = 16) -> Log:
    rows = bench.rows // share
    return Log(bench, rows // 50, rows // 100, rows)


def describe(log: Log) -> str:
    return f"{log.rows:,} events of {log.users:,} users and {log.items:,} items"


def matrix_of(log: Log) -> Any:
    return csr_matrix((np.ones(log.rows, np.float32), log.pairs()), (log.users, log.items))


def fitted_als(matrix: Any, **settings: int) -> Any:
    model = AlternatingLeastSquares(num_threads=1, random_state=1, **settings)
    model.fit(matrix, show_progress=False)
    return model


def factors(bench: Bench) -> None:
    log = learning_log(bench, 8)
    ratings, text = log.ratings(), log.vw_text()
    print(f"\n{describe(log)}, with {RANK} planted factors")
    losses: dict[str, float] = {}

    def rate(count: str) -> Measure:
        def replay() -> None:
            result = json.loads(bench.run("replay", ratings, *FACTORS, count, "--json"))
            losses[count] = result["score"]["loss"]

        return lambda: log.rows / timed(replay).cpu

    fixed, theirs, automatic, none = bench.alternate(
        rate("16"), wabbit.pass_rate(log.rows, LRQ, ["-d", text]), rate("auto"), rate("0")
    )
    heading("ratings, from text: rows a CPU second", against=LRQ)
    compare("--factors 16", fixed, theirs, at_least=0.2)
    compare("--factors auto", automatic, theirs, at_least=0.2)
    compare("--factors 0", none, theirs)
    their_loss = np.mean((wabbit.predictions(text, LRQ) - log.table()[:, 0]) ** 2)
    for count, loss in losses.items():
        compare(f"squared error, --factors {count}", loss, their_loss, "{:.4f}")


def choices(bench: Bench) -> None:
    log = learning_log(bench)
    path, matrix = log.choices(), matrix_of(log)
    print(f"\n{describe(log)}")
    ours, theirs = bench.alternate(
        lambda: log.rows / timed(lambda: bench.run("replay", path, *CHOICES)).cpu,
        lambda: log.rows / timed(lambda: fitted_als(matrix)).cpu,
    )
    heading("choices: events a CPU second", against="implicit's ALS")
    compare("one pass, from text / one fit, from a matrix", ours, theirs)


@contextlib.contextmanager
def loaded(bench: Bench, path: Path, kind: str) -> Iterator[Callable[..., float]]:
    """An engine that has learned the log, in a process that answers list_timer.cc's questions."""
    command: list[str | Path] = [bench.programs / "list_timer", path, kind]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def ask(*words: object) -> float:
            print(*words, file=process.stdin, flush=True)
            if not (answer := next(iter(process.stdout or ()), "")):
                raise SystemExit(f"list_timer failed on {path}")
            return float(answer)

        yield ask


def their_list_ms(log: Log, tasks: list[int], **settings: int) -> Measure:
    matrix = matrix_of(log)
    # A list takes as long however good the factors are.
    model = fitted_als(matrix, iterations=1, **settings)
    rows = [(task, matrix[task]) for task in tasks]

    def recommend() -> None:
        for task, had in rows:
            model.recommend(task, had, N=10)

    return lambda: 1e3 * timed(recommend).cpu / len(tasks)


def active_tasks(log: Log) -> list[int]:
    """Those who come most often ask most often."""
    return list(map(int, np.random.default_rng(3).choice(log.pairs()[0], TIMED_LISTS)))


def compare_lists(kind: str, small: Log, large: Log, peers: list[Measure]) -> None:
    bench = small.bench
    paths = [log.choices() if kind == "choice" else log.ratings() for log in (small, large)]
    of_small, of_large = active_tasks(small), active_tasks(large)
    with loaded(bench, paths[0], kind) as ask_small, loaded(bench, paths[1], kind) as ask_large:
        # Both have finished learning before either is timed.
        ask_small("time", *of_small)
        ask_large("time", *of_large)
        few, many, theirs, narrow = bench.alternate(
            lambda: ask_small("time", *of_small), lambda: ask_large("time", *of_large), *peers
        )
        users, items = large.pairs()
        scanned = of_large[:SCANNED_LISTS]
        recall = np.mean([ask_large("scan", task, *items[users == task]) for task in scanned])
    unit = "{:.3f} ms"
    compare(f"{kind}, {small.items:,} items", few, theirs, unit, at_most=1)
    compare("  against its model of 16 factors", few, narrow, unit)
    compare(f"{kind}, {large.items:,} items", many, theirs, unit, at_most=2)
    compare(f"  against our own time for {small.items:,}", many, few, unit)
    target = verdict(f">= {RECALL:.0%}", bool(recall >= RECALL))
    line(f"  of a full scan's top ten, in {len(scanned)} lists", f"{recall:.1%}", target=target)


def top_ten(bench: Bench) -> None:
    small, large = (
        Log(bench, bench.rows // 200, items, items + bench.rows // 10)
        for items in (bench.rows // 50, bench.rows // 5)
    )
    print(f"\n{describe(small)}, and {describe(large)}")
    print(f"implicit has its default of 100 factors, and always {small.items:,} items")
    tasks = active_tasks(small)
    peers = [their_list_ms(small, tasks), their_list_ms(small, tasks, factors=16)]
    heading("a top ten, in process: CPU time", against="implicit")
    for kind in ("factors", "choice"):
        compare_lists(kind, small, large, peers)


def pauses(bench: Bench) -> None:
    log = learning_log(bench)
    print(f"\n{describe(log)}, with --factors 16")
    events.slowest(bench, log.table(), factors=16)


def memory(bench: Bench) -> None:
    """A server's resident memory, as the users, the items or the events of a log are doubled."""
    rows = bench.rows // 25
    base = Log(bench, rows // 4, rows // 4, rows)
    doubled = {
        "task": (base.users, dataclasses.replace(base, users=2 * base.users)),
        "item": (base.items, dataclasses.replace(base, items=2 * base.items)),
        "event": (base.rows, dataclasses.replace(base, rows=2 * base.rows)),
    }

    def resident(log: Log, flags: tuple[str, ...]) -> int:
        path = log.choices() if flags == CHOICES else log.ratings()
        with bench.serve() as server:
            bench.run("replay", path, *flags, "--server", server.address)
            return server.resident_bytes()

    print(f"\n{describe(base)}")
    heading("a server's memory", against="")
    for name, flags in {
        "--factors 0": (*FACTORS, "0"),
        "--factors 16": (*FACTORS, "16"),
        "--loss choice": CHOICES,
    }.items():
        before = resident(base, flags)
        line(f"{name}, in all", f"{before / 1e6:,.0f} MB")
        for noun, (added, log) in doubled.items():
            line(f"  each further {noun}", f"{(resident(log, flags) - before) / added:,.0f} B")


PARTS = {
    "factors": factors,
    "choices": choices,
    "top-ten": top_ten,
    "pauses": pauses,
    "memory": memory,
}
ROWS = tuple(PARTS)


def recommend(bench: Bench) -> None:
    with threadpool_limits(1):
        for name, part in PARTS.items():
            if name in bench.only:
                part(bench)
