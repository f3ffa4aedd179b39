import pytest
from streams import Replayer

import priorstream


@pytest.fixture
def client(server):
    with priorstream.Client(server.address, timeout=300) as client:
        yield client


@pytest.fixture
def record_property(record_property):
    """Figures for the JUnit report, as text: parallel workers cannot pass NumPy's numbers."""
    return lambda name, value: record_property(name, str(value))


@pytest.fixture
def replay(run, tmp_path):
    return Replayer(run, tmp_path)
