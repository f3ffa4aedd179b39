"""How each type of a frame or an Arrow table is read, as `priorstream convert` shows it."""

import datetime as dt
import os
import subprocess
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from priorstream._frame_tables import FrameTable

BIG = 2**53 + 1
ID = uuid.UUID(int=7)
MOMENT = dt.datetime(2024, 3, 14, 9, 30, 5)
MOMENT_IN_PARIS = pd.Timestamp("2024-03-14 10:30:05", tz="Europe/Paris")


@pytest.fixture
def convert(tmp_path):
    def convert(log, *flags):
        with (tmp_path / "log").open("wb") as file:
            FrameTable(log).write(file)
        command = [os.environ["PRIORSTREAM_BINARY"], "convert", tmp_path / "log", "-", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    return convert


@pytest.fixture
def cells(convert):
    """What is written of a column `x`, after a row's task and label."""

    def cells(values, *flags):
        done = convert({"task": ["a"] * len(values), "y": [1] * len(values), "x": values}, *flags)
        assert done.returncode == 0, done.stderr
        return [line.removeprefix("a,1,") for line in done.stdout.splitlines()[1:]]

    return cells


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["007", "NA", "nan", " 7", None, ""], ["007", "NA", "nan", '" 7"', "", ""]),
        (pd.Series(["007", "é", None], dtype="str"), ["007", "é", ""]),
        (pl.Series(["007", None, "e\u0301"]), ["007", "", "é"]),
        (pa.array(["x", "007", None, "NA"], pa.string_view())[1:], ["007", "", "NA"]),
        (pa.chunked_array([["007"], [], ["7", None]], pa.large_string()), ["007", "7", ""]),
        (np.array(["007", "7"]), ["007", "7"]),
        ([BIG, None, 2**70], [str(BIG), "", str(2**70)]),
        ([3, None, 4.0, 0.5], ["3", "", "4", "0.5"]),
        (pd.array([BIG, None], "Int64"), [str(BIG), ""]),
        (pl.Series([BIG, None]), [str(BIG), ""]),
        (pl.Series([2**100, None], dtype=pl.Int128), [str(2**100), ""]),
        (pa.array([2**64 - 1, None], pa.uint64()), [str(2**64 - 1), ""]),
        (pa.array([Decimal(10**30 + 1), None], pa.decimal128(38)), [str(10**30 + 1), ""]),
        (np.array([100000.0, np.nan, -0.0, 2.0**53 - 1]), ["100000", "", "0", str(2**53 - 1)]),
        (np.ma.array([1, 2], mask=[False, True]), ["1", ""]),
        (pd.Categorical([BIG, None, 3]), [str(BIG), "", "3"]),
        (pa.array(["b", None, "a", "b"]).dictionary_encode()[1:], ["", "a", "b"]),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical).to_arrow(), ["b", "", "a"]),
        (pa.RunEndEncodedArray.from_arrays([2, 3], ["a", None]), ["a", "a", ""]),
        (pa.array([False] * 9 + [True, None, False])[9:], ["True", "", "False"]),
        (pd.array([True, None], "boolean"), ["True", ""]),
        (pa.array([b"abc", None]), ["abc", ""]),
        (pa.array([ID.bytes, None], pa.uuid()), [str(ID), ""]),
        ([ID, "b", 3], [str(ID), "b", "3"]),
        (pa.array([dt.date(2024, 3, 14), None]), ["2024-03-14", ""]),
        ([dt.date(2024, 3, 14), None], ["2024-03-14", ""]),
        (pa.array([["z"], ["a", None, "NA"], None, [], ["b"]])[1:], ["a|NA", "", "", "b"]),
        (pa.array([[BIG, 2], None], pa.large_list(pa.int64())), [f"{BIG}|2", ""]),
        (pa.array([["a", "b"], None, ["c", "d"]], pa.list_(pa.string(), 2)), ["a|b", "", "c|d"]),
        (pl.Series([[1, 2], None, []]), ["1|2", "", ""]),
        ([{"b", "a"}, None, "c", (None,)], ["a|b", "", "c", ""]),
    ],
)
def test_names(cells, values, expected):
    assert cells(values, "--shared", "x") == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([0.1, np.nan, 1 / 3]), [0.1, 0, 1 / 3]),
        (np.array([0.1, 123456792], "f4"), [0.1, 123456790]),
        (pl.Series([0.1, None], dtype=pl.Float32), [0.1, 0]),
        (pa.array([9, 0.1, None, np.nan], pa.float32())[1:], [0.1, 0, 0]),
        (pa.array(np.array([0.5], "f2")), [0.5]),
        (pa.array([-128, None], pa.int8()), [-128, 0]),
        (np.array([255], "u1"), [255]),
        (np.array([1, 2], ">i4"), [1, 2]),
        (pa.array([Decimal("1.250"), Decimal(0), None], pa.decimal128(20, 10)), [1.25, 0, 0]),
        (pl.Series([Decimal("-1.250"), None]), [-1.25, 0]),
        ([True, None, False], [1, 0, 0]),
        (["yes", "no", None], [1, 0, 0]),
        (pa.array([1500, None], pa.duration("ms")), [1.5, 0]),
        ([dt.timedelta(minutes=1), None], [60, 0]),
        (pa.nulls(2), [0, 0]),
    ],
)
def test_numbers(cells, values, expected):
    assert list(map(float, cells(values, "--missing", "zero"))) == expected


