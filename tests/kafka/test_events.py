"""What goes into the topics, and what comes out."""

import json

import numpy as np
import pytest

from broker import eventually
from group import headers, origin
from population import observe
from priorstream.v1.service_pb2 import ObserveRequest, Reply, Request


def test_json_in_gives_json_out_with_the_same_numbers(make_group, broker):
    group = make_group("--features", "x", partitions=1)
    event = {"id": 7, "observe": {"task": "ü", "rows": {"features": [1, 2], "labels": [3, 4]}}}
    producer = broker.producer()
    producer.produce(group.topic, "\ufeff \n" + json.dumps(event), "ü")
    producer.flush()
    group.send([other := observe("b", [1, 2], [3, 4])])
    group.add()
    group.settle(4)
    text, binary = group.read("predictions")
    reply = json.loads(text.value())
    assert (text.key().decode(), reply["id"], origin(text)) == ("ü", "7", (0, 0))
    create = Request(create_model={"options": {"features": ["x"]}})
    _, first, second = group.launch("serve").call([create, Request(**event), other])
    assert reply["observe"]["predictions"]["sd"] == list(first.observe.predictions.sd)
    assert Reply.FromString(binary.value()) == second


def test_a_bad_message_goes_to_the_dead_letters_and_the_partition_moves_on(make_group, broker):
    group = make_group("--features", "x")
    broker.create_topic(f"{group.name}.predictions", 1, max_message_bytes="20000")
    broker.create_topic(f"{group.name}.dead-letters", 1, max_message_bytes="50000")
    good = observe("a", [1], [2])

    def changed(**fields):
        request = Request(**fields)
        request.MergeFrom(good)
        return request.SerializeToString()

    def wire(request):
        return request.SerializeToString()

    many = {"task": "a", "rows": {"named": [{"numbers": {f"n{j}": 1}} for j in range(513)]}}
    many["rows"]["labels"] = [0] * 513
    cases = [
        ("not a priorstream.v1.Request", {"value": b"\xff\xff\xff"}),
        ("not a Request in JSON", {"value": '{"observe": {"tsak": "a"}}'}),
        ("null", {"value": '{"observe": {"task": "a", "rows": {"labels": [null, 1]}}}'}),
        ("the value is empty", {"value": None}),
        ("with observe, retract, forget_task or", {"value": wire(ObserveRequest(task="a"))}),
        ("with observe, retract, forget_task or", {"value": wire(Request(refit={}))}),
        (
            "was never learned",
            {"value": wire(Request(retract={"task": "a", "rows": good.observe.rows}))},
        ),
        ("has no items", {"value": wire(Request(update_items={"items": [{"item": "a"}]}))}),
        ("rows.labels[0] = nan", {"value": wire(observe("a", [1], [np.nan]))}),
        ("rows.features has 2 values", {"value": wire(observe("a", [1, 2], [3]))}),
        ('model = "other"', {"value": changed(observe={"model": "other"})}),
        ("producer and sequence", {"value": changed(producer="p", sequence=1)}),
        ("purge", {"value": wire(Request(forget_task={"task": "a", "purge": True}))}),
        ("must be the task's id", {"value": wire(good), "key": None, "partition": 0}),
        ("belongs in partition 0 of 2", {"value": wire(good), "partition": 1}),
        ('the features "y"', {"value": wire(good), "headers": {"priorstream-features": "y"}}),
        ("send fewer rows", {"value": wire(observe("a", [1] * 1000, [2] * 1000))}),
        ("too large to be copied", {"value": b"\xff" * 100_000}),
        ("limit of 512 features", {"value": wire(Request(observe=many))}),
    ]
    producer = broker.producer()
    for index, (_, message) in enumerate(cases):
        marked = message | {"headers": message.get("headers", {}) | {"case": str(index)}}
        producer.produce(group.topic, **{"key": "a"} | marked)
    producer.flush()
    group.send([good])
    worker = group.add()
    group.settle(1)

    letters = {origin(letter): letter for letter in group.read("dead-letters")}
    sent = [message for message in broker.read(group.topic) if message.headers()]
    assert len(letters) == len(sent) == len(cases)
    for message in sent:
        reason, _ = cases[int(headers(message)["case"])]
        letter = letters[message.partition(), message.offset()]
        assert reason in headers(letter)["priorstream-reason"]
        if reason != "too large to be copied":
            assert letter.value() == message.value()
            assert headers(letter).items() >= headers(message).items()
    assert len(group.read("predictions")) == 1
    assert worker.client.get_task("a").rows == 1
    assert worker.client.get_prior().prior.features == ["intercept", "x"]


