"""Topics that vanish, members that stall, and runs that are cut short."""

import re
import shutil
import signal
import subprocess
import time

import pytest
from confluent_kafka import Consumer
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from broker import PASSWORD, USER, eventually
from chaos import Chaos
from group import Group
from population import Population, check_outputs, observe
from priorstream.v1.service_pb2 import Request


def events(count, label=1):
    return [observe("a", [], [label])] * count


def settled(make_group, partitions):
    group = make_group(partitions=partitions)
    group.send(events(3))
    worker = group.add()
    group.settle(3)
    return group, worker


def test_a_deleted_topic_stops_the_worker_and_never_holds_up_its_exit(make_group, broker):
    cases = [(1, "-events"), (2, "-events"), (1, ".predictions"), (2, ".tasks")]
    groups = {case: make_group(partitions=case[0]) for case in cases}
    told = make_group()
    for group in [*groups.values(), told]:
        group.send(events(1))
        group.add()
    for (_, suffix), group in groups.items():
        group.settle(1)
        broker.delete_topic(group.name + suffix)
    told.settle(1)
    broker.delete_topic(told.topic)
    told.workers[0].process.terminate()
    for (_, suffix), group in groups.items():
        assert f'topic "{group.name}{suffix}" has been deleted' in group.workers[0].failure()
    assert told.workers[0].end() in (0, 1)


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize("running", [False, True])
def test_a_topic_that_is_made_anew_is_not_taken_for_the_old(
    make_group, broker, partitions, running
):
    group, worker = settled(make_group, partitions)
    if running:
        worker.pause()
        time.sleep(2)
    else:
        worker.stop()
    broker.delete_topic(group.topic)
    broker.create_topic(group.topic, partitions)
    producer = broker.producer()
    for event in events(10, label=2):
        producer.produce(group.topic, event.SerializeToString(), "a")
    producer.flush()
    if running:
        worker.resume()
    assert "made anew" in (worker if running else group.add()).failure()
    assert len(group.read("predictions")) == 3


def test_a_worker_that_has_half_joined_stops_cleanly(make_group):
    group = make_group("--kafka", "debug=cgrp", "--log-level", "debug")
    first = group.add()
    group.settle(0)
    second = group.add()
    group.settle(0)
    # The group waits for the second, and then for the first to share out the partitions.
    second.pause()
    joins = first.log.count("-> wait-join")
    joining = group.add()
    eventually(lambda: first.log.count("-> wait-join") > joins, "a rebalance")
    time.sleep(0.2)
    first.pause()
    eventually(lambda: "-> wait-sync" in joining.log, "half of the join")
    joining.stop()


def test_created_topics_are_as_safe_as_the_input(make_group, broker):
    group = make_group()
    broker.create_topic(f"{group.name}.dead-letters", 1)
    broker.configure(group.topic, min_insync_replicas="2", unclean_leader_election_enable="true")
    worker = group.add()
    eventually(lambda: f'created topic "{group.name}.predictions"' in worker.log, "the topics")
    for suffix in ("tasks", "leader", "sums", "priors", "predictions"):
        topic = f"{group.name}.{suffix}"
        eventually(lambda t=topic: t in broker.admin().list_topics().topics, topic)
        assert broker.setting(topic, "min.insync.replicas") == "2"
        assert broker.setting(topic, "unclean.leader.election.enable") == "true"


def test_as_many_workers_as_partitions_get_one_each(make_group):
    group = make_group(partitions=3)
    workers = [group.add() for _ in range(3)]
    group.settle(0)
    held = [
        sorted((p.topic == group.topic, p.partition) for p in w.stats().partitions) for w in workers
    ]
    assert sorted(held) == [[(False, 0), (True, 0)], [(True, 1)], [(True, 2)]]


def test_a_worker_does_not_run_beside_one_of_the_first_release(make_group, broker):
    group = make_group()
    first = group.add()
    group.settle(0)
    # It subscribes as that release did.
    settings = {"group.id": group.name, "partition.assignment.strategy": "cooperative-sticky"}
    old = Consumer(broker.client_settings | settings | {"enable.auto.commit": False})
    old.subscribe([group.topic, f"{group.name}.sums"])
    eventually(lambda: (old.poll(0.05), not first.running)[1], "the refusal")
    assert "a worker of release 0.1.0 is in the group" in first.failure()
    old.close()


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_static_member_that_was_replaced_counts_nothing_twice(make_group, partitions):
    population = Population(60, rows=3, features=1)
    group = make_group(*population.flags, partitions=partitions)
    sent = population.events(3)
    static = group.add("--kafka", "group.instance.id=static")
    group.send(sent[:60])
    group.settle(60)
    static.pause()
    other = group.add()
    group.send(sent[60:120])
    eventually(lambda: len(group.read("predictions")) == 120, "a takeover")
    other.stop()
    # It gets the same partitions again, and is never told that it had lost them.
    static.resume()
    group.send(sent[120:])
    eventually(lambda: len(group.read("predictions")) >= 180, "the rest")
    group.settle(180)
    check_outputs(group, sent)
    assert static.stats().models[0].rows == 180


