"""Click logs of wide text columns, with and without their pairs.

The folder of --logs may have these, which may not be passed on:

    access.csv   Amazon's employee access requests: the label `action`, and nine columns of ids
    frappe.csv   Frappe's app usage, shuffled: the label `used`, and ten columns of names
"""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import real
import wabbit
from harness import Bench, Measure, compare, heading, line, peak_mb, timed, verdict
from simulated import kept_file, zipf

VALUES = np.geomspace(10, 100_000, 12).round().astype(int)
# The effects' standard deviations. Every third column has none.
COLUMN_SDS = (0.5, 0.3, 0) * 4
PAIR_SDS = {(0, 1): 0.5, (2, 3): 0.5, (1, 5): 0.3}
INTERCEPT = -2
BLOCK_ROWS = 100_000
PAIRS = "-q ::"
# The label, and the most log-loss.
LOGS = {"access": ("action", 0.1687), "frappe": ("used", 0.250)}
ROWS = ("no-pairs", "pairs", *LOGS)


def wabbit_lines(labels: NDArray[np.int64], cells: NDArray[np.object_]) -> Iterator[str]:
    """Each column is a namespace."""
    form = "%d " + " ".join(f"|{name} %s" for name in ascii_lowercase[: cells.shape[1]]) + "\n"
    return (
        form % (2 * y - 1, *row) for y, row in zip(labels.tolist(), cells.tolist(), strict=True)
    )


def log_loss(labels: NDArray[np.int64], mean: NDArray[np.float64]) -> float:
    """Vowpal Wabbit prints six decimals, so its probabilities can read as 0 or 1."""
    return float(-np.log(np.where(labels == 1, mean, 1 - mean).clip(min=1e-6)).mean())


