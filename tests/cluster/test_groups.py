"""Real members of consumer, share and streams groups, while brokers and actors are killed."""

from collections.abc import Callable

import pytest

from clients.driver import NEWER_PROTOCOLS
from probes.admin import Admin
from probes.telemetry import Telemetry
from rig import Cluster

from .actions import hand_partition_to
from .conftest import WITH_JAVA
from .groups import (
    BRISK,
    CONSUMER,
    SHARE,
    SHARE_STATE_TOPIC,
    STREAMS,
    Feed,
    accepted,
    assigned,
    check_counts,
    configure_share_group,
    counts_in_stores,
    create_spread,
    delivered,
    essence,
    received,
    repeated,
    settled,
    wait_for_commits,
    wait_for_values,
    wait_until_finished,
)
from .view import coordinator, partition, until, wait_until_whole

# Nothing in these tests listens there: the instances only tell each other.
ENDPOINTS = ("127.0.0.1:1", "127.0.0.1:2")


@pytest.fixture
def cluster(clusters, kind) -> Cluster:
    return clusters.shared(3, {**BRISK, **(WITH_JAVA if kind == "kafka" else {})}, racks="abc")


def kill_coordinator_and_leader(cluster: Cluster, group: str, topic: str, advance: Callable[[], object]) -> None:
    """First the group's coordinator, then a node that leads a partition, and the share state if there is any."""
    advance()
    (first := coordinator(cluster, group)).kill()
    advance()
    cluster.start(first)
    wait_until_whole(cluster)
    second = cluster.node(partition(cluster, topic).leader)
    if SHARE_STATE_TOPIC in Admin(cluster).topics():
        hand_partition_to(cluster, SHARE_STATE_TOPIC, second.id)
    second.kill()
    advance()


def test_consumers_keep_their_partitions_and_read_everything_through_kills(cluster, drivers, name):
    create_spread(cluster, name, 6)
    members = [drivers.start(client, cluster) for client in NEWER_PROTOCOLS]
    for member in members:
        member("join", topic=name, group=name, strategy="consumer", instance=None)
    before = settled(cluster, CONSUMER, name, 3)
    shares = sorted([index for _, index in assigned(member)] for member in before["members"])
    assert sorted(index for share in shares for index in share) == list(range(6))
    until("each to have its two", lambda: sorted(sorted(one.owned()) for one in members), lambda now: now == shares)

    with Feed(cluster, name) as feed:
        kill_coordinator_and_leader(
            cluster, name, name, lambda: wait_for_values(feed.next_round(), lambda: received(members))
        )
    wait_for_values(feed.values, lambda: received(members))
    assert sorted(received(members)) == sorted(feed.values)
    wait_for_commits(cluster, name, feed)
    assert essence(settled(cluster, CONSUMER, name, 3)) == essence(before)

    members.pop()("leave")
    assert [len(assigned(member)) for member in settled(cluster, CONSUMER, name, 2)["members"]] == [3, 3]


def test_share_consumers_accept_each_record_once_through_kills(cluster, drivers, name):
    create_spread(cluster, name, 3)
    configure_share_group(cluster, name)
    members = [drivers.start(client, cluster) for client in NEWER_PROTOCOLS]
    for member in members:
        member("share", topic=name, group=name)
    before = settled(cluster, SHARE, name, 3)

    with Feed(cluster, name) as feed:

        def advance() -> None:
            wait_for_values(feed.next_round(), lambda: delivered(members))
            for member in members:
                so_far = len(accepted([member]))
                until("each member to accept more", lambda member=member, n=so_far: len(accepted([member])) > n)

        kill_coordinator_and_leader(cluster, name, name, advance)
    wait_until_finished(cluster, name, feed.ends)
    wait_for_values(feed.values, lambda: delivered(members))
    assert repeated(accepted(members)) == []
    assert essence(settled(cluster, SHARE, name, 3)) == essence(before)


def test_a_streams_application_counts_each_record_once_through_kills(cluster, drivers, name):
    create_spread(cluster, name, 4)
    create_spread(cluster, f"{name}.out", 1)
    instances = [drivers.start("java", cluster) for _ in ENDPOINTS]
    for instance, endpoint in zip(instances, ENDPOINTS, strict=True):
        instance("stream", topic=name, group=name, instance=endpoint)
    before = settled(cluster, STREAMS, name, 2)
    first, second = before["members"]
    assert sorted(assigned(first, "active_tasks") + assigned(second, "active_tasks")) == [
        (subtopology, index) for subtopology in "01" for index in range(4)
    ]
    for one, other in ((first, second), (second, first)):
        assert assigned(one, "standby_tasks") == [task for task in assigned(other, "active_tasks") if task[0] == "1"]
    repartition, changelog = f"{name}-by-value-repartition", f"{name}-counts-changelog"
    admin = Admin(cluster)
    assert [admin.topics()[topic] for topic in (repartition, changelog)] == [4, 4]
    assert admin.setting("topic", changelog, "cleanup.policy") == "compact"

    sources = {"0": name, "1": repartition}
    served = {
        "{host}:{port}".format(**member["user_endpoint"]): {
            role: sorted(f"{sources[subtopology]}-{index}" for subtopology, index in assigned(member, f"{role}_tasks"))
            for role in ("active", "standby")
        }
        for member in before["members"]
    }
    assert sorted(served) == list(ENDPOINTS)
    until(
        f"both to know {served}",
        lambda: [one("streaming")["endpoints"] for one in instances],
        lambda now: now == [served] * 2,
    )

    with Feed(cluster, name, words=11) as feed:

        def advance() -> None:
            written = len(feed.values)
            until("the counts to grow", lambda: sum(counts_in_stores(instances).values()), lambda now: now > written)

        kill_coordinator_and_leader(cluster, name, name, advance)
    check_counts(cluster, feed, instances)
    assert essence(settled(cluster, STREAMS, name, 2)) == essence(before)

    instances.pop()("leave")
    settled(cluster, STREAMS, name, 1)
    check_counts(cluster, feed, instances)


@pytest.mark.slow
@pytest.mark.klamm_only
def test_restarting_the_actors_of_groups_loses_nothing(cluster, drivers, name):
    create_spread(cluster, name, 3)
    sharing = f"{name}.share"
    configure_share_group(cluster, sharing)
    members = [drivers.start(client, cluster) for client in NEWER_PROTOCOLS]
    for member in members:
        member("join", topic=name, group=name, strategy="consumer", instance=None)
        member("share", topic=name, group=sharing)

    def groups() -> object:
        return essence([settled(cluster, CONSUMER, name, 3), settled(cluster, SHARE, sharing, 3)])

    before = groups()
    with Feed(cluster, name) as feed:
        for kind_of_actor in ["share_partition", "share_state", "group"] * 3:
            wait_for_values(feed.next_round(), lambda: set(delivered(members)) & set(received(members)))
            word = "" if kind_of_actor == "share_state" else name
            actors = [
                (node, path) for node in map(Telemetry, cluster.nodes) for path in node.paths(kind_of_actor, word)
            ]
            assert {node.restart(path)["state"] for node, path in actors} == {"running"}
    wait_until_finished(cluster, sharing, feed.ends)
    wait_for_values(feed.values, lambda: set(delivered(members)) & set(received(members)))
    assert repeated(accepted(members)) == repeated(received(members)) == []
    assert groups() == before
