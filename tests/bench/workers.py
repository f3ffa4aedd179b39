"""One Kafka worker beside the embedded engine, and what a group sends for each version."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from broker import Broker, eventually
from group import Group, Process
from harness import Bench, compare, heading, line
from speed import PLAIN, main_stream, rate


def cpu_seconds(worker: Process) -> float:
    fields = Path(f"/proc/{worker.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def rows_of(worker: Process) -> int:
    return sum(model.rows for model in worker.stats().models)


def sizes(group: Group, suffix: str, key: bytes | None = None) -> list[int]:
    messages = group.broker.read(f"{group.name}.{suffix}")
    return [len(m.value() or b"") for m in messages if key is None or m.key() == key]


def kafka(bench: Bench) -> None:
    stream = main_stream(bench)
    # The same model as a group has.
    embedded = rate(stream, stream.recording(), *PLAIN, "--trail", "0", "--prior", "gaussian")()
    with (
        tempfile.TemporaryDirectory(dir=bench.scratch) as name,
        Broker(folder := Path(name)) as broker,
        Group(bench.binary, broker, folder, 4, "--features", ",".join(stream.names)) as group,
    ):
        worker = group.add("--data-dir", folder / "first")
        group.settle(0)
        worker.stop()
        bench.run("replay", stream.recording(), "--brokers", broker.address, "--topic", group.topic)

        worker = group.add("--data-dir", folder / "first")
        eventually(lambda: "reading partition" in worker.log, "the worker")
        start = time.perf_counter()
        eventually(lambda: rows_of(worker) == stream.rows, "the rows")
        seconds, cpu = time.perf_counter() - start, cpu_seconds(worker)
        heading("one Kafka worker, with --data-dir", against="embedded")
        compare("rows a CPU second of its own", stream.rows / cpu, embedded)
        compare("rows a second, with the broker on the same cores", stream.rows / seconds, embedded)
        worker.stop()

        successor = group.add("--data-dir", folder / "second")
        eventually(lambda: "given partition" in successor.log, "the successor")
        start = time.perf_counter()
        eventually(lambda: rows_of(successor) == stream.rows, "the restore")
        restored = stream.tasks / (time.perf_counter() - start)
        line("tasks restored a second, on an empty disk", f"{restored:,.0f}")
        successor.stop()

        versions, reports = sizes(group, "priors", b"version"), sizes(group, "sums")
        line(f"a version, of {len(versions)}", f"{versions[-1]:,} B")
        line(f"the smallest report with scores, of {len(reports)}", f"{min(reports[-20:]):,} B")
        line(
            "reports for each version, sampled tasks included",
            f"{sum(reports) // len(versions):,} B",
        )
        state = statistics.median(sizes(group, "leader", b"rlearner"))
        line("the leader's state, in each of its commits", f"{state:,.0f} B")
        for what, suffix in (("changelog", "tasks"), ("output", "predictions")):
            line(f"{what} for each task", f"{sum(sizes(group, suffix)) // stream.tasks:,} B")
