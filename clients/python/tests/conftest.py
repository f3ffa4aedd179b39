import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import priorstream

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture(autouse=True, scope="session")
def _environment():
    os.environ.setdefault("PRIORSTREAM_BINARY", str(ROOT / "build/bin/priorstream"))
    # A Python that a test starts imports the package under test.
    os.environ["PYTHONPATH"] = str(Path(priorstream.__file__).parents[1])


@pytest.fixture
def local_server():
    with priorstream.LocalServer() as server:
        yield server


def pytest_generate_tests(metafunc):
    """A test of `client` runs on an `Engine` too, unless it asks for the server."""
    if "client" in metafunc.fixturenames:
        kinds = ["server"] if "local_server" in metafunc.fixturenames else ["server", "engine"]
        metafunc.parametrize("client", kinds, indirect=True)


@pytest.fixture
def client(request):
    if request.param == "engine":
        client = priorstream.Engine()
    else:
        client = priorstream.Client(request.getfixturevalue("local_server").address)
    with client:
        yield client


@pytest.fixture
def log():
    """40 users of 5 rows, whose coefficients are near (3, 1, -2), under an unusual index."""
    random = np.random.default_rng(1)
    x = random.normal(size=(200, 2))
    coefficients = np.repeat(random.normal([3, 1, -2], 0.3, size=(40, 3)), 5, axis=0)
    y = coefficients[:, 0] + (x * coefficients[:, 1:]).sum(axis=1) + random.normal(0, 0.5, 200)
    columns = {"user": np.repeat(np.arange(40), 5), "a": x[:, 0], "b": x[:, 1], "y": y}
    return pd.DataFrame(columns, index=np.arange(200)[::-1] * 10)


@pytest.fixture
def run_command():
    return lambda *words: subprocess.run([os.environ["PRIORSTREAM_BINARY"], *words], check=True)
