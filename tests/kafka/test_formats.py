"""The topics that each format version wrote, which every later release must go on from.

PRIORSTREAM_WRITE_GOLDEN=1 writes the files of a new format version.
"""

import base64
import gzip
import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from broker import eventually
from group import Group
from population import Population, leader_counts
from priorstream.v1.service_pb2 import Request

FORMAT = 2
GOLDEN = Path(__file__).parents[1] / "golden"
COMPACTED = ("tasks", "leader", "priors")


def state(client):
    prior, task = client.get_prior().prior, client.get_task("u10")
    numbers = [prior.means, prior.covariances, task.cache.a, task.cache.b, task.rows]
    return np.concatenate([np.ravel(part) for part in numbers]).tolist()


def test_a_group_of_format_1_goes_on(binary, broker, tmp_path):
    population = Population(300, rows=2, features=1, logistic=True)
    path = GOLDEN / "v1/group.json.gz"
    with Group(binary, broker, tmp_path, 1, *population.flags, name="v1") as group:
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


# The partitions and the flags of each kind of group.
RATINGS = ("--item", "item", "--shared", "site", "--factors", "2")
KINDS = {
    "replicas": (1, RATINGS),
    "ratings": (2, RATINGS),
    "choices": (2, ("--item", "item", "--loss", "choice")),
}
USERS, ROWS = 12, 300


def shop(kind):
    """Twice `ROWS` events, which do not depend on a generator of random numbers."""
    for i in range(2 * ROWS):
        user, item = i % USERS, i * i // 7 % 20
        rows = {"items": [f"i{item}"]}
        if kind != "choices":
            rows |= {"shared": [f"s{i % 5}"], "labels": [(user + item) % 2 + i * 37 % 11 / 10]}
        yield Request(observe={"task": f"u{user}", "rows": rows})


def scores(worker):
    asked = [Request(recommend={"task": f"u{u}", "include_had": True}) for u in range(USERS)]
    return [list(reply.recommend.scores) for reply in worker.call(asked)]


def write(group, events, path):
    """With a checkpoint that has rows, and more rows after it."""
    group.send(events[:-60])
    worker = group.add("--checkpoint-every", "0.1")
    group.settle(ROWS - 60)

    def checkpoints():
        return sum(message.key() == b"checkpoint" for message in group.read("priors"))

    saved = checkpoints()
    eventually(lambda: group.of_replicas or checkpoints() > saved, "a checkpoint")
    worker.stop()
    group.send(events[-60:])
    worker = group.add()
    group.settle(ROWS)
    stored = {"scores": scores(worker), "topics": {}}
    worker.stop()
    for suffix in ("-events", ".tasks", ".leader", ".priors", ".sums")[: 5 - group.of_replicas]:
        messages = list(group.broker.read(group.name + suffix))
        latest = {(m.partition(), m.key()): m.offset() for m in messages}
        stored["topics"][suffix] = kept = []
        for m in messages:
            # To keep the file small, what has been replaced is as good as deleted.
            replaced = suffix in (".tasks", ".leader") and m.key()[:1] in b"rgk"
            replaced &= latest[m.partition(), m.key()] > m.offset()
            pair = (m.key(), b"" if replaced else m.value() or b"")
            texts = [base64.b64encode(part).decode() for part in pair]
            kept.append([m.partition(), m.offset(), m.timestamp()[1], *texts])
    path.write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


def put_back(broker, topic, messages):
    """At their offsets. Each hole is the end of a transaction, and what was trimmed is filled."""
    producer = broker.producer(transactional_id=topic)
    producer.init_transactions()
    for partition in sorted({message[0] for message in messages}):
        own = [message[1:] for message in messages if message[0] == partition]
        producer.begin_transaction()
        for _ in range(end := own[0][0]):
            producer.produce(topic, "trimmed", partition=partition)
        for offset, time, key, value in own:
            if offset > end:
                assert offset == end + 1
                producer.commit_transaction()
                producer.begin_transaction()
            key, value = base64.b64decode(key), base64.b64decode(value) or None
            producer.produce(topic, value, key, partition, timestamp=time)
            end = offset + 1
        producer.commit_transaction()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_a_group_goes_on_from_its_stored_topics(binary, broker, tmp_path, version, kind):
    partitions, flags = KINDS[kind]
    events = list(shop(kind))
    path = GOLDEN / f"v{version}/{kind}.json.gz"
    name = f"v{version}{kind}"
    with Group(binary, broker, tmp_path, partitions, *flags, name=name, retention_ms="-1") as group:
        if os.environ.get("PRIORSTREAM_WRITE_GOLDEN") and version == FORMAT:
            write(group, events[:ROWS], path)
            pytest.skip("written")
        stored = json.loads(gzip.decompress(path.read_bytes()))
        for suffix, messages in stored["topics"].items():
            if suffix != "-events":
                policy = "delete" if suffix == ".sums" else "compact"
                count = partitions if suffix == ".tasks" else 1
                broker.create_topic(name + suffix, count, cleanup_policy=policy, retention_ms="-1")
            put_back(broker, name + suffix, messages)

        worker = group.add()
        group.settle(ROWS)
        # A copy that hears the reports solves its embeddings a little otherwise than their author.
        tolerance = 1e-6 if group.of_replicas else 0.02
        assert np.array(scores(worker)) == pytest.approx(np.array(stored["scores"]), abs=tolerance)
        group.send(events[ROWS:])
        group.settle(2 * ROWS)
        (listed,) = worker.call([Request(list_items={})])
        rows = Counter(event.observe.rows.items[0] for event in events)
        assert {item.item: item.rows for item in listed.list_items.items} == rows
        assert worker.client.get_task("u3").rows == 2 * ROWS // USERS
        assert len(group.read("predictions")) == ROWS
        assert group.read("dead-letters") == []
