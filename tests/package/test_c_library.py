"""The installed C library, from a C program."""

import random
import re

import pytest

import priorstream
from priorstream._frames import frame, take_messages
from priorstream.v1 import service_pb2 as pb
from running import BINARY, BUILD, ROOT, compile_c, run

CREATE = pb.Request(create_model=pb.CreateModelRequest()).SerializeToString()
STATS = pb.Request(stats=pb.StatsRequest()).SerializeToString()


def observe(number):
    rows = pb.Rows(labels=[number % 5])
    request = pb.Request(id=number, observe=pb.ObserveRequest(task=str(number % 7), rows=rows))
    return request.SerializeToString()


def framed(requests):
    return b"".join(map(frame, requests))


def replies_in(data):
    return list(map(pb.Reply.FromString, take_messages(bytearray(data))))


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--component", "library", "--prefix", prefix)
    (library,) = prefix.rglob("libpriorstream.so")
    return library.parent


@pytest.fixture(scope="module")
def program(libraries):
    return compile_c(ROOT / "tests/package/relay.c", libraries / "pkgconfig", libraries)


@pytest.fixture
def relay(program, tmp_path):
    def call(mode, inputs, *options, threads=1):
        """The lines that it prints after the version, and the bytes that it got for each input."""
        paths = [tmp_path / str(number) for number in range(len(inputs))]
        for path, data in zip(paths, inputs, strict=True):
            path.write_bytes(data)
        names = "".join(f"{path}\n" for path in paths)
        version, *lines = run(program, mode, threads, *options, input=names).splitlines()
        assert f"priorstream {version} " in run(BINARY, "--version")
        return lines, [path.with_suffix(".reply").read_bytes() for path in paths]

    return call


def test_it_exports_what_the_header_declares_and_nothing_else(libraries):
    header = (ROOT / "include/priorstream/c.h").read_text()
    library = libraries / "libpriorstream.so"
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    declared = [f"{name}@@PRIORSTREAM_1" for name in re.findall(r"(priorstream_\w+)\(", header)]
    assert sorted(exported) == sorted([*declared, "PRIORSTREAM_1"])
    assert "soname: [libpriorstream.so.1]" in run("readelf", "--dynamic", library)


def test_one_call_and_many_give_a_server_s_answers(relay):
    # More than one batch.
    requests = [CREATE, *map(observe, range(5000))]
    codes, (data,) = relay("many", [framed(requests)], "threads=2")
    replies = replies_in(data)
    assert (codes, [reply.id for reply in replies[1:]]) == (["0"], list(range(5000)))
    assert list(map(pb.Reply.FromString, relay("one", requests[:50])[1])) == replies[:50]
    with priorstream.local(binary=BINARY) as client:
        client.create_model()
        served = client.observe_many([n % 7 for n in range(5000)], y=[n % 5 for n in range(5000)])
    assert [reply.observe.predictions.mean[0] for reply in replies[1:]] == served.mean.tolist()


def test_threads_share_an_engine_whose_data_lasts(relay, tmp_path):
    data_dir = f"data_dir={tmp_path / 'data'}"
    batches = [frame(CREATE), framed(map(observe, range(500)))]
    assert relay("many", batches, data_dir, threads=8)[0] == ["0"] * 16
    _, (stats,) = relay("one", [STATS], data_dir, "create_if_missing=false", "sync=false")
    assert pb.Reply.FromString(stats).stats.models[0].rows == 4000


def test_malformed_bytes_get_a_reply_with_an_error(relay):
    two_verbs = observe(1) + STATS
    bad = [b"", b"\xff" * 9, observe(1)[:-1], two_verbs, observe(1).replace(b"1", b"\xff")]
    bad += [random.Random(seed).randbytes(40) for seed in range(50)]
    codes, replies = relay("one", [CREATE, *bad, STATS])
    assert codes == ["0", *["3"] * len(bad), "0"]
    assert all(pb.Reply.FromString(reply).message for reply in replies[1:-1])
    assert pb.Reply.FromString(replies[-1]).stats.models[0].rows == 0


def test_in_a_batch_each_fails_alone_unless_the_lengths_are_wrong(relay):
    mixed = framed([CREATE, observe(1), observe(2) + STATS, observe(3)])
    codes, data = relay("many", [mixed, mixed[:-1], b"\xff" * 20, b"", frame(STATS)])
    first, cut, endless, empty, (stats,) = map(replies_in, data)
    assert (codes[:2], codes[3:], empty) == (["3", "3"], ["0", "0"], [])
    assert [(reply.id, reply.code) for reply in first] == [(0, 0), (1, 0), (2, 3), (3, 0)]
    assert ["request 3 is cut short" in reply.message for reply in cut] == [True]
    assert [reply.code for reply in endless] == [int(codes[2])] != [0]
    assert stats.stats.models[0].rows == 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("colour=red", 'no option "colour"'),
        ("threads=two", "whole number"),
        ("threads=0", "threads = 0"),
        ("memory_budget=-1", "whole number"),
        ("max_models=0", "max_models = 0"),
        ("sync", "true or false"),
        ("data_dir=", "is empty"),
    ],
)
def test_a_bad_option_is_named(relay, option, message):
    (refusal, code), (reply,) = relay("one", [STATS], option)
    assert refusal.startswith("3 ")
    assert message in refusal
    assert (code, pb.Reply.FromString(reply).message) == ("3", "the engine is NULL")
