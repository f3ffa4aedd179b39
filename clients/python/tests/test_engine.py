"""`Engine` gives a server's answers, bit for bit, by each of its quicker ways in."""

import copy
import dataclasses
import pickle
import tracemalloc
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal, assert_equal

import priorstream
from priorstream import Client, Engine, _bulk

ROWS = 1500


@pytest.fixture(scope="module")
def events():
    random = np.random.default_rng(3)
    # Runs of one task, too.
    users = np.repeat(random.zipf(1.3, ROWS) % 90, random.choice([1, 1, 1, 4], ROWS))[:ROWS]
    return pd.DataFrame(
        {
            "user": [f"é{user}" for user in users],
            "item": random.zipf(1.3, ROWS) % 70 - 5,
            "a": random.normal(size=ROWS),
            "b": random.integers(5, size=ROWS),
            "genre": pd.Categorical(random.choice(["jazz", "rock", ""], ROWS)),
            "site": random.choice(["p", "q", "q\0r", "q\0s", None], ROWS).tolist(),
            "tags": [["new", "old"][: count % 3] for count in range(ROWS)],
            "y": random.normal(size=ROWS) + users % 3,
            "click": random.random(ROWS) < 0.3,
            "weight": random.choice([0.5, 1, 2], ROWS),
            "time": pd.to_datetime(1_700_000_000 + 60 * np.arange(ROWS), unit="s"),
        }
    )


@pytest.fixture
def server(local_server):
    with Client(local_server.address) as client:
        yield client


def columns_of(frame, *names):
    return frame.select(names) if isinstance(frame, pa.Table) else frame[list(names)]


LOADS = {
    "ratings": lambda f: (
        {"items": True, "task_half_life": timedelta(hours=3)},
        {"y": f["y"], "items": f["item"], "times": f["time"], "quantiles": [0.1, 0.9]},
    ),
    "features": lambda f: (
        {"features": ["a", "b"]},
        {"x": columns_of(f, "b", "a"), "y": f["y"], "weights": f["weight"], "offsets": f["a"]},
    ),
    "named": lambda f: ({}, {"x": columns_of(f, "a", "genre"), "y": f["y"], "weights": f["b"]}),
    "choices": lambda f: ({"loss": "choice"}, {"items": f["item"], "times": f["time"]}),
    "shared": lambda f: (
        {"loss": "logistic", "shared": ["site", "absent", "item", "genre"]},
        {"x": columns_of(f, "site", "item", "genre", "a"), "y": f["click"]},
    ),
    "tags": lambda f: ({"shared": ["tags"]}, {"x": columns_of(f, "tags", "a"), "y": f["y"]}),
    "experts": lambda f: (
        {"experts": ["weight", "b"], "loss_bound": 4},
        {"losses": columns_of(f, "b", "weight")},
    ),
}
FORMS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype({"user": object, "item": object, "site": object}),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.concat_tables(
        [(table := pa.Table.from_pandas(frame))[:700], table[700:]]
    ),
}


def load(client, frame, name, model="default"):
    options, columns = LOADS[name](frame)
    client.create_model(model, **options)
    result = client.observe_many(frame["user"], **columns, model=model)
    task = client.get_task("é1", model=model)
    return dataclasses.asdict(dataclasses.replace(result, index=None)), dataclasses.asdict(task)


@pytest.mark.parametrize("name", LOADS)
def test_a_frame_gives_what_a_server_gives(server, events, name, tmp_path):
    expected = load(server, events, name)
    assert len(expected[0]["mean"]) == ROWS
    with Engine() as engine:
        for form, convert in FORMS.items():
            assert_equal(load(engine, convert(events), name, form), expected, form)
    # With a journal the rows become requests.
    with Engine(tmp_path, threads=2) as engine:
        assert_equal(load(engine, events, name), expected)


def test_arrays_are_read_whatever_their_strides_and_runs_are_cut_alike(server, monkeypatch):
    monkeypatch.setattr(_bulk, "MESSAGE_BYTES", 1000)
    records = np.zeros(600, dtype=[("pad", "i1"), ("y", "f8"), ("item", ">i2")])
    records["y"], records["item"] = np.sin(np.arange(600)), np.arange(600) % 7
    x = np.asfortranarray(np.random.default_rng(0).normal(size=(1200, 2)))[::-2]
    results = []
    for client in (server, Engine()):
        client.create_model(features=["a", "b"], items=True)
        results.append(vars(client.observe_many(None, x, records["y"], items=records["item"])))
    assert_equal(*results)


def test_ids_that_differ_after_a_zero_byte_stay_apart():
    engine = Engine()
    engine.create_model(loss="logistic", shared=["site"], pairs="none")
    ids = np.array(["a\0b", "a\0c"] * 20, dtype=object)
    engine.observe_many(ids, pd.DataFrame({"site": ids}, dtype=object), [1, 0] * 20)
    (stats,) = engine.stats().models
    assert (stats.tasks, stats.shared.values) == (2, 2)


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow"])
def test_no_object_is_made_for_each_row(form):
    count = 6000
    # Python's copy of one of these would take more than the bound below.
    ids = [f"{row % 50:0300}" for row in range(count)]
    frame = pd.DataFrame({"id": ids, "site": ids, "kind": pd.Categorical(ids), "y": np.ones(count)})
    frame = FORMS[form](frame)
    engine = Engine()
    engine.create_model(items=True, shared=["site"], factors=0)
    x = columns_of(frame, "site", "kind")
    engine.observe_many(frame["id"][:9], x[:9], frame["y"][:9], items=frame["id"][:9])
    tracemalloc.start()
    try:
        engine.observe_many(frame["id"], x, frame["y"], items=frame["id"], progress=False)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 150 * count


