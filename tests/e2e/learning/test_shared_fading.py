"""Shared columns under the prior's half-life, against exponentially weighted means."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

HALF_LIFE = 200
# After 256 half-lives, all sums are brought back to size.
REBASE = 256 * HALF_LIFE
ADS = pd.DataFrame({"ad": list("abcd")})
EFFECTS = np.array([1.0, -1.0, 0.5, -0.5])


def stream(rows, flip):
    """The ads come in turn, and their effects change sign at row `flip`."""
    ads = np.arange(rows) % len(ADS)
    signs = np.where(np.arange(rows) < flip, 1, -1)
    noise = np.random.default_rng(1).normal(0, 0.5, rows)
    return ADS.iloc[ads].reset_index(drop=True), signs * EFFECTS[ads] + noise


def weighted_means(frame, y, ages):
    weights = pd.Series(0.5**ages)
    return ((weights * y).groupby(frame.ad).sum() / weights.groupby(frame.ad).sum()).to_numpy()


def learn(client, frame, y, tasks=None, **arguments):
    client.observe_many(tasks, frame, y, progress=False, **arguments)


@pytest.mark.parametrize("flip", [4000, REBASE - 100])
@pytest.mark.parametrize("after", [200, 800])
@pytest.mark.parametrize("timed", [False, True])
def test_an_effect_is_the_faded_mean_of_its_rows(client, flip, after, timed):
    frame, y = stream(flip + after, flip)
    half_life = timedelta(seconds=HALF_LIFE) if timed else HALF_LIFE
    client.create_model(shared=["ad"], prior_half_life=half_life, noise="shared", tails="normal")
    times = {"times": pd.to_datetime(frame.index, unit="s")} if timed else {}
    learn(client, frame, y, **times)
    expected = weighted_means(frame, y, np.arange(len(y))[::-1] / HALF_LIFE)
    assert client.predict("all", ADS).mean == pytest.approx(expected, abs=0.06)


def test_nothing_is_left_after_a_long_silence(client):
    frame, y = stream(4400, 4000)
    seconds = frame.index + np.where(frame.index < 4000, 0, 10**8)
    client.create_model(shared=["ad"], prior_half_life=timedelta(seconds=5000))
    learn(client, frame, y, times=pd.to_datetime(seconds, unit="s"))
    assert client.predict("all", ADS).mean == pytest.approx(-EFFECTS, abs=0.15)


@pytest.mark.parametrize("at", [4000, REBASE - 100])
@pytest.mark.parametrize("trail", [8, 1024])
def test_a_forgotten_task_takes_out_what_is_left_of_its_rows(client, at, trail):
    frame, y = stream(at + 200, flip=10**9)
    tasks = np.random.default_rng(2).integers(50, size=len(y))
    options = {"prior_half_life": HALF_LIFE, "trail": trail, "noise": "shared", "tails": "normal"}
    client.create_model(shared=["ad"], **options)
    learn(client, frame[:at], y[:at], tasks[:at])
    client.observe("bot", ADS.iloc[[0, 1] * 30], [-2, 2] * 30)
    learn(client, frame[at:], y[at:], tasks[at:])

    ages = (np.arange(len(y))[::-1] + 60 * (frame.index < at)) / HALF_LIFE
    expected = np.diff(weighted_means(frame, y, ages)[:2])
    assert np.diff(client.predict("new", ADS[:2]).mean) > expected + 0.5
    assert client.forget("bot").rows_left_in_items == 0
    assert np.diff(client.predict("new", ADS[:2]).mean) == pytest.approx(expected, abs=0.12)


def test_values_that_have_faded_give_up_their_memory(client):
    ids = np.arange(30_000) // 2
    client.create_model(shared=["ad"], prior_half_life=20)
    learn(client, pd.DataFrame({"ad": ids}), np.random.default_rng(3).normal(size=len(ids)))
    shared = client.stats().models[0].shared
    # Those of 256 half-lives, and of the 30 in which a row fades to nothing.
    assert shared.values <= 286 * 20 / 2
    assert shared.evicted_values == 0


def test_past_the_budget_faded_values_go_before_new_ones(client):
    random = np.random.default_rng(4)
    ids = np.r_[np.arange(6000) % 400, np.zeros(8000, int), 1000 + np.arange(300)]
    client.create_model(shared=["ad"], prior_half_life=200, shared_memory=65536)
    learn(client, pd.DataFrame({"ad": ids}), ids % 2 + random.normal(size=len(ids)))
    assert client.stats().models[0].shared.evicted_values == 0
    assert not client.predict("all", pd.DataFrame({"ad": ids[-300:]})).unknown_features


def test_a_bot_has_its_part_of_the_recent_rows_and_not_of_all(client):
    frame, y = stream(106_000, flip=10**9)
    random = np.random.default_rng(5)
    # In so much noise, the bot's labels are not wild.
    tasks, y = random.integers(2000, size=len(y)), y + random.normal(0, 2, len(y))
    bot = (frame.index >= 100_000) & (frame.index % 8 < 2)
    tasks[bot], y[bot] = -1, -y[bot]
    client.create_model(shared=["ad"], prior_half_life=2000)
    learn(client, frame, y, tasks)
    assert np.diff(client.predict("new", ADS[:2]).mean) < -1


def test_one_task_keeps_its_voice_when_the_effects_turn(client):
    frame, y = stream(21_000, flip=20_000)
    client.create_model(shared=["ad"], prior_half_life=HALF_LIFE)
    learn(client, frame, y)
    assert client.predict("all", ADS).mean == pytest.approx(-EFFECTS, abs=0.2)


def test_a_wide_column_does_not_seem_narrow_after_a_silence(client):
    random = np.random.default_rng(6)
    frame = "v" + pd.DataFrame(random.integers(1000, size=(3000, 4)), columns=[*"abcd"]).astype(str)
    seconds = frame.index + np.where(frame.index < 2000, 0, 10**7)
    client.create_model(prior_half_life=timedelta(hours=1))
    tasks, times = random.integers(200, size=3000), pd.to_datetime(seconds, unit="s")
    learn(client, frame.astype("category"), random.normal(size=3000), tasks, times=times)
    assert len(client.get_prior().prior.means[0]) == 1 + 64