class ClickLog:
    """Independent columns of `scale` times VALUES values, with Zipf weights."""

    def __init__(self, bench: Bench, scale: int) -> None:
        self.bench = bench
        random = np.random.default_rng(scale)
        sizes = (scale * VALUES).tolist()
        self._ids = np.column_stack([zipf(random, size, bench.rows) for size in sizes])
        score = np.full(bench.rows, float(INTERCEPT))
        for ids, size, sd in zip(self._ids.T, sizes, COLUMN_SDS, strict=True):
            score += random.normal(0, sd, size)[ids]
        for (a, b), sd in PAIR_SDS.items():
            score += random.normal(0, sd, (sizes[a], sizes[b]))[self._ids[:, a], self._ids[:, b]]
        chance = 1 / (1 + np.exp(-score))
        self.labels = (random.random(bench.rows) < chance).astype(np.int64)
        self.best_loss = log_loss(self.labels, chance)
        self.values = sum(len(np.unique(ids)) for ids in self._ids.T)
        stem = bench.scratch / f"columns-{bench.rows}-{scale}"
        self.csv = kept_file(stem.with_suffix(".csv"), self._write_csv, Path(__file__))
        self.text = kept_file(stem.with_suffix(".vw"), self._write_text, Path(__file__))

    def _blocks(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.object_]]]:
        names = np.array([f"v{i}" for i in range(self._ids.max() + 1)], dtype=object)
        for first in range(0, len(self.labels), BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            yield self.labels[rows], names[self._ids[rows]]

    def _write_csv(self, path: Path) -> None:
        with path.open("w") as file:
            file.write(",".join(["y", *ascii_lowercase[: len(VALUES)]]) + "\n")
            for labels, cells in self._blocks():
                rows = zip(labels.tolist(), cells.tolist(), strict=True)
                file.writelines(f"{y},{','.join(row)}\n" for y, row in rows)

    def _write_text(self, path: Path) -> None:
        with path.open("w") as file:
            for block in self._blocks():
                file.writelines(wabbit_lines(*block))


@dataclass(frozen=True)
class Contest:
    log: ClickLog
    pairs: bool

    @property
    def arguments(self) -> tuple[str | Path, ...]:
        pairs = "auto" if self.pairs else "none"
        return ("replay", self.log.csv, "--loss", "logistic", "--pairs", pairs, "--json")

    @property
    def settings(self) -> str:
        """Four weights for each value, or one for each pair in the log, up to a table of 1 GiB."""
        wanted = (
            math.comb(len(VALUES), 2) * len(self.log.labels) if self.pairs else 4 * self.log.values
        )
        bits = min(max(wanted.bit_length(), 18), 26)
        return f"-b {bits} {wabbit.LOGISTIC} {PAIRS if self.pairs else ''}"

    def rates(self) -> tuple[Measure, Measure]:
        bench = self.log.bench
        return (
            lambda: bench.rows / timed(lambda: bench.run(*self.arguments)).cpu,
            wabbit.pass_rate(bench.rows, self.settings, ["-d", self.log.text]),
        )

    def compare_results(self) -> None:
        """In runs of their own. Vowpal Wabbit's memory is without that of Python."""
        ours, output = peak_mb(self.log.bench.binary, *self.arguments)
        predictions = self.log.bench.scratch / "columns.predictions"
        load = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import wabbit"
        work = f"{load}; wabbit.run(*sys.argv[1:])"
        files = ("-d", self.log.text, "-p", predictions)
        theirs, _ = peak_mb(sys.executable, "-c", work, self.settings, *files)
        theirs -= peak_mb(sys.executable, "-c", load)[0]
        their_loss = log_loss(self.log.labels, np.loadtxt(predictions))
        compare("  log-loss", json.loads(output)["score"]["loss"], their_loss, "{:.4f}")
        compare(f"  peak memory, beside {self.settings[:5]}", ours, theirs, "{:,.0f} MB")


def simulated_columns(bench: Bench) -> None:
    logs = [ClickLog(bench, scale) for scale in (1, 10)]
    print(f"\n{bench.rows:,} clicks of {len(VALUES)} columns, with Zipf weights")
    for log in logs:
        print(f"{log.values:,} values occur; the planted effects' log-loss is {log.best_loss:.4f}")
    heading("shared columns, from text: rows a CPU second", against="Vowpal Wabbit")
    for work, pairs, target in (("no pairs", False, 1), (f"pairs / {PAIRS}", True, 0.5)):
        if ("pairs" if pairs else "no-pairs") not in bench.only:
            continue
        narrow, wide = (Contest(log, pairs) for log in logs)
        ours, theirs, ours_wide, theirs_wide = bench.alternate(*narrow.rates(), *wide.rates())
        compare(work, ours, theirs, at_least=target)
        narrow.compare_results()
        compare("the same, drawn from ten times the values", ours_wide, theirs_wide)
        wide.compare_results()
        costs = (1e6 / ours_wide, 1e6 / ours)
        compare("  our CPU time a row / with fewer values", *costs, "{:.2f} us", at_most=1.5)


def real_columns(bench: Bench, path: Path, label: str, target: float) -> None:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if len(table) > bench.rows:
        print(f"Only the first {bench.rows:,} rows of {path.stem}, so its target does not apply")
    table = table.head(bench.rows)
    table.to_csv(log := bench.scratch / "columns.csv", index=False)
    labels = table.pop(label).to_numpy(np.int64)
    text = log.with_suffix(".vw")
    text.write_text("".join(wabbit_lines(labels, table.to_numpy(object))))

    def theirs(settings: str) -> float:
        return log_loss(labels, wabbit.predictions(text, f"{settings} {wabbit.LOGISTIC}"))

    flags = ("--label", label, "--loss", "logistic", "--shared", ",".join(table.columns))
    ours = json.loads(bench.run("replay", log, *flags, "--json"))["score"]["loss"]
    grid = [f"{pairs} {learner}".strip() for pairs in ("", PAIRS) for learner in real.LEARNERS]
    best, settings = min((theirs(settings), settings) for settings in grid)
    compare(f"{path.stem}: defaults / its defaults", ours, theirs(""), "{:.4f}")
    met = verdict(f"<= {target}", ours <= target)
    work = f"  defaults / its best of {len(grid)} settings"
    line(work, f"{ours:.4f}", f"{best:.4f}", f"{ours / best:.2f}x", met)
    print(f"  Its best: {settings}")


def columns(bench: Bench) -> None:
    if {"no-pairs", "pairs"} & set(bench.only):
        simulated_columns(bench)
    if bench.logs is None:
        return
    heading("real click logs: progressive log-loss", against="Vowpal Wabbit")
    for name, (label, target) in LOGS.items():
        if name not in bench.only:
            continue
        if (path := bench.logs / f"{name}.csv").is_file():
            real_columns(bench, path, label, target)
        else:
            print(f"There is no {path.name} in the folder of --logs")
