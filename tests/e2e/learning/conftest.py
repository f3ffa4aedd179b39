import pytest
from streams import Replayer

import priorstream


@pytest.fixture
def client(server):
    with priorstream.Client(server.address, timeout=300) as client:
        yield client


@pytest.fixture
def replay(run, tmp_path):
    return Replayer(run, tmp_path)
