"""Recommending, the catalogue and a score's parts, against a real server."""

import asyncio

import numpy as np
import pandas as pd
import pytest

import priorstream
from priorstream import InvalidArgumentError, NotFoundError, Rows, _item_verbs


@pytest.fixture
def rated(client):
    """40 users rate items 0 to 5 at about their number. User 99 has rated only 5 and 0."""
    random = np.random.default_rng(2)
    users, items = np.repeat(np.arange(40), 6), np.tile(np.arange(6), 40)
    sale = random.integers(0, 2, 240)
    ratings = items + 2.0 * sale + random.normal(0, 0.2, 240)
    client.create_model(features=["sale"], items=True)
    client.observe_many(users, sale[:, None], ratings, items=items)
    client.observe(99, [[0], [0]], [5, 0], items=[5, 0])
    return client


def test_a_list_leaves_out_what_was_had_and_takes_ids_in_any_container(rated):
    best = rated.recommend(99)
    assert (best.items, best.history, best.parts) == (["4", "3", "2", "1"], 2, None)
    assert best.to_frame().score.to_dict() == dict(zip(best.items, best.scores, strict=True))
    assert rated.recommend("99", 2, include_had=True).items == ["5", "4"]
    assert rated.recommend(None, 2).items == ["5", "4"]
    assert rated.recommend(None, 2, context=Rows([0], 5, items=5)).items == ["4", "3"]
    for ids in ([1, 3], ["1", "3"], {1, 3}, np.array([1, 3]), pd.Series([3, 1]), range(1, 4, 2)):
        assert rated.recommend(99, allow=ids).items == ["3", "1"]
        assert rated.recommend(99, exclude=ids).items == ["4", "2"]
    assert rated.recommend(99, allow=(i for i in [2, 77])).unknown_items == ["77"]
    assert rated.recommend(99, allow=2).items == ["2"]
    with pytest.raises(InvalidArgumentError, match=r"allow\[0\] = 1.0 is no id"):
        rated.recommend(99, allow=[1.0])
    with pytest.raises(InvalidArgumentError, match="k = 0"):
        rated.recommend(99, 0)


def test_an_empty_allow_allows_nothing(rated):
    for nothing in ([], set(), np.array([]), pd.Series([], dtype=str)):
        best = rated.recommend(99, allow=nothing, parts=True)
        assert best.items == []
        assert best.to_frame().empty


def test_parts_sum_to_the_score_and_name_each_feature(rated):
    best = rated.recommend(99, features={"sale": 1}, parts=True)
    frame = best.to_frame()
    np.testing.assert_allclose(frame.drop(columns="score").sum(axis=1), best.scores, atol=1e-6)
    assert (frame.feature_sale > 0.5).all()
    np.testing.assert_allclose(np.diff(best.parts.item + best.parts.tastes), -1, atol=0.3)

    x = pd.DataFrame({"sale": [1, 1]}, index=["p", "q"])
    predicted = rated.predict(99, x, items=[4, 3], parts=True)
    np.testing.assert_allclose(predicted.parts.to_frame().sum(axis=1), predicted.mean, atol=1e-6)
    assert predicted.to_frame().part_item.to_dict() == dict(
        zip("pq", predicted.parts.item, strict=True)
    )
    assert rated.predict(99, x, items=[4, 3]).parts is None


