"""Several log directories, and what lies in them."""

import contextlib
import os
import shutil
import struct
from pathlib import Path

import pytest
from confluent_kafka.admin import NewTopic

from probes.admin import Admin
from probes.frames import FETCH, Connection, batch, record, request, string
from probes.records import numbered, read, write
from rig import wait_for


def folders(directory: Path, topic: str) -> list[str]:
    return sorted(path.name for path in directory.glob(f"{topic}-*"))


def test_replicas_spread_over_the_directories_and_are_found_there_again(new_cluster, tmp_path, name):
    first, second = tmp_path / "first", tmp_path / "second"
    cluster = new_cluster({"log.dirs": f"{first},{second}"})
    Admin(cluster).create_topic(name, 4)
    for partition in range(4):
        write(cluster, name, numbered(2, start=partition), partition)
    placed = folders(first, name), folders(second, name)
    assert [len(own) for own in placed] == [2, 2]

    cluster.nodes[0].kill()
    cluster.start()
    assert [read(cluster, name, partition) for partition in range(4)] == [numbered(2, start=n) for n in range(4)]
    assert (folders(first, name), folders(second, name)) == placed


def test_a_cordoned_directory_gets_no_new_replica(new_cluster, tmp_path, name):
    first, second = tmp_path / "first", tmp_path / "second"
    cluster = new_cluster({"log.dirs": f"{first},{second}"})
    admin = Admin(cluster)
    admin.set("broker", "1", "cordoned.log.dirs", first)
    admin.create_topic(name, 4)
    assert [len(folders(directory, name)) for directory in (first, second)] == [0, 4]

    admin.set("broker", "1", "cordoned.log.dirs", "*")

    def is_refused() -> bool:
        (trial,) = admin.client.create_topics([NewTopic(f"{name}.more", 1, 1)], validate_only=True).values()
        return "cordoned" in str(trial.exception())

    wait_for("a new topic to be refused", is_refused)


@pytest.mark.klamm_only
def test_a_deleted_topic_frees_its_space_and_a_stray_folder_is_kept(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    admin = Admin(cluster)
    write(cluster, admin.create_topic(name), numbered(3))
    copy = shutil.copytree(node.data / f"{name}-0", node.dir / "copy")
    admin.delete_topic(name)
    wait_for("the folder to go", lambda: folders(node.data, name) == [])

    node.stop()
    shutil.move(copy, node.data / f"{name}-0")
    cluster.start()
    wait_for("the folder to be set aside", lambda: [own[-6:] for own in folders(node.data, name)] == ["-stray"])
    assert read(cluster, Admin(cluster).create_topic(name)) == []


def test_records_that_have_left_the_page_cache_are_read_from_the_disk(new_cluster, name):
    cluster = new_cluster()
    Admin(cluster).create_topic(name, 2, {"flush.messages": 1})
    for partition, values in enumerate([numbered(1), numbered(3000, size=1000)]):
        write(cluster, name, values, partition)
        for segment in (cluster.nodes[0].data / f"{name}-{partition}").glob("*.log"):
            with segment.open() as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert read(cluster, name, partition) == values


@pytest.mark.klamm_only
def test_readers_that_stall_in_a_backlog_take_no_descriptor_but_their_own(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    write(cluster, Admin(cluster).create_topic(name), numbered(40, size=200_000))
    node.stop()
    cluster.start()
    Admin(cluster).wait_for_topic(name, 1)
    descriptors, everything = Path(f"/proc/{node.process.pid}/fd"), 1 << 30
    wanted = (
        struct.pack(">iiiibi", -1, 0, 0, everything, 0, 1) + string(name) + struct.pack(">iiqi", 1, 0, 0, everything)
    )
    before = len(list(descriptors.iterdir()))
    with contextlib.ExitStack() as readers:
        for _ in range(30):
            reader = readers.enter_context(Connection(node))
            reader.sendall(request(FETCH, 4, wanted))
            assert len(reader.recv(1000)) > 0
        assert len(list(descriptors.iterdir())) - before < 45


def test_a_silent_producer_is_forgotten(new_cluster, name):
    cluster = new_cluster({"producer.id.expiration.check.interval.ms": 100})
    admin = Admin(cluster)
    admin.create_topic(name)
    with Connection(cluster.nodes[0]) as connection:

        def send(sequence: int) -> int:
            return connection.produce(name, batch(record(b"x"), producer=(10**9, 0, sequence)))[0]

        out_of_order_sequence_number = 45
        assert (send(0), send(9)) == (0, out_of_order_sequence_number)
        admin.set("broker", "1", "producer.id.expiration.ms", 1)
        wait_for("the producer to be forgotten", lambda: send(9) == 0)
