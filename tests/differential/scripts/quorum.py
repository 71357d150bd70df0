"""Raft's calls, to the only voter of a static quorum. None of them may disturb it."""

import uuid

from ..harness import BOTH, CONTROLLER, Side, Struct, script
from ..harness.side import error_codes

LOG, LOG_ID = "__cluster_metadata", uuid.UUID(int=1)
DIRECTORY = uuid.UUID(int=777)
LISTENERS = [{"name": "CONTROLLER", "host": "127.0.0.1", "port": 1}]
FIRST_FETCH_WITH_IDS = 13


def of_log(node: Side, api: str, partition: Struct, name: str = LOG) -> Struct:
    names: dict[str, Struct] = {"Fetch": {"topic": name, "topic_id": LOG_ID}, "FetchSnapshot": {"name": name}}
    topics = [{**names.get(api, {"topic_name": name}), "partitions": [partition]}]
    return {"topics": topics} if api == "DescribeQuorum" else {"cluster_id": node.cluster.id, "topics": topics}


def refusals(node: Side, api: str, partition: Struct, **fields: object) -> None:
    """`partition` is from a stale epoch."""
    node.ask("a stale epoch", api, {**of_log(node, api, partition), **fields}, view=codes)
    node.ask("another cluster", api, {**of_log(node, api, partition), **fields, "cluster_id": "other"}, view=codes)


def codes(answer: Struct) -> list[int]:
    return [code for code in error_codes(answer) if code]


def has_records(answer: Struct) -> bool:
    return any(partition["records"] for topic in answer.get("responses", []) for partition in topic["partitions"])


@script("Vote", on=CONTROLLER)
def a_vote_is_refused_to_a_stale_candidate(node: Side) -> None:
    refusals(node, "Vote", {"replica_id": 7, "last_offset_epoch": 0}, voter_id=1)
    refusals(node, "Vote", {"replica_id": 7, "last_offset_epoch": -1, "last_offset": -5}, voter_id=1)


@script("BeginQuorumEpoch", "EndQuorumEpoch", on=CONTROLLER)
def a_stale_leader_is_not_followed(node: Side) -> None:
    refusals(node, "BeginQuorumEpoch", {"leader_id": 7}, voter_id=1, leader_endpoints=LISTENERS)
    refusals(node, "EndQuorumEpoch", {"leader_id": 7}, leader_endpoints=LISTENERS)


@script("Fetch", on=CONTROLLER)
def a_stale_observer_gets_no_metadata(node: Side) -> None:
    who = {"replica_id": 7, "replica_state": {"replica_id": 7}}
    if node.version("Fetch") < FIRST_FETCH_WITH_IDS:
        old = {**of_log(node, "Fetch", {}), **who}
        answer = node.ask("too old", "Fetch", old, view=has_records)
        assert not has_records(answer)
        return
    refusals(node, "Fetch", {"current_leader_epoch": 0, "last_fetched_epoch": 0}, **who)
    later = of_log(node, "Fetch", {"current_leader_epoch": 99, "last_fetched_epoch": 0})
    node.ask("an epoch to come", "Fetch", {**later, **who}, view=codes)


@script("FetchSnapshot", on=CONTROLLER)
def only_a_snapshot_that_exists_is_served(node: Side) -> None:
    wanted = {"snapshot_id": {"end_offset": 10**6, "epoch": 1}}
    refusals(node, "FetchSnapshot", wanted, replica_id=7)
    node.ask(
        "none such", "FetchSnapshot", of_log(node, "FetchSnapshot", {**wanted, "current_leader_epoch": 1}), view=codes
    )


@script("DescribeQuorum", on=BOTH)
def the_quorum_is_described(node: Side) -> None:
    def outline(answer: Struct) -> object:
        (log,) = answer["topics"][0]["partitions"]
        return [log["leader_id"], log["leader_epoch"], [voter["replica_id"] for voter in log["current_voters"]]]

    node.succeed("the log", "DescribeQuorum", of_log(node, "DescribeQuorum", {}), view=outline)
    node.ask("another topic", "DescribeQuorum", of_log(node, "DescribeQuorum", {}, "other"), view=codes)


@script("AddRaftVoter", "RemoveRaftVoter", on=BOTH)
def the_voters_of_a_static_quorum_cannot_change(node: Side) -> None:
    voter = {"cluster_id": node.cluster.id, "voter_id": 7, "voter_directory_id": DIRECTORY}
    for api, more in [("AddRaftVoter", {"listeners": LISTENERS, "timeout_ms": 1000}), ("RemoveRaftVoter", {})]:
        node.ask(api, api, {**voter, **more}, view=codes)
        node.ask(f"{api} in another cluster", api, {**voter, **more, "cluster_id": "other"}, view=codes)
        node.ask(f"{api} without an id", api, {**voter, **more, "voter_id": -1}, view=codes)


@script("UpdateRaftVoter", on=CONTROLLER)
def only_a_voter_of_this_epoch_is_updated(node: Side) -> None:
    versions = {"min_supported_version": 0, "max_supported_version": 1}
    voter = {"cluster_id": node.cluster.id, "voter_id": 7, "voter_directory_id": DIRECTORY, "listeners": LISTENERS}
    for step, epoch in [("a stale epoch", 0), ("no voter", 1)]:
        request = {**voter, "current_leader_epoch": epoch, "k_raft_version_feature": versions}
        node.ask(step, "UpdateRaftVoter", request, view=codes)
