"""Requests that must not end the server, fill its memory, or be read as something else."""

import http.client
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from serving import JSON, OBSERVATION, OPTIONS, connect, receive, send

OTHER = b'{"model": "other"}'
CHUNKED = "Transfer-Encoding: chunked"
LENGTH = f"Content-Length: {len(OTHER)}"
CHUNKS = b"%x\r\n%s\r\n0\r\n" % (len(OTHER), OTHER)
MB = 1_000_000


def head(verb, *headers, version="1.1"):
    lines = [f"POST /v1/{verb} HTTP/{version}", "Host: localhost", "Content-Type: application/json"]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


def exchange(web, *pieces):
    """The status of each response to these bytes, up to the connection's end, and their text."""
    host, port = web.address.rsplit(":", 1)
    with socket.create_connection((host, int(port))) as link, link.makefile("rb") as stream:
        for piece in pieces:
            link.sendall(piece)
        link.shutdown(socket.SHUT_WR)
        text = stream.read().decode()
    return [int(status) for status in re.findall(r"^HTTP/1.1 (\d+)", text, re.M)], text


def models(web):
    return [model["name"] for model in web.call("ListModels")["models"]]


def peak(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])


def test_a_verb_runs_only_on_a_body_that_was_read_whole(web):
    web.call("CreateModel", {"model": "other", "options": OPTIONS})
    long = b"a" * 66_000
    for headers, body, status, named in [
        (["Transfer-Encoding: identity"], OTHER, 501, "identity"),
        (["Transfer-Encoding: identity", LENGTH], OTHER, 501, "identity"),
        (["Transfer-Encoding:"], OTHER, 501, "Transfer-Encoding"),
        (["Transfer-Encoding: gzip, chunked"], CHUNKS + b"\r\n", 501, "gzip"),
        (["Transfer-Encoding: chunked, gzip"], CHUNKS + b"\r\n", 501, "gzip"),
        (["Transfer-Encoding: gzip", CHUNKED], CHUNKS + b"\r\n", 501, "gzip"),
        ([CHUNKED, CHUNKED], CHUNKS + b"\r\n", 400, "Transfer-Encoding"),
        ([LENGTH, CHUNKED], CHUNKS + b"\r\n", 400, "Transfer-Encoding"),
        ([CHUNKED, "Content-Length: 0"], CHUNKS + b"\r\n", 400, "Content-Length"),
        ([LENGTH, "Content-Length: 0"], OTHER, 400, "Content-Length"),
        ([LENGTH, "Content-Encoding: gzip"], OTHER, 415, "Content-Encoding"),
        ([LENGTH, "Host: page.example"], OTHER, 400, "Host"),
        ([LENGTH, "Authorization: a", "authorization: b"], OTHER, 400, "Authorization"),
        ([LENGTH, "Priorstream-Producer: a", "Priorstream-Producer:"], OTHER, 400, "Producer"),
        ([LENGTH, "Priorstream-Sequence: 1", "Priorstream-Sequence: 2"], OTHER, 400, "Sequence"),
        ([], OTHER, 411, "Content-Length"),
        (["Content-Length: 0"], OTHER, 411, "Content-Length"),
        ([LENGTH], b"{}", 400, "in the middle"),
        ([LENGTH], b"", 400, "in the middle"),
        ([CHUNKED], CHUNKS, 400, "in the middle"),
        ([CHUNKED], OTHER + b"\r\n", 400, "chunk"),
        ([CHUNKED], CHUNKS + b"Note: " + long + b"\r\n\r\n", 431, "trailers"),
        ([CHUNKED], CHUNKS + b"a: b\r\n" * 3000 + b"\r\n", 431, "trailers"),
        ([CHUNKED], b"2;" + long + b"\r\n{}\r\n0\r\n\r\n", 431, "extensions"),
        ([CHUNKED], b"ffffffffff\r\n", 413, "limit"),
    ]:
        statuses, text = exchange(web, head("DeleteModel", *headers) + body)
        assert (statuses, named in text) == ([status], True), (headers, text)
    old = head("DeleteModel", CHUNKED, version="1.0") + CHUNKS + b"\r\n"
    assert exchange(web, old)[0] == [400]
    assert models(web) == ["default", "other"]

    harmless = ["Content-Encoding: UTF-8", "Content-Type: application/json; charset=utf-8"]
    assert exchange(web, head("Stats", LENGTH, *harmless), OTHER)[0] == [200]
    plain = head("DeleteModel", LENGTH, LENGTH, "Host: localhost", "Content-Encoding: identity")
    assert exchange(web, plain, OTHER)[0] == [200]
    assert models(web) == ["default"]


