"""A group of `priorstream worker` processes on one broker."""

import contextlib
import io
import json
import re
import signal
import socket
import subprocess
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import Message
from google.protobuf import proto

import priorstream
from broker import PATIENCE_SECONDS, Broker, eventually
from priorstream.v1.service_pb2 import Reply, Request, StatsReply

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

    def end(self) -> int:
        """Waits for its exit status."""
        self._meant_to_end = True
        return self.process.wait(PATIENCE_SECONDS)

    def failure(self) -> str:
        """Waits for it to fail, and returns its last line."""
        if self.end() != 1:
            raise RuntimeError(f"it has exited with {self.process.returncode}:\n{self.log}")
        return self.log.splitlines()[-1]

    def call(self, requests: Sequence[Request]) -> list[Reply]:
        """Sends them as they are, all at once."""
        frames = io.BytesIO()
        for request in requests:
            proto.serialize_length_prefixed(request, frames)
        host, _, port = self.address.rpartition(":")
        with (
            socket.create_connection((host, int(port)), PATIENCE_SECONDS) as connection,
            connection.makefile("rb") as stream,
            ThreadPoolExecutor(1) as sender,
        ):
            sender.submit(connection.sendall, frames.getvalue())
            replies = [proto.parse_length_prefixed(Reply, stream) for _ in requests]  # type: ignore[arg-type]
        return [reply for reply in replies if reply is not None]

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def fetch(self, path: str, body: object = None) -> tuple[int, str]:
        """By HTTP."""
        data = None if body is None else json.dumps(body).encode()
        kind = {"Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = direct.open(urllib.request.Request(f"http://{self.http}{path}", data, kind))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def stop(self) -> None:
        self.process.terminate()
        if self.end() != 0:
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
        **settings: str,
    ) -> None:
        super().__init__()
        self.binary, self.broker, self.folder = binary, broker, folder
        self.name = name or f"g{uuid.uuid4().hex[:8]}"
        self.topic = f"{self.name}-events"
        self.partitions = partitions
        # Each worker has the whole engine, unless release 0.1.0 began the group.
        self.of_replicas = partitions == 1
        self.flags = list(flags)
        self.workers: list[Process] = []
        broker.create_topic(self.topic, partitions, **settings)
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

    def active(self) -> Process:
        """The replica that writes the outputs, once there is one."""

        def look() -> list[Process]:
            return [w for w in self.live() if any(not p.standby for p in w.stats().partitions)]

        return eventually(look, "an active worker")[0]

    def send(self, requests: Iterable[Request]) -> None:
        for request in requests:
            task = request.observe.task or request.forget_task.task or request.retract.task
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
            counts = [sum(p.topic == self.topic for p in stats.partitions) for stats in everyone]
            held = [partition for stats in everyone for partition in stats.partitions]
            learned = [sum(model.rows for model in stats.models) for stats in everyone]
            return (
                sum(not p.standby for p in held) == (1 if self.of_replicas else self.partitions + 1)
                and (min(counts) == 1 if self.of_replicas else max(counts) - min(counts) <= 1)
                and all(p.HasField("lag") and p.lag == 0 and not p.restoring for p in held)
                and (min if self.of_replicas else sum)(learned) >= rows
                and len({tuple(m.prior_version for m in stats.models) for stats in everyone}) == 1
            )

        eventually(settled, f"the group to learn {rows} rows")
