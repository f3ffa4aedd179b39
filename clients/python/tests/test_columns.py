"""Every kind of column from every container is read rightly, or refused by its name and row."""

import array
import subprocess
import sys
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import priorstream
from priorstream import InvalidArgumentError, Rows
from priorstream._bulk import Bulk
from priorstream._rows import Table
from priorstream.v1 import service_pb2 as pb

DAY = datetime(1970, 1, 2)
BIG = 2**63 - 1
NUMBERS = {"y": "labels", "weights": "weights", "offsets": "offsets"}
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "table": pa.table}
FRAMES["batch"] = pa.record_batch


def in_pandas(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(values))


def in_chunks(values):
    return pa.chunked_array([values[:1], values[1:]])


def objects(values):
    return np.array(values, dtype=object)


# Each takes a list, in which None is a gap.
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "objects": objects,
    "masked": lambda v: np.ma.array(
        [v[0] if e is None else e for e in v], mask=[e is None for e in v]
    ),
    "pandas": pd.Series,
    "pandas objects": lambda v: pd.Series(v, dtype=object),
    "index": pd.Index,
    "nullable": pd.array,
    "categorical": lambda v: pd.Series(v, dtype="category"),
    "pandas arrow": lambda v: in_pandas(pa.array(v)),
    "pandas dictionary": lambda v: in_pandas(in_chunks(pa.array(v).dictionary_encode())),
    "polars": pl.Series,
    "arrow": pa.array,
    "chunks": lambda v: in_chunks(pa.array(v)),
    "dictionary": lambda v: in_chunks(pa.array(v).dictionary_encode()),
    "dictionary of nulls": lambda v: pa.array(v).dictionary_encode("encode"),
}
containers = pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
frames = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


def sent(features=(), experts=(), **columns):
    message = pb.Rows()
    Table(Rows(**columns), features, experts).write(message)
    return message


def sent_tasks(tasks):
    bulk = Bulk("", tasks, Table(Rows(y=np.zeros(len(tasks)))), (), lambda rows: None)
    return [pb.Request.FromString(request).observe.task for request in bulk.requests()]


def refused(place):
    return pytest.raises(InvalidArgumentError, match=place.replace("[", r"\["))


@containers
def test_good_columns_are_read(hold):
    for values in ([1.5, 0.0], [3, 2**53], [True, False], [Decimal("0.5"), Decimal("2.0")]):
        for name, field in NUMBERS.items():
            assert getattr(sent(**{name: hold(values)}), field) == list(map(float, values))
        assert sent(x=[hold(values)] * 2).features == list(map(float, values)) * 2
    for ids in (["a", "é"], [BIG, BIG - 1], [-1, 0]):
        assert sent(items=hold(ids)).items == sent_tasks(hold(ids)) == list(map(str, ids))
    zone = timezone(timedelta(hours=1))
    for day in (86_400, 86_400.0, DAY, DAY.date(), "1970-01-02", DAY.replace(hour=1, tzinfo=zone)):
        assert sent(times=hold([day, day])).times == [86_400_000_000] * 2


@containers
def test_a_gap_is_refused_in_its_own_row(hold):
    for value in (1.5, 3, True):
        for name in NUMBERS:
            with refused(f"{name}[1]"):
                sent(**{name: hold([value, None, value])})
        for name in ("x", "losses"):
            with refused(f"{name}[1, 2]"):
                sent(**{name: [hold([value] * 3), hold([value, value, None])]})
    for value in ("a", 7, BIG):
        with refused("items[1] = .* is missing"):
            sent(items=hold([value, None, value]))
        with refused("tasks[1] = .* is missing"):
            sent_tasks(hold([value, None, value]))
    for value in (86_400, DAY, DAY.date(), "1970-01-02", DAY.replace(tzinfo=timezone.utc)):
        with refused("times[1] is missing"):
            sent(times=hold([value, None, value]))


