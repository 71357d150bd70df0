"""A node starts on what a crash left behind."""

import random
import time

import pytest
from confluent_kafka.admin import OffsetSpec

from probes.admin import Admin
from probes.frames import Connection, batch, record
from probes.records import numbered, read, write
from probes.segments import batches_in, partition_folder, segments

CLEAN_STOP = ".kafka_cleanshutdown"


def test_sigterm_stops_the_node_cleanly(kind, new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    Admin(cluster).create_topic(name)
    write(cluster, name, numbered(10))
    with Connection(node) as idle:
        assert idle.is_served()
        node.stop(timeout=30)

    # The JVM reports the signal.
    assert node.process.returncode == {"klamm": 0, "kafka": 143}[kind]
    assert (node.data / CLEAN_STOP).exists()
    assert f"{name} 0 10" in (node.data / "recovery-point-offset-checkpoint").read_text().splitlines()
    assert (partition_folder(node, name) / f"{10:020}.snapshot").exists()

    cluster.start()
    assert read(cluster, name) == numbered(10)
    assert not (node.data / CLEAN_STOP).exists()


def test_a_torn_tail_is_cut_off_and_writing_goes_on_from_there(new_cluster):
    whole = batch(record(b"never acknowledged"))
    tails = {
        "half-a-length": whole[:10],
        "half-a-header": whole[:30],
        "half-a-batch": whole[:-5],
        "wrong-checksum": (5).to_bytes(8) + whole[8:-3] + b"???",
        "zeros": bytes(4096),
        "noise": random.Random(1).randbytes(4096),
    }
    cluster = new_cluster()
    (node,) = cluster.nodes
    admin = Admin(cluster)
    for topic in tails:
        write(cluster, admin.create_topic(topic), numbered(5))
    node.kill()
    for topic, tail in tails.items():
        with segments(node, topic)[-1].open("ab") as file:
            file.write(tail)

    cluster.start()
    for topic in tails:
        assert write(cluster, topic, numbered(2, start=5)) == [5, 6]
        assert read(cluster, topic) == numbered(7)
        assert sum(stored.count for stored in batches_in(segments(node, topic)[-1])) == 7


def test_a_torn_tail_of_the_metadata_log_is_cut_off(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    write(cluster, Admin(cluster).create_topic(name), numbered(5))
    node.kill()
    with segments(node, "__cluster_metadata")[-1].open("ab") as file:
        file.write(batch(record(b"never committed"))[:-5])

    cluster.start()
    Admin(cluster).create_topic("later")
    assert read(cluster, name) == numbered(5)


@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_lost_and_damaged_indexes_are_rebuilt(stop, kind, new_cluster):
    damages = {"lost": lambda path: path.unlink()}
    if kind == "klamm":
        # Kafka trusts the index of a segment that it has flushed.
        damages["ragged"] = lambda path: path.write_bytes(path.read_bytes()[:-3])
    cluster = new_cluster()
    (node,) = cluster.nodes
    values, start_ms = numbered(250, size=10000), int(time.time() * 1000) - 1000
    with Connection(node) as connection:
        for topic in damages:
            Admin(cluster).create_topic(topic, settings={"segment.bytes": 1 << 20})
            for offset, value in enumerate(values):
                assert connection.produce(topic, batch(record(value), timestamp_ms=start_ms + offset)) == (0, offset)
    getattr(node, stop)()
    for topic, damage in damages.items():
        indexes = list(partition_folder(node, topic).glob("*index"))
        assert len(indexes) >= 4
        for index in indexes:
            damage(index)

    cluster.start()
    admin = Admin(cluster)
    for topic in damages:
        assert admin.wait_for_topic(topic, 1) == [250]
        for offset in (0, 57, 130, 249):
            assert read(cluster, topic, start=offset) == values[offset:]
            assert admin.offset(topic, 0, OffsetSpec.for_timestamp(start_ms + offset)) == offset
        for segment in segments(node, topic)[:-1]:
            size = segment.with_suffix(".index").stat().st_size
            assert (size > 0, size % 8) == (True, 0)


@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_a_batch_sent_again_after_a_restart_keeps_its_first_offset(stop, kind, new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    Admin(cluster).create_topic(name)
    batches = [batch(record(value), producer=(4242, 0, number)) for number, value in enumerate(numbered(8))]
    with Connection(node) as connection:
        assert [connection.produce(name, one) for one in batches[:7]] == [(0, offset) for offset in range(7)]
    getattr(node, stop)()

    cluster.start()
    Admin(cluster).wait_for_topic(name, 1)
    # Kafka's snapshot keeps only a producer's last batch. Klamm remembers the last five.
    oldest = {"klamm": 2, "kafka": 6}[kind]
    with Connection(node) as connection:
        assert [connection.produce(name, one) for one in batches[oldest:]] == [(0, n) for n in range(oldest, 8)]
    assert read(cluster, name) == numbered(8)
