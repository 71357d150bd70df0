"""Apache Kafka's tools that write and read records, on partitions that three nodes lead."""

import csv
import re

import pytest

from cluster.groups import committed, configure_share_group, create_spread, wait_until_finished
from cluster.view import wait_until_replicas_agree
from probes.printouts import events, placed
from probes.records import numbered, write
from probes.segments import segments
from rig import kafka_command, tool

from .topics import messages, pairs, values

# A tool gives up after so long without a record.
TIMEOUT_MS = 90_000

pytestmark = pytest.mark.slow


@pytest.fixture
def topic(cluster, name):
    return create_spread(cluster, name, 3)


@pytest.fixture
def written(cluster, topic):
    """100 values of 100 bytes in each partition."""
    for index in range(3):
        write(cluster, topic, numbered(100, start=index * 100), index)
    return [value.decode() for value in numbered(300)]


def measured(output: str) -> dict[str, str]:
    """The one row that a consumer's performance test ends with."""
    (row,) = csv.DictReader((line for line in output.splitlines() if ", " in line), skipinitialspace=True)
    return row


def test_the_console_consumer_reads_what_the_console_producer_spread(cluster, topic):
    lines = [f"key-{number}\tvalue {number}" for number in range(30)]
    cluster.tool("console-producer", "--topic", topic, "--reader-property", "parse.key=true", stdin="\n".join(lines))
    assert {one.partition() for one in messages(cluster, topic)} == {0, 1, 2}
    reading = ["--topic", topic, "--from-beginning", "--max-messages", 30, "--formatter-property", "print.key=true"]
    assert sorted(cluster.tool("console-consumer", *reading).splitlines()) == sorted(lines)


def test_the_console_share_consumer_prints_and_accepts_each_record(cluster, topic, written):
    configure_share_group(cluster, topic, {"share.record.lock.duration.ms": 60_000})
    printed = cluster.tool("console-share-consumer", "--topic", topic, "--group", topic, "--max-messages", 300)
    assert sorted(printed.splitlines()) == sorted(written)
    wait_until_finished(cluster, topic, [100] * 3)


def test_the_verifiable_consumers_each_see_what_the_verifiable_producer_had_acknowledged(cluster, topic):
    produced = cluster.tool("verifiable-producer", "--topic", topic, "--max-messages", 600, "--repeating-keys", 17)
    acknowledged = placed(produced, "producer_send_success")
    assert sorted(int(value) for *_, value in acknowledged) == list(range(600))
    ends = [sum(one[0] == index for one in acknowledged) for index in range(3)]

    reading = ["--topic", topic, "--max-messages", 600, "--verbose", "--group-id"]
    consumed = cluster.tool("verifiable-consumer", *reading, topic, "--group-protocol", "consumer")
    assert placed(consumed, "record_data") == acknowledged
    assert committed(cluster, topic, topic) == dict(enumerate(ends))

    group = f"{topic}-share"
    configure_share_group(cluster, group, {"share.record.lock.duration.ms": 60_000})
    shared = cluster.tool("verifiable-share-consumer", *reading, group, "--acknowledgement-mode", "sync")
    assert placed(shared, "record_data") == acknowledged
    assert sum(one["count"] for one in events(shared, "offsets_acknowledged") if one["success"]) == 600
    wait_until_finished(cluster, group, ends)


def test_the_producers_performance_test_commits_as_many_records_as_it_reports(cluster, topic):
    load = ["--topic", topic, "--num-records", 5000, "--payload-monotonic", "--throughput", -1]
    printed = cluster.tool("producer-perf-test", *load, "--transactional-id", topic, "--transaction-duration-ms", 20)
    assert printed.splitlines()[-1].startswith("5000 records sent")
    assert sorted(map(int, values(cluster, topic))) == list(range(5000))


def test_the_consumers_performance_tests_count_each_record_and_byte(cluster, topic, written):
    reading = ["--topic", topic, "--num-records", 300, "--timeout", TIMEOUT_MS, "--group"]
    group = f"{topic}-share"
    configure_share_group(cluster, group, {"share.record.lock.duration.ms": 60_000})
    for printed in (
        cluster.tool("consumer-perf-test", *reading, topic),
        cluster.tool("share-consumer-perf-test", *reading, group),
    ):
        row = measured(printed)
        assert (row["data.consumed.in.nMsg"], row["data.consumed.in.MB"]) == ("300", f"{300 * 100 / 2**20:.4f}")
    wait_until_finished(cluster, group, [100] * 3)


def test_kafka_e2e_latency_gets_back_each_record_that_it_sends(cluster, topic):
    sending = ["--topic", topic, "--num-records", 50, "--record-size", 64, "--producer-acks", "all"]
    printed = cluster.tool("e2e-latency", *sending)
    assert re.search(r"Avg latency: [\d.]+ ms\s+Percentiles: 50th = \d+", printed)
    assert [len(value) for _, value in pairs(cluster, topic)] == [64] * 50


def test_kafka_replica_verification_finds_the_replicas_equal(cluster, programs, topic, written):
    flags = ["--broker-list", cluster.bootstrap, "--topics-include", topic, "--time", -2, "--report-interval-ms", 200]
    verifier = programs.start("verifier", kafka_command("replica-verification", *flags, "--max-wait-ms", 100))

    def reports() -> int:
        return len(re.findall(r"max lag is 0 for partition .* at offset 100 among 3 partitions", verifier.output()))

    verifier.until("a report on the whole logs", reports)
    assert "doesn't match" not in verifier.output()


def test_kafka_dump_log_reads_the_same_records_on_each_node(cluster, topic, written):
    wait_until_replicas_agree(cluster, topic)
    files = ",".join(str(segments(node, topic, 1)[0]) for node in cluster.nodes)
    printed = tool("dump-log", "--files", files, "--print-data-log")
    assert re.findall(r"payload: (\S+)", printed) == written[100:200] * 3
    assert set(re.findall(r"isvalid: (\w+)", printed)) == {"true"}
