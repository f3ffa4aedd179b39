"""TLS: the server's files and their reloading, and what both clients check."""

import asyncio
import contextlib
import json
import pickle
import shutil
import signal
import socket
import ssl
import subprocess
import threading

import numpy as np
import pytest
from google.protobuf.proto import parse_length_prefixed, serialize_length_prefixed

import priorstream
from certificates import Authority
from priorstream.v1 import service_pb2 as pb
from serving import receive
from transports import CREATE, OBSERVE, STATS, Frames, Grpc, Http, open_socket

# Longer than a test may take, so that a client which kept trying would be noticed.
FOREVER = 3600


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("stranger"))


def refusals(run, address, ca=None):
    """What the command says, and what the Python client says."""
    result = run("inspect", "--server", address, *(["--tls-ca", ca] if ca else []), check=False)
    assert result.returncode == 1
    with (
        priorstream.Client(address, tls_ca=ca, timeout=FOREVER) as client,
        pytest.raises(priorstream.FailedPreconditionError) as caught,
    ):
        client.get_task("ann")
    return result.stderr, str(caught.value)


def shown(address, ca):
    with open_socket(address, ca) as link:
        return link.getpeercert()["subject"][0][0][1]


def test_a_bad_pair_is_named(run, authority, tmp_path):
    _, chain, _, key = authority.local
    other = authority.issue("other")[-1]
    authority.openssl("pkey", "-in", key, "-aes128", "-passout", "pass:x", "-out", "locked.key")
    authority.openssl("genpkey", "-algorithm", "ed25519", "-out", "edwards.key")
    for pair, named in [
        (("absent.pem", key), '"absent.pem": No such file'),
        ((chain, "absent.key"), '"absent.key": No such file'),
        ((key, chain), "cannot read a PEM certificate"),
        ((chain, chain), "cannot read a PEM private key"),
        ((chain, other), "does not match"),
        ((chain, authority.folder / "edwards.key"), "does not match"),
        ((chain, authority.folder / "locked.key"), "is encrypted"),
    ]:
        flags = ["--tls-cert", pair[0], "--tls-key", pair[1], "--data-dir", "state"]
        result = run("serve", "--listen", "127.0.0.1:0", *flags, check=False)
        assert (result.returncode, named in result.stderr) == (1, True), result.stderr
    assert list(tmp_path.iterdir()) == []


def test_sighup_changes_the_certificate_on_every_address_and_drops_nothing(
    serve_all, authority, has_grpc, tmp_path
):
    def install(chain, key):
        shutil.copy(chain, tmp_path / "chain.pem")
        shutil.copy(key, tmp_path / "key.pem")

    def names():
        return {shown(address, authority.file) for address in server.addresses.values()}

    install(*authority.local[1::2])
    server = serve_all("--tls-cert", "chain.pem", "--tls-key", "key.pem")
    ways = [server.open(kind, authority.file) for kind in (Frames, Http, Grpc)[: 2 + has_grpc]]
    assert [way.send([CREATE])[0].code for way in ways] == [0] * len(ways)
    renewed = authority.issue("renewed")[1::2]
    bad = [(renewed[0], authority.local[3]), authority.issue("expired", days=-1)[1::2]]
    for count, pair in enumerate(bad, 1):
        install(*pair)
        server.process.send_signal(signal.SIGHUP)
        server.await_log("kept the old certificate", count)
        assert names() == {"local"}
    install(*renewed)
    server.process.send_signal(signal.SIGHUP)
    server.await_log("loaded the certificate", 2)
    assert names() == {"renewed"}
    assert [way.send([OBSERVE])[0].observe.history for way in ways] == list(range(len(ways)))


@pytest.mark.slow
def test_both_clients_learn_through_tls_what_they_learn_without(
    serve, run, log, predictions, authority
):
    address = serve(*authority.local).address
    columns = ("--task", "task", "--label", "y", "--features", "drama,comedy")
    secure = predictions(log, *columns, "--server", address, "--tls-ca", authority.file)
    assert secure == predictions(log, *columns, "--server", serve().address)
    # As the system's roots, and by name.
    named = "tls://" + address.replace("127.0.0.1", "localhost")
    summary = run("inspect", "--server", named, "--json", env={"SSL_CERT_FILE": authority.file})
    assert json.loads(summary.stdout)["rows"] == 1500

    async def predict(x):
        async with priorstream.AsyncClient(named, tls_ca=authority.file) as client:
            return (await client.predict("a", x)).mean

    # More than the sockets' buffers hold.
    x = np.random.default_rng(1).random((400_000, 2))
    with pickle.loads(pickle.dumps(priorstream.Client(address, tls_ca=authority.file))) as client:
        assert np.array_equal(client.predict("a", x).mean, asyncio.run(predict(x)))


@pytest.mark.parametrize(
    ("hosts", "days", "trusted", "named"),
    [
        ("DNS:localhost,IP:127.0.0.2", 2, True, "IP address mismatch"),
        ("IP:127.0.0.1", -1, True, "expired"),
        ("IP:127.0.0.1", 2, False, "unable to get local issuer"),
    ],
)
def test_a_certificate_that_proves_nothing_fails_at_once(
    serve, run, authority, stranger, hosts, days, trusted, named
):
    server = serve(*(authority if trusted else stranger).issue("unfit", hosts, days))
    assert all(named in text for text in refusals(run, server.address, authority.file))
    assert all(
        "certificate is refused" in text for text in refusals(run, f"tls://{server.address}")
    )
    server.await_log("its TLS handshake failed")


