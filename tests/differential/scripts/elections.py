"""How the controller changes a partition's leader, ISR and replicas, as made-up brokers come and go."""

import random

from ..harness import BOTH, CONTROLLER, UNKNOWN_ID, Side, Struct, script
from ._brokers import LOST, PREFERRED, UNCLEAN, Troupe, directory, troupe

MIN_TWO = {"min.insync.replicas": 2}


@script("AlterPartition", on=CONTROLLER)
def only_the_leader_changes_the_isr_and_only_to_sound_replicas(node: Side) -> None:
    with troupe(node, MIN_TWO) as brokers:
        brokers.fence(11)
        brokers.look("fencing the leader")
        unknown_topic = brokers.proposal([12])
        unknown_topic["topics"][0]["topic_id"] = UNKNOWN_ID
        earlier_run = [{"broker_id": 12, "broker_epoch": -1}, {"broker_id": 13, "broker_epoch": 0}]
        cases = {
            "an old broker epoch": {**brokers.proposal([12]), "broker_epoch": 0},
            "an unknown topic": unknown_topic,
            "an unknown partition": brokers.proposal([12], partition_index=1),
            "a later leader epoch": brokers.proposal([12], leader_epoch=9),
            "an earlier leader epoch": brokers.proposal([12], leader_epoch=0),
            "an earlier partition epoch": brokers.proposal([12], partition_epoch=0),
            "from a follower": brokers.proposal([12, 13], 13),
            "without the leader": brokers.proposal([13]),
            "a member twice": brokers.proposal([12, 12]),
            "no replica": brokers.proposal([12, 14]),
            "a fenced member": brokers.proposal([12, 11]),
            "a member's earlier run": brokers.proposal([12, 13], new_isr_with_epochs=earlier_run),
            "back to recovering": brokers.proposal([12], leader_recovery_state=1),
            "no change": brokers.proposal([12, 13]),
        }
        for step, request in cases.items():
            node.ask(step, "AlterPartition", request)
        brokers.propose("shrinking below the minimum", [12])
        brokers.beat(11)
        brokers.propose("growing", [12, 11])


@script("ElectLeaders", on=BOTH)
def an_operator_asks_for_elections(node: Side) -> None:
    def own(answer: Struct) -> Struct:
        return {**answer, "replica_election_results": node.own(answer["replica_election_results"], "topic")}

    with troupe(node) as brokers:
        brokers.elect("not needed", PREFERRED)
        brokers.fence(11)
        brokers.elect("the preferred is fenced", PREFERRED)
        brokers.beat(11)
        brokers.propose("its return", [12, 13, 11])
        node.ask("everything", "ElectLeaders", {"topic_partitions": None}, view=own)
        node.ask("nothing", "ElectLeaders", {"topic_partitions": []})
        strangers = [{"topic": "missing", "partitions": [0]}, {"topic": node.name, "partitions": [1]}]
        node.ask("strangers", "ElectLeaders", {"topic_partitions": strangers})
        if node.version("ElectLeaders") > 0:
            brokers.elect("an unknown kind", 7)
            brokers.elect("unclean, and not needed", UNCLEAN)
            brokers.fence(13, 12, 11)
            brokers.elect("unclean, of nobody", UNCLEAN)
            brokers.beat(13)
            brokers.elect("unclean", UNCLEAN)
            brokers.propose("still recovering", [13], leader_recovery_state=1)
            brokers.propose("recovered", [13])


@script("AlterPartitionReassignments", "ListPartitionReassignments", on=BOTH)
def a_partition_moves_and_a_move_is_cancelled(node: Side) -> None:
    def listed(step: str) -> None:
        asked = [{"name": node.name, "partition_indexes": [0, 1]}, {"name": "missing", "partition_indexes": [0]}]
        for which, topics in {"all": None, "some": asked, "none": []}.items():
            node.succeed(f"{step}: {which}", "ListPartitionReassignments", {"topics": topics})

    with troupe(node, MIN_TWO) as brokers:
        cases = {"nothing to cancel": None, "nowhere": [], "twice": [11, 11], "a stranger": [11, 99]}
        for step, replicas in cases.items():
            brokers.reassign(step, replicas)
        strangers = [{"name": name, "partitions": [{"partition_index": 1}]} for name in (node.name, "missing")]
        node.ask("strangers", "AlterPartitionReassignments", {"topics": strangers})
        node.ask("no topic", "AlterPartitionReassignments", {"topics": []})
        brokers.reassign("another factor", [11, 12, 13, 14], allow_replication_factor_change=False)
        brokers.reassign("starting", [14, 12, 13])
        listed("under way")
        brokers.reassign("cancelling", None)
        brokers.reassign("starting again", [14, 12, 11], allow_replication_factor_change=False)
        brokers.propose("catching up", [11, 12, 13, 14])
        listed("done")
        brokers.reassign("shrinking", [11])


