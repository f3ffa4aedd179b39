"""Accuracy on public logs of ratings and of choices, which may not be passed on.

The folder of --logs has NAME.csv for each, with the columns user and item, in this order of rows:

    ml100k, tweets   MovieLens 100K and MovieTweetings 100K, by time, with rating and time
    ml1m             MovieLens 1M, shuffled, with rating
    beauty, lastfm   the sequences that S3-Rec's authors give, each in order, interleaved
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import priorstream
from harness import Bench, heading, line, verdict

IDS = ("--task", "user", "--item", "item")
CHOICES = (*IDS, "--loss", "choice")
# The most squared error, and the least hit rate and NDCG.
PROGRESSIVE = {"ml100k": 0.860, "tweets": 2.54}
ML1M_RMSE = 0.840
ML100K_CHOICES = (0.195, 0.098)
LAST_ITEM = {"beauty": (0.095, 0.058), "lastfm": (0.066, 0.037)}
ROWS = (*PROGRESSIVE, "ml1m", "ml100k-choices", *LAST_ITEM)


def read(bench: Bench, name: str) -> pd.DataFrame:
    if bench.logs is None or not (path := bench.logs / f"{name}.csv").is_file():
        raise SystemExit(f"there is no {name}.csv in the folder of --logs")
    table = pd.read_csv(path, dtype={"user": str, "item": str})
    if len(table) > bench.rows:
        print(f"Only the first {bench.rows:,} rows of {name}, so its targets do not apply")
    return table.head(bench.rows)


def written(bench: Bench, table: pd.DataFrame) -> Path:
    path = bench.scratch / "lists.csv"
    table.to_csv(path, index=False)
    return path


def errors(bench: Bench, table: pd.DataFrame, *flags: str) -> list["pd.Series[float]"]:
    """Each row's squared error, with the defaults and without factors."""
    path, output = written(bench, table), bench.scratch / "predictions.csv"
    flags = (*IDS, "--label", "rating", *flags)
    results = []
    for factors in ((), ("--factors", "0")):
        bench.run("replay", path, *flags, *factors, "--predictions", output)
        results.append((pd.read_csv(output)["mean"] - table["rating"]) ** 2)
    return results


def report_error(work: str, ours: float, without: float, most: float) -> None:
    target = verdict(f"<= {most}", ours <= most)
    line(work, f"{ours:.4f}", f"{without:.4f}", f"{ours / without:.3f}x", target)


def last_tenth(bench: Bench) -> None:
    table = read(bench, "ml1m")
    tested = np.arange(len(table)) >= len(table) - len(table) // 10
    # A row of weight 0 is predicted, and not learned.
    held_out = table.assign(weight=np.where(tested, 0, 1))
    for work, both in (
        ("progressive", errors(bench, table)),
        ("held out", errors(bench, held_out, "--weight", "weight")),
    ):
        ours, without = (float(np.sqrt(error[tested].mean())) for error in both)
        report_error(f"ml1m, RMSE on the last tenth, {work}", ours, without, ML1M_RMSE)


def report_lists(work: str, ours: Any, popular: Any, least: tuple[float, float]) -> None:
    for name, key, target in zip(("hit rate", "NDCG"), ("hit_rate", "ndcg"), least, strict=True):
        met = verdict(f">= {target}", ours[key] >= target)
        ratio = f"{ours[key] / popular[key]:.2f}x" if popular[key] else ""
        line(f"{work}: {name}", f"{ours[key]:.4f}", f"{popular[key]:.4f}", ratio, met)


def list_scores(lists: list[list[str]], wanted: list[str]) -> dict[str, float]:
    places = [top.index(item) for top, item in zip(lists, wanted, strict=True) if item in top]
    gain = sum(1 / np.log2(place + 2) for place in places)
    return {"hit_rate": len(places) / len(wanted), "ndcg": gain / len(wanted)}


def last_item(bench: Bench, name: str) -> None:
    table = read(bench, name)
    is_last = ~table.duplicated("user", keep="last")
    learned, tested = table[~is_last], table[is_last]
    with bench.serve() as server, priorstream.Client(server.address) as client:
        path = written(bench, learned)
        bench.run("replay", path, *CHOICES, "--no-rank", "--server", server.address)
        ours = [list(client.recommend(user, k=10).items) for user in tested["user"]]
    order = list(learned["item"].value_counts().index)
    had = learned.groupby("user")["item"].agg(set).to_dict()
    popular = []
    for user in tested["user"]:
        own = had.get(user, set())
        popular.append([item for item in order[: 10 + len(own)] if item not in own][:10])
    wanted = list(tested["item"])
    scores = (list_scores(tops, wanted) for tops in (ours, popular))
    report_lists(f"{name}, each user's last item", next(scores), next(scores), LAST_ITEM[name])


def lists(bench: Bench) -> None:
    if bench.logs is None:
        print("\nThe section lists needs --logs: see tests/bench/lists.py")
        return
    if {*PROGRESSIVE, "ml1m"} & set(bench.only):
        heading("ratings, with defaults, in one pass", against="--factors 0")
    for name, most in PROGRESSIVE.items():
        if name in bench.only:
            ours, without = errors(bench, read(bench, name), "--time", "time")
            report_error(f"{name}, progressive squared error", ours.mean(), without.mean(), most)
    if "ml1m" in bench.only:
        last_tenth(bench)
    if {"ml100k-choices", *LAST_ITEM} & set(bench.only):
        heading("choices, with defaults, in one pass: the top ten", against="popularity")
    if "ml100k-choices" in bench.only:
        path = written(bench, read(bench, "ml100k")[["user", "item"]])
        score = json.loads(bench.run("replay", path, *CHOICES, "--json"))["score"]
        report_lists("ml100k, progressive", score, score["popularity"], ML100K_CHOICES)
    for name in LAST_ITEM:
        if name in bench.only:
            last_item(bench, name)
