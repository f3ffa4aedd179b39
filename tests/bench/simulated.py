"""The simulated stream, in each form that a contender reads. Files are kept for the next run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import Bench

ROWS_A_TASK = 20
DECIMALS = 4
NUMBER = f"%.{DECIMALS}f"


@dataclass(frozen=True)
class Stream:
    """Tasks with Gaussian coefficients of full covariance, standard features and unit noise."""

    bench: Bench
    tasks: int
    features: int = 16
    logistic: bool = False
    # Each round has one row of every task, in a new order.
    interleaved: bool = False

    @property
    def rows(self) -> int:
        return self.tasks * ROWS_A_TASK

    @property
    def names(self) -> list[str]:
        return [f"x{i}" for i in range(self.features)]

    def blocks(self) -> Iterator[NDArray[np.float64]]:
        """Rows of task, label and features, rounded so that every form holds the same numbers."""
        random = np.random.default_rng(1)
        size = self.features + 1
        mean = random.normal(size=size) / np.sqrt(size)
        factor = random.normal(size=(size, size)) / size
        coefficients = mean + random.normal(size=(self.tasks, size)) @ factor
        if self.interleaved:
            order = np.concatenate([random.permutation(self.tasks) for _ in range(ROWS_A_TASK)])
        else:
            order = np.repeat(np.arange(self.tasks), ROWS_A_TASK)
        for tasks in np.array_split(order, 1 + self.rows * size // 1_000_000):
            x = random.normal(size=(len(tasks), self.features)).round(DECIMALS)
            score = coefficients[tasks, 0] + (coefficients[tasks, 1:] * x).sum(axis=1)
            if self.logistic:
                y = score + random.logistic(size=len(tasks)) > 0
            else:
                y = (score + random.normal(size=len(tasks))).round(DECIMALS)
            yield np.column_stack([tasks, y, x])

    def csv(self) -> Path:
        def write(path: Path) -> None:
            row = ",".join(["%d", "%d" if self.logistic else NUMBER, *[NUMBER] * self.features])
            with path.open("w") as file:
                print("task", "y", *self.names, sep=",", file=file)
                for block in self.blocks():
                    file.write(f"{row}\n" * len(block) % tuple(block.ravel().tolist()))

        return self.file("csv", write)

    def recording(self) -> Path:
        """Made again by each new build, whose format it has to be in."""
        return self.file(
            "pb", lambda path: self.bench.run("convert", self.csv(), path), self.bench.binary
        )

    def vw_text(self) -> Path:
        """Features are numbered, which Vowpal Wabbit reads faster than names."""

        def write(path: Path) -> None:
            features = " ".join(f"{i}:{NUMBER}" for i in range(self.features))
            row = f"{'%d' if self.logistic else NUMBER} |t u%d |x {features}\n"
            with path.open("w") as file:
                for block in self.blocks():
                    labels = 2 * block[:, 1] - 1 if self.logistic else block[:, 1]
                    columns = np.column_stack([labels, block[:, 0], block[:, 2:]])
                    file.write(row * len(block) % tuple(columns.ravel().tolist()))

        return self.file("vw", write)

    def file(self, suffix: str, write: Callable[[Path], object], maker: Path | None = None) -> Path:
        kind = ("-logistic" if self.logistic else "") + ("-interleaved" if self.interleaved else "")
        path = self.bench.scratch / f"{self.tasks}x{self.features}{kind}.{suffix}"
        made = path.stat().st_mtime if path.exists() else 0
        if any(made < source.stat().st_mtime for source in (Path(__file__), maker) if source):
            partial = path.with_name(f"partial-{path.name}")
            partial.unlink(missing_ok=True)
            write(partial)
            partial.rename(path)
        return path
