"""Every way to a server, behind one method: `send` takes Requests and returns their Replies."""

import functools
import http.client
import json
import os
import socket
import ssl
import tempfile
import types
from pathlib import Path

import grpc
from google.protobuf import json_format
from google.protobuf.proto import serialize_length_prefixed
from grpc_tools import protoc

from priorstream.v1 import service_pb2 as pb
from serving import JSON, OBSERVATION, OPTIONS, receive

# Its handlers would run whenever a test starts a process.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

PROTO = Path(__file__).resolve().parents[2] / "proto"
# Only to end a hang.
PATIENCE_SECONDS = 300
# Each verb's name, by its field of Request.
VERBS = {
    field.name: field.message_type.name.removesuffix("Request")
    for field in pb.Request.DESCRIPTOR.oneofs_by_name["verb"].fields
}
CODES = {code.value[0]: code for code in grpc.StatusCode}


def request(**fields):
    return json_format.ParseDict(fields, pb.Request())


CREATE = request(create_model={"options": OPTIONS})
OBSERVE = request(observe=OBSERVATION)
STATS = request(stats={})


def every_verb():
    """Requests that all succeed, in order, on a new server with --data-dir and --backup-dir."""

    def rows(*items):
        named = [
            {"numbers": {"price": 0.1 * len(item) + n / 3}, "categories": {"site": item}}
            for n, item in enumerate(items)
        ]
        return {"named": named, "items": items, "times": [2**53 + 1] * len(items)}

    def rated(*items):
        return rows(*items) | {"labels": [len(item) / 7 for item in items]}

    options = {"items": {}, "factors": {"count": 2}, "shared": {"columns": ["site"]}}
    catalogue = ("tea", "café", 'a "b"\n', "<jam>")
    ann = {"task": "ann"}
    more = {"quantiles": [0.1, 0.9], "want_posterior": True}
    return [
        request(create_model={"options": options}),
        request(update_model={"options": {"label_range": {"low": -1, "high": 5}}}),
        request(update_items={"items": [{"item": "tea", "features": {"numbers": {"kg": 0.3}}}]}),
        *(request(observe={"task": f"t{n}", "rows": rated(*catalogue[n % 3 :])}) for n in range(9)),
        request(observe=ann | more | {"rows": rated("tea", "café"), "queries": rows("<jam>")}),
        request(retract=ann | {"rows": rated("tea")}),
        request(refit={}),
        request(predict=ann | more | {"rows": rows(*catalogue), "want_parts": True}),
        request(rank=ann | {"candidates": rows(*catalogue), "policy": 2, "seed": 2**64 - 1}),
        request(recommend=ann | {"k": 2, "want_parts": True, "want_propensities": True}),
        request(list_items={"want_embeddings": True}),
        request(similar_items={"item": "tea"}),
        request(get_task=ann),
        request(get_prior={}),
        request(set_prior={"mode": "MODE_FREEZE"}),
        request(forget_task=ann),
        request(list_models={}),
        STATS,
        request(backup={"directory": "monday"}),
        request(delete_model={}),
    ]


@functools.cache
def stubs():
    """As stock grpcio-tools writes them. They import their messages from the client's package."""
    with tempfile.TemporaryDirectory() as out:
        name = "priorstream/v1/service"
        assert protoc.main(["", f"-I{PROTO}", f"--grpc_python_out={out}", f"{name}.proto"]) == 0
        module = types.ModuleType("service_pb2_grpc")
        exec(Path(out, f"{name}_pb2_grpc.py").read_text(), vars(module))
    return module


def open_socket(address, ca=None):
    host, port = address.rsplit(":", 1)
    link = socket.create_connection((host, int(port)), PATIENCE_SECONDS)
    return link if ca is None else trusting(ca).wrap_socket(link, server_hostname=host)


def trusting(ca):
    return ssl.create_default_context(cafile=ca)


def bearer(token):
    return {"authorization": f"Bearer {token}"} if token else {}


def numbering(each):
    if not each.producer:
        return {}
    return {"priorstream-producer": each.producer, "priorstream-sequence": str(each.sequence)}


