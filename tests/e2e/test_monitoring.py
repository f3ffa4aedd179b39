"""The alert rules, run by promtool on what a real server exports, and changing a live model."""

import json
import re
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import priorstream

RULES = Path(__file__).resolve().parents[2] / "cmake/alerts.yml"
SCRAPES_AN_HOUR = 6
TARGET = 'job="p",instance="i"'


def promtool(*arguments, stdin=None):
    assert shutil.which("promtool"), "promtool is missing: run ./dev test e2e"
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(web):
    lines = web.send("GET", "/metrics")[1].splitlines()
    kept = (line.rsplit(" ", 1) for line in lines if line.startswith("priorstream_"))
    return {series: value for series, value in kept if "duration" not in series}


def firing(scrapes, alerts, tmp_path):
    """Checks that exactly these alerts fire at the last scrape."""
    series = [
        {
            "series": name.replace("{", "{" + TARGET + ",")
            if "{" in name
            else f"{name}{{{TARGET}}}",
            "values": " ".join(each.get(name, "_") for each in scrapes),
        }
        for name in sorted({name for each in scrapes for name in each})
    ]
    series.append(
        {"series": f"up{{{TARGET}}}", "values": " ".join("1" if each else "0" for each in scrapes)}
    )
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{10 * (len(scrapes) - 1)}m",
        "exp_samples": [{"labels": f'{{alertname="Priorstream{a}"}}', "value": 1} for a in alerts],
    }
    test = {"interval": "10m", "input_series": series, "promql_expr_test": [check]}
    groups = ["priorstream-windows", "priorstream-models", "priorstream-servers"]
    suite = {"rule_files": [str(RULES)], "evaluation_interval": "10m", "group_eval_order": groups}
    (tmp_path / "suite.yml").write_text(json.dumps(suite | {"tests": [test]}))
    promtool("test", "rules", tmp_path / "suite.yml")


def test_promtool_accepts_the_rules_and_the_series(web):
    promtool("check", "rules", RULES)
    promtool("check", "metrics", stdin=web.send("GET", "/metrics")[1])
    named = set(re.findall(r"(?<![:\w])priorstream_\w+", RULES.read_text()))
    exported = {series.split("{")[0] for series in scrape(web)}
    assert named - exported == {"priorstream_kafka_lag", "priorstream_kafka_restoring"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "alerts"),
    [
        ("none", []),
        ("ids change", ["ColdStarts", "LossJumped"]),
        ("users are mixed up", ["LossJumped", "Overconfident", "WorseThanBaseline"]),
        ("some labels in cents", ["LossJumped", "WildRows"]),
        ("the feed stops", ["NoRows"]),
        ("the server stops", ["Down"]),
    ],
)
def test_a_bad_hour_sets_off_its_alerts(start, tmp_path, fault, alerts):
    server, web = start()
    random = np.random.default_rng(0)
    levels = random.normal(10, 2, 500)
    scrapes = []
    with priorstream.Client(server.address) as client:
        client.create_model()
        client.observe_many(np.arange(5000) % 500, y=np.tile(levels, 10) + random.normal(size=5000))
        for step in range(9 * SCRAPES_AN_HOUR // 2):
            now = fault if step >= 3 * SCRAPES_AN_HOUR else "none"
            users = random.integers(500, size=250)
            labels = levels[users] + random.normal(size=250)
            if now == "ids change":
                users = 1000 * step + np.arange(250)
            elif now == "users are mixed up":
                users = (users + 1) % 500
            elif now == "some labels in cents":
                labels[::20] *= 100
            if now != "the feed stops":
                client.observe_many(users, y=labels)
            scrapes.append({} if now == "the server stops" else scrape(web))
    firing(scrapes, alerts, tmp_path)


def test_a_server_in_trouble_sets_off_the_other_alerts(tmp_path):
    scrapes = [
        {
            "priorstream_write_failure": "1",
            'priorstream_requests_total{code="OK"}': str(100 * step),
            'priorstream_requests_total{code="UNAVAILABLE"}': str(10 * step),
            'priorstream_kafka_lag{topic="t",partition="0"}': str(20000 * step),
        }
        for step in range(6)
    ]
    firing(scrapes, ["RefusesChanges", "RequestsFail", "KafkaFallsBehind"], tmp_path)


def test_a_change_is_recorded_and_survives_a_kill(serve, run, summary):
    server = serve("--data-dir", "state", "--record", "log.pb")
    day = 86_400
    with priorstream.Client(server.address) as client:
        client.create_model()
        client.observe_many(["a", "b", "c"], y=[1, 2, 9], times=[day, 20 * day, 40 * day])
        options = client.update_model(task_half_life=timedelta(days=7), label_range=(1, 5))
        assert options.task_half_life.microseconds == 7 * day * 10**6
        assert not client.update_model(label_range=None).HasField("label_range")
        with pytest.raises(priorstream.FailedPreconditionError, match="no_intercept cannot change"):
            client.update_model(intercept=False)

        at = ["--server", server.address]
        said = run("update", *at, "--expire-after", "30d", "--task-half-life", "none").stdout
        assert "2 tasks of the 3" in said
        assert "--expire-after 30d" in said
        assert "half-life" not in said
        refused = run("update", *at, "--loss", "logistic", check=False).stderr
        assert "loss cannot change" in refused
        assert "nothing to change" in run("update", *at, check=False).stderr
        client.observe("b", y=3, times=41 * day)
    server.kill()
    stored = summary("--data-dir", "state", command="inspect")
    run("convert", "log.pb", "whole.pb", "--salvage")
    replayed = summary("whole.pb", "--compare")
    assert (stored["tasks"], stored["options"]) == (2, replayed["options"])
    assert stored["prior"] == replayed["prior"]

    other = summary("whole.pb", "--noise", "shared", "--task-half-life", "1000")
    assert other["options"]["noise"] == "NOISE_SHARED"
    assert other["options"]["task_half_life"] == {"rows": 1000}
    assert other["tasks"] == 2


def test_an_empty_value_is_not_taken_for_an_absent_one(server, run):
    for flags in (["inspect", "--tls-ca", ""], ["update", "--task-half-life", ""]):
        said = run(*flags, "--server", server.address, check=False).stderr
        assert f"{flags[1]} is empty" in said
