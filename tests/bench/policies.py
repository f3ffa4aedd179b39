"""`evaluate` on simulated logs whose truth is known: its intervals' coverage, and its speed."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness import Bench, timed, verdict

SEEDS = 200


@dataclass(frozen=True)
class Design:
    """Returning users, each with a level and tastes."""

    name: str
    items: int
    # The usual chance of a click. None: rewards are real numbers, about 3 with a noise of 1.
    rate: float | None
    # The likeliest item's propensity over the least likely one's.
    skew: float
    loss: str = "squared"
    # Whether the logging policy favours the best items, or any.
    informed: bool = False
    rows: int = 3000
    users: int = 300
    # With several, the log has a shared column of them, and the best item depends on it.
    devices: int = 1


DESIGNS = (
    Design("Clicks at 30%", 5, 0.3, 5),
    Design("Clicks at 30%, logistic", 20, 0.3, 30, "logistic"),
    Design("Clicks at 2%, logistic", 10, 0.02, 10, "logistic"),
    Design("Clicks at 10%, the best favoured", 8, 0.1, 100, informed=True),
    Design("Real rewards", 10, None, 30),
    Design("Real rewards, 12 users", 3, None, 5, users=12),
    Design("Clicks at 30% by device, logistic", 6, 0.3, 5, "logistic", devices=3),
)


class World:
    def __init__(self, design: Design, seed: int) -> None:
        self.design = design
        self.random = np.random.default_rng(seed)
        # On a scale where the usual reward is 1. Every part is bounded, so no chance is clipped.
        effects = np.linspace(-0.5, 0.5, design.items)
        self.means = 1 + np.stack([np.roll(effects, 2 * d) for d in range(design.devices)])
        self.levels = self.random.uniform(-0.3, 0.3, design.users)
        self.tastes = self.random.uniform(-0.1, 0.1, (design.users, design.items))
        self.scale = design.rate or 3.0
        activity = self.random.lognormal(0, 0.5, design.users)
        self.users = self.random.choice(design.users, design.rows, p=activity / activity.sum())
        self.devices = self.random.integers(design.devices, size=design.rows)
        odds = np.geomspace(1, design.skew, design.items)
        self.odds = (odds if design.informed else self.random.permutation(odds)) / odds.sum()

    def write(self, path: Path) -> None:
        design, random = self.design, self.random
        items = random.choice(design.items, design.rows, p=self.odds)
        mean = self.mean(items) + self.scale * self.levels[self.users]
        reward = random.normal(mean) if design.rate is None else random.binomial(1, mean)
        columns = {"task": self.users, "item": items, "y": reward, "propensity": self.odds[items]}
        if design.devices > 1:
            columns["device"] = self.devices
        pd.DataFrame(columns).to_csv(path, index=False)

    def mean(self, items: NDArray[np.int64]) -> NDArray[np.float64]:
        """Without the users' levels, which average 0 over the population."""
        parts = self.means[self.devices, items] + self.tastes[self.users, items]
        return np.asarray(self.scale * parts)


def _trial(bench: Bench, design: Design, policy: str, seed: int) -> list[float]:
    """Whether each interval covers its truth, and the doubly robust one's width over IPS's."""
    log, decisions = (bench.scratch / f"{name}-{seed}.csv" for name in ("shown", "decisions"))
    world = World(design, seed)
    world.write(log)
    flags = ["--policy", policy, "--loss", design.loss, "--json"]
    flags += ["--shared", "device"] if design.devices > 1 else []
    result = json.loads(bench.run("evaluate", log, *flags, "--decisions", decisions))
    rows = pd.read_csv(decisions)
    log.unlink()
    decisions.unlink()
    # A policy that learns is worth what its own choices on this log are.
    truth = world.mean(rows.choice.to_numpy()).mean()
    if policy == "uniform":
        truth = world.scale * world.means.mean()
    gain = truth - world.scale * world.means.mean(axis=0) @ world.odds
    ips, snips, robust = (
        result["estimates"][name]["interval"] for name in ("ips", "snips", "doubly_robust")
    )
    cases = (ips, truth), (snips, truth), (robust, truth), (result["difference"]["interval"], gain)
    covered = [float(low <= value <= high) for (low, high), value in cases]
    return [*covered, (robust[1] - robust[0]) / (ips[1] - ips[0]), float(bool(result["warnings"]))]


def coverage(bench: Bench) -> None:
    print(f"\nHow often the 95% intervals of `evaluate` cover the truth, in {SEEDS} seeds")
    names = ("IPS", "SNIPS", "robust", "change", "width", "warned")
    print(f"{'log':<36}{'items':>6}{'policy':>10}", *(f"{name:>7}" for name in names))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for policy in ("uniform", "mean", "thompson"):
            # Draws take several times as long.
            for design in DESIGNS[::2] if policy == "thompson" else DESIGNS:
                trials = list(pool.map(partial(_trial, bench, design, policy), range(SEEDS)))
                *covered, width, warned = np.mean(trials, axis=0)
                met = all(0.92 <= share <= 0.98 for share in covered[:3]) and width <= 1.1
                print(
                    f"{design.name:<36}{design.items:>6}{policy:>10}",
                    *(f"{share:>7.1%}" for share in covered),
                    f"{width:>6.2f}x {warned:>7.0%}  ",
                    verdict("92 to 98%, <= 1.1x", met),
                    flush=True,
                )


def evaluate(bench: Bench) -> None:
    print("\nCPU seconds of `evaluate`, on clicks under logistic loss")
    print(f"{'rows':>10}{'items':>8}{'uniform':>10}{'mean':>10}{'thompson':>10}")
    path = bench.scratch / "shown.csv"
    for rows, items in ((10_000, 30), (100_000, 30), (100_000, 2000)):
        World(Design("", items, 0.05, 10, rows=rows, users=rows // 20), 0).write(path)
        run = partial(bench.run, "evaluate", path, "--loss", "logistic")
        times = [timed(partial(run, "--policy", p)).cpu for p in ("uniform", "mean", "thompson")]
        print(f"{rows:>10,}{items:>8,}" + "".join(f"{t:>10.1f}" for t in times), flush=True)
