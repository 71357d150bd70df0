"""Kafka's TransactionalMessageCopier, which copies one partition in transactions and aborts some at random."""

import subprocess

from rig import Cluster, kafka_command, kafka_environment

from .conftest import SMALL_JVM

CLASS = "org.apache.kafka.tools.TransactionalMessageCopier"
# A new copier asks for its offsets first, and so waits until its predecessor's transaction has timed out.
TIMEOUT_MS = 6000


class Copier:
    """It copies a partition of `topic` to `TOPIC.out`, and ends when it has reached the end."""

    def __init__(self, cluster: Cluster, topic: str, index: int, transaction_records: int) -> None:
        self.flags = {
            "broker-list": cluster.bootstrap,
            "input-topic": topic,
            "input-partition": index,
            "output-topic": f"{topic}.out",
            "consumer-group": topic,
            "transactional-id": f"{topic}.{index}",
            "transaction-timeout": TIMEOUT_MS,
            "transaction-size": transaction_records,
        }
        self.report = cluster.root / f"{topic}.{index}.report"
        self.start()

    def start(self) -> None:
        words = [word for flag, value in self.flags.items() for word in (f"--{flag}", value)]
        command = kafka_command("run-class", CLASS, *words, "--enable-random-aborts")
        with self.report.open("a") as report:
            self.process = subprocess.Popen(command, stdout=report, stderr=report, env=kafka_environment() | SMALL_JVM)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def has_finished(self) -> bool:
        """Like a service, it is started again if it has given up or was killed."""
        if self.process.poll():
            self.start()
        return self.process.returncode == 0