@pytest.mark.parametrize(
    "values",
    [
        *(pa.array([MOMENT], pa.timestamp(unit)) for unit in ("s", "ms", "us", "ns")),
        pa.array([MOMENT_IN_PARIS], pa.timestamp("ms", "Europe/Paris")),
        pd.Series([MOMENT_IN_PARIS + pd.Timedelta(999, "ns")]),
        pl.Series([MOMENT]).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        [MOMENT_IN_PARIS.to_pydatetime()],
        np.array([MOMENT], "M8[s]"),
        ["14/03/2024 09:30:05"],
        [1710408605],
    ],
)
def test_times(cells, values):
    assert cells(values, "--time", "x") == ["2024-03-14T09:30:05Z"]


def test_dates_and_the_order_that_a_late_one_shows(cells):
    for type_ in (pa.date32(), pa.date64()):
        assert cells(pa.array([dt.date(1969, 3, 4)], type_), "--time", "x") == [
            "1969-03-04T00:00:00Z"
        ]
    assert cells(["01/02/2024"] * 20000 + ["13/02/2024"], "--time", "x")[0].startswith("2024-02-01")


@pytest.mark.parametrize(
    ("values", "flags", "message"),
    [
        (np.array([1, np.nan]), [], 'row 1, column "x": an empty cell is a missing value'),
        (np.array([1, np.inf]), [], 'row 1, column "x": "inf" is out of range'),
        (np.array([1, 2.0**53]), ["--item", "x"], 'row 1, column "x": "9.007199254740992e+15" is'),
        (np.array([1, 2**24], "f4"), ["--shared", "x"], "may have lost its last digits"),
        (["a", ""], ["--item", "x"], 'row 1, column "x": an empty cell is a missing value'),
        (["a", "\ud800"], [], "is not UTF-8"),
        ([b"a", b"\xff"], ["--item", "x"], 'row 1, column "x": "\\xff" is not UTF-8; decode'),
        ([b"a", b"b"], [], 'column "x" has the type bytes, which need not be names'),
        ([1.5, "n/a"], [], "has the type float and text"),
        ([[1, 2], [3]], [], "if it is, pass --tags x"),
        ([["a"], ["b"]], ["--item", "x"], "where one value is needed"),
        ([{"a": 1}, None], [], "has the type dict, which cannot be learned from"),
        (pa.array([dt.time(9), None]), ["--shared", "x"], "has the type time64[us]"),
        (pa.array(pd.period_range("2024", periods=2, freq="M")), [], "pandas.period"),
        ([MOMENT, MOMENT], [], 'pass --time "x" or --ignore "x"'),
        (pa.array([0, 2**62], pa.timestamp("s")), ["--time", "x"], 'row 1, column "x"'),
        (["1,250", "2"], ["--features", "x"], 'row 0, column "x": "1,250"'),
        ([1, 2], ["--decimal", ","], "--decimal is for tables of text"),
    ],
)
def test_refusals(convert, values, flags, message):
    log = {"task": ["a", "b"], "y": [1, 2], "x": values}
    done = convert(log, *flags)
    assert done.returncode == 1
    assert message in done.stderr
    if "--decimal" not in flags:
        assert convert(log, "--ignore", "x").stdout == "task,y\na,1\nb,2\n"


