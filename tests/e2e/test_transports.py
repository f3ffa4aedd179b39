"""The same tests over every transport, plain and through TLS."""

import contextlib
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from priorstream.v1 import service_pb2 as pb
from serving import OBSERVATION, OPTIONS
from transports import (
    CREATE,
    OBSERVE,
    STATS,
    TRANSPORTS,
    VERBS,
    Frames,
    Http,
    every_verb,
    open_socket,
    request,
)

FULL, READER = "full#s3cret", "reader#s3cret"
TOKENS = {"PRIORSTREAM_TOKEN": FULL, "PRIORSTREAM_READ_TOKEN": READER}
STATE = ("--data-dir", "state", "--no-sync", "--backup-dir", "backups")
READS = {
    *("predict", "rank", "recommend", "list_items", "similar_items"),
    *("get_task", "get_prior", "list_models", "stats"),
}


@pytest.fixture(params=TRANSPORTS, ids=lambda kind: kind.__name__)
def kind(request, has_grpc):
    if request.param.flag == "grpc" and not has_grpc:
        pytest.skip("this build has no gRPC")
    return request.param


@pytest.fixture(params=["plain", "tls"])
def ca(request, authority):
    return authority.file if request.param == "tls" else None


@pytest.fixture
def begin(serve_all, kind, ca, authority):
    """Starts a server, and returns it with a connection of this kind."""

    def begin(*arguments, **options):
        server = serve_all(*arguments, *(authority.local if ca else ()), **options)
        return server, server.open(kind, ca)

    return begin


def codes(replies):
    return [reply.code for reply in replies]


def rows(way, token=""):
    return way.send([STATS], token)[0].stats.models[0].rows


def bits(reply):
    """But for sizes, which are the process's own."""
    if reply.HasField("stats"):
        reply.stats.ClearField("memory_bytes")
    if reply.HasField("backup"):
        reply.backup.ClearField("bytes")
    return reply.SerializeToString(deterministic=True)


def metric(server, ca, name, token=""):
    text = server.open(Http, ca).get("/metrics", token)[1]
    found = re.search(rf"^priorstream_{re.escape(name)} (\S+)$", text, re.M)
    return float(found[1]) if found else 0


def test_every_verb_gives_what_plain_frames_give_bit_for_bit(begin, serve_all):
    requests = every_verb()
    assert {each.WhichOneof("verb") for each in requests} == set(VERBS)
    other = serve_all("--data-dir", "other", "--no-sync", "--backup-dir", "others")
    expected = other.open(Frames).send(requests)
    assert [reply.message for reply in expected if reply.code] == []
    replies = begin(*STATE)[1].send(requests)
    assert [bits(reply) for reply in replies] == [bits(reply) for reply in expected]


def test_an_answer_is_right_and_a_refusal_changes_nothing(begin, ca, tmp_path):
    server, way = begin(*STATE, "--max-models", 1)
    wide = {"numbers": dict.fromkeys(map(str, range(65_537)), 1)}
    refused = [
        (request(observe=OBSERVATION | {"rows": {"features": [1], "labels": ["NaN"]}}), 3, "label"),
        (request(observe=OBSERVATION | {"task": "x" * 1025}), 3, "task"),
        (request(observe=OBSERVATION | {"model": "café"}), 5, "caf"),
        (pb.Request(observe={"task": "ann", "attributes": wide}), 3, "65536"),
        (request(create_model={}), 6, "default"),
        (request(create_model={"model": "second", "options": OPTIONS}), 8, "models"),
        (request(recommend={}), 9, "items"),
        (request(backup={"directory": "../monday"}), 3, "--backup-dir"),
        (request(backup={"directory": str(tmp_path / "monday")}), 3, "--backup-dir"),
    ]
    predict = request(predict={"task": "ann", "rows": {"features": [1]}})
    backup = request(backup={"directory": "monday"})
    _, _, *replies, answer, _ = way.send(
        [CREATE, OBSERVE, *(each for each, *_ in refused), predict, backup]
    )
    for reply, (_, code, named) in zip(replies, refused, strict=True):
        assert (reply.code, named in reply.message) == (code, True), reply
    assert answer.predict.predictions.mean == [pytest.approx(0.4)]
    assert list(tmp_path.rglob("monday")) == [tmp_path / "backups/monday"]
    assert 'created model "default"' in server.log
    assert rows(way) == metric(server, ca, 'rows_total{model="default"}') == 1
    for code in ("OK", "NOT_FOUND"):
        assert metric(server, ca, f'requests_total{{code="{code}",verb="Observe"}}') == 1