@containers
def test_a_column_of_the_wrong_type_is_refused(hold):
    span, noon = timedelta(seconds=5), time(12)
    for value in (DAY, DAY.date(), span, noon, "high"):
        for name in NUMBERS:
            with refused(f"{name}[0]"):
                sent(**{name: hold([value, value])})
    for value in (7.0, DAY, span, b"a", Decimal(7)):
        with refused("items[0] = .* is no id"):
            sent(items=hold([value, value]))
    for value in (True, span, noon, "soon", "now", "1700000000", b"1970-01-02"):
        with refused("times[0]"):
            sent(times=hold([value, value]))


STRAYS = [
    np.nan,
    pd.NA,
    pd.NaT,
    np.datetime64("NaT", "ns"),
    np.timedelta64("NaT", "ns"),
    np.timedelta64(5, "ns"),
    np.array(5, "timedelta64[ns]"),
    pd.Timedelta(5),
    pd.Period("2020-01"),
    np.complex64(1 + 2j),
    1 + 2j,
    Decimal("NaN"),
    pa.scalar(None, pa.int64()),
    pa.scalar(5, pa.duration("ns")),
    {1, 2},
]


@pytest.mark.parametrize("stray", STRAYS, ids=lambda stray: type(stray).__name__)
@pytest.mark.parametrize("good", [1, 1.5])
def test_one_stray_value_is_refused_in_every_column(good, stray):
    for name in (*NUMBERS, "times"):
        with refused(f"{name}[1]"):
            sent(**{name: [good, stray]})
    with refused("x[1, 0]"):
        sent(x=[[good], [stray]])
    with refused("x[1]['a']"):
        sent(x=[{"a": good}, {"a": stray}])
    with refused("x[1, 'a']"):
        sent(x=pd.DataFrame({"a": np.fromiter([good, stray], object)}))
    with refused("items[1]"):
        sent(items=[int(good), stray])
    with refused("times[1]"):
        sent(times=[DAY, stray])
    client = priorstream.Client("unix:never-reached")
    with refused("task = "):
        client.observe(stray, y=1)
    with refused("attributes['a']"):
        client.observe("u", y=1, attributes={"a": stray})


@pytest.mark.parametrize(
    ("columns", "place"),
    [
        ({"y": np.array([5, "NaT"], "timedelta64[ns]")}, "y[0]"),
        ({"y": np.array(["NaT"], "datetime64[ns]")}, "y[0]"),
        ({"y": np.ma.array(np.array([5], "timedelta64[ns]"))}, "y[0]"),
        ({"y": np.array([1, 1 + 2j])}, "y[1]"),
        ({"y": np.array(["1", "nan"])}, "y[1]"),
        ({"y": [1, 10**400]}, "y[1]"),
        ({"y": pa.array(pd.Series(pd.period_range("2020", periods=2, freq="D")))}, "y[0]"),
        ({"y": pl.Series([{"a": 1}])}, "y[0]"),
        ({"y": {1.0, 2.0}}, "y[0]"),
        ({"x": np.ones((2, 2), "datetime64[ns]")}, "x[0, 0]"),
        ({"x": [np.ones(1), np.ones(1, "timedelta64[ns]")]}, "x[1, 0]"),
        ({"x": np.ma.array(np.ones((2, 2)), mask=[[0, 0], [0, 1]])}, "x[1, 1]"),
        ({"x": [[1, 2], [3]]}, "x[1] has shape"),
        ({"x": [{"a": 1}, None]}, "x[1] = None"),
        ({"x": {1: 1, "1": 2}}, "x[0] has two features named '1'"),
        ({"x": {"a": 10**400}}, "x[0]['a']"),
        ({"x": {"a": "\udc80"}}, "x[0]['a'].*UTF-8"),
        ({"x": {"\udc80": 1}}, "a name in x[0].*UTF-8"),
        ({"x": [{"a": text} for text in np.array(["p", np.nan])]}, "x[1]['a'].*missing value"),
        ({"x": pl.DataFrame({"a": pl.Series([[1, 2]], dtype=pl.Array(int, 2))})}, "x[0, 'a']"),
        ({"items": np.array([1, 2], "datetime64[ns]")}, "items[0]"),
        ({"items": np.array([1, 2], "timedelta64[ns]")}, "items[0]"),
        ({"items": np.array(["a", None], np.dtypes.StringDType(na_object=None))}, "items[1]"),
        ({"items": ["a", "\udc80"]}, "items[1].*UTF-8"),
        ({"times": [DAY, 1.7e9]}, "times[1]"),
        ({"times": [1.7e9, "1970-01-02"]}, "times[1]"),
        ({"times": [1.7e9, True]}, "times[1]"),
        ({"times": ["1970-01-02", "nan"]}, "times[1]"),
        ({"times": np.array([0, 1_700_000_000], "datetime64[D]")}, "times[1].*unit"),
        ({"times": np.ones((2, 1))}, "times has shape"),
        ({"losses": pd.DataFrame({"a": [1]})}, "no experts"),
    ],
)
def test_other_bad_values_are_named(columns, place):
    with refused(place):
        sent(**columns)


