"""Kafka may drop events and state. A worker never goes on without them in silence."""

import signal
import struct
import subprocess
import time

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from broker import PASSWORD, PATIENCE_SECONDS, USER, eventually
from population import observe

EVENT = observe("a", [], [1])


def compacted(topic):
    return f'topic "{topic}" is compacted'


def settled(make_group, events, partitions=1):
    """With any partitions, the events of task "a" are in the first."""
    group = make_group(partitions=partitions)
    group.send(events)
    worker = group.add()
    group.settle(len(events))
    return group, worker


def send_and_compact(group):
    """Returns how many of 200 events of 10 tasks, and of those that close segments, are left."""
    broker = group.broker
    eager = {"segment_ms": "100", "min_cleanable_dirty_ratio": "0.0"}
    broker.configure(group.topic, cleanup_policy="compact", **eager)
    group.send(observe(f"u{i % 10}", [], [i]) for i in range(200))
    time.sleep(0.2)
    group.send([observe("last", [], [0])])
    eventually(lambda: len(list(broker.read(group.topic))) < 20, "compaction")
    return len(list(broker.read(group.topic)))


def refused_by_both(group, run, tmp_path):
    assert compacted(group.topic) in group.add().failure()
    (tmp_path / "log.csv").write_text("task,y\na,1\n")
    where = ["--brokers", group.broker.address, "--topic", group.topic]
    assert compacted(group.topic) in run("replay", "log.csv", *where, check=False)
    assert list(group.broker.read(group.topic)) == []
    admin = group.broker.admin()
    assert [name for name in admin.list_topics().topics if group.name in name] == [group.topic]


@pytest.mark.parametrize("policy", ["compact", "compact,delete", "delete,compact"])
def test_a_compacted_input_is_refused(make_group, broker, run, tmp_path, policy):
    group = make_group()
    broker.configure(group.topic, cleanup_policy=policy)
    refused_by_both(group, run, tmp_path)


def test_an_input_that_the_brokers_default_compacts_is_refused(make_group, broker, run, tmp_path):
    group = make_group()
    broker.configure(None, log_cleanup_policy="compact")
    try:
        refused_by_both(group, run, tmp_path)
    finally:
        broker.configure(None, log_cleanup_policy=None)


def test_replay_says_if_its_topic_has_become_compacted(make_group, broker, binary):
    group = make_group(partitions=1)
    command = [binary, "replay", "-", "--brokers", broker.address, "--topic", group.topic]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as replay:
        rows = "".join(f"{'u' * 200}{i // 100},{i}\n" for i in range(30_000))
        replay.stdin.write("task,y\n" + rows)
        replay.stdin.flush()
        eventually(lambda: next(broker.read(group.topic), None) is not None, "an event")
        broker.configure(group.topic, cleanup_policy="compact")
        _, errors = replay.communicate(timeout=PATIENCE_SECONDS)
    assert replay.returncode == 1
    assert compacted(group.topic) in errors
    assert "this run has written" in errors


def test_an_idle_worker_notices_each_change_of_policy(make_group, broker):
    changes = {
        "-events": ("compact,delete", "is compacted"),
        ".tasks": ("compact,delete", "would lose the group's state"),
        ".leader": ("delete", "would lose the group's state"),
        ".priors": ("delete", "would lose the group's state"),
        ".sums": ("compact", "would lose the group's state"),
    }
    groups = {
        suffix: make_group(partitions=1 + (suffix in (".sums", ".leader"))) for suffix in changes
    }
    for group in groups.values():
        group.add()
    for suffix, group in groups.items():
        group.settle(0)
        broker.configure(group.name + suffix, cleanup_policy=changes[suffix][0])
    for suffix, group in groups.items():
        assert f'topic "{group.name}{suffix}" {changes[suffix][1]}' in group.workers[0].failure()


def test_nothing_is_committed_past_events_that_compaction_took(make_group):
    group = make_group("--kafka", "session.timeout.ms=60000", partitions=1)
    group.send([EVENT])
    worker = group.add()
    group.settle(1)
    worker.process.send_signal(signal.SIGSTOP)
    # The broker ends the fetch that was under way.
    time.sleep(0.2)
    left = send_and_compact(group)
    worker.process.send_signal(signal.SIGCONT)
    assert compacted(group.topic) in worker.failure()
    assert len(group.read("predictions")) == 1

    group.broker.configure(group.topic, cleanup_policy="delete")
    worker = group.add()
    group.settle(left)
    assert f'offsets 1 to 190 of partition 0 of topic "{group.topic}" hold no event' in worker.log


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_hole_brings_the_look_at_the_policy_forward(make_group, broker, partitions):
    group, worker = settled(make_group, [EVENT], partitions)
    producer = broker.producer(transactional_id=group.name)
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(group.topic, EVENT.SerializeToString(), "a")
    producer.flush()
    # It waits behind the open transaction, which then leaves a hole before it.
    group.send([EVENT])
    broker.configure(group.topic, cleanup_policy="compact")
    producer.abort_transaction()
    assert compacted(group.topic) in worker.failure()
    assert len(group.read("predictions")) == 1


