"""The topics that each format version wrote, which every later release must go on from.

PRIORSTREAM_WRITE_GOLDEN=1 writes the file of a new format version first.
"""

import base64
import gzip
import json
import os
from pathlib import Path

import numpy as np
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from broker import eventually
from group import Group
from population import Population, leader_counts

FORMAT = 1
GOLDEN = Path(__file__).parents[1] / "golden"
COMPACTED = ("tasks", "leader", "priors")


def text(data):
    return base64.b64encode(data).decode()


def state(client):
    prior, task = client.get_prior().prior, client.get_task("u10")
    numbers = [prior.means, prior.covariances, task.cache.a, task.cache.b, task.rows]
    return np.concatenate([np.ravel(part) for part in numbers]).tolist()


def write(group, population, path):
    group.send(population.events(2))
    worker = group.add()
    group.settle(population.y.size)
    eventually(lambda: leader_counts(group)[0] == population.y.size, "the last reports")
    group.settle(population.y.size)
    stored = {"state": state(worker.client), "ends": {}}
    worker.stop()
    admin = group.broker.admin()
    for topic in (group.topic, f"{group.name}.sums"):
        (end,) = admin.list_offsets({TopicPartition(topic, 0): OffsetSpec.latest()}).values()
        stored["ends"][topic] = end.result().offset
    for suffix in COMPACTED:
        latest = {message.key(): message.value() for message in group.read(suffix)}
        stored[suffix] = [[text(key), text(value)] for key, value in latest.items() if value]
    stored["report"] = text(group.read("sums")[-1].value())
    path.write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_group_goes_on_from_its_stored_topics(binary, broker, tmp_path, version):
    population = Population(300, rows=2, features=1, logistic=True)
    path = GOLDEN / f"v{version}/group.json.gz"
    with Group(binary, broker, tmp_path, 1, *population.flags, name=f"v{version}") as group:
        if os.environ.get("PRIORSTREAM_WRITE_GOLDEN") and version == FORMAT:
            write(group, population, path)
            pytest.skip("written")
        group.of_replicas = False
        stored = json.loads(gzip.decompress(path.read_bytes()))
        producer = broker.producer()
        for suffix in COMPACTED:
            broker.create_topic(f"{group.name}.{suffix}", 1, cleanup_policy="compact")
            for key, value in stored[suffix]:
                producer.produce(f"{group.name}.{suffix}", *map(base64.b64decode, (value, key)))
        broker.create_topic(f"{group.name}.sums", 1)
        for topic, end in stored["ends"].items():
            for _ in range(end):
                producer.produce(topic, "read long ago")
        producer.flush()

        worker = group.add()
        group.settle(600)
        assert state(worker.client) == pytest.approx(stored["state"], rel=1e-6)
        group.send(population.events())
        group.settle(1200)
        assert worker.client.get_task("u10").rows == 4
        eventually(lambda: leader_counts(group) == (1200, 300), "the reports")
        producer.produce(f"{group.name}.sums", base64.b64decode(stored["report"]), "report")
        producer.flush()
        eventually(lambda: leader_counts(group)[0] > 1200, "the stored report")
        assert group.read("dead-letters") == []
