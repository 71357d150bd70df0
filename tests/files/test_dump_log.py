"""kafka-dump-log.sh reads every file that the broker wrote."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import pytest

from probes.admin import Admin
from probes.records import consume, numbered, write
from probes.segments import CODECS, partition_folder, segments, stored_batches
from rig import Node, kafka_command, kafka_environment, single_node

# The JVM's notices, and what the tool says of every segment that begins above offset 0, Kafka's own too.
HARMLESS = re.compile(r"WARNING: .*|Non-consecutive offsets in .*/0*(\d+)\.log\n  -1 is followed by \1\n")
VALUES = numbered(250, size=10000)


@pytest.fixture(scope="module")
def node(kind) -> Iterator[Node]:
    """A stopped node with several segments, every codec, and a group's commit."""
    with single_node(kind, {"offsets.topic.num.partitions": 1}) as cluster:
        admin = Admin(cluster)
        write(cluster, admin.create_topic("large", 1, {"segment.bytes": 1 << 20}), VALUES, 0, {"batch.size": 30000})
        admin.create_topic("recompressed")
        for codec in CODECS[1:]:
            admin.set("topic", "recompressed", "compression.type", codec)
            write(cluster, "recompressed", numbered(3))
        consume(cluster, "large", "readers", 100, metadata="a note")
        cluster.nodes[0].stop()
        yield cluster.nodes[0]


def dump(files: Iterable[Path], *flags: str) -> str:
    """The tool reports damage on standard error and still succeeds, so it must print nothing there."""
    command = kafka_command("dump-log", "--files", ",".join(map(str, files)), *flags)
    done = subprocess.run(command, env=kafka_environment(), capture_output=True, text=True, timeout=120)
    assert (done.returncode, HARMLESS.sub("", done.stderr).strip()) == (0, "")
    assert not re.search("isvalid: false|invalid bytes|Error at", done.stdout)
    return done.stdout


def payloads(output: str) -> list[str]:
    return re.findall(r" payload: (.*)", output)


def test_it_reads_records_in_every_codec(node):
    output = dump([*segments(node, "large"), *segments(node, "recompressed")], "--print-data-log")
    assert payloads(output) == [value.decode() for value in VALUES + numbered(3) * 4]
    assert set(re.findall(r"compresscodec: (\w+)", output)) == set(CODECS)
    assert set(re.findall(r"partitionLeaderEpoch: (\S+)", output)) == {"0"}


def test_it_finds_the_indexes_sane_and_true_to_their_segments(node):
    indexes = sorted(partition_folder(node, "large").glob("*index"))
    assert len(indexes) == 2 * len(segments(node, "large")) == 6
    assert dump(indexes, "--index-sanity-check").count("passed sanity check") == len(indexes)
    dump(indexes, "--verify-index-only")
    entries = dump(indexes)
    assert len(re.findall(r"^offset: \d+ position: \d+$", entries, re.MULTILINE)) > 100
    assert len(re.findall(r"^timestamp: \d+ offset: \d+$", entries, re.MULTILINE)) >= 3


def test_it_reads_the_producer_snapshot(node):
    output = dump([partition_folder(node, "large") / f"{len(VALUES):020}.snapshot"])
    producer_id = stored_batches(node, "large")[-1].producer_id
    assert re.search(rf"producerId: {producer_id} producerEpoch: 0 .* lastSequence: 249 lastOffset: 249 ", output)


def test_it_decodes_the_metadata_log_and_its_first_snapshot(node):
    folder = partition_folder(node, "__cluster_metadata")
    files = [*sorted(folder.glob("*.checkpoint")), *segments(node, "__cluster_metadata")]
    output = dump(files, "--cluster-metadata-decoder")
    records = [json.loads(payload) for payload in payloads(output)]

    def data(record_type: str) -> list[dict]:
        return [record["data"] for record in records if record["type"] == f"{record_type}_RECORD"]

    assert "SnapshotHeader" in output
    assert "LeaderChange" in output
    assert [topic["name"] for topic in data("TOPIC")] == ["large", "recompressed", "__consumer_offsets"]
    assert [partition["leader"] for partition in data("PARTITION")] == [1, 1, 1]
    assert {"resourceType": 2, "resourceName": "large", "name": "segment.bytes", "value": "1048576"} in data("CONFIG")
    assert node.port in [endpoint["port"] for endpoint in data("REGISTER_BROKER")[0]["endPoints"]]
    assert "metadata.version" in [feature["name"] for feature in data("FEATURE_LEVEL")]
    assert [block["nextProducerId"] for block in data("PRODUCER_IDS")][:1] == [1000]


def test_it_decodes_commits_and_group_metadata(node):
    output = dump(segments(node, "__consumer_offsets"), "--offsets-decoder")
    records = [(json.loads(key), json.loads(value)) for key, value in re.findall(r" key: (.*) payload: (.*)", output)]
    ((key, commit),) = [(key["data"], value["data"]) for key, value in records if key["type"] == "1"]
    assert key == {"group": "readers", "topic": "large", "partition": 0}
    # confluent-kafka sends the C string's terminator too.
    assert (commit["offset"], commit["metadata"]) == (100, "a note\0")
    generations = [value["data"] for key, value in records if key["type"] == "2"]
    assert [len(generation["members"]) for generation in generations][-2:] == [1, 0]
