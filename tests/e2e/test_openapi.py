"""GET /openapi.json, held to an outside validator and to the server's own answers."""

import json

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from serving import OBSERVATION
from transports import CREATE, VERBS, Http, every_verb, request


@pytest.fixture
def web(serve_all):
    state = ("--data-dir", "state", "--no-sync", "--backup-dir", "backups")
    return serve_all(*state, env={"PRIORSTREAM_TOKEN": "secret"}).open(Http)


@pytest.fixture
def document(web):
    status, text = web.get("/openapi.json")
    assert status == 200
    return json.loads(text)


def test_a_validator_accepts_it_and_it_has_every_route_with_the_schemas_comments(web, document):
    assert list(OpenAPIV31SpecValidator(document).iter_errors()) == []
    paths = document["paths"]
    assert {path for path in paths if "post" in paths[path]} == {f"/v1/{v}" for v in VERBS.values()}
    for path in (path for path in paths if "get" in paths[path]):
        assert web.get(path)[0] == (200 if paths[path]["get"].get("security") == [] else 401)
        assert web.get(path, "secret")[0] == 200
    times = document["components"]["schemas"]["Rows"]["properties"]["times"]
    assert times["description"] == "Event times, in microseconds since the Unix epoch."
    assert "parameters" in paths["/v1/Observe"]["post"]
    assert "parameters" not in paths["/v1/Predict"]["post"]


def test_real_requests_and_responses_fit_it(web, document):
    numbered = request(producer="job", sequence=1, bookmark="AP8=", observe=OBSERVATION)
    nan = request(observe={"task": "a", "rows": {"features": [1], "labels": ["NaN"]}})
    web.send([*every_verb(), CREATE, numbered, numbered, nan, request(stats={})], "secret")
    web.send([CREATE], "wrong")
    assert {verb for verb, _, status, _ in web.exchanges if status == 200} == set(VERBS.values())
    assert {status for _, _, status, _ in web.exchanges} == {200, 400, 401}

    components = document["components"]
    # So that a field which the document lacks is an error.
    for schema in components["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False

    def check(value, described):
        if "$ref" in described:
            described = components["responses"][described["$ref"].split("/")[-1]]
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": components}).validate(value)

    for verb, body, status, answer in web.exchanges:
        operation = document["paths"][f"/v1/{verb}"]["post"]
        check(body, operation["requestBody"])
        check(answer, operation["responses"]["200" if status == 200 else "4XX"])
