"""Data directories through the command and a real server: backups, crashes and a full disk."""

import json
import random
import resource
import time

import pytest

from priorstream import Client, UnavailableError


@pytest.fixture
def table(tmp_path):
    generator = random.Random(1)
    lines = ["task,x,y"]
    for row in range(1500):
        task, x = row // 5, generator.random()
        lines.append(f"user-{task},{x},{task % 3 + x + generator.gauss(0, 0.3)}")
    (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    return "log.csv"


def state(run, *where):
    shown = json.loads(run("inspect", "--json", *where).stdout)
    return {key: shown[key] for key in ("rows", "tasks", "prior")}


def test_a_killed_server_and_its_backup_both_come_back_alike(run, serve, table, tmp_path):
    (tmp_path / "backups").mkdir()
    server = serve("--data-dir", "data", "--backup-dir", "backups")
    run("replay", table, "--server", server.address)
    before = state(run, "--server", server.address)
    assert (before["rows"], before["tasks"]) == (1500, 300)

    run("backup", "monday", "--server", server.address)
    again = run("backup", "monday", "--server", server.address, check=False)
    assert again.returncode == 1
    assert "exists already" in again.stderr
    run("restore", "backups/monday", "--data-dir", "restored")
    assert state(run, "--data-dir", "restored") == before

    run("replay", table, "--server", server.address)
    after = state(run, "--server", server.address)
    server.kill()
    assert state(run, "--data-dir", "data") == after


def test_a_damaged_backup_is_refused(run, table, tmp_path):
    run("replay", table, "--data-dir", "data")
    run("backup", "copy", "--data-dir", "data")
    (file,) = (tmp_path / "copy").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    result = run("restore", "copy", "--data-dir", "restored", check=False)
    assert result.returncode == 1
    assert "damaged" in result.stderr
    assert not (tmp_path / "restored").exists()


def test_a_second_process_is_turned_away(run, serve):
    serve("--data-dir", "data")
    result = run("serve", "--listen", "127.0.0.1:0", "--data-dir", "data", check=False)
    assert result.returncode == 1
    assert "in use" in result.stderr


@pytest.mark.parametrize("command", [["inspect"], ["backup", "copy"]])
def test_looking_makes_no_data_directory(run, tmp_path, command):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/file.txt").write_text("not a data directory")
    for directory in ("missing", "notes"):
        assert run(*command, "--data-dir", directory, check=False).returncode == 1
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file.txt", "notes"]


@pytest.mark.slow
def test_a_disk_that_fills_up_refuses_changes_until_there_is_room(run, serve):
    server = serve("--data-dir", "data")
    _, unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Client(server.address, timeout=2) as client:
        client.create_model(features=["x"])
        client.observe("a", [[1.0]], [2.0])
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        with pytest.raises(UnavailableError, match="too large"):
            client.observe("b", [[1.0]], [2.0])
        stats = client.stats()
        assert stats.write_failure
        assert stats.models[0].tasks == 1

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        while client.stats().write_failure:
            time.sleep(0.05)
        client.observe("c", [[1.0]], [2.0])
        tasks = client.stats().models[0].tasks
    server.kill()
    assert state(run, "--data-dir", "data")["tasks"] == tasks >= 2
