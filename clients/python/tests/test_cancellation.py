"""A cancelled call of `AsyncClient` ends, and the client's later changes count once."""

import asyncio
import socket

import numpy as np
import pytest

import priorstream
from priorstream._waiting import Asyncio, Blocking


async def cancel_after(turns, call):
    """Returns whether the call was still under way after that many turns of the loop."""
    task = asyncio.ensure_future(call)
    for _ in range(turns):
        await asyncio.sleep(0)
    if not task.cancel():
        task.result()
        return False
    with pytest.raises(asyncio.CancelledError):
        await task
    return True


@pytest.mark.parametrize("seconds", [None, 0, 300])
@pytest.mark.parametrize("write", [False, True])
def test_a_wait_is_cancelled_on_whichever_turn(write, seconds):
    async def cancel_on_each_turn(peer):
        turns = 0
        while await cancel_after(turns, Asyncio().ready(peer, write, seconds)):
            loop = asyncio.get_running_loop()
            assert (loop.remove_reader(peer), loop.remove_writer(peer)) == (False, False)
            turns += 1
        return turns

    peer, other = socket.socketpair()
    with peer, other:
        other.send(b"x")
        assert asyncio.run(cancel_on_each_turn(peer)) >= 3


@pytest.fixture
def prompt_server(monkeypatch):
    """Each reply is there when the wait begins, so turns of the loop alone decide what happens."""
    ready = Asyncio.ready

    async def ready_at_once(self, peer, write, seconds):
        await Blocking().ready(peer, write, seconds)
        return await ready(self, peer, write, seconds)

    monkeypatch.setattr(Asyncio, "ready", ready_at_once)


@pytest.mark.usefixtures("prompt_server")
def test_changes_count_once_after_a_cancellation_on_whichever_turn(local_server, client):
    client.create_model()

    async def cancel_on_each_turn():
        async with priorstream.AsyncClient(local_server.address) as shared:
            turns = 0
            while await cancel_after(turns, shared.observe(f"cancelled {turns}", y=1)):
                kept = await shared.observe("kept", y=np.ones(2))
                assert (kept.duplicate, kept.history, len(kept.mean)) == (False, 2 * turns, 2)
                turns += 1
            return turns

    turns = asyncio.run(cancel_on_each_turn())
    assert turns >= 3
    # The first was cancelled before it began, and the last not at all.
    assert [client.get_task(f"cancelled {t + 1}").rows for t in range(turns)] == [1] * turns
    assert client.stats().models[0].rows == 3 * turns


@pytest.mark.usefixtures("prompt_server")
def test_a_named_load_that_is_cancelled_again_and_again_counts_once(local_server, client):
    client.create_model(prior="isolation")

    async def load_until_done():
        async with priorstream.AsyncClient(local_server.address) as shared:
            attempts, columns = 0, {"tasks": range(500), "y": np.ones(500), "producer": "import"}
            while await cancel_after(attempts + 1, shared.observe_many(**columns)):
                attempts += 1
            return attempts

    assert asyncio.run(load_until_done()) >= 2
    (stats,) = client.stats().models
    assert (stats.rows, stats.tasks) == (500, 500)


def test_a_caller_that_waits_for_its_turn_is_cancelled_alone(local_server, client):
    client.create_model()

    async def cancel_the_second():
        async with priorstream.AsyncClient(local_server.address) as shared:
            first = asyncio.ensure_future(shared.observe("u", y=1))
            assert await cancel_after(1, shared.observe("u", y=1))
            return (await first).history, (await shared.observe("u", y=1)).history

    assert asyncio.run(cancel_the_second()) == (0, 1)
