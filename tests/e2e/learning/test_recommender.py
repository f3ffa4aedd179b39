"""Named features, attributes, items, fading and Rank."""

from datetime import timedelta
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from streams import linear_stream, plain, squared_error, state

import priorstream


def test_an_unseen_category_or_item_is_predicted_from_the_prior(client):
    client.create_model(items=True)
    for t in range(30):
        client.observe(t, {"genre": "ab"[t % 2]}, t % 2, items=t % 3)
    before = state(client), client.get_prior().candidates[0].parameters
    unseen = client.predict("new", {"genre": "z"}, items="unseen")
    assert unseen.mean == client.predict("new", [{}], items="another").mean
    assert 0 < unseen.mean[0] < 1
    assert (state(client), client.get_prior().candidates[0].parameters) == before


def test_attributes_condition_the_first_prediction_and_are_kept(client):
    client.create_model()
    random = np.random.default_rng(1)
    for t in range(200):
        country = ["fr", "jp"][t % 2]
        client.observe(t, None, random.normal(4 * (t % 2), 1, 3), attributes={"country": country})
    first = [client.predict("new", [{}], attributes={"country": c}).mean[0] for c in ["fr", "jp"]]
    assert first == pytest.approx([0, 4], abs=0.3)
    fr, jp = (client.predict(1, [{}], attributes={"country": c}).mean[0] for c in ["fr", "jp"])
    assert client.predict(1, [{}]).mean[0] == jp != fr


def test_too_many_categories_point_to_items_and_change_nothing(client):
    client.create_model(own_values=0)
    with pytest.raises(priorstream.ResourceExhaustedError, match=r"limit of 512.*--item"):
        client.observe("t", [{"movie": f"m{i}"} for i in range(513)], np.zeros(513))
    assert client.get_prior().prior.features == ["intercept"]


@pytest.mark.slow
def test_a_category_joins_after_a_million_rows(replay, record_property):
    stream = linear_stream(2, 51000, 20, features=1)
    late = (stream.index >= 1_000_000) & (stream.index % 3 == 0)
    stream["y"] += 3 * late
    stream["kind"] = np.where(late, "late", "usual")
    predictions = replay(stream, "--categorical", "kind")
    settled = predictions[1_005_000:]
    ratio = squared_error(settled) / squared_error(predictions[900_000:1_000_000])
    record_property("ratio", ratio)
    assert ratio < 1.06


@pytest.mark.slow
def test_fading_ends_at_the_prior(client):
    client.create_model(features=["a", "b"], intercept=False, prior=plain(2, 3), task_half_life=10)
    client.observe("t", [0.0, 1.0], 5.0)
    client.observe("t", np.tile([1.0, 0.0], (10000, 1)), np.ones(10000))
    unseen = client.predict("t", [0.0, 1.0])
    assert (unseen.mean[0], unseen.sd[0] ** 2) == pytest.approx((0, 3 + 1))
    assert client.get_task("t").cache.weight == pytest.approx(1 / (1 - 2**-0.1))


def test_a_late_event_counts_as_if_it_had_come_on_time(client):
    hour = timedelta(hours=1)
    client.create_model(features=["x"], prior=plain(2), task_half_life=hour)
    x, y, times = np.array([[1.0], [2.0], [-1.0]]), np.array([1.0, 2, 4]), np.array([0, 3600, 7200])
    for task, order in [("ordered", [0, 1, 2]), ("late", [2, 0, 1])]:
        client.observe(task, x[order], y[order], times=times[order])
        cache = client.get_task(task).cache
        assert (cache.weight, cache.b[0]) == pytest.approx((1.75, 0.25 + 1 + 4))
    assert client.predict("late", [1.0], times=1e9).mean[0] == pytest.approx(0)


def test_a_mood_is_integrated_out_exactly(client):
    client.create_model(prior=plain(), items=True, item_effects=False)
    parameters = client.get_prior().candidates[0].parameters
    y = np.random.default_rng(3).normal(size=6)
    result = client.predict(
        "t", None, y[5], items="i", context=priorstream.Rows(None, y[:5], items=["i"] * 5)
    )
    lags = np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
    joint = (
        1 + np.eye(6) + parameters["mood_variance"] * np.exp(-lags / parameters["mood_life_rows"])
    )
    gain = np.linalg.solve(joint[:5, :5], joint[:5, 5])
    assert result.mean[0] == pytest.approx(gain @ y[:5])
    assert result.sd[0] ** 2 == pytest.approx(joint[5, 5] - gain @ joint[:5, 5])


@pytest.fixture
def arms(client):
    """Arm 0 is known to be fair, arm 1 is unknown and looks poorer, and arm 2 is bad."""
    prior = priorstream.Prior.gaussian([1, 0.5, -9], np.diag([0.01, 1, 0.01]), 25)
    client.create_model(features=["a", "b", "c"], intercept=False, prior=prior)
    return np.eye(3)


def test_rank_by_mean_and_upper_bound(client, arms):
    by_mean = client.rank("t", arms, k=2, propensities=True)
    assert (list(by_mean.indices), list(by_mean.propensities)) == ([0, 1], [1, 1])
    assert by_mean.scores == pytest.approx([1, 0.5])
    hopeful = client.rank("t", arms, policy="upper_bound", level=0.9)
    assert list(hopeful.indices) == [1, 0, 2]
    assert hopeful.scores[0] == pytest.approx(0.5 + NormalDist().inv_cdf(0.9))


def test_thompson_sampling_picks_as_often_as_its_propensity(client, arms):
    chance = NormalDist().cdf(-0.5 / np.sqrt(1.01))
    picks = [client.rank("t", arms, k=1, policy="thompson", seed=s).indices[0] for s in range(600)]
    assert np.mean(picks) == pytest.approx(chance, abs=0.06)
    for seed in range(4):
        logged = client.rank("t", arms, k=1, policy="thompson", seed=seed, propensities=True)
        assert logged.indices[0] == picks[seed]
        expected = chance if picks[seed] == 1 else 1 - chance
        assert logged.propensities[0] == pytest.approx(expected, abs=0.05)


def test_thompson_sampling_uses_one_draw_for_all_candidates(client, arms):
    ranking = client.rank("t", np.vstack([arms[:2], arms[0] + arms[1]]), policy="thompson")
    scores = pd.Series(ranking.scores, ranking.indices)
    assert scores[2] == pytest.approx(scores[0] + scores[1])


def test_attributes_without_a_row_are_refused(client):
    client.create_model()
    with pytest.raises(
        priorstream.InvalidArgumentError, match="attributes is set but rows is empty"
    ):
        client.observe("t", None, [], attributes={"age": 7})
