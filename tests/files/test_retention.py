"""What leaves a node's disk and memory by itself, and what a client deletes."""

import pytest
from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec
from kafka.protocol.admin import DescribeProducersRequest

from probes.admin import Admin
from probes.records import consume, numbered, read, write
from probes.segments import partition_folder, segments
from probes.telemetry import Telemetry
from probes.wire import ask
from rig import Cluster, wait_for

MIB = 1 << 20
# Three of these fill a segment of 1 MiB, which is the least that Kafka allows.
LARGE = numbered(10, size=300_000)
ONE_BY_ONE = {"batch.num.messages": 1}


def start_offset(cluster: Cluster, topic: str) -> int:
    return Admin(cluster).offset(topic, 0, OffsetSpec.earliest())


def wait_for_bases(cluster: Cluster, topic: str, bases: list[int]) -> None:
    wait_for(f"segments at {bases}", lambda: [int(one.stem) for one in segments(cluster.nodes[0], topic)] == bases)


def test_a_partition_is_kept_to_its_size(tidy, name):
    Admin(tidy).create_topic(name, settings={"segment.bytes": MIB, "retention.bytes": MIB})
    write(tidy, name, LARGE, settings=ONE_BY_ONE)
    wait_for_bases(tidy, name, [6, 9])
    assert (start_offset(tidy, name), read(tidy, name, start=6)) == (6, LARGE[6:])
    with pytest.raises(KafkaException, match="Offset out of range"):
        read(tidy, name, start=5)


def test_records_expire_when_the_time_is_shortened_and_offsets_go_on(tidy, name):
    admin = Admin(tidy)
    write(tidy, admin.create_topic(name), numbered(5))
    admin.set("topic", name, "retention.ms", 100)
    wait_for_bases(tidy, name, [5])
    admin.unset("topic", name, "retention.ms")
    assert (start_offset(tidy, name), write(tidy, name, [b"next"])) == (5, [5])


@pytest.mark.klamm_only
def test_removed_segments_leave_no_file_and_are_counted(tidy, name):
    telemetry = Telemetry(tidy.nodes[0])
    before = telemetry.total("klamm_retention_removed_bytes_total")
    Admin(tidy).create_topic(name, settings={"segment.bytes": MIB, "retention.bytes": 1})
    write(tidy, name, LARGE, settings=ONE_BY_ONE)
    wait_for("the count", lambda: telemetry.total("klamm_retention_removed_bytes_total") - before > 9 * 300_000)
    assert {int(file.name[:20]) for file in partition_folder(tidy.nodes[0], name).glob("0*")} <= {9, 10}


def test_deleted_records_stay_deleted_through_a_restart(tidy, name):
    admin = Admin(tidy)
    write(tidy, admin.create_topic(name, settings={"segment.bytes": MIB}), LARGE, settings=ONE_BY_ONE)
    (answer,) = admin.client.delete_records([TopicPartition(name, 0, 4)]).values()
    assert answer.result(20).low_watermark == 4
    wait_for_bases(tidy, name, [3, 6, 9])
    tidy.nodes[0].stop()
    tidy.start()
    admin.wait_for_topic(name, 1)
    assert (start_offset(tidy, name), read(tidy, name, start=4)) == (4, LARGE[4:])


def test_an_idle_producer_is_forgotten(new_cluster, name):
    cluster = new_cluster({"producer.id.expiration.check.interval.ms": 100})
    admin, request = Admin(cluster), DescribeProducersRequest(version=0, topics=[(name, [0])])

    def producers() -> int:
        return len(ask(cluster.nodes[0].port, request).topics[0].partitions[0].active_producers)

    write(cluster, admin.create_topic(name), [b"one"])
    assert producers() == 1
    admin.set("broker", "1", "producer.id.expiration.ms", 200)
    wait_for("the producer to expire", lambda: producers() == 0)


@pytest.mark.slow
def test_the_offsets_of_an_empty_group_expire(new_cluster, name):
    cluster = new_cluster({"offsets.retention.minutes": 1, "offsets.retention.check.interval.ms": 500})
    admin = Admin(cluster)
    write(cluster, admin.create_topic(name), [b"one"])
    consume(cluster, name, name, 1)
    assert admin.committed(name, name) == {0: (1, "")}
    wait_for("the offset to expire", lambda: not admin.committed(name, name), timeout=90, every=1)


def test_a_chosen_delay_keeps_expired_segments_and_a_deleted_topic_on_disk_for_so_long(tidy, name):
    (node,), admin = tidy.nodes, Admin(tidy)
    admin.create_topic(name, settings={"segment.bytes": 1 << 20, "file.delete.delay.ms": 2000})
    write(tidy, name, numbered(250, size=10_000), settings={"batch.size": 50_000})

    def lingers(pattern):
        wait_for(pattern, lambda: list(node.data.glob(pattern)), every=0.02)
        wait_for(f"{pattern} to go", lambda: not list(node.data.glob(pattern)))

    admin.delete_records(name, 240)
    lingers(f"{name}-0/*.log.deleted")
    admin.delete_topic(name)
    lingers(f"{name}-0.*-delete")
