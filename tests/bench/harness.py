"""What the sections share: their settings, the clock, and the lines of the result."""

import contextlib
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Seconds:
    cpu: float
    wall: float


@dataclass(frozen=True)
class Server:
    address: str
    pid: int

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * resource.getpagesize()


@dataclass(frozen=True)
class Bench:
    programs: Path
    scratch: Path
    real_data: Path | None
    rows: int
    repeat: int

    @property
    def binary(self) -> Path:
        return self.programs / "priorstream"

    def run(self, *arguments: object) -> str:
        return output_of(self.binary, *arguments)

    def time(self, work: Callable[[], object]) -> Seconds:
        """The least of `repeat` runs. CPU is user and system time, of all threads and children."""
        runs = []
        for _ in range(self.repeat):
            cpu, wall = _cpu_seconds(), time.perf_counter()
            work()
            runs.append(Seconds(_cpu_seconds() - cpu, time.perf_counter() - wall))
        return Seconds(min(run.cpu for run in runs), min(run.wall for run in runs))

    def time_replay(self, *arguments: object) -> Seconds:
        return self.time(lambda: self.run("replay", *arguments))

    @contextlib.contextmanager
    def serve(self, *flags: str | Path) -> Iterator[Server]:
        """A server on loopback TCP."""
        command = [self.binary, "serve", "--listen", "127.0.0.1:0", "--log-level", "error", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                if not (line := next(iter(process.stdout or ()), "")):
                    raise SystemExit("the server did not start")
                yield Server(line.split()[-1], process.pid)
            finally:
                process.terminate()


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def line(work: str, ours: str = "", against: str = "", ratio: str = "", target: str = "") -> None:
    print(f"{work:<50}{ours:>17}{against:>17}{ratio:>9}   {target}".rstrip(), flush=True)


def heading(title: str, ours: str = "priorstream", against: str = "against") -> None:
    print()
    line(title, ours, against, "ratio", "target")
    print("-" * 116)


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def compare(
    work: str,
    ours: float,
    against: float,
    unit: str = "{:,.0f}",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    ratio = ours / against
    target = ""
    if at_least is not None:
        target = verdict(f">= {at_least:g}x", ratio >= at_least)
    if at_most is not None:
        target = verdict(f"<= {at_most:g}x", ratio <= at_most)
    line(work, unit.format(ours), unit.format(against), f"{ratio:.2f}x", target)
