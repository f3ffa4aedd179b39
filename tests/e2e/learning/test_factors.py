"""Factors, on streams whose tastes are planted, and items that start from their features."""

import numpy as np
import pandas as pd
import pytest
from streams import INTERVAL, covered, ratings, squared_error

ITEM = ("--item", "item")


def planted(seed, tasks=300, items=100, rows=20000, rank=3, size=0.5):
    """Events with their true scores. Each task also has its own slope on a year."""
    random = np.random.default_rng(seed)
    task, item = random.integers(tasks, size=rows), random.integers(items, size=rows)
    tastes, embeddings = random.normal(size=(tasks, rank)), random.normal(0, size, (items, rank))
    year = random.normal(2000, 10, rows)
    score = random.normal(0, 0.4, tasks)[task] + random.normal(0, 0.4, items)[item]
    score += (tastes[task] * embeddings[item]).sum(axis=1)
    score += random.normal(0.02, 0.02, tasks)[task] * (year - 2000)
    return pd.DataFrame({"task": task, "item": item, "year": year}), score, random


@pytest.mark.parametrize("factors", ["auto", "3"])
def test_factors_explain_planted_tastes_beside_features(replay, factors):
    stream, score, random = planted(1)
    stream["y"] = score + random.normal(0, 0.5, score.size)
    late = replay(stream, *ITEM, *INTERVAL, "--factors", factors)[15000:]
    # The noise is 0.25, and the tastes 0.75.
    assert squared_error(late) < 0.36
    assert 0.88 < covered(late).mean() < 0.96


def test_factors_explain_planted_clicks(replay):
    stream, score, random = planted(2, size=1.0)
    chance = 1 / (1 + np.exp(-score))
    stream["y"] = (random.random(score.size) < chance).astype(int)
    best = -np.log(np.where(stream.y == 1, chance, 1 - chance))[15000:].mean()
    found, plain = (
        -replay(stream, *ITEM, "--loss", "logistic", "--factors", k).log_density[15000:].mean()
        for k in ["auto", "0"]
    )
    assert found - best < 0.45 * (plain - best)


@pytest.mark.parametrize("factors", ["auto", "16"])
def test_factors_cost_little_where_there_are_no_tastes(replay, factors):
    stream = ratings(3)
    plain = squared_error(replay(stream, *ITEM, "--factors", "0"))
    assert squared_error(replay(stream, *ITEM, "--factors", factors)) < 1.003 * plain


@pytest.mark.slow
def test_auto_grows_to_many_factors_and_follows_the_labels_units(replay):
    stream, score, random = planted(4, tasks=500, items=200, rows=80000, rank=12, size=0.3)
    stream["y"] = score + random.normal(0, 0.5, score.size)
    assert squared_error(replay(stream, *ITEM)[70000:]) < 0.33
    stream["y"] = 1e9 * stream.y + 5e9
    assert squared_error(replay(stream, *ITEM)[70000:]) < 0.33e18


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--factors", "4"], "item"),
        ([*ITEM, "--factors", "4", "--trail", "0"], "trail"),
        ([*ITEM, "--factors", "65"], "64"),
        ([*ITEM, "--factors", "4", "--loss", "poisson"], "squared and logistic"),
    ],
)
def test_factors_are_refused_by_name_where_they_cannot_work(run, flags, cause):
    result = run("replay", "-", *flags, stdin="task,item,y\na,1,1\n", check=False)
    assert result.returncode != 0
    assert cause in result.stderr
