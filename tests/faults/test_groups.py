"""A group outlives its actor, its shard and its sleep, and nobody who waits for it is left hanging."""

import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from probes.admin import Admin
from probes.frames import Connection, request, string
from probes.segments import stored_batches
from probes.telemetry import Telemetry
from rig import Cluster, wait_for

OFFSET_COMMIT, OFFSET_FETCH, FIND_COORDINATOR, JOIN_GROUP = 8, 9, 10, 11
NOT_COORDINATOR = 16
ONE_SHARD = {"offsets.topic.num.partitions": 1}
BUDGET = 10
MAX_IDLE_GROUPS = 64


class Client(Connection):
    """Commits for partition 0 of one topic, as an operator does."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        super().__init__(cluster.nodes[0])
        self.partition = struct.pack(">i", 1) + string(topic) + struct.pack(">ii", 1, 0)
        wait_for("a coordinator", lambda: self.ask(request(FIND_COORDINATOR, 0, string("any")))[:2] == bytes(2))
        wait_for("its shard to load", lambda: self.committed("any") is not None, every=0.02)

    def commit(self, group: str, offset: int) -> int:
        """The error code."""
        sender = string(group) + struct.pack(">i", -1) + string("") + struct.pack(">q", -1)
        answer = self.ask(request(OFFSET_COMMIT, 2, sender + self.partition + struct.pack(">q", offset) + string("")))
        return int.from_bytes(answer[-2:])

    def committed(self, group: str) -> int | None:
        """None if the answer is an error."""
        offset, _, error = struct.unpack(
            ">qhh", self.ask(request(OFFSET_FETCH, 1, string(group) + self.partition))[-12:]
        )
        return None if error else offset

    def join(self, group: str) -> int:
        """The error code."""
        protocols = struct.pack(">i", 1) + string("any") + bytes(4)
        body = string(group) + struct.pack(">i", 60_000) + string("") + string("consumer") + protocols
        return int.from_bytes(self.ask(request(JOIN_GROUP, 0, body))[:2])


@pytest.mark.klamm_only
@pytest.mark.parametrize("kind_of_actor", ["group", "shard"])
def test_a_member_that_waits_to_join_is_told_of_a_restart_at_once(kind_of_actor, new_cluster, name):
    cluster = new_cluster({**ONE_SHARD, "group.initial.rebalance.delay.ms": 60_000})
    telemetry, admin = Telemetry(cluster.nodes[0]), Admin(cluster)
    admin.create_topic(name)
    with Client(cluster, name) as client, ThreadPoolExecutor() as threads:
        assert client.commit(name, 7) == 0
        joining = threads.submit(client.join, name)
        wait_for("the member to wait", lambda: admin.group(name).members)
        (path,) = telemetry.paths(kind_of_actor)
        telemetry.restart(path)
        assert joining.result(5) == NOT_COORDINATOR
        wait_for("the offset to be back", lambda: client.committed(name) == 7)
    assert [group["restarts"] for group in telemetry.actors("group")] == [1]


@pytest.mark.klamm_only
def test_a_group_past_its_restart_budget_is_quarantined_alone_and_comes_back(new_cluster, name):
    cluster = new_cluster(ONE_SHARD)
    telemetry = Telemetry(cluster.nodes[0])
    Admin(cluster).create_topic(name)
    with Client(cluster, name) as client:
        assert client.commit("failing", 7) == 0
        (path,) = telemetry.paths("group", "failing")
        assert [telemetry.restart(path)["state"] for _ in range(BUDGET + 1)][-1] == "quarantined"
        assert client.commit("failing", 8) == NOT_COORDINATOR
        assert client.commit("next-door", 9) == 0
        wait_for("the group to be retried", lambda: client.committed("failing") == 7)


@pytest.mark.klamm_only
def test_idle_groups_sleep_and_wake_with_their_offsets(new_cluster, name):
    cluster = new_cluster(ONE_SHARD)
    telemetry, admin = Telemetry(cluster.nodes[0]), Admin(cluster)
    admin.create_topic(name)
    groups = [f"group-{number}" for number in range(300)]
    with Client(cluster, name) as client:
        assert {client.commit(group, offset) for offset, group in enumerate(groups)} == {0}
        wait_for("most groups to sleep", lambda: len(telemetry.actors("group")) == MAX_IDLE_GROUPS)
        assert {group.group_id for group in admin.client.list_consumer_groups().result().valid} == set(groups)
        assert [client.committed(group) for group in groups] == list(range(len(groups)))
        wait_for("all groups to sleep", lambda: not telemetry.actors("group"))


@pytest.mark.klamm_only
def test_the_offsets_of_a_topic_that_was_deleted_during_a_quarantine_are_deleted_after_it(new_cluster, name):
    cluster = new_cluster(ONE_SHARD)
    telemetry, admin = Telemetry(cluster.nodes[0]), Admin(cluster)
    admin.create_topic(name)
    with Client(cluster, name) as client:
        assert client.commit(name, 7) == 0
        (path,) = telemetry.paths("shard")
        assert [telemetry.restart(path)["state"] for _ in range(BUDGET + 1)][-1] == "quarantined"
        admin.delete_topic(name)
        wait_for("the offset to go", lambda: client.committed(name) == -1)


def test_compressed_offsets_are_loaded_after_a_crash(new_cluster, name):
    cluster = new_cluster({**ONE_SHARD, "offsets.topic.compression.codec": 3, "offsets.load.buffer.size": 100})
    Admin(cluster).create_topic(name)
    with Client(cluster, name) as client:
        assert {client.commit(f"group-{offset % 2}", offset) for offset in range(20)} == {0}
    cluster.nodes[0].kill()
    assert {batch.codec for batch in stored_batches(cluster.nodes[0], "__consumer_offsets")} == {"lz4"}
    cluster.start()
    with Client(cluster, name) as client:
        assert [client.committed("group-0"), client.committed("group-1")] == [18, 19]
