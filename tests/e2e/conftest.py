"""Fixtures for tests that run the `priorstream` command.

PRIORSTREAM_BINARY names the build under test; the default is build/bin/priorstream.
"""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from certificates import Authority
from replaying import UNIT_PRIOR
from serving import OPTIONS, Web

ROOT = Path(__file__).resolve().parents[2]
# Only to end a hang: sanitizer builds on a busy machine are slow.
PATIENCE_SECONDS = 300
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def environment(extra):
    return {**os.environ, **{name: str(value) for name, value in (extra or {}).items()}}


class Server:
    """A running `priorstream serve`. `address` is what it printed after "listening on"."""

    def __init__(self, command, log_path, **popen_options):
        self.log_path = log_path
        with log_path.open("wb") as log:
            # Unbuffered, so that select sees every line that has not been read.
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, bufsize=0, **popen_options
            )
        self.address = None

    def read_line(self):
        """The next line of standard output."""
        ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE_SECONDS)
        line = self.process.stdout.readline().decode() if ready else ""
        assert line, f"the server printed nothing more:\n{self.log}"
        return line.rstrip("\n")

    def wait_until_listening(self):
        while not (line := self.read_line()).startswith("listening on "):
            pass
        self.address = line.removeprefix("listening on ")

    @property
    def log(self):
        """Its standard error so far."""
        return self.log_path.read_text(errors="replace")

    def await_log(self, text, count=1):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.log.count(text) < count:
            assert time.monotonic() < deadline, self.log
            time.sleep(0.01)

    def stop(self, signal_number=signal.SIGTERM):
        """Signals it and returns its exit code."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)


@pytest.fixture(scope="session")
def binary():
    path = Path(os.environ.get("PRIORSTREAM_BINARY", ROOT / "build/bin/priorstream")).resolve()
    assert path.is_file(), f"{path} is missing: run ./dev build, or set PRIORSTREAM_BINARY"
    return path


@pytest.fixture
def run(binary, tmp_path):
    """Runs the command in `tmp_path` and returns its CompletedProcess, as text.

    It must succeed unless `check=False`, and must never crash. `env` adds variables.
    """

    def run(*arguments, stdin="", check=True, env=None):
        result = subprocess.run(
            [binary, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            cwd=tmp_path,
            env=environment(env),
            timeout=PATIENCE_SECONDS,
        )
        assert result.returncode >= 0, f"killed by signal {-result.returncode}:\n{result.stderr}"
        assert not SANITIZER_REPORT.search(result.stderr), result.stderr
        assert result.returncode == 0 or not check, result.stderr
        return result

    return run


@pytest.fixture
def read(run, tmp_path):
    """Converts a table to standard output, and returns the finished process."""

    def read(content, *flags, name="table.csv", check=True):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("convert", name, "-", *flags, check=check)

    return read


@pytest.fixture
def log(run, tmp_path):
    """log.csv: 60 interleaved tasks of 25 rows. Also unit.json."""
    run("simulate", "log.csv", "--tasks", 60, "--rows", 25, "--features", 2, "--interleave", 3)
    (tmp_path / "unit.json").write_text(json.dumps(UNIT_PRIOR))
    return tmp_path / "log.csv"


@pytest.fixture
def predictions(run):
    """Replays, and returns the predictions file's text."""
    return lambda *arguments, **options: (
        run("replay", *arguments, "--predictions", "-", **options).stdout
    )


@pytest.fixture
def summary(run):
    return lambda *arguments, command="replay": json.loads(
        run(command, *arguments, "--json").stdout
    )


@pytest.fixture
def serve(binary, tmp_path):
    """Starts servers in `tmp_path`, on a free port unless `listen` is given, and stops them.

    `listen=None` passes no --listen. Other keywords go to Popen.
    """
    servers = []

    def serve(*arguments, listen="127.0.0.1:0", env=None, **popen_options):
        command = [binary, "serve", *(["--listen", listen] if listen else []), *map(str, arguments)]
        log_path = tmp_path / f"server-{len(servers)}.log"
        server = Server(command, log_path, cwd=tmp_path, env=environment(env), **popen_options)
        servers.append(server)
        server.wait_until_listening()
        return server

    yield serve
    codes = [server.stop() if server.process.poll() is None else 0 for server in servers]
    for server, code in zip(servers, codes, strict=True):
        server.process.stdout.close()
        assert not SANITIZER_REPORT.search(server.log), server.log
        assert code == 0, f"the server exited with {code} on SIGTERM:\n{server.log}"


@pytest.fixture
def server(serve):
    """A server with default options, on a free port."""
    return serve()


@pytest.fixture
def unix_address():
    """A fresh "unix:PATH". It is not under `tmp_path`, which can be too long for a socket."""
    with tempfile.TemporaryDirectory() as directory:
        yield f"unix:{directory}/socket"


@pytest.fixture
def start(serve):
    """Starts a server with HTTP, and returns it with its `Web`."""
    webs = []

    def start(*arguments, **options):
        server = serve("--http", "127.0.0.1:0", *arguments, **options)
        webs.append(Web(server))
        return server, webs[-1]

    yield start
    for web in webs:
        web.connection.close()


@pytest.fixture(scope="session")
def has_grpc(binary):
    command = [binary, "serve", "--listen", "nowhere", "--grpc", "nowhere"]
    refusal = subprocess.run(command, capture_output=True, text=True).stderr
    assert "nowhere" in refusal or "-DPRIORSTREAM_GRPC=ON" in refusal, refusal
    return "nowhere" in refusal


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """Its `local` is the flags for a certificate of this machine's loopback."""
    authority = Authority(tmp_path_factory.mktemp("authority"))
    authority.local = authority.issue("local")
    return authority


@pytest.fixture
def serve_all(serve, has_grpc):
    """Starts a server on every address that the build has. Its `addresses` are by their flags, and
    its `open(kind, ca)` gives a connection of one of the kinds in transports.py."""
    with contextlib.ExitStack() as stack:

        def serve_all(*arguments, **options):
            flags = ["http", "grpc"] if has_grpc else ["http"]
            server = serve(*(f"--{flag}=127.0.0.1:0" for flag in flags), *arguments, **options)
            server.addresses = {flag: server.read_line().split()[-1] for flag in flags}
            server.addresses["listen"] = server.address

            def open_one(kind, ca=None):
                if kind.flag not in server.addresses:
                    pytest.skip("this build has no gRPC")
                way = kind(server.addresses[kind.flag], ca)
                return stack.enter_context(contextlib.closing(way))

            server.open = open_one
            return server

        yield serve_all


@pytest.fixture
def web(start):
    _, web = start()
    web.call("CreateModel", {"options": OPTIONS})
    return web
