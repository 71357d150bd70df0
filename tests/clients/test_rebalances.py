"""Members share a topic's partitions as they come and go."""

import pytest

from probes.admin import Admin
from rig import wait_for

from .driver import CLIENTS, Driver

PARTITIONS = 6
COOPERATIVE = [client for client, can in CLIENTS.items() if can.cooperative]
STATIC = [client for client, can in CLIENTS.items() if can.static]
# Shorter than the members' sessions, so a member that has left is not simply timed out.
SETTLE_TIMEOUT_S = 28


@pytest.fixture
def join(new_driver, klamm, name):
    Admin(klamm).create_topic(name, PARTITIONS)

    def start(client: str, strategy: str, instance: str | None = None) -> Driver:
        driver = new_driver(client)
        driver("join", topic=name, group=name, strategy=strategy, instance=instance)
        return driver

    return start


def settle(*members: Driver) -> list[set[int]]:
    """Waits until each partition has one owner and the shares are even, and returns them."""

    def probe() -> list[set[int]] | None:
        shares = [member.owned() for member in members]
        whole = sorted(partition for share in shares for partition in share) == list(range(PARTITIONS))
        return shares if whole and max(map(len, shares)) - min(map(len, shares)) <= 1 else None

    return wait_for(f"{len(members)} members to share the partitions", probe, SETTLE_TIMEOUT_S)


@pytest.mark.parametrize("client", CLIENTS)
def test_an_eager_rebalance_takes_everything_back_and_shares_it_out(client, join):
    first = join(client, "eager")
    settle(first)
    seen = len(first("history"))
    second, third = join(client, "eager"), join(client, "eager")
    settle(first, second, third)
    assert [] in first("history")[seen:]

    first("leave")
    settle(second, third)


@pytest.mark.parametrize("client", COOPERATIVE)
def test_a_cooperative_rebalance_moves_only_what_it_must(client, join):
    first = join(client, "cooperative")
    settle(first)
    seen = len(first("history"))
    second, third = join(client, "cooperative"), join(client, "cooperative")
    kept, _, _ = settle(first, second, third)
    assert all(kept <= set(owned) for owned in first("history")[seen:])

    second("leave")
    assert kept < settle(first, third)[0]


@pytest.mark.parametrize("client", STATIC)
def test_a_static_member_comes_back_to_its_partitions_without_a_rebalance(client, join, klamm, name):
    steady = join(client, "eager", "steady")
    settle(steady)
    restarted = join(client, "eager", "restarted")
    shares, history = settle(steady, restarted), steady("history")

    restarted.kill()
    assert settle(steady, join(client, "eager", "restarted")) == shares
    assert steady("history") == history
    assert {member.group_instance_id for member in Admin(klamm).group(name).members} == {"steady", "restarted"}


@pytest.mark.parametrize(
    ("strategy", "assignor", "clients"),
    [
        ("eager", "range", ["java", "confluent-kafka", "kafka-python", "aiokafka", "franz-go", "sarama"]),
        ("cooperative", "cooperative-sticky", ["java", "confluent-kafka", "franz-go", "sarama"]),
    ],
)
def test_different_libraries_share_one_group(strategy, assignor, clients, join, klamm, name):
    leader = join(clients[0], strategy)
    settle(leader)
    shares = settle(leader, *(join(client, strategy) for client in clients[1:]))

    def described():
        group = Admin(klamm).group(name)
        return group if group.state.name == "STABLE" else None

    group = wait_for("a stable group", described)
    assert group.partition_assignor == assignor
    assigned = [sorted(one.partition for one in member.assignment.topic_partitions) for member in group.members]
    assert sorted(assigned) == sorted(map(sorted, shares))
