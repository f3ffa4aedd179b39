"""`priorstream.evaluate`. tests/e2e/test_evaluate.py has the estimators' own tests."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import priorstream

pytestmark = pytest.mark.filterwarnings("ignore:the labels .* look binary")

COLUMNS = {"task": "user", "item": "ad", "label": "click", "propensity": "p"}


@pytest.fixture
def shown():
    random = np.random.default_rng(3)
    odds = np.array([0.6, 0.3, 0.1])
    ad = random.choice(3, 600, p=odds)
    columns = {
        "user": random.integers(80, size=600),
        "ad": np.array(["NA", 'a,"b"', "né"])[ad],
        "click": random.random(600) < 0.1 + 0.3 * ad,
        "p": odds[ad],
    }
    return pd.DataFrame(columns, index=np.arange(600)[::-1])


def test_every_form_of_a_log_gives_the_direct_calculation(shown, tmp_path):
    options = {**COLUMNS, "policy": "uniform", "loss": "logistic"}
    result = priorstream.evaluate(shown, **options)
    assert result.ips.value == pytest.approx((shown.click / 3 / shown.p).mean(), 1e-12)
    assert (result.verdict, result.rows, result.items, result.warnings) == ("better", 600, 3, [])
    assert tuple(result.to_frame().loc["snips"]) == (result.snips.value, *result.snips.interval)

    columns = shown.to_dict("list")
    for log in (columns, pl.DataFrame(columns), pa.table(columns)):
        assert priorstream.evaluate(log, **options) == result
    shown.to_csv(tmp_path / "shown.csv", index=False)
    assert priorstream.evaluate(tmp_path / "shown.csv", na_is_text=True, **options) == result


def test_keywords_become_flags_and_stay_text(shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = shown.rename(columns={"ad": "--help; $(touch x)"}).assign(
        when=pd.date_range("2024-01-01", periods=600, freq="min", tz="Europe/Paris"),
        shop=pd.Categorical(np.arange(600) % 3 * 1000),
        tags=[["a", "b"], ["b"], []] * 200,
    )
    result = priorstream.evaluate(
        log,
        **COLUMNS | {"item": "--help; $(touch x)"},
        policy="thompson",
        draws=2,
        exploration=0.5,
        time="when",
        tags=["tags"],
        task_half_life=timedelta(days=2),
        label_range=(-1, 1),
        mood=False,
        report="-",
    )
    assert result.doubly_robust.interval[0] > result.logging.value
    assert [path.name for path in tmp_path.iterdir()] == ["-"]


def test_errors_and_warnings_count_a_frames_rows_from_zero(shown):
    for value in (0, np.nan):
        shown.iloc[17, 3] = value
        with pytest.raises(priorstream.InvalidArgumentError, match=r'^row 17, column "p"'):
            priorstream.evaluate(shown, **COLUMNS)
    shown.iloc[17, 3] = 1e-5
    with pytest.warns(UserWarning, match="Poor overlap"):
        result = priorstream.evaluate(shown, **COLUMNS, policy="uniform")
    assert any("row 17 alone" in warning for warning in result.warnings)
    with pytest.raises(priorstream.InvalidArgumentError, match="did you mean 'shared'"):
        priorstream.evaluate(shown, **COLUMNS, sharde=["user"])
    with pytest.raises(priorstream.InvalidArgumentError, match="give a path, a frame"):
        priorstream.evaluate([1, 2])


def test_lists_are_tags_and_whole_floats_are_ids(shown, tmp_path):
    tags = [["a|b"], ["a", "b"], [], ["b", "c"]] * 150
    shops = [3, 4, None] * 200
    log = shown.assign(tags=tags, shop=shops, user=shown.user + 0.0)
    options = {"shared": ["shop"], "policy": "uniform", "loss": "logistic", **COLUMNS}
    result = priorstream.evaluate(log, **options, decisions=tmp_path / "a.csv")
    assert (sorted(result.shared), result.notes) == (["shop", "tags"], [])
    result.save_report(tmp_path / "report.html")
    assert "&quot;shop&quot;. Shared columns are" in (tmp_path / "report.html").read_text()

    table = shown.assign(tags=list(map(";".join, tags)), shop=pd.array(shops, "Int64"))
    table.to_csv(tmp_path / "shown.csv", index=False)
    flags = {"tags": ["tags"], "tag_separator": ";", **options}
    assert result == priorstream.evaluate(table, **flags)
    assert result == priorstream.evaluate(
        tmp_path / "shown.csv", na_is_text=True, decisions=tmp_path / "b.csv", **flags
    )
    a, b = (pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv"))
    # Each has the numbers by which its errors would name the rows.
    assert (list(a.pop("row")), list(b.pop("row"))) == (list(range(600)), list(range(2, 602)))
    assert a.equals(b)
    with pytest.raises(priorstream.InvalidArgumentError, match="type list of float"):
        priorstream.evaluate(shown.assign(vector=[[0.5, 2]] * 600), **COLUMNS)


def test_decisions_line_up_with_the_frame_and_the_report_is_drawn(shown):
    shown["w"] = np.arange(600) % 50 != 7
    result = priorstream.evaluate(shown, **COLUMNS, weight="w", loss="logistic", policy="uniform")
    assert result.decisions.index.equals(shown.index)
    assert result.decisions.item[~shown.w].isna().all()
    assert list(result.decisions.item[shown.w]) == list(shown.ad[shown.w])
    assert (result.decisions.probability[shown.w] == 1 / 3).all()
    assert "doubly robust" in result._repr_html_()
    assert repr(result).startswith("Evaluation(verdict='better', logging=0.2")
