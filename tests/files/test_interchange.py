"""Apache Kafka starts on a directory that Klamm wrote, and the reverse."""

import re
from pathlib import Path

import pytest
from confluent_kafka.admin import OffsetSpec

from probes.admin import Admin
from probes.frames import Connection, batch, record
from probes.records import consume, numbered, read, write
from probes.segments import partition_folder, segments, stored_batches
from rig import Cluster, wait_for

PARTITIONS = 4
BULK = 150


def bulk(turn: int) -> list[bytes]:
    """More than a segment's worth."""
    return numbered(BULK, start=turn * BULK, size=10000)


def sequenced(turn: int) -> bytes:
    return batch(record(b"%d" % turn), producer=(424242, 0, turn))


def add_a_turn(cluster: Cluster, turn: int) -> None:
    admin = Admin(cluster)
    write(cluster, "bulk", bulk(turn), settings={"batch.size": 50000})
    assert consume(cluster, "bulk", "readers", BULK, metadata=f"turn {turn}") == bulk(turn)

    topic = admin.create_topic(f"turn-{turn}", PARTITIONS, {"max.message.bytes": 50000 + turn})
    for partition, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        write(cluster, topic, numbered(20, start=partition), partition, {"compression.type": codec})
    admin.set("broker", "1", "message.max.bytes", 2000000 + turn)
    admin.delete_topic(admin.create_topic(f"deleted-{turn}"))
    with Connection(cluster.nodes[0]) as connection:
        assert connection.produce("sequenced", sequenced(turn)) == (0, turn)


def check_turns(cluster: Cluster, turns: int) -> None:
    admin, last = Admin(cluster), turns - 1
    assert admin.wait_for_topic("bulk", 1) == [turns * BULK]
    own = {f"turn-{turn}": PARTITIONS for turn in range(turns)}
    assert admin.topics() == {"bulk": 1, "sequenced": 1, "__consumer_offsets": 3, **own}
    assert admin.setting("broker", "1", "message.max.bytes") == str(2000000 + last)
    assert admin.committed("readers", "bulk") == {0: (turns * BULK, f"turn {last}")}

    values = [value for turn in range(turns) for value in bulk(turn)]
    assert read(cluster, "bulk") == values
    assert read(cluster, "bulk", start=77) == values[77:]
    assert admin.offset("bulk", 0, OffsetSpec.for_timestamp(1)) == 0
    for turn, topic in enumerate(own):
        assert admin.setting("topic", topic, "max.message.bytes") == str(50000 + turn)
        for partition in range(PARTITIONS):
            assert read(cluster, topic, partition) == numbered(20, start=partition)
    admin.wait_for_topic("sequenced", 1)
    with Connection(cluster.nodes[0]) as connection:
        assert connection.produce("sequenced", sequenced(last)) == (0, last), "a retry is not stored twice"


@pytest.mark.parametrize("stop", ["stop", "kill"])
@pytest.mark.parametrize(
    "kafka_first", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["klamm-first", "kafka-first"]
)
def test_the_two_brokers_take_turns_on_one_set_of_directories(kafka_first, stop, kind, new_cluster):
    first, second = ("kafka", kind) if kafka_first else (kind, "kafka")
    cluster = new_cluster(kind=first, start=False)
    (node,) = cluster.nodes
    node.settings["log.dirs"] = f"{node.dir / 'one'},{node.dir / 'two'}"
    # After a kill, a broker waits for the session of the process before it to end.
    node.settings |= {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500}
    cluster.format()
    cluster.start()
    Admin(cluster).create_topic("bulk", settings={"segment.bytes": 1 << 20})
    Admin(cluster).create_topic("sequenced")
    add_a_turn(cluster, 0)

    for turn, next_kind in enumerate([second, first], start=1):
        getattr(node, stop)()
        node.kind = next_kind
        printed = len(node.output())
        cluster.start()
        check_turns(cluster, turn)
        add_a_turn(cluster, turn)
        if stop == "stop":
            assert not re.findall("(?i).*(?:corrupt|rebuilding|invalid|stray).*", node.output()[printed:])

    assert len(segments(node, "bulk")) > 4
    assert {partition_folder(node, "turn-0", index).parent.name for index in range(PARTITIONS)} == {"one", "two"}
    assert len({stored.producer_id for stored in stored_batches(node, "bulk")}) == 3, "no producer id is given twice"


@pytest.mark.klamm_only
def test_a_bookmark_spares_a_start_after_a_kill_and_survives_a_turn_of_kafka(new_cluster, name):
    brisk = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500}
    cluster = new_cluster({**brisk, "log.flush.offset.checkpoint.interval.ms": 100})
    (node,), values = cluster.nodes, numbered(1000, size=20000)
    write(cluster, Admin(cluster).create_topic(name), values)
    folder, synced = partition_folder(node, name, 0), node.data / "recovery-point-offset-checkpoint"

    def is_most_bookmarked() -> bool:
        end = max((int(path.stem) for path in folder.glob("*.snapshot")), default=0)
        return end > 580 and any(int(it) >= end for it in re.findall(rf"{name} 0 (\d+)", synced.read_text()))

    wait_for("a bookmark below the recovery point", is_most_bookmarked)
    for turn, kind in enumerate(["klamm", "kafka", "klamm"]):
        node.kill()
        node.kind = kind
        cluster.start()
        assert Admin(cluster).wait_for_topic(name, 1) == [len(values)]
        if turn == 0:
            counts = Path(f"/proc/{node.process.pid}/io").read_text()
            assert int(re.findall(r"rchar: (\d+)", counts)[0]) < 19_000_000
        assert read(cluster, name) == values
        values += numbered(10, start=len(values))
        write(cluster, name, values[-10:])
