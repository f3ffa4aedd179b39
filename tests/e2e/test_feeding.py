"""`replay` into a server or a data directory, whose model outlasts the run."""

import json
import subprocess

import pytest

from replaying import parsed


def test_a_repeated_run_keeps_its_predictions_and_checks_categories(run, tmp_path):
    flags = ["replay", "-", "--data-dir", "d", "--producer", "p", "--categorical", "c"]
    for _ in range(2):
        run(*flags, "--predictions", "out.csv", stdin="task,y,c\na,2,fr\n")
        assert len(parsed((tmp_path / "out.csv").read_text())) == 1
    assert "another name" in run(*flags, stdin="task,y,c\na,2,us\n", check=False).stderr


def test_producer_sends_only_what_is_new(log, run, summary):
    run("simulate", "all.csv", "--tasks", 30, "--rows", 10, "--features", 2)
    lines = (log.parent / "all.csv").read_text().splitlines(keepends=True)
    flags = [log, "--data-dir", "state", "--producer", "feed"]
    sent = 0
    for rows in (104, 104, 107, 300):  # The file ends inside a task, which then grows.
        log.write_text("".join(lines[: rows + 1]))
        result = summary(*flags)
        assert (result["rows"], result["replayed_rows"]) == (rows, rows - sent)
        sent = rows
    assert result["progressive_loss"] == pytest.approx(summary(log)["progressive_loss"])
    for other in (lines[:50], [lines[0], *lines[2:], lines[1]]):
        log.write_text("".join(other))
        assert "another name" in run("replay", *flags, check=False).stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["long.csv", "long.pb"])
def test_producer_goes_on_after_a_kill(binary, run, server, summary, tmp_path, name):
    run("simulate", name, "--tasks", 40_000, "--rows", 10, "--features", 3)
    flags = ["--prior", "gaussian", "--server", server.address, "--producer", "feed"]
    content = (tmp_path / name).read_bytes()
    with subprocess.Popen([binary, "replay", "-", *flags], stdin=subprocess.PIPE) as first:
        first.stdin.write(content[: len(content) * 3 // 4])
        first.stdin.flush()
        first.kill()
    resumed = summary(name, *flags)
    assert 0 < resumed["replayed_rows"] < resumed["rows"] == 400_000
    assert resumed["prior"] == summary(name, "--prior", "gaussian")["prior"]


def test_a_bad_row_leaves_nothing_behind(log, run, server, summary):
    content = log.read_text() + "z,oops,1,1\n"
    log.write_text(content)
    (log.parent / "out.csv").write_text("old")
    before = set(log.parent.iterdir())
    outputs = ["--predictions", "out.csv", "--report", "out.html"]
    for arguments in (
        ["replay", log, *outputs],
        ["replay", log, "--server", server.address],
        ["convert", log, "out.pb"],
    ):
        assert "row 1502" in run(*arguments, check=False).stderr
    assert set(log.parent.iterdir()) == before
    assert (log.parent / "out.csv").read_text() == "old"
    assert "no models" in run("inspect", "--server", server.address, check=False).stderr

    piped = run("replay", "-", "--server", server.address, stdin=content, check=False)
    assert "applied 1,500 rows" in piped.stderr
    assert summary("--server", server.address, command="inspect")["rows"] == 1500


def test_a_table_goes_on_into_an_existing_model(log, run, server, summary):
    at = ["--server", server.address]
    run("replay", log, *at, "--prior", "diagonal", "--compare")
    more = run("replay", "-", *at, "--json", stdin="COMEDY,task,drama,y\n1,new,0,4\n")
    assert json.loads(more.stdout)["tasks"] == 61
    assert "--model" in run("replay", log, *at, "--prior", "gaussian", check=False).stderr
    assert "--model" in run("replay", log, *at, "--ignore", "drama", check=False).stderr
    shown = run("inspect", *at).stdout
    assert all(word in shown for word in ["1,501 rows", "comedy"])
    assert "Theorem" not in shown
    assert "Theorem 5 does not apply" in run("inspect", *at, "--theory").stdout
    assert "Other models" not in shown  # The baselines ran elsewhere.


def test_sparse_json_lines_go_on_with_other_keys(run, summary):
    for line in ('{"task": "a", "y": 2, "p": 1}', '{"task": "b", "y": 3, "q": 1}'):
        run("replay", "-", "--data-dir", "state", stdin=line)
    result = summary("--data-dir", "state", command="inspect")
    assert (result["rows"], result["prior"]["features"]) == (2, ["intercept", "p", "q"])


def test_replay_waits_for_a_server_that_is_starting(binary, log, serve, unix_address):
    with subprocess.Popen([binary, "replay", log, "--server", unix_address]) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)  # Or else the server could be the first to start.
        serve(listen=unix_address)
    assert process.returncode == 0
