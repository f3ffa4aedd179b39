"""Faults for a group, aimed at the middle of a worker's transaction."""

import signal
import time

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

from broker import eventually

# Enough events to keep a transaction open for a few milliseconds.
BURST = 600


class Chaos:
    def __init__(self, group, events, folder, workers=3):
        self.group, self.events, self.folder = group, events, folder
        self.sent = 0
        self.disks = {}
        self.admin = group.broker.admin()
        for _ in range(workers):
            self.start()

    def start(self, disk=None):
        disk = disk or self.folder / f"disk{len(self.disks)}"
        self.disks[self.group.add("--data-dir", disk)] = disk

    def send_up_to(self, count):
        self.group.send(self.events[self.sent : count])
        self.sent = max(self.sent, min(count, len(self.events)))

    def catch_up(self):
        self.group.settle(sum(len(e.observe.rows.labels) for e in self.events[: self.sent]))

    def leader(self):
        def leads(worker):
            return any(p.topic.endswith(".sums") for p in worker.stats().partitions)

        return next(filter(leads, self.group.live()))

    def freeze_in_a_transaction(self, worker):
        held = [p.partition for p in worker.stats().partitions if p.topic == self.group.topic]
        changelog = {
            TopicPartition(f"{self.group.name}.tasks", p): OffsetSpec.latest() for p in held
        }

        def is_open():
            written, decided = (
                sum(end.result().offset for end in ends.values())
                for level in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
                for ends in [self.admin.list_offsets(changelog, isolation_level=level)]
            )
            return written > decided

        while self.sent < len(self.events):
            self.send_up_to(self.sent + BURST)
            deadline = time.monotonic() + 0.5
            while time.monotonic() < deadline and not is_open():
                pass
            worker.process.send_signal(signal.SIGSTOP)
            # A commit that was already on its way would end by itself.
            time.sleep(0.1)
            if is_open():
                return worker
            worker.process.send_signal(signal.SIGCONT)
        raise AssertionError("the events ran out before a transaction was caught open")

    def kill_the_leader_and_lose_its_disk(self):
        self.freeze_in_a_transaction(self.leader()).kill()
        self.start()

    def add_a_worker(self):
        self.group.add()

    def kill_and_start_on_the_same_disk(self):
        worker = next(worker for worker in self.group.live() if worker in self.disks)
        worker.stop()
        self.start(self.disks[worker])
        self.catch_up()
        self.freeze_in_a_transaction(self.group.workers[-1]).kill()
        self.start(self.disks[worker])

    def stall_past_the_session(self):
        worker = self.freeze_in_a_transaction(self.leader())
        others = [other for other in self.group.live() if other is not worker]
        partitions = self.group.partitions + 1
        eventually(
            lambda: sum(len(o.stats().partitions) for o in others) == partitions, "a takeover"
        )
        worker.process.send_signal(signal.SIGCONT)

    def stop_the_leader(self):
        leader = self.leader()
        self.send_up_to(self.sent + 5 * BURST)
        leader.stop()

    def restart_the_broker(self):
        worker = self.freeze_in_a_transaction(self.leader())
        self.group.broker.kill()
        worker.process.send_signal(signal.SIGCONT)
        self.group.broker.start()
        self.admin = self.group.broker.admin()

    def kill_all(self):
        self.freeze_in_a_transaction(self.leader())
        for worker in self.group.live():
            worker.kill()
        for _ in range(3):
            self.group.add()
