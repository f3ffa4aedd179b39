"""An Apache Kafka broker in KRaft mode, on loopback, from the jars in build/kafka."""

import contextlib
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Consumer, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from confluent_kafka.cimpl import NewTopic

JARS = Path(__file__).resolve().parents[2] / "build/kafka"
USER, PASSWORD = "tester", "a pass=word #1"
# Only to end a hang.
PATIENCE_SECONDS = 180

SETTINGS = """
process.roles=broker,controller
node.id={node}
controller.quorum.voters={voters}
controller.listener.names=CONTROLLER
listeners=PLAIN://127.0.0.1:{plain},SECURE://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAIN://127.0.0.1:{plain},SECURE://127.0.0.1:{secure}
listener.security.protocol.map=PLAIN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAIN
ssl.keystore.type=PEM
ssl.keystore.location={folder}/identity.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.secure.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
allow.everyone.if.no.acl.found=true
log.dirs={folder}/logs
default.replication.factor={replicas}
offsets.topic.replication.factor={replicas}
offsets.topic.num.partitions=1
transaction.state.log.replication.factor={replicas}
transaction.state.log.min.isr={majority}
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=16777216
"""

Found = TypeVar("Found")


def eventually(look: Callable[[], Found], what: str) -> Found:
    """The first true result."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.05)
    return found


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


class Broker:
    def __init__(self, folder: Path, node: int = 1, controllers: Sequence[int] = ()) -> None:
        """In a cluster, `controllers` has a port for each node."""
        if not any(JARS.glob("kafka_*.jar")):
            raise FileNotFoundError(f"{JARS} has no broker; ./dev test kafka fetches it")
        self.folder = folder
        self._port, secure, controller = free_ports(3)
        controllers = controllers or [controller]
        self.address = f"127.0.0.1:{self._port}"
        # With TLS and SASL.
        self.secure_address = f"127.0.0.1:{secure}"
        self.certificate = folder / "certificate.pem"
        self._process: subprocess.Popen[bytes] | None = None
        self._settings = folder / "server.properties"
        ports = {"plain": self._port, "secure": secure, "controller": controllers[node - 1]}
        voters = ",".join(f"{n}@127.0.0.1:{port}" for n, port in enumerate(controllers, 1))
        counts = {"node": node, "replicas": len(controllers), "majority": len(controllers) // 2 + 1}
        self._settings.write_text(
            SETTINGS.format(
                folder=folder, user=USER, password=PASSWORD, voters=voters, **ports, **counts
            )
        )
        self._make_identity()
        cluster = ["--cluster-id", "cHJpb3JzdHJlYW0tdGVzdA", "--config", str(self._settings)]
        self._java("kafka.tools.StorageTool", "format", *cluster).wait()

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def start(self) -> None:
        process = self._process = self._java("kafka.Kafka", str(self._settings))

        def listens() -> bool:
            if process.poll() is not None:
                raise RuntimeError((self.folder / "broker.log").read_text())
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self._port)) == 0

        eventually(listens, "the broker")

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        if self._process is None:
            raise RuntimeError("the broker has not been started")
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    @property
    def client_settings(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0}

    def admin(self) -> AdminClient:
        return AdminClient(self.client_settings)

    def create_topic(self, name: str, partitions: int, **settings: str) -> None:
        config = {key.replace("_", "."): value for key, value in settings.items()}
        admin = self.admin()
        admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        eventually(lambda: name in admin.list_topics(timeout=PATIENCE_SECONDS).topics, name)

    def delete_topic(self, name: str) -> None:
        admin = self.admin()
        admin.delete_topics([name])[name].result()
        eventually(lambda: name not in admin.list_topics(timeout=PATIENCE_SECONDS).topics, name)

    def setting(self, topic: str, name: str) -> str:
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        admin = self.admin()
        return str(admin.describe_configs([resource])[resource].result()[name].value)

    def configure(self, topic: str | None, **settings: str | None) -> None:
        """Changes a topic's settings, or without a topic the broker's. None takes one back."""
        wanted = {key.replace("_", "."): value for key, value in settings.items()}
        changes = [
            ConfigEntry(
                name, value, incremental_operation=AlterConfigOpType["SET" if value else "DELETE"]
            )
            for name, value in wanted.items()
        ]
        kind = ConfigResource.Type.TOPIC if topic else ConfigResource.Type.BROKER
        resource = ConfigResource(kind, topic or "1", incremental_configs=changes)
        admin = self.admin()
        admin.incremental_alter_configs([resource])[resource].result()

        def applied() -> bool:
            found = admin.describe_configs([resource])[resource].result()
            return all(
                found[name].value == value if value else found[name].is_default
                for name, value in wanted.items()
            )

        eventually(applied, "the settings")

    def delete_before(self, topic: str, offset: int) -> None:
        """In partition 0, as retention would. The offset -1 is its end."""
        admin = self.admin()
        (deleted,) = admin.delete_records([TopicPartition(topic, 0, offset)]).values()
        deleted.result()

    def producer(self, **settings: Any) -> Producer:
        chosen = {key.replace("_", "."): value for key, value in settings.items()}
        defaults = {"partitioner": "murmur2", "enable.idempotence": True}
        return Producer(self.client_settings | defaults | chosen)

    def read(self, topic: str, isolation: str = "read_committed") -> Iterator[Message]:
        """What the topic holds now."""
        settings = {"group.id": "reader", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        settings |= {"isolation.level": isolation, "enable.partition.eof": True}
        with contextlib.closing(Consumer(self.client_settings | settings)) as consumer:
            unread = set(consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, number, -2) for number in unread])
            while unread:
                for message in consumer.consume(1000, 0.02):
                    if (error := message.error()) is None:
                        yield message
                    elif error.name() == "_PARTITION_EOF":
                        unread -= {message.partition()}

    def _java(self, *arguments: str) -> subprocess.Popen[bytes]:
        flags = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        flags += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{JARS}/*"]
        with (self.folder / "broker.log").open("ab") as log:
            return subprocess.Popen(["java", *flags, *arguments], stdout=log, stderr=log)

    def _make_identity(self) -> None:
        key = self.folder / "key.pem"
        request = "req -x509 -newkey rsa:2048 -noenc -subj /CN=127.0.0.1"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", str(key), "-out", str(self.certificate)]
        subprocess.run(
            ["openssl", *request.split(), *names, *files], check=True, capture_output=True
        )
        (self.folder / "identity.pem").write_text(key.read_text() + self.certificate.read_text())
