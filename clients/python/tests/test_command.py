"""The wheel's `priorstream` script, and how the compiled program is found."""

import os
import signal
import subprocess
import sys

import pytest

import priorstream
from priorstream import _command


def program(directory, text):
    directory.mkdir()
    (directory / "priorstream").write_text(text)
    (directory / "priorstream").chmod(0o755)
    return str(directory / "priorstream")


def test_the_order_in_which_the_program_is_found(tmp_path, monkeypatch):
    given, named, packaged, on_path = (program(tmp_path / name, "") for name in "abcd")
    monkeypatch.setenv("PRIORSTREAM_BINARY", named)
    monkeypatch.setattr(_command, "PACKAGED", packaged)
    monkeypatch.setenv("PATH", os.path.dirname(on_path))
    assert (_command.locate(given), _command.locate()) == (given, named)
    with pytest.raises(priorstream.UnavailableError, match="cannot find the program 'missing'"):
        priorstream.LocalServer(binary="missing")
    monkeypatch.delenv("PRIORSTREAM_BINARY")
    assert _command.locate() == packaged
    os.remove(packaged)
    assert _command.locate() == on_path


@pytest.mark.parametrize("has_program", [True, False])
def test_the_script_never_loops_into_itself(tmp_path, has_program):
    lines = [f"#!{sys.executable}", "from priorstream import _command", "_command.PACKAGED = ''"]
    script = program(tmp_path / "script", "\n".join([*lines, "_command.main()"]))
    real = program(tmp_path / "real", '#!/bin/sh\necho "$1 $PRIORSTREAM_PYTHON"')
    path = os.pathsep.join(map(os.path.dirname, [script, real][: 1 + has_program]))
    environment = {**os.environ, "PATH": path, "PRIORSTREAM_BINARY": script}
    environment.pop("PRIORSTREAM_PYTHON", None)
    done = subprocess.run([script, "a b"], env=environment, capture_output=True, text=True)
    if has_program:
        assert done.stdout == f"a b {sys.executable}\n"
    else:
        assert done.returncode == 1
        assert done.stderr.startswith("priorstream: cannot find the program")


def test_the_script_loads_no_library_and_ends_quietly_at_a_closed_pipe():
    command = [sys.executable, "-X", "importtime", "-m", "priorstream", "simulate"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"task,y,")
        process.stdout.close()
        imports = process.stderr.read()
    assert process.returncode == -signal.SIGPIPE
    assert b"priorstream._command" in imports
    assert not any(name in imports for name in (b"numpy", b"pandas", b"pyarrow", b"protobuf"))


def test_the_package_has_its_names_however_it_is_first_used():
    code = "from priorstream import *; import priorstream as p; Client, p.v1.model_pb2, p.local"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert set(priorstream.__all__) <= set(dir(priorstream))
    assert not hasattr(priorstream, "client")
