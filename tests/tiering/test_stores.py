"""The same claims on every kind of store."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from cluster.actions import TOPIC, configure
from cluster.view import until
from probes.frames import KAFKA_STORAGE_ERROR
from probes.records import numbered, read, write
from probes.segments import segments
from probes.telemetry import Telemetry

from .conftest import running
from .stores import SECRET, Azurite, FakeGcs, Folder, Hdfs, SeaweedFs
from .topics import BRISK, EARLIEST, SMALL_BATCHES, VALUES, await_remote, fetch_at, filled, offset_of, tiered

pytestmark = pytest.mark.klamm_only
SLOW = [pytest.param(kind, marks=pytest.mark.slow) for kind in (FakeGcs, Azurite, Hdfs)]


@pytest.fixture(scope="module", params=[Folder, SeaweedFs, *SLOW], ids=lambda kind: kind.__name__)
def store(request, tmp_path_factory):
    with running(request.param, tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.fixture
def cluster(clusters, store):
    return clusters.shared(1, BRISK | store.settings())


def starts(store, topic):
    return sorted({int(key.split("/")[3][:20]) for key in store.objects(topic)})


def test_records_that_have_left_the_broker_are_read_from_the_store_also_after_a_kill(cluster, store, name):
    node, _ = cluster.node(1), filled(cluster, name)
    assert int(segments(node, name)[0].stem) >= 300
    assert offset_of(cluster, name, EARLIEST) == starts(store, name)[0] == 0
    assert read(cluster, name) == VALUES
    node.kill()
    cluster.start(node)
    assert read(cluster, name, start=123) == VALUES[123:]
    assert Telemetry(node).total("klamm_remote_fetched_bytes_total") > 1 << 20
    assert SECRET not in node.output() + cluster.tool("configs", "--describe", "--all", "--broker", 1)


def test_a_segment_of_several_parts_and_a_batch_of_several_chunks_come_back_whole(cluster, store, name):
    tiered(cluster, name, settings={"segment.bytes": 20 << 20, "max.message.bytes": 4 << 20})
    values = numbered(7, size=3_000_000) + numbered(100)
    write(cluster, name, values, settings={"message.max.bytes": 4 << 20})
    await_remote(cluster, name, 6)
    assert [key.rpartition("/")[2] for key in store.objects(name)] == ["000.log", "001.log", "002.log", "indexes"]
    assert read(cluster, name) == values


def test_delete_records_retention_and_deleting_the_topic_remove_its_objects(cluster, store, name):
    admin, _ = AdminClient({"bootstrap.servers": cluster.bootstrap}), filled(cluster, name)
    second = starts(store, name)[1]
    for done in admin.delete_records([TopicPartition(name, 0, second + 3)]).values():
        done.result()
    until("the first segment to go", lambda: starts(store, name)[0] == second)
    assert read(cluster, name, start=second + 3) == VALUES[second + 3 :]

    configure(cluster, TOPIC, name, "retention.bytes", 2_000_000)
    start = until("the start to move", lambda: offset_of(cluster, name, EARLIEST), lambda start: start > second + 3)
    until("what has expired to go", lambda: starts(store, name)[0] == start)
    assert 200 <= len(VALUES) - start <= 305
    assert read(cluster, name, start=start) == VALUES[start:]

    admin.delete_topics([name])[name].result()
    until("every object to go", lambda: not store.objects(name))


@pytest.mark.parametrize("harm", ["missing", "flipped", "cut", "indexes"])
def test_a_damaged_object_gives_an_error_and_no_record_until_it_is_restored(harm, cluster, store, name):
    node, _ = cluster.node(1), filled(cluster, name)
    key = store.objects(name)[1 if harm == "indexes" else 0]
    sound = store.get(key)
    if harm == "missing":
        store.remove(key)
    else:
        # This is in the first batch's offset, which its own checksum leaves out.
        store.put(key, sound[:-9] if harm == "cut" else sound[:7] + bytes([sound[7] ^ 1]) + sound[8:])

    (answer,) = until("an answer", lambda: fetch_at(node, name, 0), lambda it: it[0].error_code or it[0].records)
    assert (answer.error_code, bool(answer.records)) == (KAFKA_STORAGE_ERROR, False)
    assert Telemetry(node).total("klamm_remote_errors_total", "read") > 0
    assert read(cluster, name, start=200) == VALUES[200:]
    write(cluster, name, [b"more"], settings=SMALL_BATCHES)
    store.put(key, sound)
    assert read(cluster, name) == [*VALUES, b"more"]


def test_a_topic_with_the_longest_name_is_tiered(cluster):
    assert read(cluster, filled(cluster, "n" * 249)) == VALUES