def test_a_post_without_a_length_runs_unless_a_body_follows(start):
    _, web = start()
    assert exchange(web, head("CreateModel") + OTHER)[0] == [411]
    assert models(web) == []
    assert exchange(web, head("CreateModel") + head("Stats"))[0] == [200, 200]
    assert models(web) == ["default"]
    assert exchange(web, head("DeleteModel"))[0] == [200]
    assert models(web) == []


def test_an_unread_body_is_not_the_next_request(web):
    inner = head("DeleteModel", "Content-Length: 2") + b"{}"
    length = f"Content-Length: {len(inner)}"
    assert exchange(web, head("Nothing", length) + inner)[0] == [404]
    for path in ("healthz", "readyz"):
        assert exchange(web, f"GET /{path} HTTP/1.1\r\n{length}\r\n\r\n".encode() + inner)[0] == [
            200
        ]
    assert models(web) == ["default"]


def test_a_trailer_sets_no_header(web):
    body = json.dumps(OBSERVATION).encode()
    trailers = b"Priorstream-Producer: p\r\nPriorstream-Sequence: 1\r\nConnection: close\r\n\r\n"
    request = head("Observe", CHUNKED) + b'%x;a="b"\r\n%s\r\n0\r\n' % (len(body), body) + trailers
    assert exchange(web, request, request)[0] == [200, 200]
    assert web.rows() == 2


def test_a_probe_needs_no_host_and_everything_else_does(web):
    for path, status in [("healthz", 200), ("readyz", 200), ("metrics", 403)]:
        for rest in ("HTTP/1.0", "HTTP/1.1\r\nHost: pod.cluster.example"):
            assert exchange(web, f"GET /{path} {rest}\r\n\r\n".encode())[0] == [status]


def test_nested_rows_must_have_the_models_width(start):
    _, web = start()
    for model in ("default", "flat"):
        web.call("CreateModel", {"model": model, "options": {"features": ["a", "b"]}})
    for verb, rows, named in [
        ("Observe", '"features": [[1, 2, 3], [4, 5, 6]], "labels": [1, 2, 3]', "2 rows"),
        ("Predict", '"features": [[1, 2, 3], [4, 5, 6]]', "2 rows of 2"),
        ("Observe", '"features": [[1], [2, 3, 4]], "labels": [1, 2]', "ragged"),
        ("Observe", '"features": [1, 2, 3, 4], "labels": [1], "labels": [2]', "twice"),
    ]:
        status, reply = web.post(verb, b'{"task": "a", "rows": {%s}}' % rows.encode())
        assert (status, named in reply["message"]) == (400, True), reply
    assert web.rows() == 0
    nested = {"features": [[1, 2], [3, 4], [5, 6]], "labels": [[1], [2], [3]]}
    flat = {"features": [1, 2, 3, 4, 5, 6], "labels": [1, 2, 3]}
    expected = web.call("Observe", {"model": "flat", "task": "a", "rows": flat})
    assert web.call("Observe", {"task": "a", "rows": nested}) == expected


def test_a_frame_that_names_its_model_wrongly_does_not_reach_the_default(start):
    server, web = start()
    web.call("CreateModel", {"options": OPTIONS})
    with connect(server.address) as stream:
        # DeleteModel with a number for the name, and with the name in field 2.
        for fields in (b"\x08\x07", b"\x12\x05other"):
            stream.write(bytes([len(fields) + 3, 0x92, 0x01, len(fields)]) + fields)
            stream.flush()
            assert receive(stream).code == 3
    assert models(web) == ["default"]


