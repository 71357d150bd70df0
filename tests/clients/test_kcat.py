"""kcat, on the older librdkafka that Debian ships."""

import json

import pytest

from probes.admin import Admin
from probes.segments import CODECS, stored_batches
from rig import Cluster, run


def kcat(cluster: Cluster, *args: object, stdin: str = "") -> str:
    return run("kcat", "-b", cluster.bootstrap, *args, stdin=stdin, timeout=60)


def test_kcat_lists_the_broker_and_a_topic(klamm, name):
    Admin(klamm).create_topic(name, 2)
    listing = json.loads(kcat(klamm, "-L", "-J"))
    assert listing["brokers"] == [{"id": 1, "name": klamm.bootstrap}]
    (topic,) = (topic for topic in listing["topics"] if topic["topic"] == name)
    assert sorted((one["partition"], one["leader"]) for one in topic["partitions"]) == [(0, 1), (1, 1)]


@pytest.mark.parametrize("codec", CODECS)
def test_a_kcat_group_reads_what_kcat_wrote_and_resumes_from_its_commit(codec, klamm, name):
    Admin(klamm).create_topic(name)
    producing = ["-P", "-t", name, "-K", ":", "-H", "origin=kcat", "-z", codec, "-X", "enable.idempotence=true"]
    consuming = ["-G", name, "-X", "auto.offset.reset=earliest", "-X", "fetch.wait.max.ms=50", "-e", "-q"]
    for numbers in (range(20), range(20, 40)):
        kcat(klamm, *producing, stdin="".join(f"key{n}:{'value' * 50}{n}\n" for n in numbers))
        lines = kcat(klamm, *consuming, "-f", r"%o %k %h %s\n", name).splitlines()
        assert lines == [f"{n} key{n} origin=kcat {'value' * 50}{n}" for n in numbers]

    batches = stored_batches(klamm.nodes[0], name)
    assert {batch.codec for batch in batches} == {codec}
    assert all(batch.producer_id >= 0 for batch in batches)


@pytest.mark.parametrize("acks", ["0", "1", "all"])
def test_a_first_write_creates_its_topic_at_each_level_of_acks(acks, klamm, name):
    kcat(klamm, "-P", "-t", name, "-X", f"acks={acks}", stdin="one\ntwo\nthree\n")
    assert kcat(klamm, "-C", "-t", name, "-o", "beginning", "-c", 3) == "one\ntwo\nthree\n"
    assert kcat(klamm, "-C", "-t", name, "-o", -1, "-c", 1) == "three\n"
    assert kcat(klamm, "-Q", "-t", f"{name}:0:-1").split()[-1] == "3"
