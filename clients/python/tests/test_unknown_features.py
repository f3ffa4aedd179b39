"""Results name the features that the model has never learned."""

import pytest

import priorstream
from priorstream import Rows
from priorstream._connection import Connection
from priorstream.v1 import service_pb2 as pb


@pytest.fixture
def mocked(monkeypatch):
    """A client whose server answers that it does not know a feature named after the task."""

    async def exchange(self, requests, on_reply, patient=False):
        for request in map(pb.Request.FromString, requests):
            reply, verb = pb.Reply(), request.WhichOneof("verb")
            getattr(reply, verb).unknown_features.extend(["all", getattr(request, verb).task])
            on_reply(reply)

    monkeypatch.setattr(Connection, "exchange", exchange)
    return priorstream.Client("unix:never-reached")


def test_each_result_passes_the_reply_s_names_on(mocked):
    assert mocked.predict("p").unknown_features == ["all", "p"]
    assert mocked.rank("r", [{}]).unknown_features == ["all", "r"]
    observed = mocked.observe("o", y=1, queries=Rows([{}]))
    assert observed.unknown_features == observed.queries.unknown_features == ["all", "o"]


def test_bulk_gives_the_first_names_of_all_its_replies(mocked, monkeypatch):
    monkeypatch.setattr("priorstream._bulk.JOIN_ROWS", 7)
    tasks = [f"t{number:02}" for number in range(50)]
    assert mocked.observe_many(tasks[::-1], y=[1] * 50).unknown_features == ["all", *tasks[:31]]


def test_results_are_still_made_without_them():
    assert priorstream.PredictResult([], [], [], [], {}, None, 1, 2, None).unknown_features == []
    assert priorstream.Ranking([], [], [], 1, None).unknown_features == []


def test_a_server_names_what_it_has_never_learned(client):
    client.create_model()
    known = {"price": 1.0, "country": "jp"}
    assert client.observe("u", known, 1).unknown_features == []
    assert client.predict("u", known).unknown_features == []

    x = {"prise": 2.0, "country": "fr", "absent": 0.0, "price": 1.0}
    results = [
        client.predict("u", x),
        client.rank("u", [known, x]),
        client.observe("u", known, 1, queries=Rows(x)),
        client.observe_many(["u", "v"], [known, x], [1, 1], weights=[1, 0]),
    ]
    assert [result.unknown_features for result in results] == [["country=fr", "prise"]] * 4
