"""On one partition a group is one engine, with workers that stand by."""

import json
import os
import time

import numpy as np
import pytest
from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

import priorstream
import shop
from broker import eventually
from group import headers, origin
from population import observe
from priorstream.v1.service_pb2 import Reply, Request

OFTEN = ("--checkpoint-every", "0.2")


def wait_for_outputs(group, count):
    def done():
        return (
            all(
                stats.partitions
                and not stats.partitions[0].restoring
                and stats.partitions[0].lag == 0
                for stats in (worker.stats() for worker in group.live())
            )
            and len(group.read("predictions")) + len(group.read("dead-letters")) >= count
        )

    eventually(done, f"{count} outputs")
    group.settle(0)


def freeze_in_a_transaction(group, suffix, send):
    """The active worker, paused with a transaction open on that topic."""
    worker, admin = group.active(), group.broker.admin()
    end = {TopicPartition(f"{group.name}.{suffix}", 0): OffsetSpec.latest()}

    def is_open():
        written, decided = (
            next(iter(admin.list_offsets(end, isolation_level=level).values())).result().offset
            for level in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
        )
        return written > decided

    while send():
        deadline = time.monotonic() + 0.3
        while time.monotonic() < deadline and not is_open():
            pass
        worker.pause()
        # A commit that was already on its way would end by itself.
        time.sleep(0.05)
        if is_open():
            return worker
        worker.resume()
    raise AssertionError("the events ran out before a transaction was caught open")


def test_the_same_bits_as_one_engine_through_faults(make_group, broker, tmp_path):
    rounds = 5 if "PRIORSTREAM_KAFKA_LONG" in os.environ else 1
    events = shop.changes(12_000 * rounds)
    group = make_group(*shop.FLAGS, *OFTEN, partitions=1)
    # So that the learner is cut into parts, and restores meet compaction.
    eager = {"segment_ms": "300", "min_cleanable_dirty_ratio": "0.0", "max_message_bytes": "20000"}
    broker.create_topic(f"{group.name}.tasks", 1, cleanup_policy="compact", **eager)
    sent = 0

    def send(count=20):
        nonlocal sent
        group.send(part := events[sent : sent + count])
        sent += len(part)
        return part

    tight = ("--data-dir", tmp_path / "disk", "--memory-budget", "1MiB", "--threads", "2")
    kinds = {group.add(*tight): tight, group.add(): ()}

    def replace(worker):
        kinds[group.add(*kinds[worker])] = kinds[worker]

    def kill_among(suffix):
        worker = freeze_in_a_transaction(group, suffix, send)
        worker.kill()
        replace(worker)

    def stall():
        worker = freeze_in_a_transaction(group, "predictions", send)
        (other,) = (each for each in group.live() if each is not worker)
        send(300)
        eventually(lambda: not other.stats().partitions[0].standby, "a takeover")
        worker.resume()

    def stop():
        send(300)
        (worker := group.active()).stop()
        replace(worker)

    def kill_both():
        send(300)
        for worker in group.live():
            worker.kill()
            replace(worker)

    faults = [
        lambda: kill_among("predictions"),
        lambda: kill_among("tasks"),
        stall,
        stop,
        kill_both,
    ]
    for fault in faults * rounds:
        send(1200)
        wait_for_outputs(group, sent)
        fault()
    send(len(events))
    wait_for_outputs(group, sent)

    engine = shop.single_engine(group)
    expected = engine.call(events)
    assert {r.WhichOneof("result") for r in expected if r.code == 0} >= {
        *("observe", "retract", "forget_task", "update_items", "refit"),
        *("update_model", "create_model", "delete_model"),
    }
    assert any(r.duplicate for r in expected)
    shop.check_outputs(group, expected)
    state = shop.answers(engine)
    for worker in group.live():
        assert shop.answers(worker) == state
    # The changelog alone has it all.
    for worker in group.live():
        worker.stop()
    broker.delete_before(group.topic, -1)
    last = group.add()
    group.settle(1)
    assert shop.answers(last) == state
    assert any(m.key().startswith(b"x") for m in group.read("tasks"))


