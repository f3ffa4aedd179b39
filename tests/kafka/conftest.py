"""Fixtures for the tests against a real broker. PRIORSTREAM_BINARY names the build under test."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from broker import JARS, PATIENCE_SECONDS, Broker
from group import Group

# A dead worker is noticed soon, and well before its transaction times out: a stalled one
# that wakes in between has to be fenced by the group.
HASTY = ("--kafka", "session.timeout.ms=3000", "--kafka", "transaction.timeout.ms=8000")


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("PRIORSTREAM_BINARY", JARS.parent / "bin/priorstream")).resolve()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture
def make_group(binary, broker, tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *flags, partitions=2: stack.enter_context(
            Group(binary, broker, tmp_path, partitions, *HASTY, *flags)
        )


@pytest.fixture
def run(binary, tmp_path):
    def run(*arguments, check=True):
        result = subprocess.run(
            [binary, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            timeout=PATIENCE_SECONDS,
        )
        assert result.returncode == (0 if check else 1), result.stderr
        return result.stdout if check else result.stderr

    return run
