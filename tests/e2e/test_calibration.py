"""What `replay` says of its intervals by task, of overdispersed counts and of wild rows."""

import csv
import json
import random
from collections import defaultdict
from html import escape

import pytest

PLAIN = ["--noise", "shared", "--tails", "normal"]
MARKUP = "<b>&"


@pytest.fixture
def uneven(tmp_path):
    """log.csv: a quarter of the tasks have far more noise than the rest. One is short."""
    draw = random.Random(1)
    sds = {MARKUP: 30} | {f"t{i}": 4 if i % 4 == 0 else 1 for i in range(1, 40)}
    rows = [f"{task},{draw.gauss(0, sd):.4f}\n" for _ in range(100) for task, sd in sds.items()]
    (tmp_path / "log.csv").write_text("task,y\n" + "".join(rows) + "short,1\n" * 29)


@pytest.mark.parametrize("flags", [PLAIN, []])
def test_calibration_by_task_agrees_with_the_quantiles(uneven, run, tmp_path, flags):
    outputs = ["--json", "--predictions", "out.csv", "--quantiles", "0.05,0.95"]
    found = json.loads(run("replay", "log.csv", *flags, *outputs).stdout)["calibration_by_task"]
    inside = defaultdict(int)
    for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines()):
        inside[row["task"]] += float(row["q0.05"]) <= float(row["y"]) <= float(row["q0.95"])
    del inside["short"]
    assert (found["tasks"], found["sampled"]) == (40, False)
    assert found["calibrated"] == sum(80 <= count <= 97 for count in inside.values()) / 40
    assert found["too_narrow"] == sum(count < 80 for count in inside.values()) / 40
    assert found["too_wide"] == sum(count > 97 for count in inside.values()) / 40
    assert all(task["coverage"] == inside[task["task"]] / 100 for task in found["worst"])


def test_poor_calibration_is_shown_and_warned_of(uneven, run, tmp_path):
    done = run("replay", "log.csv", *PLAIN, "--report", "report.html")
    assert "poorly calibrated" in done.stderr
    assert "--noise auto" in done.stderr
    assert (
        done.stdout.split("The worst:\n")[1].splitlines()[0].endswith(f"100 rows in task {MARKUP}")
    )
    page = (tmp_path / "report.html").read_text()
    assert "<h2>Calibration by task</h2>" in page
    assert MARKUP not in page
    assert escape(MARKUP) in page


def test_noise_by_task_ends_the_warning(uneven, run):
    assert run("replay", "log.csv").stderr == ""


@pytest.mark.parametrize("schedule", [[], ["--shots", 0]])
def test_right_intervals_get_no_warning_on_few_rows(run, schedule):
    run("simulate", "s.pb", "--tasks", 300, "--rows", 33, "--true-prior", "true.json")
    done = run("replay", "s.pb", "--prior-file", "true.json", "--json", *schedule)
    assert json.loads(done.stdout)["calibration_by_task"]["calibrated"] < 0.9
    assert done.stderr == ""


def test_overdispersed_counts_name_their_loss(run):
    run("simulate", "counts.csv", "--loss", "negative-binomial", "--tasks", 300, "--dispersion", 1)
    warning = run("replay", "counts.csv", "--loss", "poisson").stderr
    assert "overdispersed" in warning
    assert "--loss negative-binomial" in warning


def test_the_dispersion_is_learned_and_shown(run, tmp_path):
    run("simulate", "counts.pb", "--loss", "negative-binomial", "--tasks", 300, "--features", 2)
    assert run("replay", "counts.pb", "--data-dir", "state", "--report", "r.html").stderr == ""
    assert "dispersion <b>" in (tmp_path / "r.html").read_text()
    shown = run("inspect", "--data-dir", "state").stdout
    assert float(shown.split("dispersion: ")[1].split()[0]) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("tasks", [3, 20, 300])
def test_poisson_counts_get_no_warning_for_one_wild_row(run, tasks):
    counts = run("simulate", "--loss", "poisson", "--tasks", tasks, "--features", 2).stdout
    for content in (counts, counts + "wild,100000,0,0\n"):
        assert "dispers" not in run("replay", "-", "--loss", "poisson", stdin=content).stderr


def test_a_run_names_its_own_wild_rows_and_inspect_all(run, tmp_path):
    content = run("simulate", "--tasks", 100, "--features", 2).stdout
    header = content.splitlines(keepends=True)[0]
    at = ["--data-dir", "state"]
    first = run("replay", "-", *at, "--report", "r.html", stdin=content + "ann,1e9,0,0\n").stdout
    assert "1 row was wild" in first
    assert 'task "ann", after 0 rows: label = 1e+09' in first
    assert "<h2>Wild rows</h2>" in (tmp_path / "r.html").read_text()
    second = json.loads(run("replay", "-", *at, "--json", stdin=header + "bob,-1e9,0,0\n").stdout)
    assert second["wild_rows"] == 1
    assert second["first_wild_rows"] == [
        {"task": "bob", "history": 0, "field": "label", "value": -1e9}
    ]
    assert "2 rows were wild" in run("inspect", *at).stdout