def test_any_worker_takes_changes_and_gives_the_engines_replies(make_group, run, tmp_path):
    group = make_group(*shop.FLAGS, "--backup-dir", tmp_path / "backups", partitions=1)
    group.add(), group.add()
    group.settle(0)
    active = group.active()
    (standby,) = (worker for worker in group.live() if worker is not active)
    engine = shop.single_engine(group)
    events = shop.changes(1000)
    for index, worker in enumerate([standby, active] * 2):
        # Each read must see the change before it.
        part = []
        for event in events[250 * index : 250 * (index + 1)]:
            part += [event] + [Request(get_task={"task": event.observe.task})] * (
                event.id % 25 == 0
            )
        for request, ours, theirs in zip(part, worker.call(part), engine.call(part), strict=True):
            assert ours.HasField("stale_seconds") == request.HasField("get_task")
            ours.ClearField("stale_seconds")
            assert ours == theirs
    wait_for_outputs(group, 1000)
    assert shop.answers(standby) == shop.answers(engine)

    def counted(worker):
        lines = worker.fetch("/metrics")[1].splitlines()
        return sum(int(x.split()[-1]) for x in lines if x.startswith("priorstream_rows_total"))

    assert counted(active) + counted(standby) == counted(engine)
    labels = f'{{partition="0",topic="{group.topic}"}}'
    assert f"priorstream_kafka_standby{labels} 1\n" in standby.fetch("/metrics")[1]
    assert f"priorstream_kafka_stale_seconds{labels} " in standby.fetch("/metrics")[1]

    standby.client.backup("now")
    run("restore", tmp_path / "backups/now", "--data-dir", "restored")
    assert shop.answers(group.launch("serve", "--data-dir", tmp_path / "restored")) == shop.answers(
        engine
    )

    status, text = standby.fetch("/v1/ForgetTask", {"task": events[-1].observe.task})
    assert (status, json.loads(text)["forgotten"]) == (200, True)
    # A refusal uses up its sequence number, as the engine's do.
    with pytest.raises(priorstream.InvalidArgumentError, match="cannot rewrite Kafka's files"):
        standby.client.forget_task("u1", purge=True)
    standby.client.create_model("plain", features=["x"])
    with pytest.raises(priorstream.InvalidArgumentError, match="does not fit topic"):
        standby.client.observe("a", np.ones((70_000, 1)), np.ones(70_000), model="plain")
    # No worker writes outputs just now, and the standby goes on.
    active.kill()
    assert standby.client.observe("a", [[1]], [2], model="plain").history == 0
    assert standby.client.get_task("a", model="plain").rows == 1


def test_a_worker_that_is_cut_off_says_how_stale_it_is(make_group, broker):
    group = make_group(partitions=1)
    worker = group.add()
    group.send([observe("a", [], [1])])
    group.settle(1)
    once = observe("a", [], [2])
    once.producer, once.sequence = "app", 1
    with broker.paused():
        time.sleep(1.5)
        (reply,) = worker.call([Request(get_task={"task": "a"})])
        assert reply.get_task.rows == 1
        assert reply.stale_seconds >= 1.5
    first, again = worker.call([once, once])
    assert (first.observe.history, again.duplicate) == (1, True)
    eventually(lambda: worker.stats().partitions[0].stale_seconds < 1, "a fresh state")


def test_a_worker_that_starts_shows_no_state_that_lacks_an_earlier_change(make_group):
    group = make_group(partitions=1)
    group.send([observe("a", [], [1])] * 30_000)
    worker = group.add()
    while (reply := worker.call([Request(get_task={"task": "a"})])[0]).code != 0:
        assert "catching up" in reply.message or "waiting for Kafka" in reply.message
    assert reply.get_task.rows == 30_000


def test_bad_events_go_to_the_dead_letters(make_group, broker):
    group = make_group("--features", "x", partitions=1)
    broker.create_topic(f"{group.name}.predictions", 2, max_message_bytes="5000")
    good = observe("a", [1], [2]).SerializeToString()
    wide = {"task": "w", "rows": {"named": [{"numbers": {f"n{j}": 1 for j in range(30)}}]}}
    wide["rows"] |= {"labels": [1], "features": [1]}
    cases = [
        ("not a priorstream.v1.Request", {"value": b"\xff\xff\xff"}),
        ("the value is empty", {"value": None}),
        ("with a change", {"value": Request(get_task={"task": "a"}).SerializeToString()}),
        ("rows.labels[0] = nan", {"value": observe("a", [1], [np.nan]).SerializeToString()}),
        ('model = "other"', {"value": observe("a", [1], [2], model="other").SerializeToString()}),
        ("must be the task's id", {"value": good, "key": "b"}),
        ('the features "y"', {"value": good, "headers": {"priorstream-features": "y"}}),
        ("send fewer rows", {"value": observe("a", [1] * 200, [2] * 200).SerializeToString()}),
    ]
    producer = broker.producer()
    for _, message in cases:
        producer.produce(group.topic, **message)
    producer.produce(group.topic, good)
    producer.produce(
        group.topic, Request(observe=wide | {"want_posterior": True}).SerializeToString()
    )
    producer.flush()
    worker = group.add()
    group.settle(2)
    for (reason, message), letter in zip(cases, group.read("dead-letters"), strict=True):
        assert reason in headers(letter)["priorstream-reason"]
        assert letter.value() == message["value"]
    learned, long = sorted(group.read("predictions"), key=origin)
    assert (learned.key(), worker.client.get_task("a").rows) == (b"a", 1)
    assert "was applied, but its reply" in Reply.FromString(long.value()).message
    assert "started with the options" in group.add("--item", "item").failure()
    assert "transactional.id" in group.add("--kafka", "transactional.id=other").failure()


