"""Shared columns and lists, from frames, dicts and River."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from priorstream import InvalidArgumentError, Rows
from priorstream._rows import Table
from priorstream.river import Classifier
from priorstream.v1 import service_pb2 as pb

SHARED = ["site", "ad", "topics"]


def sent(x, shared=SHARED):
    Table(Rows(x), shared=shared).write(rows := pb.Rows())
    return rows


def lists(rows):
    return [{name: list(tags.values) for name, tags in row.lists.items()} for row in rows.named]


@pytest.fixture
def clicks():
    random = np.random.default_rng(3)
    site = random.integers(40, size=600)
    chance = 1 / (1 + np.exp(-random.normal(0, 2, 40)[site]))
    topics = [random.choice(list("abcd"), n, replace=False).tolist() for n in site % 3]
    columns = {"site": [f"s{s}" for s in site], "ad": random.integers(9, size=600)}
    return pd.DataFrame(columns | {"topics": topics, "y": (random.random(600) < chance) * 1})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frames_shared_columns_take_text_integers_gaps_and_lists(frame):
    topics = [["x", "y", "x"], None, []]
    rows = sent(frame({"ad": [7, None, 8], "topics": topics, "site": ["é", "b", None]}))
    assert rows.shared == ["é", "7", "", "b", "", "", "", "8", ""]
    assert lists(rows) == [{"topics": ["x", "y"]}, {}, {}]
    # A list of text needs no declaring.
    assert lists(sent(frame({"topics": topics}), shared=[])) == lists(rows)


def test_categories_and_absent_columns():
    rows = sent(pd.DataFrame({"ad": pd.Categorical([2**60 + 1, None])}))
    assert rows.shared == ["", str(2**60 + 1), "", "", "", ""]
    assert not rows.named


def test_lists_in_dicts():
    rows = sent([{"g": {"b", "a"}, "n": 1.0}, {"g": ("7", "c")}, {"g": []}])
    assert lists(rows) == [{"g": ["a", "b"]}, {"g": ["7", "c"]}, {}]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (pd.DataFrame({"ad": [1, 1, 1.5]}), r"x\[2, 'ad'\] = 1.5"),
        (pd.DataFrame({"ad": [2**60 + 1, None]}), "last digits"),
        (pd.DataFrame({"ad": ["a", {"b": 1}]}), r"x\[1, 'ad'\]"),
        (pd.DataFrame({"ad": ["a", "\udc80"]}, dtype=object), "UTF-8"),
        (pd.DataFrame({"Site": [1]}), "lacks the model's shared column 'site'"),
        ({"embedding": [0.5, 1.0]}, "not a list of text"),
    ],
)
def test_refusals(x, message):
    with pytest.raises(InvalidArgumentError, match=message):
        sent(x)


def test_a_log_with_no_task_is_learned_as_replay_learns_it(client, clicks, run_command, tmp_path):
    options = client.create_model(loss="logistic", shared=SHARED, shared_memory=1 << 24)
    assert options.shared.memory_bytes == 1 << 24
    ours = client.observe_many(None, clicks[SHARED], clicks.y).mean

    log, out = tmp_path / "log.jsonl", tmp_path / "out.csv"
    clicks.to_json(log, orient="records", lines=True)
    run_command("replay", log, "--loss", "logistic", "--shared", "ad", "--predictions", out)
    assert_allclose(ours, pd.read_csv(out)["mean"], rtol=1e-12)

    assert client.get_prior().shared[0].columns == ("site",)
    assert client.stats().models[0].shared.values > 40
    last = clicks.tail(5)
    assert client.retract_many(None, last[SHARED], last.y) == {"all": 595}


def test_river_reads_integers_and_gaps_of_shared_columns(client, clicks):
    x, y = clicks[SHARED].head(40).astype(object), clicks.y.head(40)
    x.loc[3, "ad"] = None
    options = {"shared": SHARED, "pairs": "none"}
    estimator = Classifier(client, task=None, model="river", options=options)
    for row, label in zip(x.to_dict("records"), y, strict=True):
        estimator.learn_one(row, label)
    client.create_model(loss="logistic", **options)
    client.observe_many(None, x, y)
    expected = client.predict("all", x.head(1)).mean[0]
    assert estimator.predict_proba_one(x.iloc[0].to_dict())[True] == pytest.approx(expected)


def test_an_items_list_is_its_tags(client):
    client.create_model(loss="choice")
    client.update_items({"film": {"genres": ["jazz", "folk"]}})
    assert client.list_items().features == [{"genres": ["jazz", "folk"]}]


def test_a_catalogues_shared_columns_count_in_recommending(client):
    client.create_model(items=True, shared=["genre", "maker", "kind", "site"])
    random = np.random.default_rng(0)
    jazz, maker = random.integers(2, size=(2, 600))
    x = pd.DataFrame({"genre": [["jazz" if j else "folk", "live"] for j in jazz], "maker": maker})
    client.observe_many(None, x, 2 * jazz + maker + random.normal(0, 0.1, 600), items=range(600))

    genres = [["folk", "live"], ["folk", "live"], ["jazz", "live"], ["jazz", "live"]]
    kinds = ["x", None, "x", "u" * 5000]
    frame = pd.DataFrame({"genre": genres, "maker": [0, 1, 0, 1], "kind": kinds})
    for names, features in (("abcd", frame), ("efgh", frame.to_dict("records"))):
        client.update_items(list(names), features)
        top = client.recommend("all", allow=list(names))
        assert top.items == list(names[::-1])
        np.testing.assert_allclose(top.scores, [3, 2, 1, 0], atol=0.15)
        listed = client.list_items(list(names)).features
        assert listed[1] == {"genre": ["folk", "live"], "maker": "1"}
        client.update_items(list(names), listed)
        assert client.list_items(list(names)).features == listed
