"""Topic and broker settings take effect without a restart."""

import time

import pytest
from confluent_kafka import KafkaException, TopicPartition

from probes.admin import Admin
from probes.records import new_consumer, new_producer, numbered, read, write
from probes.segments import segments, stored_batches
from rig import wait_for


def test_a_topic_takes_a_new_size_limit_live(klamm, name):
    admin, large = Admin(klamm), numbered(1, size=5000)
    admin.create_topic(name, settings={"max.message.bytes": 1000})
    with pytest.raises(KafkaException, match="MSG_SIZE_TOO_LARGE"):
        write(klamm, name, large)
    admin.set("topic", name, "max.message.bytes", 10000)
    assert write(klamm, name, large) == [0]


def test_a_topic_changes_its_codec_and_timestamp_type_live(klamm, name):
    admin, values = Admin(klamm), numbered(3, size=500)
    admin.create_topic(name)
    write(klamm, name, values[:1], settings={"compression.type": "lz4"})
    admin.set("topic", name, "compression.type", "uncompressed")
    write(klamm, name, values[1:2], settings={"compression.type": "lz4"})
    admin.set("topic", name, "message.timestamp.type", "LogAppendTime")
    before_ms = int(time.time() * 1000)
    producer = new_producer(klamm)
    producer.produce(name, values[2], timestamp=1000)
    assert producer.flush(30) == 0

    stored = [(batch.codec, batch.log_append_time) for batch in stored_batches(klamm.nodes[0], name)]
    assert stored == [("lz4", False), ("none", False), ("none", True)]
    assert read(klamm, name) == values
    consumer = new_consumer(klamm, name)
    consumer.assign([TopicPartition(name, 0, 2)])
    assert before_ms <= consumer.poll(30).timestamp()[1] <= time.time() * 1000
    consumer.close()


def test_a_higher_lz4_level_stores_fewer_bytes(klamm, name):
    value, sizes = " ".join(str(number**3) for number in range(20_000)).encode(), []
    for level in (9, 12):
        topic = f"{name}-{level}"
        Admin(klamm).create_topic(topic, settings={"compression.type": "lz4", "compression.lz4.level": level})
        write(klamm, topic, [value])
        assert read(klamm, topic) == [value]
        sizes.append(segments(klamm.nodes[0], topic)[0].stat().st_size)
    assert sizes[1] < 0.95 * sizes[0]


def test_a_broker_setting_reaches_every_topic_that_does_not_override_it(klamm, name):
    admin, large = Admin(klamm), numbered(1, size=50000)
    plain = admin.create_topic(f"{name}-plain")
    generous = admin.create_topic(f"{name}-generous", settings={"max.message.bytes": 100000})
    admin.set("broker", "1", "message.max.bytes", 20000)
    try:
        assert admin.setting("topic", plain, "max.message.bytes") == "20000"
        with pytest.raises(KafkaException, match="MSG_SIZE_TOO_LARGE"):
            write(klamm, plain, large)
        assert write(klamm, generous, large) == [0]
    finally:
        admin.unset("broker", "1", "message.max.bytes")
    assert write(klamm, plain, large) == [0]


@pytest.mark.parametrize(("key", "value"), [("segment.bytes", "large"), ("segment.bytes", "5"), ("no.such.key", "1")])
def test_a_bad_topic_setting_is_refused_by_name(key, value, klamm, name):
    admin = Admin(klamm)
    admin.create_topic(name)
    with pytest.raises(KafkaException, match=f"INVALID_CONFIG.*{key}"):
        admin.set("topic", name, key, value)


def test_a_topic_made_again_under_its_old_name_starts_empty(klamm, name):
    admin = Admin(klamm)
    admin.create_topic(name, settings={"segment.ms": 123456})
    write(klamm, name, numbered(10))
    admin.delete_topic(name)
    wait_for("the old folder to go", lambda: not (klamm.nodes[0].data / f"{name}-0").exists())

    admin.create_topic(name)
    assert admin.setting("topic", name, "segment.ms") == "604800000"
    assert write(klamm, name, [b"new"]) == [0]
    assert read(klamm, name) == [b"new"]
