"""A group on one partition: its rate beside the embedded engine's, and its failover."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from confluent_kafka import Consumer, TopicPartition

from broker import Broker, eventually
from events import ITEM, event_stream
from group import Group, Process
from harness import Bench, compare, heading, line, median_and_range
from priorstream.v1.service_pb2 import Request
from simulated import ITEMS, Stream
from speed import rate

SESSION_SECONDS = 10


def rows_of(worker: Process) -> int:
    return sum(model.rows for model in worker.stats().models)


def cpu_until_exit(worker: Process) -> float:
    """All of it, with the checkpoint that a worker writes as it stops."""
    before = os.times()
    worker.stop()
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


@contextlib.contextmanager
def group_of(bench: Bench, broker: Broker, log: Path, *flags: str) -> Iterator[Group]:
    with Group(bench.binary, broker, broker.folder, 1, *ITEM, *flags) as group:
        bench.run("replay", log, *ITEM, "--brokers", broker.address, "--topic", group.topic)
        yield group
    for name in broker.admin().list_topics().topics:
        if name.startswith(group.name):
            broker.delete_topic(name)


def compare_rates(bench: Bench, broker: Broker, work: str, stream: Stream) -> None:
    def of_a_worker() -> float:
        flags = ("--features", ",".join(stream.names)) if stream.names else ()
        with group_of(bench, broker, stream.csv(), *flags) as group:
            worker = group.add()
            group.settle(stream.rows)
            return stream.rows / cpu_until_exit(worker)

    ours, requests, table = bench.alternate(
        of_a_worker, rate(stream, stream.recording()), rate(stream, stream.csv(), *ITEM)
    )
    compare(f"{work} / the same requests", ours, requests, at_least=0.5)
    compare("  / a table, which is read in blocks", ours, table)


def fail_over(group: Group, rows: int) -> tuple[float, float]:
    """Seconds from the kill until the standby learns an event, and until that has its output."""
    active = group.active()
    (standby,) = (worker for worker in group.live() if worker is not active)
    settings = {"group.id": "watcher", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
    with contextlib.closing(Consumer(group.broker.client_settings | settings)) as outputs:
        place = TopicPartition(f"{group.name}.predictions", 0)
        place.offset = outputs.get_watermark_offsets(place)[1]
        outputs.assign([place])
        start = time.perf_counter()
        active.process.kill()
        group.send([Request(observe={"task": "u1", "rows": {"items": ["i1"], "labels": [3]}})])
        while rows_of(standby) == rows:
            time.sleep(0.001)
        learned = time.perf_counter() - start
        eventually(lambda: outputs.poll(1) is not None, "the output")
        written = time.perf_counter() - start
    active.kill()
    return learned, written


def measure_failover(bench: Bench, broker: Broker, tasks: int) -> None:
    random = np.random.default_rng(1)
    rows = zip(random.integers(ITEMS, size=tasks), random.integers(1, 6, size=tasks), strict=True)
    log = broker.folder / "tasks.csv"
    log.write_text("task,item,y\n" + "".join(f"u{t},i{i},{y}\n" for t, (i, y) in enumerate(rows)))
    with group_of(bench, broker, log) as group:
        first = group.add()
        group.settle(tasks)
        first.stop()
        group.add()
        group.settle(tasks)
        times, restores = [], []
        for done in range(bench.repeat):
            start = time.perf_counter()
            standby = group.add()
            group.settle(tasks + done)
            restores.append(time.perf_counter() - start)
            # Its join is a rebalance.
            time.sleep(2)
            resident = Path(f"/proc/{standby.process.pid}/statm").read_text().split()[1]
            times.append(fail_over(group, tasks + done))
    learned, written = np.array(times).T
    heading(f"kill -9 with {tasks:,} tasks, and a session of {SESSION_SECONDS} s", "", "")
    line("until the next event is learned", ratio=median_and_range(learned, 3, " s"))
    line("until its output is committed", ratio=median_and_range(written, 1, " s"))
    line("a new standby, from start to ready", ratio=median_and_range(restores, 1, " s"))
    line("  its memory", ratio=f"{int(resident) * os.sysconf('SC_PAGE_SIZE') / 1e6:,.0f} MB")


def standby(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as name, Broker(Path(name)) as broker:
        heading("single events with items: rows a CPU second", "a worker", "embedded")
        compare_rates(bench, broker, "ids only", event_stream(bench, 0))
        compare_rates(bench, broker, "16 features", event_stream(bench, 16))
        measure_failover(bench, broker, bench.rows // 5)