def test_every_name_has_a_series_of_its_own_in_plain_text(start):
    server, web = start()
    names = ["a\r", "a\x1b", "a\0", "a\\x0d", "a\\x5cx0d", "a\x9b", "a\u2028", "a\n", "café"]
    for name in names:
        web.call("CreateModel", {"model": name})
    text = web.send("GET", "/metrics")[1]
    labels = re.findall(r'^priorstream_rows_total\{model="(.*)"\} 0$', text, re.M)
    assert len(set(labels)) == len(names)
    assert "café" in labels
    assert (text + server.log).replace("\n", "").isprintable()


def test_rows_total_only_grows(start):
    def total():
        return int(
            re.search(r"^priorstream_rows_total\S+ (\d+)", web.send("GET", "/metrics")[1], re.M)[1]
        )

    server, web = start("--data-dir", "state")
    rows = {"features": [1, 2, 3], "labels": [1, 2, 3], "weights": [2, 0, 0.5]}
    numbered = {"Priorstream-Producer": "job", "Priorstream-Sequence": "1"}
    for expected in (2, 4):
        web.call("CreateModel", {"options": OPTIONS})
        for _ in range(2):
            web.call("Observe", {"task": "a", "rows": rows}, numbered)
        assert web.post("Observe", {"task": "a", "rows": {"labels": [1]}})[0] == 400
        assert (total(), web.rows()) == (expected, 2)
        web.call("DeleteModel")
    web.call("CreateModel", {"options": OPTIONS})
    web.call("Observe", OBSERVATION)
    web.call("ForgetTask", {"task": "ann"})
    assert total() == 5
    server.stop()
    _, web = start("--data-dir", "state")
    assert total() == web.rows() == 1


@pytest.mark.slow
def test_a_request_past_a_bound_is_refused_in_little_memory(start):
    server, web = start()
    before = peak(server)
    for rows, named in [
        (b'"labels": ' + b"[" * 4 * MB, "deep"),
        (b'"named": [' + b"{}," * 3 * MB, "messages"),
        (b'"named": {"numbers": {' + b"".join(b'"%d":1,' % i for i in range(500_000)), "65536"),
    ]:
        status, reply = web.post("Observe", b'{"task": "a", "rows": {' + rows)
        assert (status, named in reply["message"]) == (400, True), reply
    assert peak(server) - before < 50 * MB


def fetch_large(web, request):
    """The size of the reply to a Predict."""
    link = http.client.HTTPConnection(web.address)
    link.request("POST", "/v1/Predict", json.dumps(request), JSON)
    with link.getresponse() as response:
        text = response.read()
    link.close()
    assert response.status == 200
    assert text.count(b",") > 2 * request["rows"]["count"]
    return len(text)


@pytest.mark.slow
def test_the_largest_reply_takes_memory_near_its_own_size(start):
    server, web = start()
    web.call("CreateModel")
    before = peak(server)
    size = fetch_large(web, {"rows": {"count": 1_000_000}, "quantiles": [0.1, 0.9]})
    # Its text, and its four million numbers as the message and the learner hold them.
    assert peak(server) - before < size + 80 * MB


@pytest.mark.slow
def test_large_replies_do_not_add_up(start):
    server, web = start("--max-queued-bytes", "16MiB")
    web.call("CreateModel")
    before = peak(server)
    request = {"rows": {"count": 600_000}}

    def pipeline(_):
        with connect(server.address) as stream:
            for _ in range(2):
                send(stream, predict=request)
            return sum(receive(stream).ByteSize() for _ in range(2))

    with ThreadPoolExecutor(16) as pool:
        texts = pool.map(lambda _: fetch_large(web, request), range(4))
        frames = pool.map(pipeline, range(12))
        total = sum(texts) + sum(frames)
    assert peak(server) - before < total / 2
