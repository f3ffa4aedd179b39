"""A group of `priorstream worker` processes on one broker."""

import contextlib
import re
import signal
import subprocess
import uuid
from collections.abc import Iterable
from pathlib import Path

from confluent_kafka import Message

import priorstream
from broker import PATIENCE_SECONDS, Broker, eventually
from priorstream.v1.service_pb2 import Request, StatsReply

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def headers(message: Message) -> dict[str, str]:
    pairs = dict(message.headers() or [])
    return {name: text.decode() if isinstance(text, bytes) else "" for name, text in pairs.items()}


def origin(message: Message) -> tuple[int, int]:
    """The partition and offset of the event behind an output or a dead letter."""
    found = headers(message)
    return int(found["priorstream-partition"]), int(found["priorstream-offset"])


class Process:
    """A command that serves, on a free port."""

    def __init__(self, command: list[str], log: Path) -> None:
        self._log = log
        self._meant_to_end = False
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=file, text=True)
        lines = iter(self.process.stdout or ())
        # Empty if it has refused to start.
        self.address = next(lines, "").removeprefix("listening on ").strip()
        self.http = next(lines, "").removeprefix("http on ").strip()
        self.client = priorstream.Client(self.address or "127.0.0.1:0", timeout=PATIENCE_SECONDS)

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stats(self) -> StatsReply:
        if not self.running:
            raise RuntimeError(f"it has exited with {self.process.returncode}:\n{self.log}")
        return self.client.stats()

    def failure(self) -> str:
        """Waits for it to fail, and returns its last line."""
        self._meant_to_end = True
        if self.process.wait(PATIENCE_SECONDS) != 1:
            raise RuntimeError(f"it has exited with {self.process.returncode}:\n{self.log}")
        return self.log.splitlines()[-1]

    def stop(self) -> None:
        self._meant_to_end = True
        self.process.terminate()
        if self.process.wait(PATIENCE_SECONDS) != 0:
            raise RuntimeError(f"it has exited with {self.process.returncode}:\n{self.log}")

    def kill(self) -> None:
        self._meant_to_end = True
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        # The rest of its group would take over, and the test would pass.
        died = not self.running and not self._meant_to_end
        self.kill()
        self.client.close()
        if self.process.stdout is not None:
            self.process.stdout.close()
        if died or SANITIZER_REPORT.search(self.log):
            raise RuntimeError(self.log)


class Group(contextlib.ExitStack):
    """Has an input topic of its own. `flags` go to each worker."""

    def __init__(
        self,
        binary: Path,
        broker: Broker,
        folder: Path,
        partitions: int,
        *flags: str,
        name: str = "",
    ) -> None:
        super().__init__()
        self.binary, self.broker, self.folder = binary, broker, folder
        self.name = name or f"g{uuid.uuid4().hex[:8]}"
        self.topic = f"{self.name}-events"
        self.partitions = partitions
        self.flags = list(flags)
        self.workers: list[Process] = []
        broker.create_topic(self.topic, partitions)
        self._producer = broker.producer()

    def launch(self, verb: str, *flags: object) -> Process:
        words = [self.binary, verb, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *flags]
        process = Process([str(word) for word in words], self.folder / f"{uuid.uuid4().hex}.log")
        self.callback(process.close)
        return process

    def add(self, *flags: object, brokers: str = "") -> Process:
        where = ["--brokers", brokers or self.broker.address, "--topic", self.topic]
        self.workers.append(
            self.launch("worker", *where, "--group", self.name, *self.flags, *flags)
        )
        return self.workers[-1]

    def live(self) -> list[Process]:
        return [worker for worker in self.workers if worker.running]

    def send(self, requests: Iterable[Request]) -> None:
        for request in requests:
            task = request.observe.task or request.forget_task.task
            self._producer.produce(self.topic, request.SerializeToString(), task)
            if len(self._producer) > 20_000:
                self._producer.flush()
        self._producer.flush()

    def read(self, suffix: str) -> list[Message]:
        return list(self.broker.read(f"{self.name}.{suffix}"))

    def settle(self, rows: int) -> None:
        """Waits until the workers hold all partitions evenly, with these rows and no lag."""

        def settled() -> bool:
            everyone = [worker.stats() for worker in self.live()]
            counts = [len(stats.partitions) for stats in everyone]
            held = [partition for stats in everyone for partition in stats.partitions]
            return (
                len(held) == self.partitions + 1
                and max(counts) - min(counts) <= 1
                and all(p.HasField("lag") and p.lag == 0 and not p.restoring for p in held)
                and sum(model.rows for stats in everyone for model in stats.models) >= rows
                and len({tuple(m.prior_version for m in stats.models) for stats in everyone}) == 1
            )

        eventually(settled, f"the group to learn {rows} rows")
