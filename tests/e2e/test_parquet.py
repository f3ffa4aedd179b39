"""Parquet and Arrow files in the command. The client's test_frame_types.py has their types."""

import csv
import gzip
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SOURCE = Path(__file__).resolve().parents[2] / "clients/python/src"
COLUMNS = ["--task", "user", "--item", "film", "--time", "when", "--na-is-text"]
USERS = ["007", "7", "NA", 'a,"b"\nc', "=1+1", "né"]


@pytest.fixture(autouse=True)
def _python(monkeypatch):
    monkeypatch.setenv("PRIORSTREAM_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(SOURCE))


@pytest.fixture
def frame(tmp_path):
    """Also as log.csv and log.parquet. It is longer than the rows that are looked at first."""
    random, rows = np.random.default_rng(0), 2500
    columns = {
        "user": random.choice(USERS, rows),
        "film": 2**53 + random.integers(40, size=rows),
        "when": pd.date_range("2024-03-01", periods=rows, freq="1001ms", tz="Europe/Paris"),
        "price": random.normal(size=rows).astype("f4"),
        "new": random.random(rows) < 0.5,
        "size": random.normal(size=rows),
        "device": pd.Categorical(random.choice(["phone", "desk", None], rows)),
        "y": random.normal(size=rows),
    }
    frame = pd.DataFrame(columns, random.permutation(rows))
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_parquet(tmp_path / "log.parquet", row_group_size=700, write_page_checksum=True)
    return frame


def stream_of(frame):
    sink, table = io.BytesIO(), pa.table(frame)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, 1000)
    return sink.getvalue()


def test_each_format_gives_the_predictions_of_its_csv(frame, predictions, binary, tmp_path):
    expected = predictions("log.csv", *COLUMNS)
    pl.DataFrame(frame).write_ipc(tmp_path / "no ending", compression="zstd")
    (tmp_path / "log.gz").write_bytes(gzip.compress((tmp_path / "log.parquet").read_bytes()))
    # The converter must not take the user's files for modules.
    (tmp_path / "pyarrow.py").write_text("raise SystemExit(9)")
    for name in ("log.parquet", "no ending", "log.gz"):
        assert predictions(name, *COLUMNS) == expected
    command = [binary, "replay", "-", *COLUMNS, "--predictions", "-"]
    piped = subprocess.run(command, input=stream_of(frame), capture_output=True, check=True)
    assert piped.stdout.decode() == expected


def test_a_log_goes_on_from_its_csv_and_is_taken_back(frame, run, summary, tmp_path):
    frame[:1200].to_csv(tmp_path / "first.csv", index=False)
    lasting = [*COLUMNS, "--data-dir", "state", "--trail", 1000]
    run("replay", "first.csv", *lasting, "--producer", "p")
    resumed = summary("log.parquet", *lasting, "--producer", "p", "--compare")
    assert (resumed["already_applied"], resumed["rows"]) == (1200, 2500)
    frame[1100:1300].to_feather(tmp_path / "bad.arrow")
    assert summary("bad.arrow", *lasting[:-2], "--retract")["retracted_rows"] == 200


def test_outputs_have_types_and_no_spreadsheet_guard(frame, run, predictions, tmp_path):
    run("replay", "log.csv", *COLUMNS, "--data-dir", "state", "--predictions", "p.parquet")
    written = pd.read_parquet(tmp_path / "p.parquet")
    assert list(written.task) == list(frame.user)
    _, *text = csv.reader(io.StringIO(predictions("log.csv", *COLUMNS)))
    assert written.iloc[:, 1:].to_numpy().tolist() == [list(map(float, row[1:])) for row in text]

    pq.write_table(pa.table({"who": USERS}), tmp_path / "users.parquet")
    ask = ["recommend", "--data-dir", "state", "--include-had", "--top", 2, "--for-file"]
    run(*ask, "users.parquet", "--out", "top.arrow", "--policy", "thompson", "--fresh")
    top = pa.ipc.open_file(tmp_path / "top.arrow").read_all()
    assert list(map(str, top.schema.types)) == ["string", "int64", "string", "double", "uint64"]
    assert top["task"].to_pylist()[::2] == USERS
    assert set(top["item"].to_pylist()) <= set(map(str, frame.film))
    assert "give that of ids to --task" in run(*ask, "log.parquet", check=False).stderr

    films = pa.table({"item": ["007"], "genres": [["a|b", "c"]], "code": ["01"], "year": [1959]})
    pq.write_table(films, tmp_path / "films.parquet")
    run("items", "--data-dir", "state", "--load", "films.parquet")
    run("items", "--data-dir", "state", "--only", "007", "--out", "items.arrows")
    (item,) = pa.ipc.open_stream(tmp_path / "items.arrows").read_all().to_pylist()
    assert (item["item"], item["rows"], item["retired"]) == ("007", 0, False)
    assert item["features"] == "code=01|genres=a|b|genres=c|year:1959"


