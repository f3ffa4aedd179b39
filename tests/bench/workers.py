"""One worker of a group of several partitions beside the embedded engine, and what it sends."""

import os
import tempfile
import time
from pathlib import Path

from broker import Broker, eventually
from events import ITEM, event_stream
from group import Group, Process
from harness import Bench, compare, heading, line
from simulated import Stream
from speed import main_stream, rate


def cpu_seconds(worker: Process) -> float:
    fields = Path(f"/proc/{worker.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def rows_of(worker: Process) -> int:
    return sum(model.rows for model in worker.stats().models)


def measure(work: str, stream: Stream, broker: Broker, folder: Path, on_disk: bool) -> None:
    bench = stream.bench
    flags = ITEM if stream.events else ()
    embedded = rate(stream, stream.recording())()
    features = ("--features", ",".join(stream.names)) if stream.names else ()
    with Group(bench.binary, broker, folder, 4, *flags, *features) as group:
        where = ("--brokers", broker.address, "--topic", group.topic)
        bench.run("replay", stream.csv(), *flags, *where)
        worker = group.add(*(("--data-dir", folder / group.name) if on_disk else ()))
        eventually(lambda: "reading partition" in worker.log, "the worker")
        start = time.perf_counter()
        while rows_of(worker) < stream.rows:
            time.sleep(0.1)
        seconds, cpu = time.perf_counter() - start, cpu_seconds(worker)
        heading(f"{work}, {'with --data-dir' if on_disk else 'in memory'}", against="embedded")
        least = 0.5 if stream.events else None
        compare("rows a CPU second of its own", stream.rows / cpu, embedded, at_least=least)
        compare("rows a second, with the broker on the same cores", stream.rows / seconds, embedded)
        tasks = worker.stats().models[0].tasks
        worker.stop()

        successor = group.add(*(("--data-dir", folder / f"{group.name}2") if on_disk else ()))
        eventually(lambda: "given partition" in successor.log, "the successor")
        start = time.perf_counter()
        eventually(lambda: rows_of(successor) == stream.rows, "the restore")
        line("tasks restored a second", f"{tasks / (time.perf_counter() - start):,.0f}")
        successor.stop()

        for suffix in ("predictions", "sums", "leader", "priors"):
            size = sum(len(m.value() or b"") for m in broker.read(f"{group.name}.{suffix}"))
            line(f"GROUP.{suffix}, for each row", f"{size / stream.rows:,.0f} B")
        size, last = 0, {}
        for message in broker.read(f"{group.name}.tasks"):
            last[message.partition(), message.key()] = length = len(message.value() or b"")
            size += length
        line("GROUP.tasks, for each row", f"{size / stream.rows:,.0f} B")
        kept = f"{sum(last.values()) / tasks:,.0f} B"
        line(f"  compacted, for each task of {stream.rows / tasks:.0f} rows", kept)


def kafka(bench: Bench) -> None:
    with (
        tempfile.TemporaryDirectory(dir=bench.scratch) as name,
        Broker(folder := Path(name)) as broker,
    ):
        for on_disk in (False, True):
            measure("single events, ids only", event_stream(bench, 0), broker, folder, on_disk)
            measure("single events, 16 features", event_stream(bench), broker, folder, on_disk)
        measure("20 rows an event", main_stream(bench), broker, folder, on_disk=True)
