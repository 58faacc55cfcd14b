"""A single Kafka broker that is its own KRaft controller."""

import base64
import uuid
from collections.abc import Mapping
from pathlib import Path

from .certificates import Certificates
from .install import installed, run
from .java import LOG4J_TO_CONSOLE, QUICK_START_FLAGS, fetch_jars, java, write_properties
from .server import Server, free_port

VERSION = "4.3.1"
SECURE_PROTOCOLS = ("SASL_PLAINTEXT", "SSL", "SASL_SSL")
SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")

DEFAULT_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    # A killed broker may register again only once its old session has expired.
    "broker.session.timeout.ms": "4000",
    "broker.heartbeat.interval.ms": "500",
    "log.cleaner.backoff.ms": "100",
    "log.cleaner.dedupe.buffer.size": str(4 << 20),
    # Tests write records with old timestamps.
    "log.retention.ms": "-1",
}


def _install(target: Path) -> None:
    kafka = ("kafka_2.13", "kafka-tools", "connect-runtime")
    log4j = ("log4j-slf4j-impl", "log4j-core")
    fetch_jars(
        target,
        *(f"org.apache.kafka:{name}:{VERSION}" for name in kafka),
        *(f"org.apache.logging.log4j:{name}:2.25.3" for name in log4j),
    )
    (target / "log4j2.properties").write_text(LOG4J_TO_CONSOLE)


def kafka_java(main_class: str) -> list[str]:
    """The command that runs the broker, Connect or one of Kafka's tools."""
    home = installed(f"kafka-{VERSION}", _install)
    return [java(), *QUICK_START_FLAGS, "-Xmx768m", f"--class-path={home}:{home}/*", main_class]


class Kafka(Server):
    """`url` is the plain listener. Changes to `settings` take effect at the next start.

    With `secure`, `address(protocol)` also serves each of SECURE_PROTOCOLS. SASL accepts `user`
    and `password` by PLAIN and SCRAM; TLS accepts the client certificate of `certificates`.
    """

    user = "tester"
    password = "throwaway-secret"

    def __init__(self, settings: Mapping[str, str] | None = None, secure: bool = False) -> None:
        super().__init__()
        self.data_dir = self.directory / "data"
        self.certificates = Certificates(self.directory / "tls") if secure else None
        protocols = SECURE_PROTOCOLS if secure else ()
        self._ports = {"PLAINTEXT": self.port} | {name: free_port() for name in protocols}
        controller = f"{self.host}:{free_port()}"
        listeners = ",".join(f"{name}://{self.address(name)}" for name in self._ports)
        self.settings = {
            **DEFAULT_SETTINGS,
            "log.dirs": str(self.data_dir),
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in self._ports)]
            ),
            **(self._security_settings(self.certificates) if self.certificates else {}),
            **(settings or {}),
        }

    @property
    def url(self) -> str:
        return self.address("PLAINTEXT")

    def address(self, protocol: str) -> str:
        return f"{self.host}:{self._ports[protocol]}"

    def command(self) -> list[str]:
        config = write_properties(self.directory / "server.properties", self.settings)
        if not self.data_dir.exists():
            self._format_storage(config)
        return [*kafka_java("kafka.Kafka"), config]

    def is_ready(self) -> bool:
        return "Kafka Server started" in self.log()

    def _format_storage(self, config: str) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = [f"--config={config}", f"--cluster-id={cluster_id}"]
        if self.certificates:
            login = f"[name={self.user},password={self.password}]"
            options += [f"--add-scram={mechanism}={login}" for mechanism in SCRAM_MECHANISMS]
        run([*kafka_java("kafka.tools.StorageTool"), "format", *options])

    def _security_settings(self, certificates: Certificates) -> dict[str, str]:
        keystore = certificates.directory / "keystore.pem"
        keystore.write_text(
            certificates.server_key.read_text() + certificates.server_cert.read_text()
        )
        package = "org.apache.kafka.common.security"
        plain = f'{package}.plain.PlainLoginModule required user_{self.user}="{self.password}";'
        scram = f"{package}.scram.ScramLoginModule required;"
        logins = {"PLAIN": plain} | dict.fromkeys(SCRAM_MECHANISMS, scram)
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(keystore),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(certificates.ca),
            "ssl.client.auth": "requested",
            "sasl.enabled.mechanisms": ",".join(logins),
        } | {
            f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": login
            for listener in ("sasl_plaintext", "sasl_ssl")
            for mechanism, login in logins.items()
        }
