"""Two spellings of one thing mean the same, and an empty one is not taken for none."""

import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import priorstream

LOG = pd.DataFrame({"task": ["a", "b", "a"], "y": [1.0, 2, 3]})


def test_each_name_of_the_default_model_shares_its_numbers():
    with priorstream.local() as client:
        client.create_model()
        for model in ("default", "", None, "default"):
            assert not client.observe("a", y=1, model=model).duplicate
        assert client.get_task("a").rows == 4


def test_a_home_directory_is_the_same_to_replay_and_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    priorstream.replay(LOG, data_dir="~/state", report=False)
    with priorstream.Engine("~/state") as engine:
        assert engine.get_task("a").rows == 2
        engine.backup("~/copy")
    assert (tmp_path / "copy").is_dir()
    with pytest.raises(priorstream.InvalidArgumentError, match="give a path"):
        priorstream.replay(LOG, data_dir="")


def test_no_features_means_none_whatever_a_column_is_called():
    result = priorstream.replay(LOG.assign(none=[1, 2, 4]), features=[], report=False)
    assert result.prior.features == ["intercept"]


def test_a_patched_name_stays_patched():
    code = """if True:
        from unittest import mock
        import priorstream
        with mock.patch("priorstream.Client") as fake:
            from priorstream import river
            assert priorstream.Client is fake"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_any_arrow_dictionary_is_its_values():
    names = [[f"{chunk}-{i}" for i in range(100)] for chunk in range(3)]
    narrow = pa.dictionary(pa.int8(), pa.string())
    chunked = pa.chunked_array([pa.array(chunk).cast(narrow) for chunk in names])
    views = pa.table(pl.DataFrame({"task": chunked.to_pylist()}).cast(pl.Categorical))["task"]
    for tasks in (chunked, views):
        assert priorstream.replay(pa.table({"task": tasks, "y": range(300)})).tasks == 300
        with priorstream.Engine() as engine:
            engine.create_model()
            engine.observe_many(tasks, y=range(300))
            assert engine.get_task("2-99").rows == 1


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "columns",
    [
        (pa.array([[]] * 3), pa.array([[1.5, 2.5]] * 3)),
        (pd.Categorical([1, 2, 3]), [1, 2, 3]),
        ([float("nan")] * 3, ["p", "q", "r"]),
    ],
)
def test_parts_that_disagree_are_refused_in_either_order_if_the_column_is_used(
    tmp_path, columns, order
):
    for i, values in enumerate(columns[::order]):
        if isinstance(values, pa.Array):
            pq.write_table(pa.table(LOG).append_column("x", values), tmp_path / f"{i}.parquet")
        else:
            LOG.assign(x=values).to_parquet(tmp_path / f"{i}.parquet")
    with pytest.raises(priorstream.InvalidArgumentError, match='"x"') as refusal:
        priorstream.replay(tmp_path, report=False)
    print(refusal.value)
    assert priorstream.replay(tmp_path, ignore=["x"], report=False).rows == 6
