"""What the sections share: their settings, the clock, and the lines of the result."""

import contextlib
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

Measure = Callable[[], float]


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
    binary: Path
    scratch: Path
    real_data: Path | None
    logs: Path | None
    rows: int
    repeat: int
    # The rows to run, of the sections that name theirs.
    only: tuple[str, ...]

    def run(self, *arguments: object) -> str:
        return output_of(self.binary, *arguments)

    def alternate(self, *measures: Measure) -> NDArray[np.float64]:
        """Takes the measures in turn, `repeat` times. A row for each, and a column a round."""
        return np.array([[measure() for measure in measures] for _ in range(self.repeat)]).T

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


def timed(work: Callable[[], object]) -> Seconds:
    """CPU is user and system time, of all threads and of the children that end meanwhile."""
    cpu, wall = _cpu_seconds(), time.perf_counter()
    work()
    return Seconds(_cpu_seconds() - cpu, time.perf_counter() - wall)


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def peak_mb(*command: object) -> tuple[float, str]:
    """A command's peak resident memory, and its output.

    A child's peak begins at its parent's size, so a small process starts it.
    """
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output, _, kib = output_of(sys.executable, "-S", "-c", starter, *command)[:-1].rpartition("\n")
    return int(kib) * 1024 / 1e6, output


def line(work: str, ours: str = "", against: str = "", ratio: str = "", target: str = "") -> None:
    print(f"{work:<50}{ours:>17}{against:>17}{ratio:>24}   {target}".rstrip(), flush=True)


def heading(title: str, ours: str = "priorstream", against: str = "against") -> None:
    print()
    line(title, ours, against, "ratio", "target")
    print("-" * 128)


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def median_and_range(values: ArrayLike, digits: int, unit: str) -> str:
    low, median, high = (
        f"{value:.{digits}f}" for value in np.percentile(np.asarray(values), [0, 50, 100])
    )
    return f"{median}{unit}" + (f" ({low} to {high})" if np.size(values) > 1 else "")


def compare(
    work: str,
    ours: ArrayLike,
    against: ArrayLike,
    unit: str = "{:,.0f}",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """Of several pairs, prints each side's median, and the median and range of their ratios."""
    ratios = np.divide(ours, against)
    ratio = float(np.median(ratios))
    target = ""
    if at_least is not None:
        target = verdict(f">= {at_least:g}x", ratio >= at_least)
    if at_most is not None:
        target = verdict(f"<= {at_most:g}x", ratio <= at_most)
    first, second = (unit.format(np.median(np.asarray(side))) for side in (ours, against))
    line(work, first, second, median_and_range(ratios, 2, "x"), target)
