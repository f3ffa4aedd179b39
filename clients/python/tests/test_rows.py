"""Data in each of its forms, one request at a time and in bulk."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import priorstream
from priorstream import _bulk
from priorstream._columns import microseconds

PRIOR = priorstream.Prior.gaussian([0, 1, 10], np.eye(3), 1)


@pytest.mark.parametrize(
    "x",
    [
        [[1, 2], [3, 0]],
        np.array([[1, 2], [3, 0]], dtype=">f4", order="F"),
        [{"b": 2, "a": 1}, {"a": np.int8(3)}],
        pd.DataFrame({"b": [2.0, 0.0], "a": pd.array([1, 3], dtype="Int64")}),
    ],
    ids=["lists", "array", "dicts", "frame"],
)
def test_every_form_gives_the_same_rows(client, x):
    client.create_model(features=["a", "b"], prior=PRIOR)
    assert_allclose(client.predict("u", x).mean, [21, 3])


def test_other_columns_of_a_frame_join_by_name(client):
    frame = pd.DataFrame({"a": [1, 2], "new": [True, False], "size": pd.Categorical([7, 8])})
    client.create_model(features=["a"])
    client.observe("u", frame, [1, 2], attributes={"country": "fr"})
    expected = {"intercept", "a", "new", "size=7", "size=8", "country=fr"}
    assert set(client.get_task("u").posterior.features) == expected


@pytest.mark.parametrize(
    "times",
    [
        86_400.5,
        [datetime(1970, 1, 2, 0, 0, 0, 500_000)],
        datetime(1970, 1, 2, 1, 0, 0, 500_000, timezone(timedelta(hours=1))),
        np.array(["1970-01-02T00:00:00.5"], dtype="datetime64[ns]"),
        pd.Series(pd.to_datetime(["1970-01-01T23:00:00.5-01:00"])),
        ["1970-01-02T00:00:00.5Z"],
    ],
)
def test_times_become_microseconds(times):
    assert microseconds(times).tolist() == [86_400_500_000]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [[1, 2], [3, np.nan]]}, r"x\[1, 1\] = nan"),
        ({"x": pd.DataFrame({"a": [1, 2], "b": [1, None]})}, r"x\[1, 'b'\] = nan"),
        ({"x": pd.DataFrame({"a": [1, 2], "B": [1, 2]})}, "lacks the model's column 'b'"),
        ({"x": pd.DataFrame({"a": [1, 2], "b": ["1", "x"]})}, "column 'b'.*numeric"),
        ({"x": pd.DataFrame({"a": [1, 2], "b": [1, 2], "c": ["p", "q"]})}, "'c'.*category"),
        ({"x": pd.DataFrame([[1, 2, 3]] * 2, columns=["a", "b", "a"])}, "two columns named 'a'"),
        ({"x": [{"a": 1}, {"a": None}]}, r"x\[1\]\['a'\] = None"),
        ({"x": [1, 2]}, "x has 1, y has 2"),
        ({"x": [[1, 2, 3], [4, 5, 6]]}, "features"),
        ({"x": pd.Series([1, 2])}, "Series"),
        ({"y": np.ma.array([1, -999], mask=[0, 1])}, r"y\[1\] = nan"),
        ({"items": ["p", ""]}, r"items\[1\] has 0 bytes"),
        ({"y": ["good", "bad"]}, "y is not an array of numbers"),
        ({"y": pd.Series([1, 2]), "weights": pd.Series([1, 2], [1, 0])}, "different indexes"),
        ({"items": [1.0, 2.0]}, r"items\[0\] = 1.0 is no id"),
        ({"items": ["p", None]}, r"items\[1\] = None"),
        ({"times": [1.7e12, 1.7e12]}, "too large for Unix seconds"),
        ({"times": [datetime(2020, 1, 1), None]}, r"times\[1\] is missing"),
        ({"times": ["01/02/2020", "01/03/2020"]}, "ISO 8601"),
    ],
)
def test_bad_rows_are_named_and_change_nothing(client, columns, message):
    client.create_model(features=["a", "b"])
    with pytest.raises(priorstream.InvalidArgumentError, match=message):
        client.observe("u", **{"x": np.eye(2), "y": [1, 2], **columns})
    assert client.stats().models[0].rows == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature": ["a"]}, "did you mean 'features'"),
        ({"features": "ab"}, "list of names"),
        ({"loss": "logistc"}, "did you mean 'logistic'"),
        ({"prior": "gaussian", "components": 2}, "components needs prior='mixture'"),
        ({"label_range": 5}, "label_range = 5"),
        ({"prior": {"mean": [0]}}, "not a prior"),
    ],
)
def test_bad_options_are_named(client, options, message):
    with pytest.raises(priorstream.InvalidArgumentError, match=message):
        client.create_model(**options)


@pytest.mark.parametrize("shuffle", [False, True])
def test_bulk_equals_one_request_at_a_time(client, log, shuffle):
    log = log.sample(frac=1, random_state=0) if shuffle else log
    for model in ("bulk", "single"):
        client.create_model(model, features=["a", "b"], prior="gaussian")
    bulk = client.observe_many(log.user, log[["b", "a"]], log.y, model="bulk", quantiles=[0.1, 0.9])
    runs = log.groupby((log.user != log.user.shift()).cumsum())
    single = [
        client.observe(
            run.user.iloc[0], run[["a", "b"]], run.y, model="single", quantiles=[0.1, 0.9]
        )
        for _, run in runs
    ]
    expected = pd.concat([result.to_frame() for result in single])
    assert list(expected) == ["mean", "sd", "log_density", "loss", "q0.1", "q0.9"]
    assert expected.notna().all(axis=None)
    pd.testing.assert_frame_equal(bulk.to_frame(), expected, check_exact=True)
    assert bulk.to_frame().index.equals(log.index)


@pytest.mark.usefixtures("local_server")
def test_bulk_cuts_a_long_task_and_keeps_its_columns_together(client, monkeypatch):
    monkeypatch.setattr(_bulk, "MESSAGE_BYTES", 500)
    rows = {
        "x": [{"a": i % 3} for i in range(50)],
        "y": np.sin(np.arange(50)),
        "items": np.arange(50) % 7,
        "times": np.arange(50) * 60,
        "weights": 1 + np.arange(50) % 2,
    }
    for model in ("cut", "whole"):
        client.create_model(model, features=["a"], items=True, prior="gaussian")
    cut = client.observe_many(["u"] * 50, **rows, model="cut")
    assert_allclose(cut.mean, client.observe("u", **rows, model="whole").mean, atol=1e-6)
    assert client.stats(model="cut").models[0].producers[0].sequence > 5


def test_bulk_checks_every_row_before_it_sends_any(client, log):
    client.create_model(features=["a", "b"])
    log.loc[0, "y"] = np.inf
    with pytest.raises(priorstream.InvalidArgumentError, match=r"y\[199\] = inf"):
        client.observe_many(log.user, log[["a", "b"]], log.y)
    assert client.stats().models[0].rows == 0
    assert client.observe_many([], np.empty((0, 2)), []).mean.size == 0


def test_bulk_says_which_rows_a_refusal_left_out(client, log):
    client.create_model(features=["a", "b"])
    weights = np.where(np.arange(200) == 12, -1, 1)
    with pytest.raises(
        priorstream.InvalidArgumentError, match="rows 10 to 14, of task '2'"
    ) as error:
        client.observe_many(log.user, log[["a", "b"]], log.y, weights=weights)
    assert_array_equal(error.value.learned, log.user != 2)
    assert client.stats().models[0].rows == 195


def test_a_named_producer_resumes(client, log):
    client.create_model(features=["a", "b"])
    first = log.iloc[:100]
    client.observe_many(first.user, first[["a", "b"]], first.y, producer="import")
    again = client.observe_many(log.user, log[["a", "b"]], log.y, producer="import")
    assert_array_equal(np.isnan(again.mean), np.arange(200) < 100)
    assert client.stats().models[0].rows == 200


@pytest.mark.parametrize("tasks", ["aabbbc", "aa", "ccc"])
def test_a_named_producer_refuses_other_rows(client, tasks):
    client.create_model()
    client.observe_many(list("aab"), y=np.ones(3), producer="import")
    with pytest.raises(priorstream.FailedPreconditionError, match="other rows"):
        client.observe_many(list(tasks), y=np.ones(len(tasks)), producer="import")
    assert client.stats().models[0].rows == 3


def test_a_named_producer_resumes_after_a_refusal(client):
    client.create_model()
    with pytest.raises(priorstream.InvalidArgumentError, match=r"of task 'b'.*weights"):
        client.observe_many(["a", "b"], y=[1, 2], weights=[1, -1], producer="import")
    client.observe_many(["a", "b", "c"], y=[1, 2, 3], weights=[1, -1, 1], producer="import")
    assert client.stats().models[0].rows == 2


@pytest.mark.parametrize("column", ["y", "user"])
def test_labels_and_ids_do_not_become_features(client, log, column):
    client.create_model(features=["a", "b"])
    with pytest.raises(priorstream.InvalidArgumentError, match=f"{column}' is given as"):
        client.observe_many(log.user, log[["a", "b", column]], log.y)


@pytest.mark.slow
def test_bulk_larger_than_every_buffer_does_not_stall(client, capsys, monkeypatch):
    monkeypatch.setattr("priorstream._verbs.PROGRESS_DELAY", 0)
    random = np.random.default_rng(0)
    client.create_model(features=list("abcdefgh"), prior="isolation")
    x, y = random.normal(size=(300_000, 8)), random.normal(size=300_000)
    assert np.isfinite(client.observe_many(np.arange(300_000) // 100, x, y).mean).sum() == 300_000
    assert "300k/300k" in capsys.readouterr().err
