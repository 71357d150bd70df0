"""Each client library does its everyday work."""

import time

import pytest

from probes.admin import Admin
from probes.records import numbered, write
from probes.segments import stored_batches
from rig import wait_for

from .driver import CLIENTS


def sample(partition: int, start: int, count: int = 40) -> list[dict]:
    """Records with and without a key, a value and headers, whose timestamps are out of order."""
    now_ms = int(time.time() * 1000)
    return [
        {
            "partition": partition,
            "timestamp": now_ms - number * 37 % 1000,
            "key": None if number % 7 == 3 else f"key-{number}",
            "value": None if number % 7 == 5 else f"värde {partition} {number} " * 30,
            "headers": [["trace", f"t{number}"], ["origin", "test"]][: number % 3],
        }
        for number in range(start, start + count)
    ]


def by_position(records: list[dict]) -> list[dict]:
    return sorted(records, key=lambda record: record["partition"])


@pytest.mark.parametrize("client", CLIENTS)
def test_a_group_reads_what_was_written_in_each_codec_and_resumes_from_its_commit(client, new_driver, klamm, name):
    driver, codecs = new_driver(client), CLIENTS[client].codecs
    Admin(klamm).create_topic(name, len(codecs))
    for start in (0, 40):
        expected = []
        for partition, codec in enumerate(codecs):
            records, offsets = sample(partition, start), list(range(start, start + 40))
            assert driver("produce", topic=name, codec=codec, records=records) == offsets
            expected += [{**record, "offset": offset} for record, offset in zip(records, offsets, strict=True)]
        assert by_position(driver("consume", topic=name, group=name, count=len(expected))) == expected

    assert driver("committed", topic=name, group=name) == 80 * len(codecs)
    for partition, codec in enumerate(codecs):
        batches = stored_batches(klamm.nodes[0], name, partition)
        assert all(batch.producer_id >= 0 for batch in batches)
        # A client may send a batch of one small record as it is.
        assert {batch.codec for batch in batches if batch.count > 1 or batch.codec != "none"} == {codec}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reads_what_the_broker_compressed(client, new_driver, klamm, name):
    driver, admin = new_driver(client), Admin(klamm)
    admin.create_topic(name)
    # More than one block of lz4 and snappy in a batch.
    values, codecs = numbered(200, size=1000), CLIENTS[client].codecs[1:]
    for codec in codecs:
        admin.set("topic", name, "compression.type", codec)
        write(klamm, name, values, settings={"linger.ms": 100})

    assert {batch.codec for batch in stored_batches(klamm.nodes[0], name)} == set(codecs)
    records = driver("consume", topic=name, group=name, count=len(values) * len(codecs))
    assert [record["value"].encode() for record in records] == values * len(codecs)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_manages_topics_and_groups(client, new_driver, klamm, name):
    driver, key = new_driver(client), "max.message.bytes"
    driver("create_topic", topic=name, count=2, key=key, value="200000")
    wait_for("the topic", lambda: name in driver("list_topics"))
    assert driver("describe_topic", topic=name, key=key) == [2, "200000"]
    driver("grow_topic", topic=name, count=3)
    driver("set_setting", topic=name, key=key, value="300000")
    wait_for("both changes", lambda: driver("describe_topic", topic=name, key=key) == [3, "300000"])

    write(klamm, name, numbered(5), partition=2)
    driver("consume", topic=name, group=name, count=5)
    assert name in driver("list_groups")
    assert driver("committed", topic=name, group=name) == 5
    if CLIENTS[client].deletes_groups:
        driver("delete_group", group=name)
        assert name not in driver("list_groups")

    driver("delete_topic", topic=name)
    wait_for("the topic to go", lambda: name not in driver("list_topics"))
