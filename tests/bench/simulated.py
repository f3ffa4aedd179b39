"""The simulated stream, in each form that a contender reads. Files are kept for the next run."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import Bench

ROWS_A_TASK = 20
ITEMS = 50_000
ITEM_SD = 0.5
DECIMALS = 4
NUMBER = f"%.{DECIMALS}f"


def zipf(random: np.random.Generator, ids: int, draws: int) -> NDArray[np.int64]:
    """Ids with weights of 1 / rank. An id's number says nothing of its rank."""
    weights = 1 / np.arange(1, ids + 1)
    return random.choice(random.permutation(ids), draws, p=weights / weights.sum())


def kept_file(path: Path, write: Callable[[Path], object], maker: Path | None) -> Path:
    """Writes it, unless it is newer than this module and than `maker`."""
    made = path.stat().st_mtime if path.exists() else 0
    if any(made < source.stat().st_mtime for source in (Path(__file__), maker) if source):
        partial = path.with_name(f"partial-{path.name}")
        partial.unlink(missing_ok=True)
        write(partial)
        partial.rename(path)
    return path


@dataclass(frozen=True)
class Stream:
    """Tasks with Gaussian coefficients of full covariance, standard features and unit noise."""

    bench: Bench
    tasks: int
    features: int = 16
    logistic: bool = False
    # This many single events, each of a drawn task and item. With 0, rows are grouped by task.
    events: int = 0

    @property
    def rows(self) -> int:
        return self.events or self.tasks * ROWS_A_TASK

    @property
    def names(self) -> list[str]:
        return [f"x{i}" for i in range(self.features)]

    def blocks(self) -> Iterator[NDArray[np.float64]]:
        """Rows of label, task, any item, and features, rounded to what the text forms hold."""
        random = np.random.default_rng(1)
        size = self.features + 1
        mean = random.normal(size=size) / np.sqrt(size)
        factor = random.normal(size=(size, size)) / size
        coefficients = mean + random.normal(size=(self.tasks, size)) @ factor
        if self.events:
            order = np.column_stack([zipf(random, n, self.events) for n in (self.tasks, ITEMS)])
            effects = random.normal(scale=ITEM_SD, size=ITEMS)
        else:
            order = np.repeat(np.arange(self.tasks), ROWS_A_TASK)[:, None]
        for ids in np.array_split(order, 1 + self.rows * size // 1_000_000):
            x = random.normal(size=(len(ids), self.features)).round(DECIMALS)
            score = coefficients[ids[:, 0], 0] + (coefficients[ids[:, 0], 1:] * x).sum(axis=1)
            if self.events:
                score += effects[ids[:, 1]]
            if self.logistic:
                y = score + random.logistic(size=len(ids)) > 0
            else:
                y = (score + random.normal(size=len(ids))).round(DECIMALS)
            yield np.column_stack([y, ids, x])

    def csv(self) -> Path:
        def write(path: Path) -> None:
            ids = ["task", "item"] if self.events else ["task"]
            label = "%d" if self.logistic else NUMBER
            row = ",".join([label, *["%d"] * len(ids), *[NUMBER] * self.features])
            with path.open("w") as file:
                print("y", *ids, *self.names, sep=",", file=file)
                for block in self.blocks():
                    file.write(f"{row}\n" * len(block) % tuple(block.ravel().tolist()))

        return self.file("csv", write)

    def recording(self) -> Path:
        """One for each binary, made again by each new build, whose format it has to be in."""
        binary = self.bench.binary
        suffix = f"{zlib.crc32(bytes(binary)):08x}.pb"
        item = ("--item", "item") if self.events else ()
        return self.file(
            suffix, lambda to: self.bench.run("convert", self.csv(), to, *item), binary
        )

    def vw_text(self) -> Path:
        """Features and events' ids are numbers, which Vowpal Wabbit reads faster than names."""

        def write(path: Path) -> None:
            words = ["%d" if self.logistic else NUMBER, "|t %d |i %d" if self.events else "|t u%d"]
            if self.features:
                words += ["|x", *(f"{i}:{NUMBER}" for i in range(self.features))]
            row = " ".join(words)
            with path.open("w") as file:
                for block in self.blocks():
                    if self.logistic:
                        block[:, 0] = 2 * block[:, 0] - 1
                    file.write(f"{row}\n" * len(block) % tuple(block.ravel().tolist()))

        return self.file("vw", write)

    def file(self, suffix: str, write: Callable[[Path], object], maker: Path | None = None) -> Path:
        kind = "-logistic" if self.logistic else ""
        kind += f"-{self.events}-events" if self.events else ""
        path = self.bench.scratch / f"{self.tasks}x{self.features}{kind}.{suffix}"
        return kept_file(path, write, maker)