def test_a_new_group_warns_of_a_topic_that_was_once_compacted(make_group, broker):
    group = make_group(partitions=1)
    left = send_and_compact(group)
    broker.configure(group.topic, cleanup_policy="delete")
    worker = group.add()
    group.settle(left)
    assert "offsets 0 to 189 of partition 0" in worker.log
    assert "has been compacted and events are lost" in worker.log


def test_transactions_bring_few_warnings(make_group, broker):
    group, worker = settled(make_group, [EVENT])
    assert "hold no event" not in worker.log
    producer = broker.producer(transactional_id=group.name)
    producer.init_transactions()
    for _ in range(12):
        producer.begin_transaction()
        producer.produce(group.topic, EVENT.SerializeToString(), "a")
        producer.commit_transaction()
    group.settle(13)
    assert worker.log.count("hold no event") == 2


@pytest.mark.parametrize(("learned", "partitions"), [(0, 1), (1, 1), (0, 2), (1, 2)])
def test_events_that_were_deleted_unread_stop_the_worker_until_it_is_told(
    make_group, broker, learned, partitions
):
    group, worker = settled(make_group, [EVENT] * learned, partitions)
    worker.stop()
    group.send([EVENT] * 3)
    broker.delete_before(group.topic, learned + 2)
    assert f"no longer has offset {learned}" in group.add().failure()
    worker = group.add("--kafka", "auto.offset.reset=earliest")
    group.settle(learned + 1)
    assert worker.client.get_task("a").rows == learned + 1
    where = f'offsets {learned} to {learned + 1} of partition 0 of topic "{group.topic}"'
    assert f"{where} were deleted unread" in worker.log


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_new_group_starts_where_the_topic_begins(make_group, broker, partitions):
    group = make_group(partitions=partitions)
    group.send([EVENT] * 3)
    broker.delete_before(group.topic, 2)
    worker = group.add()
    group.settle(1)
    assert "were deleted before the group began" in worker.log
    assert "hold no event" not in worker.log


def test_a_changelog_that_has_lost_tasks_is_noticed(make_group, broker, tmp_path):
    group = make_group()
    disk = ["--data-dir", tmp_path / "disk"]
    worker = group.add(*disk)
    for rows, task in enumerate("ab", 1):
        group.send([observe(task, [], [1])])
        group.settle(rows)
    worker.stop()
    topic = f"{group.name}.tasks"
    (second,) = [message.offset() for message in broker.read(topic) if message.key() == b"rb"]
    broker.configure(topic, cleanup_policy="delete")
    broker.delete_before(topic, second)
    broker.configure(topic, cleanup_policy="compact")
    assert f'topic "{topic}" has 1 of its 2 tasks' in group.add().failure()
    # A copy that has them all is still good.
    assert group.add(*disk).client.get_task("a").rows == 1


def test_a_damaged_batch_is_neither_learned_nor_skipped(make_group, broker):
    group = make_group(partitions=1)
    for label in (1, 1234.5, 1):
        group.send([observe("a", [], [label])])
    (path,) = (broker.folder / "logs" / f"{group.topic}-0").glob("*.log")
    with path.open("r+b") as file:
        file.seek(file.read().index(struct.pack("<d", 1234.5)))
        file.write(struct.pack("<d", -1e9))
    failure = group.add().failure()
    assert f'topic "{group.topic}" at offset 1' in failure
    assert "CRC" in failure


def test_a_worker_that_may_not_see_the_policy_stops(make_group, broker):
    group = make_group(partitions=1)
    group.send([EVENT])
    properties = [
        "security.protocol=SASL_SSL",
        "sasl.mechanism=PLAIN",
        f"sasl.username={USER}",
        f"sasl.password={PASSWORD}",
        f"ssl.ca.location={broker.certificate}",
    ]
    group.flags += [f"--kafka={text}" for text in properties]
    running = group.add(brokers=broker.secure_address)
    group.settle(1)
    whose = ResourceType.TOPIC, group.topic, ResourcePatternType.LITERAL, f"User:{USER}", "*"
    admin = broker.admin()
    only_reading = AclBinding(*whose, AclOperation.READ, AclPermissionType.ALLOW)
    admin.create_acls([only_reading])[only_reading].result()
    expected = f'topic "{group.topic}": the right DescribeConfigs is missing'
    assert expected in running.failure()
    assert expected in group.add(brokers=broker.secure_address).failure()