def test_a_worker_that_is_stuck_in_a_commit_stops_answering(make_group, broker, tmp_path):
    population = Population(4000, rows=2, features=1)
    group = make_group(*population.flags)
    chaos = Chaos(group, population.events(2), tmp_path, workers=1)
    chaos.send_up_to(1)
    chaos.catch_up()
    (worker,) = group.workers
    asked = {"task": chaos.events[0].observe.task}
    assert worker.fetch("/v1/GetTask", asked)[0] == 200

    def is_held_up():
        """False if the commit was as good as done, so that the worker saw its session end."""
        chaos.freeze_in_a_transaction(worker)
        with broker.paused():
            worker.resume()
            eventually(lambda: worker.fetch("/v1/GetTask", asked)[0] == 421, "the session to end")
            why = worker.stats().write_failure
        chaos.catch_up()
        assert worker.fetch("/v1/GetTask", asked)[0] == 200
        return "held up" in why

    assert any(is_held_up() for _ in range(4))


def test_scram(make_group, broker, binary, tmp_path):
    group = make_group()
    group.send(events(1))
    secret = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    admin = broker.admin()
    change = UserScramCredentialUpsertion(USER, secret, PASSWORD.encode())
    admin.alter_user_scram_credentials([change])[USER].result()
    properties = [
        "security.protocol=SASL_SSL",
        "sasl.mechanism=SCRAM-SHA-512",
        f"sasl.username={USER}",
        f"sasl.password={PASSWORD}",
        f"ssl.ca.location={broker.certificate}",
    ]
    group.flags += [f"--kafka={text}" for text in properties]
    # `./dev test kafka` has put the library that the packages bring beside the command.
    worker = group.add(brokers=broker.secure_address)
    group.settle(1)
    assert worker.client.get_task("a").rows == 1
    wrong = group.add("--kafka", "sasl.password=wrong", brokers=broker.secure_address).failure()
    assert "refuses the credentials" in wrong
    assert "2.6.1" not in wrong

    alone = shutil.copy(binary, tmp_path)
    with Group(alone, broker, tmp_path, 1, *group.flags) as other:
        worker = other.add(brokers=broker.secure_address)
        found = eventually(lambda: re.search(r"using librdkafka ([\d.]+)", worker.log), "a line")
        if tuple(map(int, found[1].split("."))) < (2, 6, 1):
            assert f"librdkafka {found[1]}, and SCRAM with Kafka 4 needs 2.6.1" in worker.failure()


def test_replay_goes_on_where_it_was_cut_short(make_group, broker, binary, run, tmp_path):
    group = make_group()
    lines = ["task,y\n", *(f"{'u' * 200}{i // 100},{i}\n" for i in range(60_000))]
    where = ["--brokers", broker.address, "--topic", group.topic, "--producer", "log"]
    with subprocess.Popen([binary, "replay", "-", *where], text=True, stdin=subprocess.PIPE) as cut:
        # Some transactions commit, and the last rows are in none yet.
        for part in (lines[:30_000], lines[30_000:50_000]):
            cut.stdin.write("".join(part))
            cut.stdin.flush()
            time.sleep(1.1)
        eventually(lambda: next(broker.read(group.topic), None) is not None, "a commit")
        cut.send_signal(signal.SIGKILL)
    (tmp_path / "log.csv").write_text("".join(lines))
    assert "Earlier runs had written" in run("replay", "log.csv", *where)
    assert "Wrote 0 rows" in run("replay", "log.csv", *where)
    requests = (Request.FromString(message.value()) for message in broker.read(group.topic))
    assert sorted(y for r in requests for y in r.observe.rows.labels) == list(range(60_000))

    (tmp_path / "other.csv").write_text("task,y\na,1\n")
    assert "does not begin with" in run("replay", "other.csv", *where, check=False)
    broker.delete_topic(group.topic)
    broker.create_topic(group.topic, 2)
    assert "made anew" in run("replay", "log.csv", *where, check=False)
