"""What the tests of the packages share."""

import os
import shlex
import socket
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BINARY = BUILD / "bin/priorstream"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def compile_c(source, pkgconfig, directory):
    """A program, built with the flags that the installation with that directory gives."""
    environment = os.environ | {"PKG_CONFIG_PATH": str(pkgconfig)}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "priorstream", env=environment))
    strict = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread")
    program = directory / f"{source.stem}-c"
    run("cc", *strict, source, "-o", program, *flags, f"-Wl,-rpath,{pkgconfig.parent}")
    return program


def check_rdkafka(binary, tmp_path):
    """The command loads a librdkafka that can do SCRAM with Kafka 4."""
    if "PRIORSTREAM_KAFKA:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        return
    with socket.create_server(("127.0.0.1", 0)) as silent:
        where = [
            "--brokers",
            f"127.0.0.1:{silent.getsockname()[1]}",
            "--topic",
            "t",
            "--group",
            "g",
        ]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([binary, "worker", *where], cwd=tmp_path, env={}, **pipes) as worker:
            line = next((line for line in worker.stderr if "using librdkafka" in line), "")
            worker.kill()
    assert tuple(map(int, line.split()[-1].split("."))) >= (2, 6, 1)