def test_a_certificate_is_for_its_own_names(serve_all, run, authority):
    server = serve_all(*authority.issue("named", "DNS:models.example,IP:127.0.0.1"))
    address = server.address.replace("127.0.0.1", "localhost")
    for text in refusals(run, address, authority.file):
        assert "hostname mismatch" in text.lower()
    connection = server.open(Http, authority.file).connection
    for host, status in [("models.example", 200), ("page.example", 403), (".example", 403)]:
        connection.request("GET", "/metrics", headers={"Host": host})
        with connection.getresponse() as response:
            assert (response.status, bool(response.read())) == (status, True)


def test_a_ca_file_that_cannot_be_used_is_named(server, run, unix_address):
    for address, named in [(server.address, "absent.pem"), (unix_address, "Unix socket")]:
        result = run("inspect", "--server", address, "--tls-ca", "absent.pem", check=False)
        assert named in result.stderr
        with pytest.raises(priorstream.InvalidArgumentError, match=named):
            priorstream.Client(address, tls_ca="absent.pem").stats()


def test_each_side_says_when_only_one_speaks_tls(serve_all, run, authority):
    secure, plain = serve_all(*authority.local), serve_all()
    assert all("takes only TLS" in text for text in refusals(run, secure.address))
    assert all("does not speak TLS" in text for text in refusals(run, f"tls://{plain.address}"))
    status, text = secure.open(Http).get("/healthz")
    assert (status, "https://" in text) == (400, True)
    for address in plain.addresses.values():
        with pytest.raises(ssl.SSLError):
            open_socket(address, authority.file)
    assert "sent plain text" in secure.log
    assert "has no --tls-cert" in plain.log
    # Its length is the byte that starts a handshake.
    unlucky = pb.Request(get_task={"task": "x" * 17})
    assert unlucky.ByteSize() == 0x16
    assert plain.open(Frames).send([unlucky])[0].code == 5
    if "grpc" in secure.addresses:
        assert "takes only TLS" in secure.open(Grpc).send([STATS])[0].message


def test_a_handshake_must_be_modern_and_timely(serve, authority):
    server = serve(*authority.local, "--stall-timeout", 0.5, "--idle-timeout", 0)
    for start in (b"\x16\x03\x01\x01", b""):
        with open_socket(server.address) as link:
            link.sendall(start)
            assert link.recv(1) == b""
    assert "left its TLS handshake unfinished" in server.log

    address = serve(*authority.local).address

    def shake(version):
        command = ["openssl", "s_client", "-connect", address, version]
        command += ["-cipher", "DEFAULT@SECLEVEL=0"]
        return subprocess.run(command, input="", capture_output=True, text=True)

    assert "alert protocol version" in shake("-tls1_1").stderr
    assert shake("-tls1_2").returncode == 0


def test_requests_are_answered_after_a_half_close(serve, authority):
    with contextlib.closing(Frames(serve(*authority.local).address, authority.file)) as way:
        way.send([CREATE])
        for _ in range(100):
            serialize_length_prefixed(
                pb.Request(predict={"rows": {"features": [1] * 999}}), way.stream
            )
        way.stream.flush()
        with socket.fromfd(way.descriptor, socket.AF_INET, socket.SOCK_STREAM) as raw:
            raw.shutdown(socket.SHUT_WR)
        replies = list(iter(lambda: receive(way.stream), None))
    assert [len(reply.predict.predictions.mean) for reply in replies] == [999] * 100


def test_a_unix_socket_beside_tls_stays_plain(serve_all, authority, unix_address):
    serve_all(*authority.local, listen=unix_address)
    with priorstream.Client(unix_address) as client:
        assert client.list_models() == {}


@contextlib.contextmanager
def redirecting(authority, owner):
    """The address of a worker, behind TLS, that sends every request on to `owner`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.local[1::2])

    def answer():
        with contextlib.suppress(OSError):
            while True:
                link = context.wrap_socket(listener.accept()[0], server_side=True)
                with contextlib.suppress(OSError), link, link.makefile("rwb") as stream:
                    while asked := parse_length_prefixed(pb.Request, stream):
                        reply = pb.Reply(id=asked.id, code=9, owner={"address": owner})
                        serialize_length_prefixed(reply, stream)
                        stream.flush()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=answer)
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def test_a_redirect_never_leaves_tls(serve_all, run, authority, monkeypatch):
    secure, plain = serve_all(*authority.local), serve_all()
    secure.open(Frames, authority.file).send([CREATE, OBSERVE])
    with redirecting(authority, secure.address) as address:
        summary = run("inspect", "--server", address, "--tls-ca", authority.file, "--json")
        assert json.loads(summary.stdout)["rows"] == 1
        with priorstream.Client(address, tls_ca=authority.file) as client:
            assert client.get_task("ann").rows == 1
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    with redirecting(authority, plain.address) as address:
        for texts in (refusals(run, address, authority.file), refusals(run, f"tls://{address}")):
            assert all("does not speak TLS" in text for text in texts)


def test_both_clients_read_with_the_read_only_token(serve, run, log, tmp_path):
    (tmp_path / "reader").write_text("reads\n")
    address = serve("--read-token-file", "reader", env={"PRIORSTREAM_TOKEN": "all"}).address
    replay = ("replay", log, "--task", "task", "--label", "y", "--server", address)
    run(*replay, env={"PRIORSTREAM_TOKEN": "all"})
    assert "read-only" in run(*replay, "--token-file", "reader", check=False).stderr
    summary = run("inspect", "--server", address, "--token-file", "reader", "--json")
    assert json.loads(summary.stdout)["rows"] == 1500
    with priorstream.Client(address, token="reads") as client:
        for _ in range(2):
            with pytest.raises(priorstream.PermissionDeniedError, match="DeleteModel"):
                client.delete_model("default")
            assert client.stats().models[0].rows == 1500