def test_a_standby_that_the_input_has_left_behind_restores(make_group, broker):
    group = make_group(*OFTEN, "--log-level", "debug", partitions=1)
    active = group.add()
    group.settle(0)
    standby = group.add()
    group.send([observe(task, [], [1]) for task in "ab"])
    group.settle(2)
    standby.pause()
    time.sleep(0.2)
    group.send([observe("c", [], [1]), Request(forget_task={"task": "a"})])
    eventually(lambda: "wrote the checkpoint at 4" in active.log, "a checkpoint")
    assert [m.value() for m in group.read("tasks") if m.key().endswith(b"\x01a")][-1] is None
    broker.delete_before(group.topic, -1)
    standby.resume()
    group.settle(3)
    assert "has dropped events that this worker lacks" in standby.log
    assert standby.client.get_task("c").rows == 1
    assert standby.stats().models[0].tasks == 2


def test_a_worker_of_other_kernels_restores_before_it_takes_over(make_group, run, monkeypatch):
    if "baseline" in run("--version"):
        pytest.skip("this processor has one set of kernels")
    group = make_group(*shop.FLAGS, *OFTEN, partitions=1)
    events = shop.changes(2000)
    first = group.add()
    group.settle(0)
    monkeypatch.setenv("PRIORSTREAM_KERNELS", "baseline")
    other = group.add()
    group.settle(0)
    group.send(events[:1500])
    eventually(lambda: "would restore before it took over" in other.log, "a checkpoint")
    first.stop()
    group.send(events[1500:])
    wait_for_outputs(group, 2000)
    assert other.log.count("restored from topic") == 2
    state = shop.answers(other)
    other.stop()
    last = group.add()
    group.settle(1)
    assert shop.answers(last) == state


def test_a_changelog_that_has_lost_records_is_noticed(make_group, broker, tmp_path):
    group = make_group(partitions=1)
    disk = ["--data-dir", tmp_path / "disk"]
    for rows, task in enumerate("ab", 1):
        worker = group.add(*disk)
        group.send([observe(task, [], [1])])
        group.settle(rows)
        worker.stop()
    assert "restored from" not in worker.log
    topic = f"{group.name}.tasks"
    (first,) = [m.offset() for m in broker.read(topic) if m.key().endswith(b"\x01a")]
    broker.configure(topic, cleanup_policy="delete")
    broker.delete_before(topic, first + 1)
    broker.configure(topic, cleanup_policy="compact")
    assert f'topic "{topic}" has 1 of its 2 tasks' in group.add().failure()
    broker.delete_topic(topic)
    assert "as when one has been deleted" in group.add(*disk).failure()
    broker.delete_topic(f"{group.name}.leader")
    assert "as when one has been deleted" in group.add().failure()


def test_replay_through_a_topic_scores_as_replay_does(make_group, broker, run, tmp_path):
    random = np.random.default_rng(4)
    rows = [f"u{random.integers(50)},i{random.zipf(1.5) % 30}" for _ in range(1500)]
    (tmp_path / "plays.csv").write_text("\n".join(["task,song", *rows]))
    flags = ("--item", "song", "--loss", "choice")
    group = make_group(*flags, partitions=1)
    where = ["--brokers", broker.address]
    assert "--item song" in run("replay", "plays.csv", *flags, *where, "--topic", group.topic)
    worker = group.add()
    group.settle(1500)
    engine = group.launch("serve")
    run("replay", "plays.csv", *flags, "--server", engine.address)
    assert worker.stats().models[0].progressive_loss == engine.stats().models[0].progressive_loss
    assert "has items" in group.launch("serve", *where, "--follow", group.name).failure()
