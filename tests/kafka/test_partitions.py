"""Items, shared columns and choices in a group of several partitions."""

from collections import Counter

import numpy as np
import pytest

from broker import eventually
from group import headers
from priorstream.v1.service_pb2 import Request

USERS, ITEMS = 200, 120


def shop(count, choices=False):
    """Users and items are of four kinds, and a user likes and chooses those of its own."""
    random = np.random.default_rng(5)
    users, items = random.integers(USERS, size=count), random.integers(ITEMS, size=count)
    if choices:
        items = np.where(random.random(count) < 0.8, items // 4 * 4 + users % 4, items)
    labels = 2.0 * (users % 4 == items % 4) + random.normal(size=count) / 2
    return [
        Request(observe={"task": f"u{u}", "rows": {"items": [f"i{i}"], "labels": [y][choices:]}})
        for u, i, y in zip(users, items, labels, strict=True)
    ]


def catalogue(worker):
    (reply,) = worker.call([Request(list_items={})])
    return {item.item: item.rows for item in reply.list_items.items}


@pytest.mark.parametrize("choices", [False, True])
def test_every_worker_has_each_row_once_and_recommends(make_group, choices):
    group = make_group("--item", "item", *["--loss", "choice"] * choices, partitions=4)
    events = shop(6000 if choices else 10_000, choices)
    first, second = group.add(), group.add()
    group.settle(0)
    group.send(events)
    eventually(lambda: sum(m.rows for m in first.stats().models) > 1500, "some rows")
    leads = any(p.topic.endswith(".sums") for p in first.stats().partitions)
    (first if leads else second).kill()
    group.add()

    retracted = [e for e in events if e.observe.task == "u1"][:3]
    forgotten = [e for e in events if e.observe.task == "u2"]
    changes = [Request(retract={"task": "u1", "rows": e.observe.rows}) for e in retracted]
    changes += [Request(forget_task={"task": "u2"})]
    changes += [Request(update_items={"items": [{"item": "new"}, {"item": "i0", "retired": True}]})]
    group.send(changes)
    group.settle(len(events))
    rows = Counter(e.observe.rows.items[0] for e in events)
    rows.subtract(e.observe.rows.items[0] for e in retracted + forgotten)
    eventually(lambda: all(catalogue(w) == {**rows, "new": 0} for w in group.live()), "the rows")
    assert len(group.read("predictions")) == len(events) + len(changes)
    assert group.read("dead-letters") == []
    assert sum(w.stats().models[0].retracted_rows for w in group.live()) == 3

    had = {(e.observe.task, e.observe.rows.items[0]) for e in events}
    client = group.live()[0].client
    lists = {user: client.recommend(f"u{user}", k=5).items for user in range(4, 60)}
    offered = [(user, item) for user, items in lists.items() for item in items if item != "new"]
    assert not any((f"u{user}", item) in had or item == "i0" for user, item in offered)
    # By chance it would be a quarter.
    assert np.mean([int(item[1:]) % 4 == user % 4 for user, item in offered]) > 0.7
    assert np.mean([int(item[1:]) % 4 == 1 for item in client.similar_items("i1").items]) > 0.7


def test_shared_columns_outlast_all_workers_and_need_their_reports(make_group, broker):
    group = make_group("--shared", "shop,day", "--prior-half-life", "1d")

    def event(user, shop, time=10**15):
        rows = {"shared": [f"s{shop}", "monday"], "labels": [shop], "times": [time]}
        return Request(observe={"task": f"u{user}", "rows": rows})

    group.send(event(i % 50, i % 7) for i in range(1500))
    worker = group.add()
    group.settle(1500)
    group.send([event(0, 0, time=10**18)])
    (letter,) = eventually(lambda: group.read("dead-letters"), "the refusal")
    assert b"too far ahead" in dict(letter.headers())["priorstream-reason"]
    follower = group.launch("serve", "--brokers", broker.address, "--follow", group.name)
    assert "no items or shared columns" in follower.failure()
    worker.stop()

    worker = group.add()
    group.settle(1500)
    rows = {"shared": [cell for shop in range(7) for cell in (f"s{shop}", "monday")]}
    (reply,) = worker.call([Request(predict={"rows": rows})])
    assert np.diff(reply.predict.predictions.mean) == pytest.approx([1] * 6, abs=0.01)
    worker.stop()

    assert broker.setting(f"{group.name}.sums", "retention.ms") == "-1"
    broker.delete_before(f"{group.name}.sums", -1)
    assert "has dropped changes to items or shared columns" in group.add().failure()


def test_reports_are_trimmed_and_a_worker_that_they_have_left_behind_goes_on(make_group, broker):
    group = make_group("--item", "item", "--checkpoint-every", "0.1")
    events = shop(900)
    workers = group.add(), group.add()
    group.send(events[:300])
    group.settle(300)
    (asleep,) = (w for w in workers if len(w.stats().partitions) == 1)
    asleep.pause()
    (awake,) = (worker for worker in workers if worker is not asleep)
    group.send(events[300:600])
    eventually(lambda: sum(model.rows for model in awake.stats().models) == 600, "a takeover")
    last = group.read("sums")[-1].offset()
    eventually(lambda: all(m.offset() > last for m in group.read("sums")), "the trimming")
    asleep.resume()
    group.add()
    group.send(events[600:])
    group.settle(900)
    rows = Counter(event.observe.rows.items[0] for event in events)
    eventually(lambda: all(catalogue(w) == rows for w in group.live()), "the rows")
    assert len(group.live()) == 3


def test_a_dead_letter_brings_no_name_to_the_group(make_group, broker):
    group = make_group("--item", "item", "--prior-half-life", "1d", "--features", "x")
    broker.create_topic(f"{group.name}.predictions", 1, max_message_bytes="5000")
    broker.create_topic(f"{group.name}.sums", 1, max_message_bytes="300000", retention_ms="-1")

    def event(item, count=1, time=10**15, **more):
        rows = {"items": [item] * count, "labels": [1] * count, "times": [time] * count}
        rows["features"] = [1] * count
        return Request(observe={"task": "u", "rows": rows | more})

    wide = {"numbers": {f"n{j}": 1 for j in range(512)}}
    cases = {
        "too far ahead": event("late", time=10**18),
        "send fewer rows": event("long", 200),
        "limit of 512": event("wide", named=[wide]),
        "send less in one event": Request(
            update_items={"items": [{"item": f"{j:0100}"} for j in range(4000)]}
        ),
    }
    group.send([event("first"), *cases.values(), event("last")])
    worker = group.add()
    group.settle(2)
    reasons = [headers(letter)["priorstream-reason"] for letter in group.read("dead-letters")]
    assert [sum(cause in reason for reason in reasons) for cause in cases] == [1] * len(cases)
    assert catalogue(worker) == {"first": 1, "last": 1}


@pytest.mark.parametrize("partitions", [1, 2])
def test_shared_columns_in_another_order_are_refused(make_group, broker, run, tmp_path, partitions):
    group = make_group("--shared", "country,city", partitions=partitions)
    (tmp_path / "log.csv").write_text("task,y,city,country\na,1,Lyon,France\n")
    where = ("--brokers", broker.address, "--topic", group.topic)
    for names in ("city,country", "country,city"):
        run("replay", "log.csv", "--shared", names, *where)
    worker = group.add()
    group.settle(1)
    (letter,) = group.read("dead-letters")
    assert 'the shared columns "city,country"' in headers(letter)["priorstream-reason"]
    assert worker.client.get_task("a").rows == 1