def test_features_come_from_dicts_and_frames_and_are_replaced(rated):
    assert rated.update_items({5: {"year": 1959, "genre": "jazz"}, "new": {}}) == 1
    frame = pd.DataFrame({"id": [4, 7], "year": [1, 2], "genre": pd.Categorical(["a", "b"])})
    assert rated.update_items(frame.id, frame[["year", "genre"]], retired=[False, True]) == 1
    assert rated.update_items(5, {"year": 1960}) == 0
    assert rated.update_items([4]) == 0

    listed = rated.list_items([5, 4, 7, "new"])
    assert listed.features == [
        {"year": 1960},
        {"year": 1, "genre": "a"},
        {"year": 2, "genre": "b"},
        {},
    ]
    table = listed.to_frame()
    assert table.rows.to_dict() == {"5": 41, "4": 40, "7": 0, "new": 0}
    assert list(table.retired) == [False, False, True, False]
    assert table.feature_genre["7"] == "b"
    assert rated.update_items({5: {}}) == 0
    assert rated.list_items(5).features == [{}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": [{"a": 1}, {"a": np.nan}]}, r"features\[1\]\['a'\] = nan"),
        ({"features": [{"a": 1}, {"intercept": 1}]}, "reserved"),
        ({"features": [{"a": 1}]}, "features has 1, items has 2"),
        ({"features": [[1], [2]]}, "need names"),
        ({"features": pd.DataFrame({"title": ["x", "y"]})}, "'title' of features"),
        ({"retired": [1, 2]}, "True or False"),
    ],
)
def test_a_bad_update_changes_nothing(client, arguments, message):
    client.create_model(items=True)
    with pytest.raises(InvalidArgumentError, match=message):
        client.update_items(["p", "q"], **arguments)
    assert client.list_items().items == []


def test_retiring_is_undone_and_a_mistyped_id_stops_it(rated):
    rated.retire_items({4, 3})
    assert rated.recommend(99).items == ["2", "1"]
    with pytest.raises(NotFoundError, match='"33"'):
        rated.restore_items([4, 33])
    rated.restore_items(3)
    rated.retire_items([])
    assert rated.recommend(99).items == ["3", "2", "1"]


def test_a_listing_goes_on_over_pages(rated, monkeypatch):
    monkeypatch.setattr(_item_verbs, "LISTED_ITEMS", 4)
    listed = rated.list_items()
    assert listed.items == list("012345")
    np.testing.assert_allclose(np.diff(listed.effects), 1, atol=0.3)
    assert rated.list_items(range(5, 0, -1)).items == list("54321")
    assert rated.list_items([]).items == []


def test_choices_are_learned_without_labels(local_server):
    """Even users choose among the even items, and odd users among the odd."""
    random = np.random.default_rng(3)
    rows = [(u, 2 * i + u % 2) for u in range(200) for i in random.permutation(10)[:6]]
    log = pd.DataFrame(rows, columns=["user", "item"])

    async def learn():
        async with priorstream.AsyncClient(local_server.address) as client:
            await client.create_model(loss="choice")
            learned = await client.observe_many(log.user, items=log.item, producer="log")
            again = await client.observe_many(log.user, items=log.item, producer="log")
            assert len(learned.to_frame()) == len(again.to_frame()) == len(log)
            await client.observe("ann", items=0)
            assert (await client.observe("ann", items=[2, 4])).history == 1
            assert await client.retract("ann", items=4) == 2
            return (
                await client.recommend("ann", 4),
                await client.recommend(None, 4, context=Rows(items=[1, 3])),
                await client.similar_items(7, 4),
            )

    ann, visitor, similar = asyncio.run(learn())
    assert [int(item) % 2 for item in ann.items] == [0] * 4
    assert [int(item) % 2 for item in visitor.items + similar.items] == [1] * 8
    assert not {"0", "2"} & set(ann.items)
    assert not {"1", "3"} & set(visitor.items)


def test_factors_are_automatic_or_a_count(client):
    assert client.create_model("a", items=True, factors="auto").factors.automatic
    assert client.create_model("b", items=True, factors=np.int64(3)).factors.count == 3
    none = client.create_model("c", items=True, factors=0).factors
    assert (none.automatic, none.count) == (False, 0)
    for bad in ("many", True, -1, 2.5):
        with pytest.raises(InvalidArgumentError, match='give "auto"'):
            client.create_model("d", items=True, factors=bad)


def test_rank_without_candidates_warns_at_the_callers_line(rated):
    with pytest.warns(UserWarning, match="Recommend") as caught:
        assert rated.rank(99).indices.size == 0
    assert caught[0].filename == __file__
