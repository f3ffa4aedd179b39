"""Simulated logs of users with tastes: ratings with planted factors, and choices."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import Bench
from simulated import DECIMALS, ITEM_SD, NUMBER, kept_file, zipf

RANK = 8
TASTE_SD = 0.8
USER_SD = 0.4
NOISE_SD = 0.7
GENRES = 50
LOYALTY = 0.7


@dataclass(frozen=True)
class Log:
    """Interleaved events, in which every user and every item occurs.

    Users' activity is log-normal, and items have Zipf weights. Most of a user's items are of the
    user's own genre. A rating is the user's level, the item's effect, the product of their planted
    factors, and noise.
    """

    bench: Bench
    users: int
    items: int
    rows: int

    def pairs(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        random = np.random.default_rng(1)
        activity = random.lognormal(size=self.users)
        drawn = random.choice(self.users, self.rows - self.users, p=activity / activity.sum())
        users = random.permutation(np.concatenate([np.arange(self.users), drawn]))
        # A genre is a remainder of the ids.
        genres = min(GENRES, self.items)
        loyal = zipf(random, self.items // genres, self.rows) * genres + users % genres
        items = np.where(
            random.random(self.rows) < LOYALTY, loyal, zipf(random, self.items, self.rows)
        )
        items[random.choice(self.rows, self.items, replace=False)] = np.arange(self.items)
        return users, items

    def table(self) -> NDArray[np.float64]:
        """Rows of rating, user and item."""
        users, items = self.pairs()
        random = np.random.default_rng(2)
        tastes = random.normal(scale=TASTE_SD / np.sqrt(RANK), size=(self.users, RANK))
        embeddings = random.normal(size=(self.items, RANK))
        y = (tastes[users] * embeddings[items]).sum(axis=1)
        y += random.normal(scale=USER_SD, size=self.users)[users]
        y += random.normal(scale=ITEM_SD, size=self.items)[items]
        y += random.normal(scale=NOISE_SD, size=self.rows)
        return np.column_stack([y.round(DECIMALS), users, items])

    def ratings(self) -> Path:
        return self._text("ratings.csv", "y,task,item\n", f"{NUMBER},%d,%d", self.table)

    def choices(self) -> Path:
        return self._text("choices.csv", "task,item\n", "%d,%d", lambda: self.table()[:, 1:])

    def vw_text(self) -> Path:
        """Ids are names: under --lrq, neighbouring numbers would share their factors' weights."""
        return self._text("vw", "", f"{NUMBER} |u u%d |i i%d", self.table)

    def _text(
        self, suffix: str, header: str, row: str, make: Callable[[], NDArray[np.float64]]
    ) -> Path:
        def write(path: Path) -> None:
            path.write_text(header + f"{row}\n" * self.rows % tuple(make().ravel().tolist()))

        name = f"planted-{self.users}x{self.items}-{self.rows}.{suffix}"
        return kept_file(self.bench.scratch / name, write, Path(__file__))
