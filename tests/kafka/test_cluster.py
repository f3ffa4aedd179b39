"""Three brokers, of which one dies. `./dev test kafka_long` runs this."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from broker import Broker, eventually, free_ports
from conftest import HASTY
from group import Group
from population import Population, check_outputs

pytestmark = pytest.mark.skipif(
    "PRIORSTREAM_KAFKA_LONG" not in os.environ, reason="three brokers take long to start"
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    controllers = free_ports(3)
    brokers = {n: Broker(tmp_path_factory.mktemp("broker"), n, controllers) for n in (1, 2, 3)}
    addresses = ",".join(broker.address for broker in brokers.values())
    with contextlib.ExitStack() as stack:
        for broker in brokers.values():
            broker.address = addresses
            stack.callback(broker.kill)
        # None listens before it has a quorum.
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(Broker.start, brokers.values()))
        yield brokers


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_commit_outlives_the_broker_that_took_it(binary, cluster, tmp_path, partitions):
    population = Population(3000, rows=3, features=1)
    events = population.events(3)
    flags = (*HASTY, *population.flags, *(("--checkpoint-every", "0.5") * (partitions == 1)))
    admin = cluster[1].admin()
    eventually(lambda: len(admin.list_topics().brokers) == 3, "three brokers")
    with Group(binary, cluster[1], tmp_path, partitions, *flags, min_insync_replicas="2") as group:
        group.add(), group.add()
        group.send(events[:3000])
        group.settle(3000)
        topics = {n: t for n, t in admin.list_topics().topics.items() if n.startswith(group.name)}
        for name, topic in topics.items():
            assert len(topic.partitions[0].replicas) == 3
            assert group.broker.setting(name, "min.insync.replicas") == "2"

        doomed = cluster[topics[f"{group.name}.tasks"].partitions[0].leader]
        group.send(events[3000:6000])
        doomed.kill()
        group.send(events[6000:8000])
        group.settle(8000)
        # Only the two that are left have the state now.
        for worker in group.live():
            worker.kill()
        last = group.add()
        group.send(events[8000:])
        group.settle(9000)
        check_outputs(group, events)
        assert (last.stats().models[0].rows, last.stats().models[0].tasks) == (9000, 3000)
    doomed.start()
