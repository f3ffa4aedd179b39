"""What gRPC has beyond the tests that every transport shares."""

import contextlib
import http.client
import itertools
import queue
import re
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from priorstream.v1 import service_pb2 as pb
from transports import CREATE, OBSERVE, STATS, VERBS, Frames, Grpc, Http

SERVICE = "priorstream.v1.Priorstream"
Code = grpc.StatusCode


@pytest.fixture
def begin(serve_all):
    def begin(*arguments, **options):
        server = serve_all(*arguments, **options)
        way = server.open(Grpc)
        way.send([CREATE])
        return server, way

    return begin


@contextlib.contextmanager
def open_stream(method):
    """A function that sends a request, and the replies."""
    requests = queue.SimpleQueue()
    replies = method(iter(requests.get, None))
    yield requests.put, replies
    requests.put(None)
    replies.cancel()


def failure(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value.code(), caught.value.details()


def metric(web, name):
    found = re.search(rf"^priorstream_{re.escape(name)} (\S+)$", web.get("/metrics")[1], re.M)
    return float(found[1]) if found else 0


def test_a_stream_of_observations_is_answered_in_order_and_outlives_a_refusal(begin, serve_all):
    _, way = begin("--data-dir", "state")
    events = [
        pb.ObserveRequest(task=f"t{n % 7}", rows={"features": [n / 9], "labels": [n % 5]})
        for n in range(1000)
    ]
    events[500].model = "absent"
    replies = list(way.stub.ObserveStream(iter(events)))
    numbered = [pb.Request(id=n, observe=event) for n, event in enumerate(events, 1)]
    assert replies == serve_all().open(Frames).send([CREATE, *numbered])[1:]
    assert [reply.id for reply in replies if reply.code] == [501]


def test_a_stream_answers_a_lone_request_at_once(begin):
    _, way = begin()
    with open_stream(way.stub.ObserveStream) as (send, replies):
        for history in range(3):
            send(OBSERVE.observe)
            assert next(replies).observe.history == history


def test_a_message_that_is_no_request_is_refused_alone(begin):
    _, way = begin()
    good = OBSERVE.observe.SerializeToString()
    stream = way.channel.stream_stream(f"/{SERVICE}/ObserveStream", None, pb.Reply.FromString)
    replies = stream(iter([good, b"\x12\x01\xe9", b"\xff", good + good, good]))
    assert [(each.id, each.code) for each in replies] == [(1, 0), (2, 3), (3, 3), (4, 3), (5, 0)]
    # A number for the name, and the name in field 2. Neither may reach the default model.
    for wrong in (b"\x08\x07", b"\x12\x05other"):
        delete = way.channel.unary_unary(f"/{SERVICE}/DeleteModel")
        assert failure(delete, wrong)[0] == Code.INVALID_ARGUMENT
    assert way.send([STATS])[0].stats.models[0].rows == 2


def test_calls_that_cannot_be_served_say_why(begin):
    _, way = begin()
    code, details = failure(way.channel.unary_unary(f"/{SERVICE}/observe"), b"")
    assert (code, "observe" in details) == (Code.UNIMPLEMENTED, True)
    nothing = way.channel.stream_unary(f"/{SERVICE}/DeleteModel")
    assert failure(nothing, iter([])) == (Code.INVALID_ARGUMENT, "the call has no request")
    numbered = [("priorstream-producer", "job"), ("priorstream-sequence", "1")]
    assert "each Request" in failure(way.stub.Call, OBSERVE, metadata=numbered)[1]
    twice = [*numbered, ("priorstream-sequence", "2")]
    assert "twice" in failure(way.stub.Observe, OBSERVE.observe, metadata=twice)[1]
    squeezable = pb.ObserveRequest(task="a", rows={"features": [1] * 999, "labels": [1] * 999})
    code, details = failure(way.stub.Observe, squeezable, compression=grpc.Compression.Gzip)
    assert (code, "gzip" in details) == (Code.UNIMPLEMENTED, True)
    assert way.send([STATS])[0].stats.models[0].rows == 0


@pytest.mark.slow
def test_a_message_above_the_limit_is_refused(begin):
    _, way = begin()
    observe = way.channel.unary_unary(f"/{SERVICE}/Observe")
    for size in ((64 << 20) - 1, (64 << 20) + 1):
        assert failure(observe, bytes(size))[0] == Code.RESOURCE_EXHAUSTED
    stream = way.channel.stream_stream(f"/{SERVICE}/CallStream")
    assert failure(list, stream(iter([bytes(65 << 20)])))[0] == Code.RESOURCE_EXHAUSTED


def test_health_and_reflection_need_no_token(begin):
    server, way = begin(env={"PRIORSTREAM_TOKEN": "secret"})
    health = health_pb2_grpc.HealthStub(way.channel)
    statuses = health_pb2.HealthCheckResponse
    for service in ("", SERVICE):
        asked = health_pb2.HealthCheckRequest(service=service)
        assert health.Check(asked).status == statuses.SERVING
    other = health_pb2.HealthCheckRequest(service="other")
    assert failure(health.Check, other)[0] == Code.NOT_FOUND
    assert next(health.Watch(other)).status == statuses.SERVICE_UNKNOWN

    database = ProtoReflectionDescriptorDatabase(way.channel)
    pool = DescriptorPool(database)
    services = {name: pool.FindServiceByName(name) for name in database.get_services()}
    assert "Check" in services["grpc.health.v1.Health"].methods_by_name
    assert set(VERBS.values()) < set(services[SERVICE].methods_by_name)
    with pytest.raises(KeyError):
        pool.FindMessageTypeByName("google.protobuf.FileDescriptorSet")

    watch = health.Watch(asked)
    assert next(watch).status == statuses.SERVING
    assert server.stop() == 0
    assert failure(next, watch)[0] == Code.UNAVAILABLE


def test_a_stream_that_leaves_its_replies_unread_is_held_back_and_then_dropped(begin):
    server, way = begin("--max-peer-bytes", "256KiB", "--stall-timeout", 1)
    web = server.open(Http)
    large = pb.Request(predict={"rows": {"features": range(4000)}})
    replies = way.stub.CallStream(itertools.repeat(large))
    most = 0
    while not metric(web, 'dropped_connections_total{reason="stalled"}'):
        most = max(most, metric(web, "queued_bytes"))
        assert way.send([STATS])[0].code == 0
        time.sleep(0.05)
    # Its requests, and the replies to one batch of them.
    assert 0 < most < 2 << 20
    assert failure(list, replies)[0] == Code.CANCELLED
    while metric(web, "queued_bytes"):
        time.sleep(0.01)


def test_calls_take_turns_when_bytes_and_threads_are_short(begin):
    _, way = begin("--max-queued-bytes", "1KiB", "--max-peer-bytes", "1KiB", "--max-connections", 1)
    event = pb.ObserveRequest(task="a", rows={"features": [1] * 500, "labels": [1] * 500})
    with ThreadPoolExecutor(8) as pool:
        streams = pool.map(lambda _: list(way.stub.ObserveStream(iter([event] * 10))), range(4))
        results = pool.map(way.stub.Observe, [event] * 40)
        results = [*results, *(reply.observe for replies in streams for reply in replies)]
    assert sorted(result.history for result in results) == list(range(0, 40_000, 500))


def test_an_idle_stream_is_ended_and_its_channel_goes_on(begin):
    server, way = begin("--idle-timeout", 1)
    with open_stream(way.stub.CallStream) as (_, replies):
        code, details = failure(next, replies)
    assert (code, "1000 ms" in details) == (Code.UNAVAILABLE, True)
    while metric(web := server.open(Http), "connections") > 1:
        web.close()
        time.sleep(0.05)
    assert way.send([STATS])[0].code == 0


def test_a_stop_answers_all_that_a_stream_has_had_applied(begin):
    server, way = begin("--data-dir", "state")
    replies = way.stub.CallStream(itertools.repeat(OBSERVE))
    answered = [next(replies) for _ in range(100)]
    server.process.terminate()
    code, details = failure(answered.extend, replies)
    assert (code, "stopping" in details) == (Code.UNAVAILABLE, True)
    assert server.process.wait() == 0
    assert begin("--data-dir", "state")[1].send([STATS])[0].stats.models[0].rows == len(answered)


def test_the_address_is_guarded_as_the_others_are(begin, run):
    server, _ = begin()
    address = server.addresses["grpc"]
    for wrong, named in [(address, "in use"), ("192.0.2.1:0", "needs a token")]:
        assert named in run("serve", "--listen", "127.0.0.1:0", "--grpc", wrong, check=False).stderr
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/healthz")
        assert b"takes gRPC" in connection.getresponse().read()


def test_the_configuration_file_may_give_a_unix_socket(serve, has_grpc, tmp_path, unix_address):
    if not has_grpc:
        pytest.skip("this build has no gRPC")
    (tmp_path / "serve.toml").write_text(f'grpc = "{unix_address}"')
    assert serve("--config", "serve.toml").read_line() == f"grpc on {unix_address}"
    with contextlib.closing(Grpc(unix_address)) as way:
        assert way.send([CREATE])[0].create_model.created
