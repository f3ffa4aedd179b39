"""What signals do to a server, and what it tells systemd."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from serving import connect, receive, send

HARMLESS = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGPIPE)
# Only to end a hang.
PATIENCE_SECONDS = 300


@pytest.fixture
def systemd(unix_address):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(unix_address.removeprefix("unix:"))
        listener.settimeout(PATIENCE_SECONDS)
        yield listener


def assert_told_nothing(systemd):
    systemd.setblocking(False)
    with pytest.raises(BlockingIOError):
        systemd.recv(100)
    systemd.settimeout(PATIENCE_SECONDS)


def test_a_server_outlives_harmless_signals_and_says_when_it_serves(binary, tmp_path, systemd):
    # Opening each of these pipes holds the server up: before it listens, and after.
    for name in ("serve.toml", "out.pb"):
        os.mkfifo(tmp_path / name)
    with subprocess.Popen(
        [binary, "serve", "--config", "serve.toml", "--record", "out.pb"],
        cwd=tmp_path,
        env=os.environ | {"NOTIFY_SOCKET": systemd.getsockname()},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            with (tmp_path / "serve.toml").open("w") as settings:
                for number in HARMLESS:
                    process.send_signal(number)
                settings.write('listen = "127.0.0.1:0"\n')
            assert_told_nothing(systemd)
            with (tmp_path / "out.pb").open("rb"):
                assert systemd.recv(100) == b"READY=1"
                address = process.stdout.readline().split()[-1]
                for number in HARMLESS:
                    process.send_signal(number)
                    with connect(address) as stream:
                        send(stream, list_models={})
                        assert receive(stream).code == 0
                assert_told_nothing(systemd)
                process.terminate()
                assert systemd.recv(100) == b"STOPPING=1"
                assert process.wait() == 0
        finally:
            process.kill()


def test_a_server_that_cannot_open_its_state_is_never_ready(run, systemd):
    arguments = ["--listen", "127.0.0.1:0", "--data-dir", "absent", "--no-create"]
    result = run("serve", *arguments, check=False, env={"NOTIFY_SOCKET": systemd.getsockname()})
    assert result.returncode == 1
    assert_told_nothing(systemd)


def test_the_unit_waits_for_that_however_long_recovery_takes():
    unit = (Path(__file__).resolve().parents[2] / "cmake/priorstream.service").read_text()
    assert {"Type=notify", "TimeoutStartSec=infinity"} <= set(unit.splitlines())