def test_text_that_looks_like_numbers_is_names_unless_a_flag_says_otherwise(convert):
    log = {"task": ["a", "b"], "y": ["1.50", "2"], "zip": ["007", "7"]}
    done = convert(log)
    assert done.stdout == "task,y,zip\na,1.5,007\nb,2,7\n"
    assert 'column "zip" has the type of text, so its values are names' in done.stderr
    assert convert(log, "--categorical", "zip").stderr == ""
    assert convert(log, "--features", "zip").stdout == "task,y,zip\na,1.5,7\nb,2,7\n"
    assert convert(log, "--features", "none").stdout == "task,y\na,1.5\nb,2\n"


@pytest.mark.parametrize("make", [pa.table, lambda columns: pl.DataFrame(pa.table(columns))])
def test_structs_and_vectors_are_a_column_for_each_field(convert, make):
    vectors = pa.array([[0.5, 1], [2, 3]], pa.list_(pa.float64(), 2))
    log = make({"task": ["a", "b"], "y": [1, 2], "s": [{"n": 3, "t": "fr"}, None], "v": vectors})
    done = convert(log, "--missing", "zero")
    assert done.stdout == "task,y,s.n,v.0,v.1,s.t\na,1,3,0.5,1,fr\nb,2,0,2,3,\n"
    assert convert(log, "--ignore", "s,v").stdout == "task,y\na,1\nb,2\n"


def test_an_index_is_a_column_only_when_it_is_named_by_a_flag(convert):
    frame = pd.DataFrame({"user": ["a", "b"], "event": [70, 30], "y": [1, 2]})
    indexed = frame.set_index(["user", "event"])
    for log in (indexed, pa.table(indexed)):
        assert convert(log, "--task", "user").stdout == "task,y\na,1\nb,2\n"
    unnamed = pa.table(frame.set_index("event").rename_axis(None))
    assert convert(unnamed, "--task", "user").stdout == "task,y\na,1\nb,2\n"


def test_duplicate_names_are_told_apart_by_number(convert):
    log = pd.DataFrame([["a", 1, 2, 3]], columns=["task", "y", "x", "x"])
    assert 'columns 3 and 4 are both named "x"' in convert(log).stderr
    assert convert(log, "--ignore", "3").stdout == "task,y,x\na,1,3\n"


def test_a_malformed_table_is_refused_wherever_it_is_changed(convert, tmp_path):
    convert({"task": ["a", "b"], "y": [1, 2], "x": [["c", "d"], []]})
    whole = (tmp_path / "log").read_bytes()
    command = [os.environ["PRIORSTREAM_BINARY"], "convert", tmp_path / "log", "-"]
    for at in range(8, len(whole), 13):
        for data, codes in ((whole[:at], {1}), (whole[:at] + b"\xf0" + whole[at + 1 :], {0, 1})):
            (tmp_path / "log").write_bytes(data)
            done = subprocess.run(command, capture_output=True)
            assert done.returncode in codes
            assert b"Sanitizer" not in done.stderr
