"""Three workers on six partitions beside one engine, on real logs, through kills and rebalances.

The folder of --logs has ml100k.csv, as for lists.py, and frappe.csv, as for columns.py. Each
event is one row. They are sent as fast as Kafka takes them, so partitions are learned out of step.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from broker import Broker, eventually
from group import Group
from harness import Bench, heading, line, verdict
from lists import read
from priorstream.v1.service_pb2 import Reply, Request

HASTY = ("--kafka", "session.timeout.ms=3000", "--kafka", "transaction.timeout.ms=5000")
# So many events apart, one asks for its user's scores of all items, as they are after its row.
ASKING = 20


@dataclass(frozen=True)
class Log:
    name: str
    flags: tuple[str, ...]
    options: dict[str, Any]
    events: list[Request]
    # Of the replies, in the events' order.
    score: Callable[[list[Reply]], float]
    tolerance: float


def mean_loss(replies: list[Reply]) -> float:
    return float(np.mean([reply.observe.predictions.loss[0] for reply in replies]))


def event(number: int, user: str, **rows: object) -> Request:
    return Request(id=number, observe={"task": user, "rows": rows})


def ratings(bench: Bench) -> Log:
    rows = read(bench, "ml100k")[["user", "item", "rating"]].itertuples()
    events = [event(i, user, items=[item], labels=[y]) for i, user, item, y in rows]
    return Log("ml100k, squared error", ("--item", "item"), {"items": {}}, events, mean_loss, 0.01)


def clicks(bench: Bench) -> Log:
    table = read(bench, "frappe")
    names = [name for name in table.columns if name != "used"]
    rows = zip(table["user"], table[names].to_numpy().tolist(), table["used"], strict=True)
    events = [event(i, user, shared=cells, labels=[y]) for i, (user, cells, y) in enumerate(rows)]
    flags = ("--loss", "logistic", "--shared", ",".join(names))
    options = {"loss": {"logistic": {}}, "shared": {"columns": names}}
    return Log("frappe, log-loss", flags, options, events, mean_loss, 0.01)


def choices(bench: Bench) -> Log:
    table = read(bench, "ml100k")
    items = sorted(set(table["item"]))
    events = [
        event(i, user, items=[item]) for i, user, item in table[["user", "item"]].itertuples()
    ]
    numbers = table["item"].map({item: i for i, item in enumerate(items)})
    following = numbers.groupby(table["user"]).shift(-1)
    asking = [i for i in range(0, len(table), ASKING) if following.notna()[i]]
    for i in asking:
        events[i].observe.queries.items.extend(items)
    of_user = table.groupby("user").indices

    def hit_rate(replies: list[Reply]) -> float:
        hits = []
        for i in asking:
            scores = np.array(replies[i].observe.queries.mean)
            rows = np.asarray(of_user[table["user"][i]])
            scores[numbers.to_numpy()[rows[rows <= i]]] = -np.inf
            hits.append((scores >= scores[int(following[i])]).sum() <= 10)
        return float(np.mean(hits))

    flags = ("--loss", "choice", "--item", "item")
    return Log(
        "ml100k as choices, hit rate", flags, {"loss": {"choice": {}}}, events, hit_rate, 0.05
    )


def learned(group: Group) -> int:
    return sum(model.rows for worker in group.live() for model in worker.stats().models)


def learn_through_faults(group: Group, events: list[Request]) -> None:
    def kill(leads: bool) -> None:
        def fits(worker: Any) -> bool:
            return any(p.topic.endswith(".sums") for p in worker.stats().partitions) == leads

        eventually(lambda: list(filter(fits, group.live())), "a worker")[0].kill()
        group.add()

    faults: list[Callable[[], object]] = [lambda: kill(True), group.add, lambda: kill(False)]
    faults.append(lambda: group.live()[0].stop())
    for _ in range(3):
        group.add()
    group.settle(0)
    group.send(events)
    for number, fault in enumerate(faults, 1):
        rows = len(events) * number // (len(faults) + 1)
        eventually(lambda rows=rows: learned(group) >= rows, "more rows")  # type: ignore[misc]
        fault()
    group.settle(len(events))


def compare_with_one_engine(bench: Bench, broker: Broker, folder: Path, log: Log) -> None:
    with Group(bench.binary, broker, folder, 6, *HASTY, *log.flags) as group:
        create = Request(create_model={"options": log.options})
        server = group.launch("serve")
        alone = log.score(server.call([create, *log.events])[1:])
        server.stop()

        start = time.perf_counter()
        learn_through_faults(group, log.events)
        seconds = time.perf_counter() - start
        replies = [
            Reply.FromString(message.value() or b"") for message in group.read("predictions")
        ]
        replies.sort(key=lambda reply: reply.id)
        exact = [reply.id for reply in replies] == list(range(len(log.events)))
        exact &= learned(group) == len(log.events)
        items = Counter(item for one in log.events for item in one.observe.rows.items)
        for worker in group.live() if items else ():
            (listed,) = worker.call([Request(list_items={"limit": len(items)})])
            exact &= {one.item: one.rows for one in listed.list_items.items} == items
        together = log.score(replies)
        change = together / alone - 1
        target = verdict(f"within {log.tolerance:.0%}", abs(change) <= log.tolerance)
        line(log.name, f"{together:.4f}", f"{alone:.4f}", f"{change:+.2%}", target)
        line("  one output for each event, and exact row counts", target=verdict("all", exact))
        line("  seconds, with the faults", f"{seconds:.0f}")
        for suffix in ("sums", "leader", "tasks"):
            size = sum(len(m.value() or b"") for m in broker.read(f"{group.name}.{suffix}"))
            line(f"  bytes of GROUP.{suffix} for each event", f"{size // len(log.events):,}")


def partitions(bench: Bench) -> None:
    if bench.logs is None:
        print("`partitions` needs --logs; tests/bench/partitions.py says what its folder holds")
        return
    with (
        tempfile.TemporaryDirectory(dir=bench.scratch) as name,
        Broker(folder := Path(name)) as broker,
    ):
        heading("three workers, two kills, a join and a stop", "group", "one engine")
        for make in (ratings, clicks, choices):
            compare_with_one_engine(bench, broker, folder, make(bench))
