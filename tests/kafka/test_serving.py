"""What workers and followers answer, and what they refuse."""

import json
import os
import signal
import socket

import numpy as np
import pytest
from confluent_kafka.admin import NewPartitions

import priorstream
from broker import PASSWORD, PATIENCE_SECONDS, USER, eventually
from population import Population, observe

ROW = np.full((1, 6), 30.0)


def predict(process, task):
    request = {"task": task, "rows": {"features": ROW[0].tolist()}}
    status, text = process.fetch("/v1/Predict", request)
    return status, json.loads(text)


def test_a_worker_answers_for_its_own_tasks_and_names_the_owner_of_others(make_group, run):
    population = Population(300)
    group = make_group(*population.flags, partitions=3)
    first, second = group.add(), group.add()
    group.send(population.events())
    group.settle(population.y.size)
    partitions = {m.key().decode(): m.partition() for m in group.broker.read(group.topic)}
    theirs = {p.partition for p in second.stats().partitions if p.topic == group.topic}
    own = next(task for task, number in partitions.items() if number not in theirs)
    other = next(task for task, number in partitions.items() if number in theirs)

    status, reply = predict(first, own)
    assert (status, reply.get("history")) == (200, "12"), reply
    status, error = predict(first, other)
    assert (status, error["owner"]["address"]) == (421, second.address)
    assert f"partition {partitions[other]} of" in error["message"]
    # Only its owner can know that a task is new.
    new = [f"new{i}" for i in range(20)]
    assert all({predict(w, task)[0] for w in (first, second)} == {200, 421} for task in new)
    assert predict(first, "")[1]["history"] == predict(second, "")[1]["history"] == "0"

    expected = predict(second, other)[1]["predictions"]["mean"]
    assert first.client.predict(other, ROW).mean.tolist() == expected
    assert first.client.rank(other, ROW).scores == pytest.approx(expected)
    drawn = first.client.rank(other, ROW, policy="thompson", fresh=True)
    assert drawn.seed != 0
    assert first.client.rank(other, ROW, policy="thompson", seed=drawn.seed).scores == drawn.scores
    with pytest.raises(priorstream.FailedPreconditionError, match=group.topic):
        first.client.observe(own, ROW, [1])
    shown = json.loads(run("inspect", "--server", first.address, "--json"))
    assert shown["tasks"] == first.stats().models[0].tasks

    # The client waits until the partition has come over from a worker that is gone.
    second.kill()
    assert first.client.predict(other, ROW).mean.tolist() == expected


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_server_follows_the_prior(make_group, partitions):
    population = Population(500)
    group = make_group(*population.flags, partitions=partitions)
    where = ["--brokers", group.broker.address, "--follow", group.name]
    assert "--data-dir is for" in group.launch("serve", *where, "--data-dir", "x").failure()
    follower = group.launch("serve", *where)
    assert follower.fetch("/readyz")[0] == 503
    worker = group.add()
    group.send(population.events())
    group.settle(population.y.size)

    def agree():
        ours, theirs = follower.client.predict("u1", ROW), worker.client.predict(None, ROW)
        return (ours.history, ours.prior_version, ours.mean) == (
            0,
            theirs.prior_version,
            theirs.mean,
        )

    eventually(agree, "the last version")
    assert follower.fetch("/readyz")[0] == 200
    cold = follower.client.predict("u1", ROW)
    assert cold.mean == pytest.approx(100 + 7 * population.mean[0], abs=1)
    with pytest.raises(priorstream.FailedPreconditionError, match="holds no tasks"):
        follower.client.get_task("u1")
    for client in (follower.client, worker.client):
        for verb in (client.recommend, client.list_items, client.similar_items):
            with pytest.raises(priorstream.FailedPreconditionError, match="has no items"):
                verb("u1")
    with pytest.raises(priorstream.FailedPreconditionError, match="only reads"):
        follower.client.update_items("u1")
    follower.stop()


def test_rows_total_stays_when_partitions_move(make_group):
    def total(worker):
        lines = worker.fetch("/metrics")[1].splitlines()
        return next(int(x.split()[-1]) for x in lines if x.startswith("priorstream_rows_total"))

    population = Population(30)
    group = make_group(*population.flags, partitions=4)
    first = group.add()
    group.send(population.events())
    group.settle(population.y.size)
    first.process.send_signal(signal.SIGHUP)
    second = group.add()
    eventually(lambda: any(m.rows for m in second.stats().models), "a partition to move")
    assert first.stats().models[0].rows < population.y.size
    assert (total(first), total(second)) == (population.y.size, 0)


def test_a_follower_is_ready_once_it_has_a_prior(make_group, monkeypatch):
    group = make_group()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{group.name}-{os.getpid()}")
        with monkeypatch.context() as patch:
            patch.setenv("NOTIFY_SOCKET", "@" + systemd.getsockname()[1:].decode())
            follower = group.launch(
                "serve", "--brokers", group.broker.address, "--follow", group.name
            )
        follower.process.send_signal(signal.SIGHUP)
        eventually(lambda: "ignored SIGHUP" in follower.log, "the signal")
        with pytest.raises(BlockingIOError):
            systemd.recv(100, socket.MSG_DONTWAIT)
        group.add()
        systemd.settimeout(PATIENCE_SECONDS)
        assert systemd.recv(100) == b"READY=1"
        assert follower.fetch("/readyz")[0] == 200


