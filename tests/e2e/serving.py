"""A small model, and plain ways to reach a server's two addresses."""

import http.client
import json
import socket

from google.protobuf import json_format
from google.protobuf.proto import parse_length_prefixed, serialize_length_prefixed

from priorstream.v1 import service_pb2 as pb

JSON = {"Content-Type": "application/json"}
# Prior N(0, 1), noise variance 4: after (x = 1, y = 2) the mean at x = 1 is 2 / 5.
OPTIONS = {
    "features": ["x"],
    "noIntercept": True,
    "family": {
        "fixed": {
            "prior": {
                "features": ["x"],
                "components": [{"weight": 1, "mean": [0], "covariance": [1]}],
                "noiseVariance": 4,
            }
        }
    },
}
OBSERVATION = {"task": "ann", "rows": {"features": [1], "labels": [2]}}


class Web:
    """The HTTP address of a server that was started with --http, on one connection."""

    def __init__(self, server):
        self.address = server.read_line().removeprefix("http on ")
        self.connection = http.client.HTTPConnection(self.address)

    def send(self, method, path, body=None, headers=None):
        self.connection.request(method, path, body, headers or {})
        self.response = self.connection.getresponse()
        return self.response.status, self.response.read().decode()

    def post(self, verb, body=None, headers=None):
        text = body if isinstance(body, bytes) else json.dumps(body or {})
        status, reply = self.send("POST", f"/v1/{verb}", text, JSON | (headers or {}))
        return status, json.loads(reply)

    def call(self, verb, body=None, headers=None):
        status, reply = self.post(verb, body, headers)
        assert status == 200, reply
        return reply

    def rows(self):
        return int(self.call("Stats")["models"][0]["rows"])


def connect(address):
    host, port = address.rsplit(":", 1)
    with socket.create_connection((host, int(port))) as connection:
        return connection.makefile("rwb")


def send(stream, **fields):
    serialize_length_prefixed(json_format.ParseDict(fields, pb.Request()), stream)
    stream.flush()


def receive(stream):
    return parse_length_prefixed(pb.Reply, stream)
