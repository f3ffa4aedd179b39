"""Workers and followers over gRPC and TLS."""

import subprocess

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import priorstream
from broker import PATIENCE_SECONDS
from population import Population
from priorstream.v1 import service_pb2 as pb

ROW = np.full((1, 6), 30.0)
GRPC = ("--grpc", "127.0.0.1:0")


@pytest.fixture
def pem(tmp_path):
    """A key, and a certificate for the loopback address that is its own authority."""
    path = tmp_path / "local.pem"
    names = ["-subj", "/CN=local", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"]
    made = subprocess.run(
        ["openssl", "req", "-x509", *key, *names], capture_output=True, check=True
    )
    path.write_bytes(made.stdout)
    return path


def channel_to(process, pem):
    address = process.process.stdout.readline().removeprefix("grpc on ").strip()
    credentials = grpc.ssl_channel_credentials(pem.read_bytes())
    return grpc.secure_channel(address, credentials, [("grpc.enable_http_proxy", 0)])


def test_health_follows_readiness_and_a_read_finds_its_owner(make_group, pem):
    population = Population(100)
    flags = (*GRPC, "--tls-cert", pem, "--tls-key", pem)
    group = make_group(*population.flags)
    follower = group.launch(
        "serve", "--brokers", group.broker.address, "--follow", group.name, *flags
    )
    statuses = health_pb2.HealthCheckResponse
    with channel_to(follower, pem) as channel:
        asked = health_pb2.HealthCheckRequest()
        watch = health_pb2_grpc.HealthStub(channel).Watch(asked, PATIENCE_SECONDS)
        assert next(watch).status == statuses.NOT_SERVING
        first, second = group.add(*flags), group.add(*flags)
        assert next(watch).status == statuses.SERVING

    for worker in (first, second):
        worker.client = priorstream.Client(worker.address, tls_ca=pem, timeout=PATIENCE_SECONDS)
    group.send(population.events())
    group.settle(population.y.size)
    theirs = {p.partition for p in second.stats().partitions if p.topic == group.topic}
    event = next(m for m in group.broker.read(group.topic) if m.partition() in theirs)
    task = event.key().decode()
    assert first.client.predict(task, ROW).mean == second.client.predict(task, ROW).mean

    with channel_to(first, pem) as channel, pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/priorstream.v1.Priorstream/GetTask")(
            pb.GetTaskRequest(task=task).SerializeToString()
        )
    assert caught.value.code() == grpc.StatusCode.FAILED_PRECONDITION
    owner = pb.Owner.FromString(dict(caught.value.trailing_metadata())["priorstream-owner-bin"])
    assert owner == pb.Owner(partition=event.partition(), address=f"tls://{second.address}")


def test_a_replica_takes_a_change_over_grpc(make_group, pem):
    group = make_group(*GRPC, "--tls-cert", pem, "--tls-key", pem, partitions=1)
    worker = group.add()
    worker.client = priorstream.Client(worker.address, tls_ca=pem, timeout=PATIENCE_SECONDS)
    group.settle(0)
    with channel_to(worker, pem) as channel:
        observe = channel.unary_unary("/priorstream.v1.Priorstream/Observe")
        request = pb.ObserveRequest(task="a", rows={"labels": [1]}).SerializeToString()
        assert [pb.ObserveReply.FromString(observe(request)).history for _ in "ab"] == [0, 1]
    group.settle(2)
    assert len(group.read("predictions")) == 2
