"""`priorstream serve`: its flags, its life as a process, and its HTTP address."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from priorstream.v1 import service_pb2 as pb
from serving import JSON, OBSERVATION, OPTIONS, connect, receive, send

ROOT = Path(__file__).resolve().parents[2]
TOKEN = "s3cret#token"


def refusal(run, *arguments, **options):
    result = run("serve", *arguments, check=False, **options)
    assert result.returncode != 0
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def test_every_verb_has_a_path(web):
    for field in pb.Request.DESCRIPTOR.oneofs_by_name["verb"].fields:
        verb = field.message_type.name.removesuffix("Request")
        status, reply = web.post(verb, {"nonsense": 1})
        assert status == 400
        assert f"{verb}Request" in reply["message"]
        assert "nonsense" in reply["message"]
    status, reply = web.post("observe")
    assert status == 404
    assert "Observe" in reply["message"]


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b'{"task": "ann", "rows": ', 400, "JSON"),
        (b'{"task": "caf\xe9"}', 400, "UTF-8"),
        (b'{"task": "a", "rows": {"features": [1], "labels": [1]}} {"task": "b"}', 400, "JSON"),
        (b'{"rows":' + b"[" * 100_000, 400, "JSON"),
        ({"task": "ann", "rows": {"features": [1], "labels": ["NaN"]}}, 400, "labels"),
        ({"task": "ann", "rows": {"features": [1, 2], "labels": [1]}}, 400, "features"),
        ({"task": "ann", "rows": {"features": [None, 2], "labels": [1, None]}}, 400, "null"),
        (OBSERVATION | {"task": "x" * 1025}, 400, "task"),
        (OBSERVATION | {"model": "other"}, 404, "other"),
    ],
    ids=range(9),
)
def test_bad_input_is_named_and_changes_nothing(web, body, status, named):
    seen, reply = web.post("Observe", body)
    assert seen == status
    assert named in reply["message"]
    assert web.rows() == 0


def test_a_body_may_start_with_a_byte_order_mark(web):
    web.call("Observe", json.dumps(OBSERVATION).encode("utf-8-sig"))
    assert web.rows() == 1


def test_a_bad_number_for_a_change_is_refused(web):
    numbered = {"Priorstream-Producer": "job"}
    for sequence in ("3", "two", "-2"):
        assert (
            web.post("Observe", OBSERVATION, numbered | {"Priorstream-Sequence": sequence})[0]
            == 400
        )
    assert web.post("Observe?producer=job&sequence=1", OBSERVATION)[0] == 400
    assert web.rows() == 0


def test_what_a_web_page_can_send_is_refused(web):
    body = json.dumps(OBSERVATION)
    for kind in ("text/plain", "application/x-www-form-urlencoded", "text/plain;application/json"):
        assert web.send("POST", "/v1/Observe", body, {"Content-Type": kind})[0] == 415
    assert web.send("POST", "/v1/DeleteModel")[0] == 415
    assert web.send("GET", "/v1/DeleteModel")[0] == 405
    assert web.send("OPTIONS", "/v1/Observe", headers={"Origin": "null"})[0] == 405
    assert web.response.getheader("Access-Control-Allow-Origin") is None
    assert web.post("Observe", OBSERVATION, {"Host": "page.example"})[0] == 403
    assert web.send("GET", "/metrics", headers={"Host": "page.example"})[0] == 403
    assert web.rows() == 0


def test_an_oversized_body_is_refused_from_its_length(web):
    assert web.send("POST", "/v1/Observe", headers=JSON | {"Content-Length": str(2**40)})[0] == 413
    assert web.send("GET", "/healthz", headers={"Padding": "x" * 20_000})[0] == 431
    assert web.send("HEAD", "/healthz") == (200, "")
    assert web.send("GET", "/readyz") == (200, "ready\n")


def test_names_stay_text_in_metrics_logs_and_files(start, tmp_path):
    server, web = start("--data-dir", "state", "--log-level", "debug")
    name = '../up"} 1\nforged 1\\\x1b'
    web.call("CreateModel", {"model": name, "options": OPTIONS})
    web.call("Observe", OBSERVATION | {"model": name})
    assert web.post("Observe", OBSERVATION | {"model": name + "2"})[0] == 404
    lines = web.send("GET", "/metrics")[1].split("\n")
    assert 'priorstream_rows_total{model="../up\\"} 1\\nforged 1\\\\\\\\x1b"} 1' in lines
    assert 'priorstream_requests_total{code="OK",verb="Observe"} 1' in lines
    assert 'priorstream_requests_total{code="NOT_FOUND",verb="Observe"} 1' in lines
    assert 'priorstream_request_duration_seconds_count{verb="Observe"} 2' in lines
    assert all(line.startswith(("# ", "priorstream_")) for line in lines if line)
    assert "forged" in server.log
    assert "\x1b" not in server.log
    assert all(re.match(r"\d{4}-\S+Z \w+ ", line) for line in server.log.splitlines())
    assert {path.name for path in tmp_path.iterdir()} == {"state", server.log_path.name}
    web.call("DeleteModel", {"model": name})
    assert "forged" not in web.send("GET", "/metrics")[1]


@pytest.mark.parametrize("source", ["file", "environment"])
def test_a_token_from_either_source_guards_the_verbs_and_the_metrics(start, tmp_path, source):
    if source == "file":
        (tmp_path / "token").write_bytes(TOKEN.encode() + b"\r\n")
        _, web = start("--token-file", "token")
    else:
        _, web = start(env={"PRIORSTREAM_TOKEN": TOKEN})
    for wrong in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": TOKEN}):
        assert web.post("ListModels", headers=wrong)[0] == 401
        assert web.send("GET", "/metrics", headers=wrong)[0] == 401
    assert web.send("GET", "/readyz")[0] == 200
    web.call("CreateModel", {"options": OPTIONS}, {"Authorization": f"bearer {TOKEN}"})


@pytest.mark.parametrize(("full", "named"), [("", "guards nothing"), (TOKEN, "the same")])
def test_a_read_only_token_needs_another_beside_it(run, full, named):
    assert named in refusal(run, env={"PRIORSTREAM_TOKEN": full, "PRIORSTREAM_READ_TOKEN": TOKEN})


def test_backups_need_a_directory(web):
    assert "--backup-dir" in web.post("Backup", {"directory": "monday"})[1]["message"]


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_under_load_stores_and_records_exactly_what_it_answered(start, run, stop_signal):
    server, web = start("--data-dir", "state", "--record", "out.pb")
    web.call("CreateModel", {"options": OPTIONS})
    with connect(server.address) as stream:
        for number in range(1, 2001):
            send(stream, id=number, observe=OBSERVATION)
        replies = [receive(stream)]
        server.process.send_signal(stop_signal)
        replies.extend(iter(lambda: receive(stream), None))
    assert server.process.wait() == 0
    assert [(each.id, each.code) for each in replies] == [(i + 1, 0) for i in range(len(replies))]
    assert start("--data-dir", "state")[1].rows() == len(replies)
    assert json.loads(run("replay", "out.pb", "--json").stdout)["rows"] == len(replies)


def test_a_killed_servers_socket_is_reused_and_a_live_one_is_not(serve, run, unix_address):
    serve(listen=unix_address).kill()
    server = serve(listen=unix_address)
    assert "in use" in refusal(run, "--listen", unix_address)
    assert server.stop() == 0
    assert not Path(unix_address.removeprefix("unix:")).exists()


def test_a_server_without_its_address_touches_no_file(server, run, tmp_path):
    assert "in use" in refusal(run, "--listen", server.address, "--data-dir", "d", "--record", "r")
    assert list(tmp_path.iterdir()) == [server.log_path]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        # An address reserved for documentation, which no machine could bind.
        (["--listen", "192.0.2.1:0"], "--allow-unauthenticated"),
        (["--listen", "127.0.0.1:0", "--http", "192.0.2.1:0"], "needs a token"),
        (["--listen", "7400"], "HOST:PORT"),
        (["--token-file", "absent"], "absent"),
        (["--token-file", ""], "--token-file is empty"),
        (["--read-token-file", "absent"], "absent"),
        (["--listen", "tls://127.0.0.1:0"], "needs --tls-cert"),
        (["--tls-cert", "chain.pem"], "both --tls-cert and --tls-key"),
        (["--tls-cert", "chain.pem", "--tls-key", "key.pem", "--listen", "unix:s"], "no TLS"),
        (["--data-dir", ""], "--data-dir is empty"),
        (["--memory-budget", "512", "--data-dir", "d"], "512MiB"),
        (["--memory-budget", "1GiB"], "--data-dir"),
        (["--listen", "127.0.0.1:0", "--data-dir", "absent", "--no-create"], "absent"),
        (["--max-connections", "0"], "--max-connections 0"),
        (["--idle-timeout", "-1"], "--idle-timeout -1"),
        (["--allow-host", "models.example:443"], "--allow-host"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--config", "."], "directory"),
    ],
)
def test_bad_flags_are_named(run, arguments, named):
    assert named in refusal(run, *arguments)


def test_flags_override_the_configuration_file(start, tmp_path):
    (tmp_path / "serve.toml").write_text(
        'listen = "nonsense"\r\ndata-dir = "state #1" # a comment\r\nno-sync = false\r\n'
        'allow-host = ["a.example", "b.example"]\r\nidle-timeout = 90.5\r\nlog-level = "off"\r\n',
        encoding="utf-8-sig",
    )
    server, web = start("--config", "serve.toml")
    assert (tmp_path / "state #1").is_dir()
    assert web.send("GET", "/metrics", headers={"Host": "b.example"})[0] == 200
    assert server.log == ""


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('data_dir = "d"', 'did you mean "data-dir"'),
        ("listen = 127.0.0.1:0", "not TOML"),
        ("[server]", "[section]"),
        ('allow-unauthenticated = "false"', "true or false"),
        ("data-dir = true", "not a boolean"),
        ('listen = ["a:1", "b:1"]', "one value"),
        ("threads = 1.5", "whole number"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(run, tmp_path, line, named):
    (tmp_path / "serve.toml").write_text(f"# Settings\n{line}\n")
    message = refusal(run, "--config", "serve.toml")
    assert named in message
    assert '"serve.toml", line 2' in message


def test_the_packaged_settings_load(start, tmp_path):
    settings = (ROOT / "cmake/priorstream.toml").read_text()
    enabled = re.sub(r"^# ((memory-budget|allow-host) = )", r"\1", settings, flags=re.M)
    (tmp_path / "serve.toml").write_text(enabled.replace("/var/lib/priorstream", str(tmp_path)))
    _, web = start("--config", "serve.toml")
    assert web.send("GET", "/metrics", headers={"Host": "models.example.com"})[0] == 200
    assert (tmp_path / "backups").is_dir()


def test_the_pages_have_every_flag_and_metric(run, web):
    page = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("operations", "monitoring"))
    flags = set(re.findall(r"--[a-z-]+", run("serve", "--help").stdout)) - {"--help"}
    metrics = re.findall(r"# TYPE priorstream_(\w+)", web.send("GET", "/metrics")[1])
    assert len(flags) > 10
    assert len(metrics) > 10
    assert [name for name in (*flags, *metrics) if f"`{name}" not in page] == []


def test_the_curl_examples_run(start):
    _, web = start()
    page = (ROOT / "docs/protocol.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(curl .*?)```", page, re.S))
    result = subprocess.run(
        ["bash", "-ec", script.replace("127.0.0.1:7401", web.address)],
        capture_output=True,
        text=True,
        env=os.environ | {"no_proxy": "*"},
        check=True,
    )
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    assert not any("code" in reply for reply in replies), replies
    assert len(replies[-1]["predictions"]["mean"]) == 1