@pytest.mark.parametrize(
    "y",
    [
        ["0.5", "2"],
        np.array(["0.5", "2"]),
        [Fraction(1, 2), np.uint8(2)],
        [np.float32(0.5), "2"],
        np.array([0.5, 2], complex),
        array.array("f", [0.5, 2]),
        pd.Series([0.5, 2], dtype="Sparse[float]"),
    ],
)
def test_other_numbers_are_read(y):
    assert sent(y=y).labels == [0.5, 2]


def test_ids_keep_every_digit():
    wide = [2**100, 2**100 + 1]
    for ids in (wide, pl.Series(wide, dtype=pl.Int128), np.array([BIG + 1, BIG + 2], np.uint64)):
        assert sent_tasks(ids) == [str(int(value)) for value in ids]
    assert sent_tasks([-1, 2**64 - 1, "007"]) == ["-1", str(2**64 - 1), "007"]


def test_times_of_mixed_forms_and_far_years_are_read():
    times = ["1970-01-02T01:00+01:00", "1970-01-02", DAY, date(1970, 1, 2), np.datetime64(1, "D")]
    assert sent(times=times).times == [86_400_000_000] * 5
    assert sent(times=np.array(["9999-01-01"], "datetime64[D]")).times == [253370764800 * 10**6]


@pytest.mark.parametrize(
    "tasks",
    [
        np.array(["a", np.nan]),
        list(np.array(["a", np.nan])),
        [7, *np.array([np.nan], str)],
        np.array(["a", np.nan], np.dtypes.StringDType()),
        np.array(["a", None], str),
        np.array(["a", pd.NA], str),
    ],
)
def test_a_gap_that_numpy_made_text_is_no_task(tasks):
    with refused("tasks[1].*missing value.*tolist"):
        sent_tasks(tasks)
    with refused("task = .*missing value"):
        priorstream.Client("unix:never-reached").observe(np.str_(tasks[1]), y=1)


@pytest.mark.parametrize("hold", [list, objects, pd.Series, pl.Series, pa.array])
def test_a_user_may_be_called_nan(hold):
    assert sent_tasks(hold(["nan", "None", "Nan"])) == ["nan", "None", "Nan"]


def as_category(frame, values):
    column = pa.array(values).dictionary_encode()
    if frame is pl.DataFrame:
        return pl.Series(values, dtype=pl.Categorical)
    return in_pandas(column) if frame is pd.DataFrame else column


def as_column(frame, values):
    return in_pandas(pa.array(values)) if frame is pd.DataFrame else values


@frames
def test_a_frame_is_matched_by_name(frame):
    numbers = {"new": [True, False], "b": [3, 4], "a": [True, False], "c": [0.5, 1.5]}
    columns = {name: as_column(frame, values) for name, values in numbers.items()}
    x = frame(columns | {"country": as_category(frame, ["fr", "nan"])})
    rows = sent(["a", "b", "c"], x=x)
    assert rows.features == [1, 3, 0.5, 0, 4, 1.5]
    assert list(rows.named) == [
        pb.NamedFeatures(numbers={"new": 1}, categories={"country": "fr"}),
        pb.NamedFeatures(numbers={"new": 0}, categories={"country": "nan"}),
    ]
    assert sent(experts=["a", "b"], losses=frame(columns)).losses == [1, 3, 0, 4]


