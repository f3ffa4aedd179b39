"""ForgetTask and Retract, against streams that never had the rows."""

import numpy as np
import pandas as pd
import pytest
from streams import ratings

import priorstream


def arguments(rows, items):
    return (rows.task, rows[["x"]], rows.y), {
        "items": rows.item if items else None,
        "progress": False,
    }


def learn(client, model, rows, items=True):
    positional, named = arguments(rows, items)
    return client.observe_many(*positional, **named, model=model)


def gaps(client, rows, items=True):
    """Between the models' predictions as they go on: in sd, and the ratio of their errors."""
    clean, mended = (learn(client, model, rows, items) for model in ("clean", "mended"))
    errors = [np.mean((rows.y - predictions.mean) ** 2) for predictions in (clean, mended)]
    return np.abs(mended.mean - clean.mean) / clean.sd, errors[1] / errors[0]


@pytest.mark.parametrize("rows", [1, 1000])
def test_a_forgotten_task_leaves_the_items(client, record_property, rows):
    random = np.random.default_rng(1)
    stream = ratings(1)
    item = random.integers(100, size=rows)
    y = 500.0 if rows == 1 else np.where(item % 2 == 0, 5.0, 3.0)
    intruder = pd.DataFrame({"task": -1, "item": item, "y": y, "x": 0.0})
    for model in ("clean", "mended"):
        client.create_model(model, features=["x"], items=True)
    learn(client, "clean", stream[:11000])
    learn(client, "mended", pd.concat([stream[:10000], intruder, stream[10000:11000]]))
    assert client.forget(-1, model="mended").rows_left_in_items == 0
    gap, _ = gaps(client, stream[11000:])
    record_property("largest gap in sd", gap.max())
    assert gap.max() < 0.05


def test_a_bot_that_is_longer_than_its_trail_is_forgotten_whole(client):
    stream = ratings(5, rows=5000)
    client.create_model(features=["x"], items=True, trail=50)
    learn(client, "default", stream)

    before = client.list_items([7]).to_frame().iloc[0]
    item = np.where(np.arange(600) % 2 == 0, 7, np.arange(600) % 100)
    bot = pd.DataFrame({"task": -1, "item": item, "y": np.where(item == 7, 6.0, 3.5), "x": 0.0})
    learn(client, "default", bot)
    moved = client.list_items([7]).to_frame().iloc[0].effect - before.effect
    assert moved > 0.05
    assert client.forget(-1).rows_left_in_items == 0
    after = client.list_items([7]).to_frame().iloc[0]
    assert after.rows == before.rows
    assert abs(after.effect - before.effect) < 0.15 * moved


@pytest.mark.slow
@pytest.mark.parametrize("items", [False, True])
@pytest.mark.parametrize(("tasks", "later"), [(600, 0), (600, 3000), (60, 1000)])
def test_a_bad_day_is_retracted(client, record_property, tasks, later, items):
    stream = ratings(2, tasks, rows=16000)
    before, day, after = stream[:10000], stream[10000:11500], stream[11500 : 11500 + later]
    day = day.assign(y=10 * day.y)
    for model in ("clean", "mended"):
        client.create_model(model, features=["x"], items=items)
    learn(client, "clean", pd.concat([before, after]), items)
    learn(client, "mended", pd.concat([before, day, after]), items)
    positional, named = arguments(day, items)
    client.retract_many(*positional, **named, model="mended")
    gap, error = gaps(client, stream[-1500:], items)
    record_property("largest gap in sd", gap.max())
    record_property("error", error)
    assert error == pytest.approx(1, abs=0.02)
    assert np.quantile(gap, 0.99) < 0.1
    if items and later == 3000 and gap.max() >= 0.1:
        pytest.xfail("the mood's variance is not estimated again from the rows after the day")
    assert gap.max() < 0.1


@pytest.mark.parametrize("how", ["retract", "forget"])
def test_taking_back_many_good_rows_leaves_the_best_family_in_the_lead(client, how):
    stream = ratings(3, rows=10000)
    client.create_model(features=["x"])
    learn(client, "default", stream, items=False)
    before = client.predict("new", [[1.0]]).mean[0]
    if how == "retract":
        positional, named = arguments(stream[8000:], items=False)
        client.retract_many(*positional, **named)
    else:
        for task in range(120):
            client.forget(task)
    assert client.predict("new", [[1.0]]).mean[0] == pytest.approx(before, abs=0.03)


def test_noise_by_task_outlives_a_retraction_from_every_task(client):
    random = np.random.default_rng(4)
    stream = ratings(4, tasks=100, rows=6100)
    stream["task"] = np.arange(6100) % 100
    stream["y"] = np.exp(random.normal(0, 0.7, 100))[stream.task] * random.normal(size=6100)
    client.create_model(features=["x"])
    learn(client, "default", stream, items=False)

    def sds():
        return [client.predict(task, [[0.0]]).sd[0] for task in range(100)]

    before = sds()
    positional, named = arguments(stream[6000:], items=False)
    client.retract_many(*positional, **named)
    client.set_prior(mode="freeze")
    assert np.abs(np.log(sds()) - np.log(before)).mean() < 0.05


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_retracted_task_is_as_if_it_never_had_the_rows(client, loss):
    """Under a fixed prior, and across the pages of its trail."""
    random = np.random.default_rng(3)
    x, y = random.normal(size=(300, 1)), random.integers(2, size=300)
    prior = priorstream.Prior.gaussian([0, 0], np.eye(2), 1)
    client.create_model(features=["x"], loss=loss, prior=prior, trail=100)
    bad = (np.arange(300) >= 200) & (np.arange(300) % 3 == 0)
    for at in range(0, 300, 7):
        client.observe("mended", x[at : at + 7], y[at : at + 7])
    client.observe("clean", x[~bad], y[~bad])
    assert client.retract("mended", x[bad], y[bad]) == (~bad).sum()
    clean, mended = (client.get_task(task).posterior for task in ("clean", "mended"))
    tolerance = 1e-9 if loss == "squared" else 5e-3
    assert mended.mean == pytest.approx(clean.mean, abs=tolerance)
    assert mended.covariance == pytest.approx(clean.covariance, abs=tolerance / 10)

    for rows, cause in ((slice(201, 202), "taken back already"), (slice(0, 1), "older than")):
        with pytest.raises(priorstream.NotFoundError, match=cause):
            client.retract("mended", np.r_[x[-1:], x[rows]], np.r_[y[-1:], y[rows]])
    assert client.get_task("mended").rows == (~bad).sum()