@pytest.mark.parametrize("partitions", [1, 2])
def test_aborted_events_are_not_learned(make_group, broker, partitions):
    group = make_group("--features", "x", partitions=partitions)
    producer = broker.producer(transactional_id=group.name)
    producer.init_transactions()
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(group.topic, observe("a", [1], [2]).SerializeToString(), "a")
        producer.flush()
        end()
    worker = group.add()
    group.settle(1)
    assert len(group.read("predictions")) == 1
    worker.stop()
    # Retention takes the transactions' markers too, and that loses no event.
    broker.delete_before(group.topic, -1)
    worker = group.add()
    group.settle(1)
    assert worker.client.get_task("a").rows == 1


@pytest.mark.parametrize(("ours", "theirs"), [("crc32", "consistent"), ("fnv1a", "fnv1a")])
def test_other_partitioners(make_group, broker, ours, theirs):
    group = make_group("--partitioner", ours, partitions=3)
    producer = broker.producer(partitioner=theirs)
    for task in map(str, range(30)):
        producer.produce(group.topic, observe(task, [], [1]).SerializeToString(), task)
    producer.flush()
    worker = group.add()
    group.settle(30)
    assert [worker.client.get_task(task).rows for task in range(30)] == [1] * 30


def test_replay_writes_a_table_in_events_that_fit_the_topic(make_group, broker, run, tmp_path):
    topic = f"{make_group().name}-small"
    broker.create_topic(topic, 2, max_message_bytes="3000")
    rows = [(f"u{i // 500}", i, -i, 2 * i) for i in range(1500)]
    table = "\n".join(["task,y,b,a", *(",".join(map(str, row)) for row in rows)])
    (tmp_path / "log.csv").write_text(table)
    (tmp_path / "bad.csv").write_text(table + "\nu9,oops,1,2")
    where = ["--brokers", broker.address, "--topic", topic]
    assert "oops" in run("replay", "bad.csv", *where, check=False)
    assert "--compare does nothing" in run("replay", "log.csv", "--compare", *where, check=False)
    assert "does not exist" in run("replay", "log.csv", *where[:-1], "missing", check=False)
    assert list(broker.read(topic)) == []

    printed = run("replay", "log.csv", *where)
    assert "Wrote 1,500 rows" in printed
    assert "--features b,a" in printed
    found = []
    for message in sorted(broker.read(topic), key=lambda m: (m.key(), m.offset())):
        event = Request.FromString(message.value()).observe
        assert (message.key().decode(), headers(message)) == (
            event.task,
            {"priorstream-features": "b,a"},
        )
        x = np.reshape(event.rows.features, (-1, 2))
        found += [(event.task, y, *row) for y, row in zip(event.rows.labels, x, strict=True)]
    assert found == rows


def test_the_widest_model_fits_its_topics(make_group):
    random = np.random.default_rng(3)
    group = make_group("--features", ",".join(f"x{j}" for j in range(512)))
    # Its record, and each version, is past Kafka's default limit on a message.
    group.send(observe("a", random.normal(size=512 * 200), random.normal(size=200)) for _ in "12")
    first = group.add("--kafka", "transaction.timeout.ms=30000")
    eventually(lambda: any(m.prior_version for m in first.stats().models), "a version")
    group.settle(400)
    first.stop()
    assert max(len(message.value() or "") for message in group.read("tasks")) > 1 << 20
    assert group.add("--kafka", "transaction.timeout.ms=30000").client.get_task("a").rows == 400
