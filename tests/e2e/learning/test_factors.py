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


@pytest.mark.parametrize("scale", [0, 1e-7])
def test_factors_outlive_first_rows_in_other_units(replay, scale):
    stream, score, random = planted(5, rows=25000)
    stream["y"] = score + random.normal(0, 0.5, score.size)
    stream.loc[:999, "y"] *= scale
    assert squared_error(replay(stream, *ITEM)[20000:]) < 0.4


@pytest.mark.parametrize("factors", ["auto", 0])
def test_a_new_item_starts_from_its_features(client, factors):
    """Quality helps with every task, and a genre with half of them."""
    random = np.random.default_rng(6)
    task, item = random.integers(100, size=8000), random.integers(120, size=8000)
    quality = random.normal(10, 1, 120)
    y = 0.5 * quality[item] + np.where((task + item) % 2 == 0, 0.7, -0.7)
    client.create_model(items=True, factors=factors)
    client.observe_many(task, None, y + random.normal(0, 0.5, y.size), items=item, progress=False)
    # A mistake that is corrected leaves nothing behind.
    client.update_items({0: {"quality": 1e30}})
    client.update_items({i: {"quality": quality[i], "genre": "ab"[i % 2]} for i in range(120)})
    new = {f"{g}{q}": {"quality": q, "genre": g} for g in "ab" for q in (9, 11)}
    client.update_items(new)
    taste = 0.7 if factors else 0
    for user, sign in [(0, 1), (1, -1)]:
        expected = np.array([4.5, 5.5, 4.5, 5.5]) + sign * taste * np.array([1, 1, -1, -1])
        assert client.predict(user, items=list(new)).mean == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("declared", [["price"], []])
def test_recommend_gives_each_item_its_own_features_or_the_usual(client, declared):
    random = np.random.default_rng(7)
    task, item = random.integers(50, size=3000), random.integers(300, size=3000)
    price = random.uniform(10, 20, 300)
    y = 9 - 0.5 * price[item] + random.normal(0, 0.3, 3000)
    client.create_model(features=declared, items=True)
    rows = pd.DataFrame({"price": price[item]})
    client.observe_many(task, rows, y, items=item, progress=False)
    assert client.recommend("new").scores == pytest.approx(y.mean(), abs=0.5)

    client.update_items({i: {"price": price[i]} for i in range(250)})
    for occasion in (None, {"price": 30}):
        best = client.recommend("new", features=occasion, parts=True)
        chosen = [int(name) for name in best.items]
        assert max(chosen) < 250
        assert price[chosen].max() < 11
        exact = client.predict("new", pd.DataFrame({"price": price[chosen]}), items=chosen)
        assert best.scores == pytest.approx(exact.mean)
        saving = best.parts.features["price"]
        assert saving == pytest.approx(-0.5 * (price[chosen] - price.mean()), abs=0.3)
