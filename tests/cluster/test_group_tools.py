"""Apache Kafka's tools on consumer, share and streams groups."""

import pytest

from probes.admin import Admin
from probes.printouts import rows
from probes.records import numbered, write
from rig import Cluster

from .actions import create
from .groups import (
    BRISK,
    CONSUMER,
    SHARE,
    STREAMS,
    Feed,
    check_counts,
    committed,
    configure_share_group,
    create_spread,
    describe,
    settled,
    share_offsets,
    wait_for_commits,
    wait_until_finished,
)
from .sharing import Sharer
from .view import until

pytestmark = pytest.mark.slow
GROUP_ID_NOT_FOUND = 69


@pytest.fixture
def cluster(clusters) -> Cluster:
    return clusters.shared(3, BRISK)


def columns(table: str, *headings: str) -> list[tuple[str, ...]]:
    return sorted(tuple(row[heading] for heading in headings) for row in rows(table[table.index("GROUP") :]))


def listed(cluster: Cluster, group: str) -> list[tuple[str, ...]]:
    """Its type and protocol, as `kafka-groups.sh` has them."""
    return [
        row[1:] for row in columns(cluster.tool("groups", "--list"), "GROUP", "TYPE", "PROTOCOL") if row[0] == group
    ]


def refusal(cluster: Cluster, *command: object) -> str:
    """Tools differ in whether they end with a failure."""
    try:
        return cluster.tool(*command)
    except RuntimeError as error:
        return str(error)


def test_a_consumer_group_is_described_reset_and_deleted(cluster, drivers, name):
    def tool(*args: object) -> str:
        return cluster.tool("consumer-groups", "--group", name, *args)

    create_spread(cluster, name, 2)
    member = drivers.start("franz-go", cluster)
    member("join", topic=name, group=name, strategy="consumer", instance=None)
    for index in range(2):
        write(cluster, name, numbered(10), index)
    until("the commits", lambda: committed(cluster, name, name) == {0: 10, 1: 10})
    epoch = str(settled(cluster, CONSUMER, name, 1)["group_epoch"])

    assert listed(cluster, name) == [("Consumer", "consumer")]
    members = tool("--describe", "--members", "--verbose")
    assert columns(members, "#PARTITIONS", "CURRENT-EPOCH", "CURRENT-ASSIGNMENT") == [("2", epoch, f"{name}:0,1")]
    assert tool("--describe", "--state").split()[-3:] == ["uniform", "Stable", "1"]
    assert "GroupNotEmptyException" in refusal(cluster, "consumer-groups", "--group", name, "--delete")

    member("leave")
    tool("--reset-offsets", "--topic", f"{name}:0", "--shift-by", -3, "--execute")
    tool("--reset-offsets", "--topic", f"{name}:1", "--to-earliest", "--execute")
    assert columns(tool("--describe"), "PARTITION", "CURRENT-OFFSET", "LAG") == [("0", "7", "3"), ("1", "0", "10")]
    tool("--delete-offsets", "--topic", f"{name}:1")
    assert committed(cluster, name, name) == {0: 7}
    assert "successful" in tool("--delete")
    assert describe(cluster, CONSUMER, name)["error_code"] == GROUP_ID_NOT_FOUND


def test_a_share_group_is_described_reset_and_deleted(cluster, name):
    def tool(*args: object) -> str:
        return cluster.tool("share-groups", "--group", name, *args)

    create(cluster, name, [1, 2, 3])
    configure_share_group(cluster, name)
    write(cluster, name, numbered(10))
    with Sharer(cluster, name) as member:
        member.take(10)
        assert listed(cluster, name) == [("Share", "share")]
        assert columns(tool("--describe", "--members"), "#PARTITIONS", "ASSIGNMENT") == [("1", f"{name}:0")]
        assert tool("--describe", "--state").split()[-2:] == ["Stable", "1"]
        assert "not EMPTY" in refusal(cluster, "share-groups", "--group", name, "--delete")
    write(cluster, name, numbered(5))
    assert columns(tool("--describe"), "TOPIC", "PARTITION", "START-OFFSET", "LAG") == [(name, "0", "10", "5")]

    tool("--reset-offsets", "--topic", name, "--to-earliest", "--execute")
    with Sharer(cluster, name) as member:
        assert member.take(15) == dict.fromkeys(range(15), 1)
    wait_until_finished(cluster, name, [15])

    assert "Successful" in tool("--delete-offsets", "--topic", name)
    assert share_offsets(cluster, name) == {}
    with Sharer(cluster, name) as member:
        assert member.take(15) == dict.fromkeys(range(15), 1)

    assert "successful" in tool("--delete")
    assert describe(cluster, SHARE, name)["error_code"] == GROUP_ID_NOT_FOUND
    with Sharer(cluster, name) as member:
        assert member.take(15) == dict.fromkeys(range(15), 1)


# Apache Kafka keeps descriptions of topologies only with a plug-in.
@pytest.mark.klamm_only
def test_a_streams_group_is_described_reset_and_deleted(cluster, drivers, name):
    def tool(*args: object) -> str:
        return cluster.tool("streams-groups", "--group", name, *args)

    create_spread(cluster, name, 2)
    create_spread(cluster, f"{name}.out", 1)
    instance = drivers.start("java", cluster)
    instance("stream", topic=name, group=name, instance="127.0.0.1:1")
    with Feed(cluster, name, words=11) as feed:
        settled(cluster, STREAMS, name, 1)
    check_counts(cluster, feed, [instance])
    wait_for_commits(cluster, name, feed)

    assert listed(cluster, name) == [("Streams", "streams")]
    assert tool("--describe", "--state").split()[-2:] == ["Stable", "1"]
    assert "ACTIVE: 0:[0,1]; 1:[0,1];" in tool("--describe", "--members")
    lags = columns(tool("--describe"), "TOPIC", "PARTITION", "OFFSET-LAG")
    assert [row[1:] for row in lags if row[0] == name] == [("0", "0"), ("1", "0")]
    topology = tool("--describe", "--topology")
    assert all(word in topology for word in ("Sub-topology: 1", "by-value-repartition", "[counts]", f"{name}.out"))

    instance("leave")
    until("the group to be empty", lambda: describe(cluster, STREAMS, name)["group_state"] == "Empty")
    tool("--reset-offsets", "--input-topic", name, "--to-offset", 1, "--execute")
    admin = Admin(cluster)
    assert committed(cluster, name, name) == {0: 1, 1: 1}
    assert "successful" in tool("--delete", "--delete-all-internal-topics")
    assert describe(cluster, STREAMS, name)["error_code"] == GROUP_ID_NOT_FOUND
    until("its topics to go", lambda: {one for one in admin.topics() if name in one} == {name, f"{name}.out"})