def test_convert_and_simulate_write_what_they_read(run, read, tmp_path):
    rows = "task,y,time,tags,shop\n"
    rows += "007,1.5,2024-03-14T09:30:00.25Z,a|b,\nNA,2,1969-01-01T00:00:00Z,,x\n"
    flags = ["--time", "time", "--tags", "tags", "--categorical", "shop", "--missing", "zero"]
    expected = read(rows, *flags, "--na-is-text").stdout
    run("convert", "table.csv", "out.parquet", *flags, "--na-is-text")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "task": ["007", "NA"],
        "y": [1.5, 2],
        "time": [pd.Timestamp("2024-03-14T09:30:00.25Z"), pd.Timestamp("1969-01-01T00:00Z")],
        "shop": [None, "x"],
        "tags": [["a", "b"], []],
    }
    assert run("convert", "out.parquet", "-", "--time", "time").stdout == expected
    # Enough for several batches.
    run("simulate", "big.parquet", "--tasks", 6000, "--rows", 20)
    file = pq.ParquetFile(tmp_path / "big.parquet")
    assert (file.metadata.num_rows, file.num_row_groups) == (120000, 2)
    last = run("simulate", "--tasks", 6000, "--rows", 20).stdout.splitlines()[-1].split(",")
    assert list(file.read()[-1:].to_pylist()[0].values()) == [last[0], *map(float, last[1:])]


def test_evaluate_reads_parquet_and_writes_its_decisions(frame, summary, tmp_path):
    frame["p"] = 1 / 40
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_csv(tmp_path / "log.csv", index=False)
    flags = [*COLUMNS, "--propensity", "p", "--policy", "uniform"]
    result = summary("log.parquet", *flags, "--decisions", "d.parquet", command="evaluate")
    assert result == summary("log.csv", *flags, command="evaluate")
    decisions = pd.read_parquet(tmp_path / "d.parquet")
    assert list(decisions.row) == list(range(1, 2501))
    assert list(decisions.item) == list(map(str, frame.film))


def test_what_parquet_stores_in_its_own_ways(run, tmp_path):
    columns = {
        "task": ["a", "b"],
        "y": [1, 2],
        "when": np.array(["2024-03-14T09:30", "9999-01-01"], "M8[us]"),
        "shop": pd.Categorical([7, None]),
        "a.b": [3, 4],
        "a": [{"c": 5}, {"c": 6}],
        "blob": [b"\xff", None],
    }
    table = pa.table(pd.DataFrame(columns)).append_column("y", [[8, 9]])
    pq.write_table(table, tmp_path / "log.parquet", use_deprecated_int96_timestamps=True)
    flags = ["-", "--label", 2, "--time", "when", "--ignore", "8,blob"]
    assert run("convert", "log.parquet", *flags).stdout.split() == [
        "task,y,time,a.b,a.c,shop",
        *("a,1,2024-03-14T09:30:00Z,3,5,7", "b,2,9999-01-01T00:00:00Z,4,6,"),
    ]
    pq.write_table(table[:0], tmp_path / "log.parquet")
    assert "there are no rows" in run("convert", "log.parquet", *flags).stderr