def test_a_numbered_change_counts_once_and_large_messages_pass(begin):
    _, way = begin()
    numbered = [request(producer="job", sequence=n, observe=OBSERVATION) for n in (1, 1, 3, 2, 1)]
    _, *replies = way.send([CREATE, *numbered])
    assert codes(replies) == [0, 0, 9, 0, 0]
    assert [reply.duplicate for reply in replies] == [False, True, False, False, True]
    assert rows(way) == 2
    # Many times a read, a record of TLS and a window of HTTP/2, in both directions.
    x = range(40_000)
    (reply,) = way.send([pb.Request(predict={"task": "ann", "rows": {"features": x}})])
    np.testing.assert_allclose(reply.predict.predictions.mean, np.multiply(x, 2 / 3), atol=1e-8)


def test_each_token_admits_to_its_own_verbs_and_is_written_nowhere(begin, ca, tmp_path):
    server, way = begin(*STATE, "--record", "out.pb", "--log-level", "debug", env=TOKENS)
    *requests, delete = every_verb()
    for wrong in ("", FULL + "x", READER[:-1]):
        assert codes(way.send([CREATE], wrong)) == [16]
    assert set(codes(way.send(requests, FULL))) == {0}
    (before,) = way.send([STATS], FULL)

    everything = [*requests, delete]
    for each, reply in zip(everything, way.send(everything, READER), strict=True):
        verb = each.WhichOneof("verb")
        if verb in READS:
            # Her task has been forgotten.
            assert reply.code == (5 if verb == "get_task" else 0), reply
        else:
            assert reply.code == 7
            assert f"read-only, and {VERBS[verb]} is" in reply.message
    assert bits(way.send([STATS], READER)[0]) == bits(before)

    numbered = request(producer="job", sequence=1, forget_task={"task": "t1"})
    assert codes(way.send([numbered], READER)) == [7]
    assert way.send([numbered], FULL)[0].forget_task.forgotten
    denied = 'requests_total{code="PERMISSION_DENIED",verb="DeleteModel"}'
    assert metric(server, ca, denied, READER) == 1
    way.close()
    assert server.stop() == 0
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or b"s3cret" not in path.read_bytes()


def test_a_connection_past_the_limit_is_told_and_an_idle_one_is_closed(begin, kind, ca):
    server, first = begin("--max-connections", 1)
    assert codes(first.send([CREATE])) == [0]
    second = server.open(kind, ca)
    (reply,) = second.send([STATS])
    assert (reply.code, "--max-connections" in reply.message) == (14, True), reply

    server, _ = begin("--idle-timeout", 0.2)
    with open_socket(server.addresses[kind.flag], ca) as silent:
        assert silent.recv(1) == b""


def test_a_stop_under_load_stores_exactly_what_it_answered(begin, kind, ca, serve_all):
    server, way = begin(*STATE)
    way.send([CREATE])

    def feed(way):
        answered = 0
        with contextlib.suppress(OSError), contextlib.closing(way):
            while (reply := way.send([OBSERVE])[0]) is not None and reply.code == 0:
                answered += 1
        return answered

    with ThreadPoolExecutor(2) as pool:
        feeds = [pool.submit(feed, server.open(kind, ca)) for _ in range(2)]
        while rows(way) < 20:
            time.sleep(0.01)
        way.close()
        assert server.stop(signal.SIGINT) == 0
    assert rows(serve_all(*STATE).open(Frames)) == sum(each.result() for each in feeds)