def reply_of(error):
    owner = dict(error.trailing_metadata() or ()).get("priorstream-owner-bin")
    owner = None if owner is None else pb.Owner.FromString(owner)
    return pb.Reply(code=error.code().value[0], message=error.details(), owner=owner)


class Frames:
    flag = "listen"

    def __init__(self, address, ca=None):
        with open_socket(address, ca) as link:
            self.stream, self.descriptor = link.makefile("rwb"), link.fileno()

    def close(self):
        self.stream.close()

    def send(self, requests, token=""):
        for each in requests:
            carrying = pb.Request(token=token)
            carrying.MergeFrom(each)
            serialize_length_prefixed(carrying, self.stream)
        self.stream.flush()
        return [receive(self.stream) for _ in requests]


class Http:
    """`exchanges` has each verb, with its body, its response's status and that response's JSON."""

    flag = "http"

    def __init__(self, address, ca=None):
        if ca is None:
            self.connection = http.client.HTTPConnection(address)
        else:
            self.connection = http.client.HTTPSConnection(address, context=trusting(ca))
        self.exchanges = []

    def close(self):
        self.connection.close()

    def get(self, path, token=""):
        self.connection.request("GET", path, headers=bearer(token))
        response = self.connection.getresponse()
        return response.status, response.read().decode()

    def send(self, requests, token=""):
        return [self._post(each, token) for each in requests]

    def _post(self, each, token):
        field = each.WhichOneof("verb")
        body = json_format.MessageToDict(getattr(each, field))
        headers = JSON | bearer(token) | numbering(each)
        self.connection.request("POST", f"/v1/{VERBS[field]}", json.dumps(body), headers)
        response = self.connection.getresponse()
        answer = json.load(response, parse_int=lambda text: -0.0 if text == "-0" else int(text))
        self.exchanges.append((VERBS[field], body, response.status, answer))
        if response.getheader("Priorstream-Duplicate"):
            return pb.Reply(duplicate=True)
        fields = {field: answer} if response.status == 200 else answer
        return json_format.ParseDict(fields, pb.Reply())


class Grpc:
    """Each verb by its own method."""

    flag = "grpc"

    def __init__(self, address, ca=None):
        options = [
            ("grpc.enable_http_proxy", 0),
            # With them, grpcio can leave a stream waiting for a server that has exited.
            ("grpc.enable_retries", 0),
            ("grpc.max_receive_message_length", -1),
            ("grpc.use_local_subchannel_pool", 1),
        ]
        if ca is None:
            self.channel = grpc.insecure_channel(address, options)
        else:
            credentials = grpc.ssl_channel_credentials(ca.read_bytes())
            self.channel = grpc.secure_channel(address, credentials, options)
        self.stub = stubs().PriorstreamStub(self.channel)

    def close(self):
        self.channel.close()

    def send(self, requests, token=""):
        replies = []
        for each in requests:
            try:
                replies.append(self._call(each, bearer(token)))
            except grpc.RpcError as error:
                replies.append(reply_of(error))
        return replies

    def _call(self, each, metadata):
        field = each.WhichOneof("verb")
        result, call = getattr(self.stub, VERBS[field]).with_call(
            getattr(each, field), PATIENCE_SECONDS, list((metadata | numbering(each)).items())
        )
        if ("priorstream-duplicate", "true") in call.trailing_metadata():
            return pb.Reply(duplicate=True)
        return pb.Reply(**{field: result})


class GrpcCall(Grpc):
    def _call(self, each, metadata):
        return self.stub.Call(each, PATIENCE_SECONDS, list(metadata.items()))


class GrpcStream(Grpc):
    def send(self, requests, token=""):
        metadata = list(bearer(token).items())
        replies = []
        try:
            replies.extend(self.stub.CallStream(iter(requests), PATIENCE_SECONDS, metadata))
        except grpc.RpcError as error:
            replies += [reply_of(error)] * (len(requests) - len(replies))
        return replies


TRANSPORTS = (Frames, Http, Grpc, GrpcCall, GrpcStream)
