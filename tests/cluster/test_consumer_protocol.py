"""What the consumer protocol adds: a live change of protocol, patterns that the broker matches, and static members."""

import pytest

from clients.driver import NEWER_PROTOCOLS
from probes.admin import Admin
from probes.records import write
from rig import Cluster

from .groups import (
    BRISK,
    CONSUMER,
    Feed,
    ask_node,
    assigned,
    create_spread,
    describe,
    received,
    settled,
    wait_for_commits,
    wait_for_values,
)
from .view import coordinator, until

pytestmark = pytest.mark.slow
NOT_COORDINATOR = 16


@pytest.fixture
def cluster(clusters) -> Cluster:
    return clusters.shared(3, BRISK)


def test_a_group_is_upgraded_and_downgraded_member_by_member_while_it_reads(cluster, drivers, name):
    create_spread(cluster, name, 6)
    everyone = []

    def join(client: str, strategy: str):
        everyone.append(drivers.start(client, cluster))
        everyone[-1]("join", topic=name, group=name, strategy=strategy, instance=None)
        return everyone[-1]

    def check(protocol: str) -> None:
        def holds(shares: list[set[int]]) -> bool:
            return [len(share) for share in shares] == [2, 2, 2] and set().union(*shares) == set(range(6))

        until("even shares", lambda: [member.owned() for member in members], holds)
        wait_for_values(feed.next_round(), lambda: received(members))
        # A new client, since librdkafka's does not recover from remembering a former coordinator.
        group = Admin(cluster).group(name)
        assert (group.type.name, len(group.members)) == (protocol, 3)

    members = [join(client, "cooperative") for client in NEWER_PROTOCOLS]
    with Feed(cluster, name) as feed:
        check("CLASSIC")
        for strategy in ("consumer", "cooperative"):
            for index, client in enumerate(NEWER_PROTOCOLS):
                members[index]("leave")
                members[index] = join(client, strategy)
                check("CLASSIC" if (strategy, index) == ("cooperative", 2) else "CONSUMER")
                if index == 1:
                    # The successor has to load a group with members of both protocols.
                    (node := coordinator(cluster, name)).stop()
                    cluster.start(node)
                    check("CONSUMER")
                    assert ask_node(node, "ConsumerGroupDescribe", group_ids=[name])["error_code"] == NOT_COORDINATOR
    wait_for_commits(cluster, name, feed)
    assert set(received(everyone)) == set(feed.values)


@pytest.mark.parametrize("client", NEWER_PROTOCOLS)
def test_a_pattern_follows_topics_as_they_come_and_go(client, cluster, drivers, name):
    first, second, other = f"{name}-1", f"{name}-2", f"{name}-x"
    for topic in (first, other):
        write(cluster, create_spread(cluster, topic, 1), [topic.encode()])
    member = drivers.start(client, cluster)
    member("join", topic=f"^{name}-[0-9]$", group=name, strategy="consumer", instance=None)

    def wait_until_it_has(*topics: str) -> None:
        def look() -> list:
            return [assigned(one) for one in describe(cluster, CONSUMER, name)["members"]]

        until(f"the member to have {topics}", look, lambda now: now == [[(topic, 0) for topic in topics]])

    wait_until_it_has(first)
    assert describe(cluster, CONSUMER, name)["members"][0]["subscribed_topic_regex"]
    write(cluster, create_spread(cluster, second, 1), [second.encode()])
    wait_until_it_has(first, second)
    until("both records", lambda: sorted(member("received")), lambda values: values == [first, second])
    Admin(cluster).delete_topic(first)
    wait_until_it_has(second)


# franz-go leaves without naming its instance, which is an invalid request, so its place stays taken for a session.
@pytest.mark.parametrize("client", ["java", "confluent-kafka"])
def test_a_static_member_comes_back_to_its_partitions_in_the_same_epoch(client, cluster, drivers, name):
    create_spread(cluster, name, 4)

    def join(instance: str):
        member = drivers.start(client, cluster)
        member("join", topic=name, group=name, strategy="consumer", instance=instance)
        return member

    def state() -> tuple:
        group = settled(cluster, CONSUMER, name, 2)
        return group["group_epoch"], {one["instance_id"]: assigned(one) for one in group["members"]}

    steady, restarted = join("steady"), join("restarted")
    before = state()
    until("both to have two", lambda: len(steady.owned()) == len(restarted.owned()) == 2)
    share, history = restarted.owned(), steady("history")

    restarted("leave")
    until("its successor to have them", join("restarted").owned, lambda owned: owned == share)
    assert state() == before
    assert steady("history") == history