@frames
@pytest.mark.parametrize("features", [["a", "b"], []])
def test_a_frame_s_bad_cell_is_named(frame, features):
    for values, row in [
        ([1.5, None], 1),
        ([1.5, np.inf], 1),
        ([1, None], 1),
        ([True, None], 1),
        ([DAY, DAY], 0),
        ([timedelta(1)] * 2, 0),
        (["p", "2"], 0),
    ]:
        with refused(f"x[{row}, 'b']"):
            sent(features, x=frame({"a": [1, 2], "b": as_column(frame, values)}))
    with refused("x[1, 'c'] = .* is missing"):
        sent(features, x=frame({"a": [1, 2], "b": [1, 2], "c": as_category(frame, ["p", None])}))
    with refused("lacks the model's column 'b'"):
        sent(["a", "b"], x=frame({"B": [1, 2], "a": [1, 2]}))
    with refused("lacks the model's column 'b'"):
        sent(["a", "b"], x=frame({"a": [1, 2], "B": [1, 2], "c": [1, 2]}))
    with refused("x[0, 'b']"):
        sent(x=frame({"b": as_column(frame, ["1", "2"])}))


def test_a_pandas_frame_needs_the_names_and_numeric_types():
    with refused("lacks the model's column 'b'"):
        sent(["a", "b"], x=pd.DataFrame({"a": [1], "B": [2]}))
    with refused("x[0, 'b']"):
        sent(["b"], x=pd.DataFrame({"b": ["1"]}))


@frames
def test_a_frame_s_own_labels_and_ids_do_not_become_features(frame):
    x = frame({"a": [1, 2], "y": [1, 2]})
    for name in ("y", "items"):
        with refused(f"column 'y' is given as {name}"):
            sent(["a"], x=x, **{name: x["y"]})
    assert sent(x=frame({"a": [1, 2]}), y=x["y"]).labels == [1, 2]


def test_a_structured_array_is_a_frame():
    assert sent(["a", "b"], x=np.array([(1, 2.5)], [("b", int), ("a", float)])).features == [2.5, 1]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("first", ["q", "a"])
def test_a_frame_that_lacks_names_is_taken_by_position_with_a_warning(frame, first):
    with pytest.warns(UserWarning, match="by position"):
        assert sent(["a", "b"], x=frame({first: [1], "p": [2]})).features == [1, 2]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_digits_in_a_declared_column_are_numbers_as_in_an_array(frame):
    assert sent(["a", "b"], x=frame({"a": ["1.5"], "b": [2]})).features == [1.5, 2]


@pytest.mark.parametrize("frame", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
@pytest.mark.parametrize("features", [["a", "b"], []])
def test_other_frames_learn_what_pandas_does(client, log, frame, features):
    log = log.reset_index(drop=True)
    for model in ("pandas", "other"):
        client.create_model(model, features=features, prior="gaussian")
    expected = client.observe_many(log.user, log[["a", "b"]], log.y, model="pandas")
    other = frame(log)
    result = client.observe_many(other["user"], other.select(["b", "a"]), other["y"], model="other")
    assert_allclose(result.mean, expected.mean)
    assert client.get_prior(model="other").prior.features == ["intercept", "a", "b"]


def test_a_numpy_timedelta_is_a_half_life_in_time(client):
    options = client.create_model(task_half_life=np.timedelta64(3_000_000_000, "ns"))
    assert options.task_half_life.microseconds == 3_000_000


def test_polars_and_arrow_are_optional():
    program = """
import sys
sys.modules["polars"] = sys.modules["pyarrow"] = None
import pandas as pd, priorstream
with priorstream.local() as client:
    client.create_model()
    x = pd.DataFrame({"a": [1, 2], "c": pd.Categorical(["p", "q"])})
    print(len(client.observe_many(["u", "v"], x, [1, 2]).mean))
"""
    source = Path(priorstream.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=source) == b"2\n"