@script("AssignReplicasToDirs", on=CONTROLLER)
def a_replica_in_a_lost_or_failed_directory_does_not_lead(node: Side) -> None:
    with troupe(node, MIN_TWO) as brokers:
        node.ask("an old epoch", "AssignReplicasToDirs", {**brokers.sender(11), "broker_epoch": 0})
        brokers.assign("no replica", 14, directory(14))
        brokers.assign("no partition", 11, directory(11), index=1)
        for broker in (11, 12, 13):
            brokers.assign(f"placing {broker}", broker, directory(broker))
        brokers.beat(11, offline_log_dirs=[directory(11)])
        brokers.look("a failed directory")
        brokers.assign("losing the second", 12, LOST)
        brokers.assign("losing the last", 13, LOST)
        brokers.assign("claiming it", 12, directory(12, 1))
        brokers.assign("claiming it again", 12, directory(12, 1))
        brokers.beat(14, cordoned_log_dirs=[directory(14, 0), directory(14, 1)])
        brokers.reassign("to a cordoned broker", [12, 13, 14])


@script("UnregisterBroker", on=BOTH)
def an_unregistered_broker_is_replaced_and_comes_back_untrusted(node: Side) -> None:
    with troupe(node, MIN_TWO) as brokers:
        node.ask("a stranger", "UnregisterBroker", {"broker_id": 99})
        for broker in (13, 12):
            brokers.act(f"unregistering {broker}", "UnregisterBroker", {"broker_id": broker})
        assert brokers.register(12, previous_broker_epoch=brokers.epochs[12])
        brokers.look("its return")


@script()
def a_change_of_the_minimum_forgets_the_eligible_leaders(node: Side) -> None:
    with troupe(node, MIN_TWO) as brokers:
        brokers.propose("shrinking", [11])
        for step, kind, name, value in [
            ("for a broker", 4, "1", "2"),
            ("removed for the cluster", 4, "", None),
            ("as it was", 2, node.name, "2"),
            ("raised", 2, node.name, "3"),
        ]:
            configs = [{"name": "min.insync.replicas", "config_operation": int(value is None), "value": value}]
            resource = {"resource_type": kind, "resource_name": name, "configs": configs}
            brokers.act(step, "IncrementalAlterConfigs", {"resources": [resource]})
        # Kafka cannot unregister a broker that was eligible when the list was cleared, until it has been so again.
        brokers.propose("growing", [11, 12, 13])
        brokers.propose("shrinking again", [11])


@script(on=CONTROLLER)
def a_seeded_walk_leads_to_the_same_partition(node: Side) -> None:
    cases: list[Struct] = [MIN_TWO, {"min.insync.replicas": 3}, {**MIN_TWO, "unclean.leader.election.enable": "true"}]
    for seed, settings in enumerate(cases):
        dice = random.Random(seed)
        with troupe(node, settings) as brokers:
            for step in range(60):
                _stride(brokers, dice, f"seed {seed}, step {step}")


def _stride(brokers: Troupe, dice: random.Random, step: str) -> None:
    broker, kind = dice.choice(Troupe.BROKERS), dice.randrange(10)
    leader, isr = brokers.partition["leader_id"], brokers.partition["isr_nodes"]
    if kind < 4:
        brokers.beat(broker, want_fence=kind < 2)
        brokers.look(f"{step}: {'fencing' if kind < 2 else 'unfencing'} {broker}")
    elif kind == 4:
        where = dice.choice([LOST, directory(broker), directory(broker, 1)])
        brokers.assign(f"{step}: {broker} to {where.int}", broker, where)
    elif kind == 5:
        target = dice.sample(Troupe.BROKERS, 3)
        is_moving = len(brokers.partition["replica_nodes"]) > len(target)
        brokers.reassign(f"{step}: reassigning", None if is_moving else target)
    elif kind == 6 or leader < 0:
        brokers.elect(f"{step}: electing", dice.choice([PREFERRED, PREFERRED, UNCLEAN]))
    else:
        brokers.propose(f"{step}: proposing", [*isr, broker] if broker not in isr else [m for m in isr if m != broker])
