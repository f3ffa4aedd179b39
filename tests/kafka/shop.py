"""A recommender's requests with every kind of change, and what one engine makes of them."""

import numpy as np

from group import headers, origin
from priorstream.v1.service_pb2 import Reply, Request

FLAGS = (
    *("--features", "x", "--item", "item", "--shared", "site", "--factors", "4"),
    *("--task-half-life", "200", "--expire-after", "900s"),
)
OPTIONS = {
    "features": ["x"],
    "items": {},
    "shared": {"columns": ["site"]},
    "factors": {"count": 4},
    "task_half_life": {"rows": 200},
    "expire_after_microseconds": 900_000_000,
}
USERS, ITEMS = 400, 60


def changes(count, seed=5):
    random = np.random.default_rng(seed)
    tastes, kinds = random.normal(size=(USERS, 2)), random.normal(size=(ITEMS, 2))
    plays = {"model": "plays", "options": {"loss": {"choice": {}}, "items": {}}}
    special = {
        1: {"create_model": plays},
        3: {"refit": {}},
        4: {"update_model": {"options": {"prior_half_life": {"rows": 5000}}}},
        5: {"delete_model": {"model": "plays"}},
        6: {"create_model": plays},
        7: {"update_model": {"clear": ["expire_after_microseconds"]}},
        8: {"update_model": {"options": {"expire_after_microseconds": 600_000_000}}},
    }
    made, sequence = [], 0
    for i in range(count):
        user, item = int(random.integers(USERS)), int(random.integers(ITEMS))
        x, draw = random.normal(), random.random()
        rows = {
            "features": [x],
            "items": [f"i{item}"],
            "shared": [f"s{i % 7}"],
            "times": [i * 10**6],
        }
        rows["labels"] = [3 + x + tastes[user] @ kinds[item] + random.normal() / 2]
        request = Request(id=i, observe={"task": f"u{user}", "rows": rows})
        if i % (count // 10) == 0 and i // (count // 10) in special:
            request = Request(id=i, **special[i // (count // 10)])
        elif draw < 0.1:
            played = {"model": "plays", "task": f"u{user}", "rows": {"items": rows["items"]}}
            request = Request(id=i, observe=played)
        elif draw < 0.11:
            request = Request(id=i, forget_task={"task": f"u{user}"})
        elif draw < 0.12:
            update = {"item": f"i{item}", "features": {"numbers": {"price": item}}}
            request = Request(id=i, update_items={"items": [update]})
        elif draw < 0.13:
            request.observe.rows.labels[0] = np.nan
        elif draw < 0.15 and made and made[-1].observe.rows.labels:
            last = made[-1].observe
            request = Request(id=i, retract={"task": last.task, "rows": last.rows})
        elif draw < 0.3:
            # Some are sent twice.
            sequence += draw > 0.17 or sequence == 0
            request.producer, request.sequence = "app", sequence
        made.append(request)
    return made


def reads():
    asked = [Request(list_models={}), Request(get_prior={}), Request(list_items={})]
    asked.append(Request(similar_items={"item": "i1"}))
    for user in range(USERS):
        asked.append(Request(get_task={"task": f"u{user}"}))
        asked += [Request(recommend={"model": m, "task": f"u{user}"}) for m in ("", "plays")]
    return asked


def answers(process):
    """All that can be read of the state, as bytes."""
    replies = process.call(reads())
    for reply in replies:
        reply.ClearField("stale_seconds")
    models = process.stats().models
    for model in models:
        model.ClearField("tasks_in_memory")
    return [message.SerializeToString(deterministic=True) for message in (*replies, *models)]


def single_engine(group):
    engine = group.launch("serve")
    assert engine.call([Request(create_model={"options": OPTIONS})])[0].code == 0
    return engine


def check_outputs(group, expected):
    """Each event has one output or dead letter, which is the single engine's reply."""
    found = [(origin(m)[1], Reply.FromString(m.value())) for m in group.read("predictions")]
    found += [(origin(m)[1], headers(m)["priorstream-reason"]) for m in group.read("dead-letters")]
    found.sort(key=lambda pair: pair[0])
    assert [offset for offset, _ in found] == list(range(len(expected)))
    for (offset, ours), theirs in zip(found, expected, strict=True):
        assert ours == (theirs.message if theirs.code else theirs), offset
