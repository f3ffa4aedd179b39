"""`priorstream.replay`. tests/e2e/test_replay.py has the scores' own tests."""

import html
import re
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import priorstream


def test_every_form_of_a_log_gives_the_predictions_of_a_server(log, client, tmp_path):
    result = priorstream.replay(log, task="user", quantiles=[0.05, 0.95])
    client.create_model(features=["a", "b"])
    expected = client.observe_many(log.user, log[["a", "b"]], log.y)
    assert list(result.predictions["mean"]) == list(expected.mean)
    assert result.predictions.index.equals(log.index)
    assert list(result.predictions) == ["task", "y", "mean", "sd", "log_density", "q0.05", "q0.95"]
    assert result.loss == pytest.approx(((log.y - result.predictions["mean"]) ** 2).mean())
    assert result.loss < result.isolation_loss
    assert (result.rows, result.tasks, result.hit_rate) == (200, 40, None)
    assert result.prior.to_frame()["mean"].to_numpy() == pytest.approx([3, 1, -2], abs=0.2)
    assert result.to_frame()["rows"].to_dict() == {
        "0": 40,
        "1-4": 160,
        "5-19": 0,
        "20+": 0,
        "all": 200,
    }
    assert repr(result).startswith(f"Replay(rows=200, tasks=40, loss={result.loss:.4g}, ")

    log.to_parquet(tmp_path / "log.parquet")
    log.to_csv(tmp_path / "log.csv", index=False)
    columns = log.to_dict("list")
    frames = (columns, pl.DataFrame(columns).lazy(), pa.table(columns).to_reader(7))
    for other in (*frames, tmp_path / "log.parquet", str(tmp_path / "log.csv")):
        again = priorstream.replay(other, task="user", report=False)
        assert again.predictions.equals(result.predictions.iloc[:, :5].reset_index(drop=True))


def test_frames_need_no_pyarrow():
    code = """
import sys
sys.modules["pyarrow"] = None
import pandas, polars, priorstream
columns = {"task": ["a", "b", "a"], "y": [1, 2, 4], "tags": [["x"], [], ["x", "y"]]}
for frame in (pandas.DataFrame(columns), polars.DataFrame(columns)):
    assert list(priorstream.replay(frame).predictions.task) == columns["task"]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore:left out")
def test_rows_that_are_left_out_keep_their_places(log):
    log["when"] = pd.date_range("2024-03-01", periods=200, freq="h")
    log.iloc[[0, 100, 199], 1] = np.nan
    options = {"task": "user", "time": "when", "report": False, "delay": timedelta(hours=3)}
    skip = [date(2024, 3, 3), (log.when.iloc[150], log.when.iloc[152])]
    result = priorstream.replay(log, **options, missing="skip", skip=skip, until="2024-03-09")
    kept = log.a.notna() & ~log.when.dt.day.isin([3, 9]) & ~np.isin(range(200), [150, 151])
    assert result.predictions.y.equals(log.y.where(kept))
    assert result.predictions[kept].equals(priorstream.replay(log[kept], **options).predictions)


def test_a_directory_keeps_the_model_and_a_producer_resumes(log, tmp_path):
    options = {"task": "user", "data_dir": tmp_path / "state", "producer": "p", "report": False}
    whole = priorstream.replay(log, task="user").predictions
    priorstream.replay(log[:120], **options)
    rest = priorstream.replay(log, **options)
    assert rest.predictions["mean"].equals(whole["mean"].where(np.arange(200) >= 120))
    assert priorstream.replay(log, **options).predictions["mean"].isna().all()
    with priorstream.local("--data-dir", tmp_path / "state") as client:
        assert client.predict(39, [[0, 0]]).history == 5


@pytest.mark.filterwarnings("ignore:the label is outside")
def test_keywords_mean_what_they_do_in_create_model(log, client):
    log = log.assign(film=np.arange(200) % 7, when=np.arange(200) * 60)
    log = log.rename(columns={"a": "a, --b"})
    prior = priorstream.Prior.gaussian([3, 1], np.eye(2), noise_variance=4)
    for options in (
        {"label_range": (-1, 5), "task_half_life": timedelta(hours=1.5), "mood": False},
        {"intercept": False, "factors": 0, "prior": "diagonal", "expire_after": timedelta(2)},
    ):
        made = {"features": ["a, --b"], "items": True, **options}
        result = priorstream.replay(log, task="user", item="film", time="when", **made)
        client.create_model(**made)
        rows = {"items": log.film, "times": pd.to_datetime(log.when, unit="s")}
        expected = client.observe_many(log.user, log[["a, --b"]], log.y, **rows)
        assert list(result.predictions["mean"]) == list(expected.mean)
        client.delete_model("default")
    fixed = priorstream.replay(log, task="user", features=["b"], prior=prior)
    assert fixed.predictions["mean"].iloc[0] == pytest.approx(3 + log.b.iloc[0])
    assert priorstream.replay(log, task="user", features=[]).prior.features == ["intercept"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_rang": (1, 5)}, "unknown keyword 'label_rang'; did you mean 'label_range'?"),
        ({"label": "why"}, 'there is no column "why" for `label` among "user", "a", "b", "y"'),
        ({"loss": "logistc"}, 'loss="logistc" is not one of'),
        ({"intercept": "no"}, "intercept = 'no' is not valid: give True or False"),
        ({"item": ["a", "b"]}, "give one value"),
        ({"data_dir": True}, "data_dir = True is not valid: give a path"),
        (
            {},
            'row 17, column "b": an empty cell is a missing value; fill it in, or '
            'pass missing="skip" or missing="zero"',
        ),
    ],
)
def test_errors_speak_of_keywords_and_count_rows_from_zero(log, options, message):
    log.iloc[17, 2] = np.nan
    with pytest.raises(priorstream.InvalidArgumentError, match=re.escape(message)):
        priorstream.replay(log, task="user", **options)


def test_the_report_is_isolated_and_text_stays_text(log, tmp_path):
    name = '"></iframe><script>alert(1)</script>'
    result = priorstream.replay(log.rename(columns={"a": name}), task="user")
    result.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "on <b>the frame</b>" in page
    assert "&lt;script&gt;" in page
    frame = re.fullmatch(
        r'<div [^<>]*><iframe sandbox="allow-same-origin" [^<>]*srcdoc="([^"<>]*)"></iframe></div>',
        result._repr_html_(),
    )
    assert html.unescape(frame[1]) == page

    plain = priorstream.replay(log, task="user", report=False, predictions=tmp_path / "p.csv")
    assert (plain._repr_html_(), plain.predictions, plain.pooled_loss) == (None, None, None)
    assert len(pd.read_csv(tmp_path / "p.csv")) == 200
    with pytest.raises(priorstream.FailedPreconditionError, match="report=True"):
        plain.save_report(tmp_path / "none.html")
