"""Runs each client library in a process of its own, behind one small set of commands.

A command is a line of JSON, `{"command": NAME, ...}`, and its answer is a line `{"result": ...}` or `{"error": TEXT}`.
A record is `{"partition", "offset", "timestamp", "key", "value", "headers": [[NAME, VALUE]]}`, with text for bytes.

| Command        | Arguments                        | Result                                                       |
|----------------|----------------------------------|--------------------------------------------------------------|
| produce        | topic, codec, records            | Their offsets. The producer is idempotent                    |
| consume        | topic, group, count              | `count` records, which it commits before it leaves the group |
| join           | topic, group, strategy, instance | None. A member stays in the group until `leave`              |
| history        |                                  | The member's partitions after each change, oldest first      |
| leave          |                                  | None                                                         |
| create_topic   | topic, count, key, value         | None. The topic has `count` partitions and one setting       |
| grow_topic     | topic, count                     | None                                                         |
| set_setting    | topic, key, value                | None                                                         |
| describe_topic | topic, key                       | `[partitions, the setting's value]`                          |
| delete_topic   | topic                            | None                                                         |
| list_topics    |                                  | Their names                                                  |
| list_groups    |                                  | Their names                                                  |
| committed      | topic, group                     | The sum of the group's offsets                               |
| delete_group   | group                            | None                                                         |
| transact       | topic, group, count, value, ends | None                                                         |

One transaction of `transact` writes `value` to the topic `TOPIC.out`, and moves the group to offset `count` of
partition 0. It `ends` with `commit` or `abort`. Libraries that have this command `consume` only what is committed.

The libraries in `NEWER_PROTOCOLS` can `join` with the strategy `consumer`, and then a topic that begins with `^` is a
pattern. Their members commit what they read. They also have these commands, of which the last two are Java's alone.
One driver can be in a group of each kind, and `leave` leaves them all.

| Command    | Arguments              | Result                                                                     |
|------------|------------------------|----------------------------------------------------------------------------|
| received   |                        | The values that the member has read                                        |
| share      | topic, group           | None. A member of a share group accepts every record                       |
| deliveries |                        | Its `[value, confirmed]`: whether the broker confirmed the acknowledgement |
| stream     | topic, group, instance | None. A Streams instance with the endpoint `instance` counts equal values  |
| streaming  |                        | Its `state`, `counts` in active tasks, and what each of `endpoints` serves |

`stream` writes each new count to `TOPIC.out` exactly once, with the value as its key.
"""

import json
import select
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.segments import CODECS

ANSWER_TIMEOUT_S = 60


@dataclass(frozen=True)
class Abilities:
    """What a library has, where libraries differ."""

    codecs: tuple[str, ...] = CODECS
    cooperative: bool = True
    static: bool = True
    deletes_groups: bool = True


CLIENTS = {
    "confluent-kafka": Abilities(),
    "kafka-python": Abilities(),
    "aiokafka": Abilities(cooperative=False, deletes_groups=False),
    "franz-go": Abilities(),
    "sarama": Abilities(),
    "kafkajs": Abilities(codecs=("none", "gzip", "snappy"), cooperative=False, static=False),
    "java": Abilities(),
}
NEWER_PROTOCOLS = ("java", "confluent-kafka", "franz-go")


class ClientError(Exception):
    """The library reported an error."""


class Driver:
    def __init__(self, command: Sequence[object], env: Mapping[str, str], folder: Path) -> None:
        words = [str(word) for word in command]
        self.process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env, cwd=folder
        )

    def __call__(self, command: str, **arguments: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps({"command": command, **arguments}), file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], ANSWER_TIMEOUT_S)[0]:
            raise TimeoutError(f"the client did not finish {command} in {ANSWER_TIMEOUT_S} s")
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"the client ended with status {self.process.wait()} during {command}")
        answer = json.loads(line)
        if "error" in answer:
            raise ClientError(answer["error"])
        return answer.get("result")

    def owned(self) -> set[int]:
        """The partitions that its member has now."""
        history = self("history")
        return set(history[-1]) if history else set()

    def kill(self) -> None:
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()
