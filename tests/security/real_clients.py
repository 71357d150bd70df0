"""Logs in with the Java client and with librdkafka."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from confluent_kafka import KafkaError, Producer

from rig import Settings, java_home, kafka_home, properties_text, run, tool, wait_for


def java(bootstrap: str, clients: Mapping[str, Settings], *options: str) -> dict[str, str]:
    """For each of these clients "in", or else the class of its error. One process tries them all."""
    blocks = [properties_text({"bootstrap.servers": bootstrap, **own}) for own in clients.values()]
    program = ["-cp", kafka_home() / "libs" / "*", "-XX:TieredStopAtLevel=1", Path(__file__).with_name("Logins.java")]
    lines = run(java_home() / "bin" / "java", *options, *program, stdin="\n".join(blocks)).splitlines()
    verdicts = [line.removeprefix("verdict ") for line in lines if line.startswith("verdict ")]
    return dict(zip(clients, verdicts, strict=True))


def java_tool(name: str, bootstrap: str, properties: Settings, *args: object) -> str:
    """Runs `kafka-NAME.sh` as a client with these properties."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(properties_text(properties))
        file.flush()
        return tool(name, "--bootstrap-server", bootstrap, "--command-config", file.name, *args)


def librdkafka(bootstrap: str, settings: Settings) -> bool:
    """True once it has written a record, and False once it has been refused."""
    outcomes: list[bool] = []

    def note(error: KafkaError) -> None:
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) or "certificate required" in error.str():
            outcomes.append(False)

    producer = Producer({"bootstrap.servers": bootstrap, "error_cb": note, "log_level": 0, **settings})
    producer.produce("greetings", b"hello", on_delivery=lambda error, _: outcomes.append(error is None))

    def polled() -> list[bool]:
        producer.poll(0.02)
        return outcomes

    first = wait_for("librdkafka's verdict", polled, 20, every=0)[0]
    producer.purge()
    return first
