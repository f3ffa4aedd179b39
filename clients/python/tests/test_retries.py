"""Changes count once through broken connections, restarts, deadlines and forks."""

import asyncio
import contextlib
import os
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import priorstream
from priorstream._frames import frame, take_messages


class Relay:
    """Passes one connection at a time on to a server, and loses what it is told to."""

    def __init__(self, server_address):
        self.path = server_address.removeprefix("unix:")
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        # For each cut to come, the bytes of replies that get through before it.
        self.cuts = []
        self.mute = False
        self.thread = threading.Thread(target=self.accept, daemon=True)
        self.thread.start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                with (
                    self.listener.accept()[0] as client,
                    socket.socket(socket.AF_UNIX) as server,
                    contextlib.suppress(OSError),
                ):
                    server.connect(self.path)
                    self.relay(client, server)

    def relay(self, client, server):
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return
            if source is client:
                server.sendall(data)
            elif self.cuts and len(data) > self.cuts[0]:
                client.sendall(data[: self.cuts.pop(0)])
                return
            elif not self.mute:
                self.cuts[:1] = [left - len(data) for left in self.cuts[:1]]
                client.sendall(data)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


@pytest.fixture
def relay(local_server, client):
    client.create_model(features=["a", "b"], prior="gaussian")
    with contextlib.closing(Relay(local_server.address)) as relay:
        yield relay


def rows_learned(client):
    return client.stats(model="default").models[0].rows


def test_a_change_whose_reply_is_lost_counts_once(relay, client):
    with priorstream.Client(relay.address) as flaky:
        relay.cuts = [0]
        assert flaky.observe("u", [1, 2], 3).duplicate
        assert flaky.observe("u", [1, 2], 3).history == 1
        relay.cuts = [3]
        assert flaky.predict("u", [1, 2]).history == 2
    assert rows_learned(client) == 2


def test_a_retraction_whose_reply_is_lost_counts_once(relay, client):
    client.observe("u", [[1, 2]] * 3, [3] * 3)
    with priorstream.Client(relay.address) as flaky:
        relay.cuts = [0]
        assert flaky.retract("u", [1, 2], 3) is None
        assert flaky.retract("u", [1, 2], 3) == 1


def test_an_update_of_items_whose_reply_is_lost_counts_once(relay, client):
    client.create_model("shop", items=True)
    with priorstream.Client(relay.address) as flaky:
        relay.cuts = [0]
        assert flaky.update_items(["a"], model="shop") is None
        assert flaky.update_items(["a", "b"], model="shop") == 1


@pytest.mark.parametrize("use_asyncio", [False, True])
def test_bulk_through_cuts_equals_an_undisturbed_run(relay, client, log, use_asyncio):
    columns = (log.user, log[["a", "b"]].to_numpy(), log.y)

    async def observe():
        async with priorstream.AsyncClient(relay.address) as flaky:
            return await flaky.observe_many(*columns)

    relay.cuts = [1000, 10, 30]
    with priorstream.Client(relay.address) as flaky:
        result = asyncio.run(observe()) if use_asyncio else flaky.observe_many(*columns)
    assert not relay.cuts

    client.create_model("calm", features=["a", "b"], prior="gaussian")
    expected = client.observe_many(*columns, model="calm")
    answered = ~np.isnan(result.mean)
    assert 0 < answered.sum() < 200
    assert_array_equal(result.mean[answered], expected.mean[answered])
    assert rows_learned(client) == 200
    assert_array_equal(client.get_prior().prior.means, client.get_prior(model="calm").prior.means)


def test_after_a_deadline_the_next_change_is_not_taken_for_a_duplicate(relay, client, monkeypatch):
    with priorstream.Client(relay.address) as hasty:
        relay.mute = True
        with monkeypatch.context() as patch, pytest.raises(priorstream.DeadlineExceededError):  # noqa: PT012
            patch.setattr(hasty._verbs._session._connection, "_timeout", 0.2)
            hasty.observe("u", [1, 2], 3)
        relay.mute = False
        assert not hasty.observe("v", [1, 2], 3).duplicate
    assert client.get_task("v").rows == 1


def test_a_cancelled_call_leaves_the_client_usable(relay):
    async def cancel_one():
        async with priorstream.AsyncClient(relay.address) as client:
            relay.mute = True
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(client.observe("u", [1, 2], 3), 0.2)
            relay.mute = False
            return await client.observe("v", np.eye(2), [1, 2])

    assert len(asyncio.run(cancel_one()).mean) == 2


def test_the_client_carries_on_across_a_restart(tmp_path):
    flags = ("--data-dir", tmp_path)
    with priorstream.LocalServer(*flags) as server:
        relay = Relay(server.address)
        client = priorstream.Client(relay.address, timeout=300)
        client.create_model()
        client.observe("u", y=1)
    with contextlib.closing(relay), client, ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.observe, "u", y=2)
        with priorstream.LocalServer(*flags) as server:
            relay.path = server.address.removeprefix("unix:")
            assert waiting.result().history == 1
            assert rows_learned(client) == 2


def test_a_server_that_stays_away_is_reported():
    with priorstream.LocalServer() as server:
        client = priorstream.Client(server.address)
        client.list_models()
    client._verbs._session._connection._timeout = 0.1
    with pytest.raises(priorstream.UnavailableError, match=server.address):
        client.list_models()
    # One that was never reached is not waited for.
    with pytest.raises(priorstream.UnavailableError, match="No such file"):
        priorstream.Client(server.address, timeout=1e6).list_models()


@pytest.mark.parametrize("address", ["localhost", "http://localhost:7400", "localhost:99999"])
def test_a_bad_address_is_named(address):
    with pytest.raises(priorstream.InvalidArgumentError, match="HOST:PORT"):
        priorstream.Client(address)


def test_a_token_is_sent(tmp_path):
    token = "a-token-for-this-test-only"
    (tmp_path / "token").write_text(token)
    with priorstream.LocalServer("--token-file", tmp_path / "token") as server:
        with priorstream.Client(server.address, token=token) as client:
            assert client.list_models() == {}
        with (
            priorstream.Client(server.address, token="wrong") as client,
            pytest.raises(priorstream.UnauthenticatedError),
        ):
            client.list_models()


@pytest.mark.usefixtures("local_server")
def test_threads_and_forks_share_a_client(client):
    client.create_model()
    with ThreadPoolExecutor(4) as pool:
        histories = pool.map(lambda _: client.observe("u", y=1).history, range(40))
    assert sorted(histories) == list(range(40))

    if (child := os.fork()) == 0:
        try:
            client.observe("u", y=1)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert client.observe("u", y=1).history == 41


def test_frames_survive_being_cut_anywhere():
    messages = [b"", b"x", bytes(127), bytes(128), bytes(20_000)]
    buffer, received = bytearray(), []
    for byte in b"".join(map(frame, messages)):
        buffer.append(byte)
        received += take_messages(buffer)
    assert (received, buffer) == (messages, b"")
