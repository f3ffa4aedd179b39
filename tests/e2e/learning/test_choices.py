"""A log of choices, against the process that made it."""

import numpy as np
import pandas as pd
import pytest

import priorstream

USERS, ITEMS, GENRES = 500, 300, 6
FLAGS = ["--loss", "choice", "--item", "item", "--no-rank"]


def odds(user, had):
    """Of the next item: a popular one of the user's genre, or the sequel of the last."""
    items = np.arange(ITEMS)
    odds = np.where(items % GENRES == user % GENRES, 20, 1) / (3 + items // GENRES)
    if had:
        odds[(had[-1] + GENRES) % ITEMS] += odds.sum() / 4
    odds[had] = 0
    return odds / odds.sum()


@pytest.fixture
def histories(tmp_path):
    """What each user has had. The rows are in log.csv."""
    random = np.random.default_rng(1)
    had: list[list[int]] = [[] for _ in range(USERS)]
    rows = []
    for user in random.permutation(np.repeat(np.arange(USERS), 12)):
        had[user].append(random.choice(ITEMS, p=odds(user, had[user])))
        rows.append((user, had[user][-1]))
    pd.DataFrame(rows, columns=["task", "item"]).to_csv(tmp_path / "log.csv", index=False)
    return had


def test_lists_come_close_to_those_of_the_true_odds(histories, run, server, client):
    run("replay", "log.csv", *FLAGS, "--server", server.address)
    counts = np.bincount(np.concatenate(histories), minlength=ITEMS)
    ours, best, popular = 0.0, 0.0, 0.0
    for user, had in enumerate(histories[:120]):
        chances = odds(user, had)
        listed = [int(item) for item in client.recommend(user).items]
        assert len(set(listed) - set(had)) == 10
        ours += chances[listed].sum()
        best += np.sort(chances)[-10:].sum()
        popular += chances[np.argsort(-counts * (chances > 0))[:10]].sum()
    # Most rare items have never been seen with their sequels.
    assert ours > 0.8 * best > 3 * popular


def test_a_table_and_a_server_learn_the_same(histories, run, server, client, tmp_path):
    run("replay", "log.csv", *FLAGS, "--predictions", "out.csv")
    local = pd.read_csv(tmp_path / "out.csv", float_precision="round_trip")
    log = pd.read_csv(tmp_path / "log.csv")
    client.create_model(loss="choice")
    served = client.observe_many(log.task, items=log.item)
    np.testing.assert_array_equal(served.mean, local["mean"])
    np.testing.assert_array_equal(served.log_density, local.log_density)

    # What was the last item's sequel falls back once that item is taken back.
    had = histories[0]
    sequel = next(i for i in range(GENRES * 30, ITEMS, GENRES) if not {i, i - GENRES} & set(had))
    before = client.predict(0, items=[sequel]).mean[0]
    client.observe(0, items=[sequel - GENRES])
    assert client.predict(0, items=[sequel]).mean[0] > before + 1
    assert client.retract(0, items=[sequel - GENRES]) == len(had)
    assert client.predict(0, items=[sequel]).mean[0] == pytest.approx(before, abs=0.1)
    with pytest.raises(priorstream.InvalidArgumentError, match="labels must be empty"):
        client.observe(0, y=[1], items=[sequel])
