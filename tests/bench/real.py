"""The real streams: progressive loss beside the peers', and `Refit` beside lme4's fit."""

import itertools
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import priorstream
import wabbit
from harness import Bench, compare, heading, line, output_of, verdict

HERE = Path(__file__).parent
EVENT_FLAGS = "--task userId --item movieId --label rating --time timestamp"


@dataclass(frozen=True)
class Case:
    name: str
    flags: str
    target: float
    # Vowpal Wabbit's best of up to 110 settings, chosen in hindsight on this stream.
    tuned: str
    # Recorded, not rerun: independent random slopes, refitted whenever the data grew by half.
    lme4: str


CASES = (
    Case("movielens", "", 0.857, "-q tx --power_t 0.25 -l 0.2", "0.8574 / 1.0370"),
    Case("insteval", "", 1.507, "--power_t 0.25 -l 0.1", "1.5070 / 1.5450"),
    Case("chem97", "--label-range 0:10", 5.45, "--ftrl", "5.4280 / -     "),
    Case("bank", "--loss logistic", 0.5, "-q tx --ftrl", "0.5172 / 0.5458"),
    Case("verbagg", "--loss logistic", 0.524, "-q tx --power_t 0.25 -l 1", "0.5258 / 0.5842"),
    Case(
        "movielens_events",
        f"{EVENT_FLAGS} --label-range 0.5:5",
        0.778,
        "--ftrl --ftrl_alpha 1 --ftrl_beta 10",
        "-",
    ),
)

LEARNERS = (
    *(f"-l {r} --power_t {p}" for r in (0.05, 0.1, 0.2, 0.5, 1, 2) for p in (0, 0.25, 0.5)),
    *(f"--ftrl --ftrl_alpha {a} --ftrl_beta {b}" for a in (0.1, 0.3, 1, 3) for b in (0.1, 1, 10)),
    "--coin",
)
GRID = [
    f"{interaction} {learner}".strip()
    for interaction in ("", wabbit.PER_TASK, "--lrq tx4")
    for learner in LEARNERS
]


def stream_file(bench: Bench, name: str) -> Path:
    path = (bench.real_data or bench.scratch / "real") / f"{name}.csv"
    if bench.real_data is None and not path.exists():
        output_of("Rscript", HERE / "make_streams.R", path.parent)
    return path


class Scorer:
    """Scores each contender's predictions of one file in the same way."""

    def __init__(self, bench: Bench, path: Path, flags: str) -> None:
        self._bench, self._path, self._flags = bench, path, flags
        self._logistic = "logistic" in flags
        table = pd.read_csv(path)
        if "movieId" in table:
            tasks, labels = table["userId"], table["rating"]
            features = [f"m{movie}" for movie in table["movieId"]]
        else:
            tasks, labels = table.pop("task"), table.pop("y")
            rows = table.to_dict("records")
            features = [" ".join(itertools.starmap("{}:{}".format, row.items())) for row in rows]
        self._y = labels.to_numpy(float)
        self._early = (tasks.groupby(tasks).cumcount() < 5).to_numpy()
        self._text = bench.scratch / f"{path.stem}.vw"
        columns = zip(2 * labels - 1 if self._logistic else labels, tasks, features, strict=True)
        self._text.write_text("".join(f"{y} |t u{task} |x {x}\n" for y, task, x in columns))

    def ours(self) -> tuple[float, float]:
        output = self._bench.scratch / "predictions.csv"
        output.unlink(missing_ok=True)
        self._bench.run("replay", self._path, *self._flags.split(), "--predictions", output)
        return self._score(pd.read_csv(output)["mean"].to_numpy())

    def wabbit(self, settings: str) -> tuple[float, float]:
        loss = wabbit.LOGISTIC if self._logistic else ""
        return self._score(wabbit.predictions(self._text, f"{settings} {loss}"))

    def _score(self, mean: NDArray[np.float64]) -> tuple[float, float]:
        """Over all rows, and over each task's first five."""
        if self._logistic:
            # Vowpal Wabbit prints six decimals, so its probabilities can read as 0 or 1.
            losses = -np.log(np.where(self._y == 1, mean, 1 - mean).clip(min=1e-6))
        else:
            losses = (self._y - mean) ** 2
        return float(losses.mean()), float(losses[self._early].mean())


def pair(losses: tuple[float, float]) -> str:
    return "{:.4f} / {:.4f}".format(*losses)


def accuracy(bench: Bench) -> None:
    row = "{:<18}{:>18}{:>18}{:>18}{:>18}   {}".format
    print("\nprogressive squared error or log-loss: all rows / each task's first five")
    print(row("", "priorstream", "Vowpal Wabbit", "the same, tuned", "lme4, recorded", "target"))
    print("-" * 116)
    for case in CASES:
        scorer = Scorer(bench, stream_file(bench, case.name), case.flags)
        ours = scorer.ours()
        losses = (ours, scorer.wabbit(wabbit.PER_TASK), scorer.wabbit(case.tuned))
        target = verdict(f"<= {case.target}", ours[0] <= case.target)
        print(row(case.name, *map(pair, losses), case.lme4, target), flush=True)


def clicks(bench: Bench) -> None:
    table = pd.read_csv(stream_file(bench, "movielens_events"))
    path = bench.scratch / "movielens_clicks.csv"
    table.assign(rating=(table["rating"] >= 4).astype(int)).to_csv(path, index=False)
    scorer = Scorer(bench, path, f"{EVENT_FLAGS} --loss logistic")
    heading("movielens_events, ratings of 4 and up: log-loss", against="Vowpal Wabbit")
    ours = scorer.ours()[0]
    compare("defaults / its defaults", ours, scorer.wabbit("")[0], "{:.4f}")
    best, settings = min((scorer.wabbit(settings)[0], settings) for settings in GRID)
    compare(f"defaults / its best of {len(GRID)} settings", ours, best, "{:.4f}", at_most=1)
    print(f"Its best: {settings}")


def refit(bench: Bench) -> None:
    path = stream_file(bench, "chem97")
    table = pd.read_csv(path)
    x = table.drop(columns=["task", "y"])
    heading("chem97, full covariance", against="lme4")
    with priorstream.local(binary=bench.binary) as client:
        client.create_model(features=x.columns, prior="gaussian")
        client.observe_many(table["task"], x, table["y"], progress=False)
        # Once only, since a second fit would start at the answer. Wall time, round trip included.
        start = time.perf_counter()
        ours = client.refit().log_likelihood
        seconds = time.perf_counter() - start
    their_seconds, theirs = map(float, output_of("Rscript", HERE / "fit_lme4.R", path).split())
    speed = their_seconds / seconds
    target = verdict(">= 100x", speed >= 100)
    line(
        "Refit / its fit", f"{seconds:.4f} s", f"{their_seconds:.2f} CPU s", f"{speed:.0f}x", target
    )
    target = verdict("within 5 nats", abs(ours - theirs) <= 5)
    line("log-likelihood", f"{ours:.2f}", f"{theirs:.2f}", "", target)