def test_a_refusal_ends_a_long_load_and_says_what_was_learned():
    engine = Engine()
    engine.create_model(loss="logistic")
    labels = np.arange(20_000) % 2
    labels[700] = 7
    with pytest.raises(priorstream.InvalidArgumentError, match="rows 700 to 700") as error:
        engine.observe_many(np.arange(20_000), y=labels)
    learned = error.value.learned
    assert (learned[:700].all(), learned[700], learned[-1]) == (True, False, False)
    assert engine.stats().models[0].rows == learned.sum()


NOON = datetime(2024, 5, 1, 12, 0, 0, 123_456)
NUMBERS = [2, -1, 0.5, True, np.float32(0.1), np.float64(3), np.int64(-1), np.bool_(True), 2**70]
NO_NUMBERS = [
    np.nan,
    np.inf,
    10**400,
    "1.5",
    "x",
    Decimal(1),
    1j,
    [1],
    np.timedelta64(1, "s"),
    pd.NA,
]
IDS = [7, -1, 2**64, np.int64(-3), np.uint8(3), True, "é", "", "\ud800", "i" * 1025, np.str_("nan")]
# Each is tried in an event that is otherwise plain.
VALUES = {
    "task": [*IDS, 1.0, None],
    "items": [*IDS, 1.0, ["i"], None],
    "y": [*NUMBERS, *NO_NUMBERS, None],
    "weights": [*NUMBERS, 0, np.nan],
    "offsets": [0.25, np.nan],
    "model": ["other", 7],
    "times": [
        *(1_714_564_800, 1_714_564_800.0000005, np.int64(1_714_564_801), -1, 2e11, np.nan, True),
        *(NOON, NOON.replace(tzinfo=timezone(timedelta(hours=2))), "2024-05-01", pd.NaT),
        *(pd.Timestamp("1969-12-31 23:59:59.999999999"), pd.Timestamp(NOON, tz="Asia/Tokyo")),
    ],
    "x": [
        *([value, 1] for value in NUMBERS + NO_NUMBERS),
        *({"a": value, "c": "fr"} for value in NUMBERS + NO_NUMBERS),
        *((1, 2), [1], [], {}, None, {1: 2}, {"\ud800": 1}, {"t": ["p", "q"]}, {"c": "\ud800"}),
        *(np.arange(4.0)[::-2], np.ones(2, "f4"), np.ones(2, ">f8"), np.ones(2, int), np.ones(0)),
        *(np.array([1, np.nan]), np.ones((1, 2)), np.ones(2, "M8[s]"), np.ma.array([1, 2], mask=1)),
    ],
}


def outcome(verb, arguments):
    try:
        return dataclasses.asdict(verb(**arguments))
    except (priorstream.Error, TypeError) as error:
        return type(error), str(error)


@pytest.mark.parametrize("name", VALUES)
def test_a_single_event_is_read_or_refused_as_by_a_client(server, name):
    engine = Engine()
    for client in (server, engine):
        client.create_model(
            features=["a", "b"], items=True, task_half_life=timedelta(days=1), max_time_jump="any"
        )
    plain = {"task": "u", "x": [0.5, 1.0], "y": 1.0, "items": "i", "times": 1_714_000_000}
    for value in VALUES[name]:
        for verb in ("predict", "observe"):
            for arguments in (plain | {name: value}, plain):
                ours, theirs = (outcome(getattr(c, verb), arguments) for c in (engine, server))
                assert_equal(ours, theirs, f"{verb} with {name} = {value!r}")
    assert engine.stats().models[0].rows >= len(VALUES[name])


def test_a_single_event_does_not_take_the_general_way(monkeypatch):
    engine = Engine()
    engine.create_model(features=["a"], items=True)
    monkeypatch.delattr(priorstream._base.Base, "_table")
    for x in ([1.0], (1,), np.ones(1), {"a": 1.0, "c": "fr"}):
        for time in (1.5, NOON, pd.Timestamp(NOON)):
            engine.observe(np.int64(7), x, True, items="i", times=time, weights=2)
    assert engine.predict("7", [1.0], items=3).history == 12


@pytest.mark.parametrize(
    "read",
    [
        repr,
        copy.copy,
        lambda r: pickle.loads(pickle.dumps(r)),
        lambda r: r.to_frame(),
        dataclasses.replace,
        lambda r: sorted(vars(r).items()),
    ],
)
def test_a_single_event_s_result_is_an_ordinary_one(server, read):
    engine = Engine()
    results = []
    for client in (engine, server):
        client.create_model()
        results.append(client.observe("u", y=1.0))
        client.observe("u", y=5.0)
    ours, theirs = results
    assert isinstance(ours, priorstream.ObserveResult)
    assert_array_equal(mean := ours.mean, theirs.mean)
    assert repr(read(ours)) == repr(read(theirs))
    assert ours.mean is mean
    with pytest.raises(dataclasses.FrozenInstanceError):
        ours.history = 1
    assert not hasattr(engine.observe("u", y=1.0), "missing")


def test_a_list_is_shown_as_a_table():
    engine = Engine()
    engine.create_model(loss="choice")
    predictions = engine.observe_many(["ann", "bob", "bob"], items=["jazz", "jazz", "rock"])
    assert repr(predictions) == repr(predictions.to_frame())
    best = engine.recommend("ann", allow=["rock", "pop"])
    header, row, *notes = repr(best).splitlines()
    assert (header.split(), row.split()[:2]) == (["item", "score"], ["1", "rock"])
    assert notes == ["(the model has learned 1 row of this task)", "unknown_items: ['pop']"]
    assert repr(engine.recommend("bob")).startswith("no items")