def test_a_directory_of_parts(run, tmp_path):
    def write(name, **columns):
        (path := tmp_path / "log" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path)

    write("day=10/shop=a%2Fb/part-0.snappy.parquet", y=[4.5], task=["d"], note=["new"])
    write("day=2/shop=007/part-10.parquet", task=["c"], y=[3], note=[None])
    write("day=2/shop=007/part-9.parquet", task=["a", "b"], y=[1, 2])
    write("day=11/shop=__HIVE_DEFAULT_PARTITION__/000000_0", task=["e"], y=[5])
    for name in ("_SUCCESS", "day=2/shop=007/.part-9.parquet.crc"):
        (tmp_path / "log" / name).write_text("")
    assert run("convert", "log/", "-").stdout.split() == [
        "task,y,day,note,shop",
        *("a,1,2,,007", "b,2,2,,007", "c,3,2,,007", "d,4.5,10,new,a/b", "e,5,11,,"),
    ]

    days = run(
        "convert",
        "log",
        "-",
        "--task",
        "day",
        "--loss",
        "choice",
        "--item",
        "shop",
        "--missing",
        "skip",
    )
    assert days.stdout.split() == ["task,item", "2,007", "2,007", "2,007", "10,a/b"]

    def error(*flags):
        return run("replay", "log", *flags, check=False).stderr

    assert "would become a part of log" in error("--predictions", "log/p.parquet")
    write("day=12/part-0.parquet", task=["f", "g"], y=[1, None])
    assert 'log: row 7 (row 2 of day=12/part-0.parquet), column "y"' in error()
    write("day=12/part-0.parquet", task=[6], y=[1])
    assert 'column "task" has the type int64 in day=12/part-0.parquet' in error()
    (tmp_path / "log/day=12/part-0.parquet").write_bytes(b"PAR1")
    assert "log: day=12/part-0.parquet is cut short" in error()
    (tmp_path / "log/_delta_log").mkdir()
    assert "Delta Lake" in error()


def test_damage_is_refused_before_anything_is_learned(frame, run, tmp_path):
    whole, stream = (tmp_path / "log.parquet").read_bytes(), stream_of(frame)
    at = pq.read_metadata(tmp_path / "log.parquet").row_group(3).column(7).data_page_offset - 40
    for data, message in (
        (whole[:-100], "it is cut short or damaged"),
        (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], "checksum"),
        (stream[:-8], "lacks its end mark"),
        (stream + stream, "more follows the end"),
        (b"", "it does not begin as Parquet or Arrow does"),
    ):
        (tmp_path / "bad.parquet").write_bytes(data)
        flags = ["--data-dir", "state", "--predictions", "p.csv"]
        error = run("replay", "bad.parquet", *COLUMNS, *flags, check=False).stderr
        assert error.startswith("priorstream: bad.parquet: ")
        assert message in error
        assert not list(tmp_path.glob("p.csv*"))
    assert run("inspect", "--data-dir", "state", check=False).returncode == 1


def test_without_pyarrow_it_says_how_to_get_it(frame, run, read, tmp_path):
    (tmp_path / "lacking").mkdir()
    (tmp_path / "lacking/pyarrow.py").write_text("raise ImportError('none here')")
    lacking = {"PYTHONPATH": f"{tmp_path / 'lacking'}{os.pathsep}{SOURCE}"}
    for env, message in (
        ({"PRIORSTREAM_PYTHON": ""}, "need pyarrow: install the priorstream wheel"),
        ({"PRIORSTREAM_PYTHON": "no-python"}, "cannot run PRIORSTREAM_PYTHON"),
        ({"PRIORSTREAM_PYTHON": "false"}, "false cannot convert Parquet and Arrow: install"),
        (lacking, f"{sys.executable} -m pip install 'pyarrow"),
    ):
        for words in (["log.parquet"], ["log.csv", "--predictions", "p.parquet"]):
            assert message in run("replay", *words, *COLUMNS, env=env, check=False).stderr
    assert not list(tmp_path.glob("p.parquet*"))
    assert read("PAR1,task,y\n1,a,2\n").stdout == "task,y,PAR1\na,2,1\n"
    assert "name it x.parquet" in run("simulate", "x.parquet.gz", check=False).stderr


def test_a_full_disk_is_reported(run, tmp_path):
    (tmp_path / "out.parquet").symlink_to("/dev/full")
    error = run("simulate", "out.parquet", check=False).stderr
    assert "cannot write out.parquet: " in error
    assert "No space left on device" in error


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file_and_no_process(binary, tmp_path, number):
    (tmp_path / "out.parquet").write_text("the old one")
    held, inherited = os.pipe()
    command = [binary, "simulate", tmp_path / "out.parquet", "--tasks", str(10**9)]
    # A shell's background jobs ignore SIGINT, and their children would too.
    process = subprocess.Popen(
        command, pass_fds=[inherited], preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    with process, open(held) as pipe:
        os.close(inherited)
        try:
            while not any(path.stat().st_size for path in tmp_path.glob("*.partial")):
                assert process.poll() is None
                time.sleep(0.02)
        finally:
            process.send_signal(number)
        # The pipe ends when the converter has.
        assert pipe.read() == ""
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the old one"]
