"""A named load is known again, by another process and by a later release."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import priorstream
from priorstream._connection import Connection
from priorstream._frames import field_header
from priorstream._waiting import Blocking
from priorstream.v1 import service_pb2 as pb

# The names come from a set, so their order differs between processes too.
LOAD = """
import sys, priorstream
names = {"a", "ab", "b", "price", "é", "season", "z"}
x = [
    {name: row + len(name) for name in names} | {f"{name}?": str(row % 2) for name in names}
    for row in range(int(sys.argv[2]))
]
with priorstream.Client(sys.argv[1]) as client:
    result = client.observe_many(range(len(x)), x, range(len(x)), producer="import")
print(int((result.mean == result.mean).sum()))
"""
WIDE = [dict.fromkeys("qwertyuiop", row + 0.5) | {"c": "é", "b": ""} for row in range(4)]
NARROW = [{"a": 1.0, "c": "fr"}, {"a": 0.0}, {"c": ""}, {}]


def test_another_process_knows_the_load(local_server, client):
    client.create_model()

    def load(rows, **environment):
        command = [sys.executable, "-c", LOAD, local_server.address, str(rows)]
        source = Path(priorstream.__file__).parents[1]
        return int(subprocess.check_output(command, cwd=source, env=os.environ | environment))

    assert load(3, PYTHONHASHSEED="1") == 3
    assert load(5, PYTHONHASHSEED="2") == 2
    assert load(5, PYTHONHASHSEED="3", PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python") == 0
    assert client.stats().models[0].rows == 5


def field(number, data):
    return field_header(number, len(data)) + data


def load_as_release_0_1(address, rows):
    """A request for each row, with the bytes and bookmarks that it sent."""
    connection = Connection(address, "", 30, Blocking())
    digest = hashlib.sha256()
    for task, row in enumerate(rows):
        named = pb.NamedFeatures()
        for name, value in row.items():
            (named.categories if isinstance(value, str) else named.numbers)[name] = value
        # Each copy of a map may reorder it, and that release made one.
        columns = pb.Rows(count=1, labels=[1], named=[named], items=["i"], times=[10**6])
        observe = pb.ObserveRequest(model="default", task=str(task)).SerializeToString()
        observe += field(pb.ObserveRequest.ROWS_FIELD_NUMBER, columns.SerializeToString())
        body = field(pb.Request.OBSERVE_FIELD_NUMBER, observe)
        digest.update(body)
        envelope = pb.Request(producer="import", sequence=task + 1, bookmark=digest.digest())
        with pytest.raises(StopIteration) as end:
            connection.ask(envelope.SerializeToString() + body).send(None)
        assert end.value.value.code == 0
    connection.close()


def load(client, x):
    count = len(x)
    columns = {"y": np.ones(count), "items": ["i"] * count, "times": np.ones(count)}
    return np.isnan(client.observe_many(range(count), x, **columns, producer="import").mean)


@pytest.mark.parametrize("form", ["narrow", "wide", "frame"])
def test_a_load_of_release_0_1_is_resumed(local_server, client, form):
    client.create_model(items=True)
    x = rows = NARROW if form == "narrow" else WIDE
    if form == "frame":
        x = pd.DataFrame(rows).astype({"b": "category", "c": "category"})
    load_as_release_0_1(local_server.address, rows[:2])
    with pytest.raises(priorstream.FailedPreconditionError, match="other rows"):
        load(client, x[::-1])
    assert_array_equal(load(client, x), [True, True, False, False])
    # From here on the order of the names does not matter.
    assert load(client, [dict(reversed(row.items())) for row in rows]).all()
    assert client.stats().models[0].rows == 4


def test_the_hash_of_a_load_never_changes(client):
    client.create_model(items=True)
    load(client, WIDE)
    (producer,) = client.stats().models[0].producers
    assert producer.bookmark.hex()[:32] == "0daf350f742d528d34c2a48e14827100"