def test_lag_is_in_the_metrics(make_group):
    # With the leader stalled, the other worker soon has to wait for a version.
    group = make_group("--kafka", "session.timeout.ms=60000")
    group.add(), group.add()
    group.settle(0)
    member, leader = sorted(group.live(), key=lambda w: len(w.stats().partitions))
    leader.process.send_signal(signal.SIGSTOP)
    group.send(observe("d", [], [label]) for label in range(1000))
    series = f'priorstream_kafka_lag{{partition="1",topic="{group.topic}"}}'
    eventually(lambda: f"{series} 968\n" in member.fetch("/metrics")[1], "the lag")
    leader.process.send_signal(signal.SIGCONT)
    group.settle(1000)
    assert f"{series} 0\n" in member.fetch("/metrics")[1]


def test_a_broker_that_is_away_at_the_start_is_waited_for(make_group, broker):
    group = make_group()
    group.send([observe("a", [], [1])])
    broker.kill()
    try:
        waiting, stopped = group.add(), group.add()
        eventually(lambda: "waiting for Kafka" in waiting.log or "refused" in waiting.log, "a line")
        assert waiting.fetch("/readyz")[0] == 503
        stopped.stop()
    finally:
        broker.start()
    group.settle(1)
    assert waiting.fetch("/readyz")[0] == 200


def test_tls_and_sasl_pass_through(make_group, broker, tmp_path):
    group = make_group()
    group.send([observe("a", [], [1])])
    lines = [
        "\ufeff# The cluster",
        "security.protocol = SASL_SSL",
        "",
        "sasl.mechanism=PLAIN",
        f"sasl.username={USER}",
        f"sasl.password={PASSWORD}",
        f"ssl.ca.location={broker.certificate}",
    ]
    (tmp_path / "kafka.properties").write_text("\r\n".join(lines))
    flags = ["--kafka-config", tmp_path / "kafka.properties"]
    wrong = group.add(*flags, "--kafka", "sasl.password=mistaken", brokers=broker.secure_address)
    assert "refuses the credentials" in wrong.failure()
    assert "mistaken" not in wrong.log
    worker = group.add(*flags, brokers=broker.secure_address)
    group.settle(1)
    assert worker.client.get_task("a").rows == 1


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--loss zero-one", "zero-one loss"),
        ("--expire-after 1d", "expire_after"),
        ("--beta 1", "beta"),
        ("--estimator draw", "estimator"),
        ("--variational", "variational"),
        ("--inference monte-carlo", "inference"),
        ("--features a,a", '"a" twice'),
        ("--kafka enable.auto.commit=true", "enable.auto.commit"),
        ("--kafka no.such=1", "no.such"),
        ("--kafka secret", "NAME=VALUE"),
        ("--output-topic events", "two uses"),
        ("--output-topic a/b", "--output-topic"),
        ("--advertise nowhere", "nowhere"),
        ("--threads 2", "--threads is for a group on a topic of one partition"),
        ("--memory-budget 1GiB", "needs --data-dir"),
        ("--checkpoint-every 0", "--checkpoint-every"),
        ("", 'topic "missing" does not exist'),
    ],
)
def test_refused_at_the_start_by_name(run, broker, flags, named):
    if "events" not in broker.admin().list_topics().topics:
        broker.create_topic("events", 2)
    topic = "events" if flags else "missing"
    where = ["--brokers", broker.address, "--topic", topic, "--group", "refused"]
    assert named in run("worker", *where, *flags.split(), check=False)


def test_a_worker_that_does_not_fit_its_group_stops(make_group, broker):
    group = make_group()
    first = group.add("--features", "a,b")
    group.settle(0)
    assert 'features: "a" features: "b"' in group.add("--features", "b,a").failure()
    assert "--model" in group.add("--features", "a,b", "--model", "other").failure()
    assert "gave up" not in first.log
    fitting = group.add("--features", "a,b")
    eventually(lambda: "gave up" in first.log, "a rebalance")
    first.stop()
    fitting.stop()
    admin = broker.admin()
    admin.create_partitions([NewPartitions(group.topic, 3)])[group.topic].result()
    eventually(lambda: len(admin.list_topics().topics[group.topic].partitions) == 3, "partitions")
    assert "has 2 partitions and needs 3" in group.add("--features", "a,b").failure()

    group = make_group()
    for name in ("auto.offset.reset", "topic.auto.offset.reset"):
        assert "would skip events" in group.add("--kafka", f"{name}=latest").failure()

    group = make_group()
    broker.create_topic(f"{group.name}.tasks", 2)
    assert "set its cleanup.policy to compact" in group.add().failure()


def test_a_deleted_changelog_is_noticed(make_group, broker):
    group = make_group()
    group.send([observe("a", [], [1])])
    worker = group.add()
    group.settle(1)
    worker.stop()
    broker.delete_topic(f"{group.name}.tasks")
    assert "as when one has been deleted" in group.add().failure()
    assert len(group.read("predictions")) == 1
