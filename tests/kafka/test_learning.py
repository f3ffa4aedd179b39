"""A group learns what one engine would, whatever happens to its workers and its broker."""

import signal
import time

import numpy as np
import pytest

from broker import eventually
from chaos import Chaos
from population import Population, check_outputs, leader_counts
from priorstream.v1.service_pb2 import Request

TASKS = 50_000


def check_group(group, population, events, family="gaussian", kept=slice(None)):
    """Returns how far the group's prior is behind a single engine's."""
    tasks = len(population.x[kept])
    rows = population.y.size
    group.settle(rows)
    check_outputs(group, events)
    eventually(lambda: leader_counts(group)[0] >= rows, "the last reports")
    assert leader_counts(group) == (rows, tasks)
    group.settle(rows)
    models = [worker.stats().models[0] for worker in group.live()]
    assert (sum(m.rows for m in models), sum(m.tasks for m in models)) == (rows, tasks)
    single = population.single_prior(group.binary, family, kept)
    return population.nats_behind(group.live()[0].client.get_prior().prior, single)


def check_row_counts(group, population):
    client = group.live()[0].client
    counts = {client.get_task(f"u{task}").rows for task in range(len(population.x))}
    assert counts == {population.rows}


@pytest.mark.parametrize(
    ("family", "logistic"), [("gaussian", False), ("diagonal", False), ("gaussian", True)]
)
def test_three_workers_find_a_single_engines_prior(make_group, record_property, family, logistic):
    population = Population(TASKS, logistic=logistic, diagonal=family == "diagonal")
    group = make_group(*population.flags, "--prior", family, partitions=8)
    for _ in range(3):
        group.add()
    group.settle(0)
    events = population.events(2 if logistic else 1)
    group.send(events)
    behind = check_group(group, population, events, family)
    record_property("nats a task", str(behind))
    assert abs(behind) < 0.01
    assert all(worker.stats().models[0].tasks > TASKS / 5 for worker in group.live())


def test_each_event_counts_once_through_kills_rebalances_and_a_broker_restart(
    make_group, broker, tmp_path, record_property
):
    population = Population(TASKS)
    group = make_group(*population.flags, partitions=8)
    events = population.events(3)
    chaos = Chaos(group, events, tmp_path)
    faults = [
        chaos.kill_the_leader_and_lose_its_disk,
        chaos.add_a_worker,
        chaos.kill_and_start_on_the_same_disk,
        chaos.stall_past_the_session,
        chaos.stop_the_leader,
        chaos.restart_the_broker,
        chaos.kill_all,
    ]
    for index, fault in enumerate(faults):
        chaos.catch_up()
        fault()
        chaos.send_up_to(len(events) * (index + 1) // len(faults))

    behind = check_group(group, population, events)
    check_row_counts(group, population)
    written = sum(1 for _ in broker.read(f"{group.name}.predictions", "read_uncommitted"))
    record_property("nats a task", str(behind))
    record_property("outputs aborted", str(written - len(events)))
    assert written > len(events)
    assert abs(behind) < 0.01
    crashes = [w.log for w in group.workers if w.process.poll() not in (None, 0, -signal.SIGKILL)]
    assert crashes == []


def test_forgotten_tasks_leave_the_prior_and_the_compacted_changelog(make_group, broker):
    population = Population(4000)
    outliers = np.arange(4000) % 20 == 7
    population.y[outliers] += 20
    group = make_group(*population.flags, "--prior", "gaussian")
    first = group.add()
    group.settle(0)
    topic = f"{group.name}.tasks"
    broker.configure(topic, segment_ms="100", min_cleanable_dirty_ratio="0.0")

    events = population.events(2)
    group.send(events)
    group.settle(population.y.size)
    without = population.single_prior(group.binary, "gaussian", ~outliers)
    assert population.nats_behind(first.client.get_prior().prior, without) > 0.05
    assert any(m.key() == b"ru7" and m.value() for m in broker.read(topic))
    forgets = [Request(forget_task={"task": f"u{task}"}) for task in [*np.flatnonzero(outliers), 7]]
    group.send(forgets)
    eventually(lambda: leader_counts(group)[1] == 3800, "the tasks to be forgotten")
    # The next owner's claim closes the segments, and it has to restore from what is left.
    time.sleep(0.2)
    first.stop()
    second = group.add()
    eventually(
        lambda: not any(m.key() == b"ru7" and m.value() for m in broker.read(topic)), "compaction"
    )
    second.stop()
    group.add()
    assert abs(check_group(group, population, events + forgets, kept=~outliers)) < 0.02
    assert group.live()[0].client.predict("u7", np.zeros((1, 6))).history == 0


def test_categories_get_one_column_across_the_group(make_group, run, tmp_path):
    random = np.random.default_rng(2)
    # The last four first appear after warm-up.
    kinds = random.integers(0, np.where(np.arange(30_000) < 15_000, 4, 8))
    y = kinds + np.repeat(random.normal(size=3000), 10) + random.normal(size=kinds.size)
    lines = [f"u{i // 10},{y[i]},k{kinds[i]}" for i in range(kinds.size)]
    (tmp_path / "log.csv").write_text("\n".join(["task,y,kind", *lines]))
    # Shared properties, and a rebalance that takes all partitions away each time.
    shared = ["transactional.id=shared", "partition.assignment.strategy=roundrobin"]
    group = make_group(*(f"--kafka={text}" for text in shared), partitions=4)
    group.add()
    group.settle(0)
    group.add()
    group.settle(0)
    where = ["--brokers", group.broker.address, "--topic", group.topic]
    run("replay", "log.csv", "--categorical", "kind", *where)
    group.settle(kinds.size)
    assert group.read("dead-letters") == []
    for worker in group.live():
        means = worker.client.predict(None, [{"kind": f"k{k}"} for k in range(8)]).mean
        assert means == pytest.approx(range(8), abs=0.15)
