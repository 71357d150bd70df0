"""Topologies, tasks and statuses in streams groups."""

from ..harness import Side, Struct, script
from ._beating import (
    LEAVING_FOR_A_WHILE,
    MAX_GROUP_SIZE,
    Streamer,
    configure,
    delete_group,
    grow,
    known_topic,
    list_groups,
    settle,
    try_strangers,
)

APIS = ("StreamsGroupHeartbeat", "StreamsGroupDescribe")


def reading(*topics: str, name: str = "0", **fields: object) -> Struct:
    return {"subtopology_id": name, "source_topics": topics, **fields}


def await_ready(member: Streamer) -> None:
    member.node.until("the internal topics", lambda: member.beat(None)["status"] == [])


@script(*APIS)
def a_task_moves_only_after_its_owner_has_given_it_up(node: Side) -> None:
    topology = reading(known_topic(node, partitions=4).name)
    a = Streamer(node, "a", topology, rack_id="north", client_tags=[{"key": "zone", "value": "1"}]).join()
    a.beat("nothing is new")
    offsets = [{"subtopology_id": "0", "partition": 0, "offset": 7}]
    a.beat("its offsets", task_offsets=offsets, task_end_offsets=offsets)
    a.describe("alone", include_authorized_operations=True)
    try_strangers(a)
    first, everything = a.epoch, a.holds
    b = Streamer(node, "b", topology).join()
    a.beat("a is to give up half")
    a.say("a still has all", **everything)
    b.beat("b waits")
    a.describe("while a gives up")
    settle("sharing", a, b)
    a.say("the last epoch, with too much", member_epoch=first, **everything)
    a.beat("the last epoch, with its own", member_epoch=first)
    list_groups(node, "listed", types_filter=["streams"])
    delete_group(node, "deleting with members")
    a.leave("a leaves")
    b.beat("b gets all")
    b.leave("b leaves")
    b.describe("empty")
    delete_group(node, "deleting")
    node.ask("several", APIS[1], {"group_ids": [a.group, ""]})


@script()
def a_heartbeat_that_is_incomplete_is_refused(node: Side) -> None:
    a = Streamer(node, "a", reading(known_topic(node).name))
    tasks = [{"subtopology_id": "0", "partitions": [0]}]
    cases: dict[str, Struct] = {
        "no group id": {"group_id": ""},
        "no member id": {"member_id": ""},
        "an empty instance id": {"instance_id": ""},
        "an empty rack": {"rack_id": ""},
        "no rebalance time-out": {"rebalance_timeout_ms": -1},
        "no topology": {"topology": None},
        "no list of tasks": {"standby_tasks": None},
        "tasks already": {"active_tasks": tasks},
    }
    for step, fields in cases.items():
        a.try_join(step, **fields)
    a.describe("no group")
    a.join()
    a.beat("a topology after joining", topology=a.joining["topology"])
    a.say("only one list", active_tasks=tasks)
    a.beat("an unknown subtopology", active_tasks=[{"subtopology_id": "9", "partitions": [0]}])
    a.beat("an unknown task", standby_tasks=[{"subtopology_id": "0", "partitions": [9]}])
    a.describe("unchanged")


@script()
def an_invalid_topology_makes_no_group(node: Side) -> None:
    source, inner = known_topic(node).name, f"{node.name}-inner"
    circle = {"repartition_source_topics": [{"name": inner}], "repartition_sink_topics": [inner]}
    cases = {
        "an internal topic": [reading("__consumer_offsets")],
        "an illegal name": [reading("a b")],
        "a pattern": [reading(source_topic_regex=["a.*"])],
        "a changelog with a size": [reading(source, state_changelog_topics=[{"name": inner, "partitions": 1}])],
        "nobody writes": [reading(source, repartition_source_topics=[{"name": inner}])],
        "a circle": [reading() | circle],
        "no source": [reading()],
        "a subtopology twice": [reading(source), reading(source)],
        "co-partitioning a stranger": [reading(source, copartition_groups=[{"source_topics": [0, 1]}])],
        "nobody writes, and a source is missing": [reading(inner + "s", repartition_source_topics=[{"name": inner}])],
    }
    for number, (step, subtopologies) in enumerate(cases.items()):
        member = Streamer(node, "a", *subtopologies, group=f"-{number}")
        node.note(step, member.try_join(None)["error_code"])
    list_groups(node, "the groups")


@script()
def the_first_members_topology_is_the_groups(node: Side) -> None:
    one, two = reading(known_topic(node, "-one").name), reading(known_topic(node, "-two").name)
    a = Streamer(node, "a", topology={"epoch": 1, "subtopologies": [one]}).join()
    b = Streamer(node, "b")
    b.try_join("another in the same epoch", topology={"epoch": 1, "subtopologies": [two]})
    b.try_join("a later epoch", topology={"epoch": 2, "subtopologies": [one]})
    a.describe("unchanged")
    b.try_join("an earlier epoch", topology={"epoch": 0, "subtopologies": [two]})


@script()
def a_group_is_not_ready_until_its_topics_fit(node: Side) -> None:
    left, right = known_topic(node, "-left", 2).name, f"{node.name}-right"
    a = Streamer(node, "a", reading(left, right, copartition_groups=[{"source_topics": [0, 1]}])).join()
    a.describe("a source is missing")
    list_groups(node, "listed")
    known_topic(node, "-right", 1)
    a.beat("the sizes differ")
    a.describe("not co-partitioned")
    grow(node, right, 2)
    a.beat("all fits")
    a.describe("ready")
    changelog = [{"name": known_topic(node, "-log", 5).name}]
    Streamer(node, "b", reading(left, state_changelog_topics=changelog), group="-log").join("a changelog is too big")


@script()
def internal_topics_are_sized_and_created(node: Side) -> None:
    source, middle, fixed, log = (
        known_topic(node, partitions=3).name,
        *(f"{node.name}-{it}" for it in ("mid", "fix", "log")),
    )
    changelog = {"name": log, "replication_factor": 1, "topic_configs": [{"key": "cleanup.policy", "value": "compact"}]}
    a = Streamer(
        node,
        "a",
        reading(source, repartition_sink_topics=[middle, fixed]),
        reading(name="1", repartition_source_topics=[{"name": middle}], state_changelog_topics=[changelog]),
        reading(name="2", repartition_source_topics=[{"name": fixed, "partitions": 5}]),
    ).join()
    await_ready(a)
    a.compares_epochs = False
    a.describe("ready")
    for name, size in ((middle, 3), (fixed, 5), (log, 3)):
        node.await_partitions(name, size)
    node.succeed("the topics", "Metadata", {"topics": [{"name": name} for name in (middle, fixed, log)]})
    resource = {"resource_type": 2, "resource_name": log, "configuration_keys": ["cleanup.policy"]}
    node.succeed("the changelog's setting", "DescribeConfigs", {"resources": [resource]})
    doomed = [{"name": f"{log}-never", "replication_factor": 9}]
    b = Streamer(node, "b", reading(source, state_changelog_topics=doomed), group="-never").join()
    b.beat("a topic cannot be created")
    b.describe("not ready")


@script()
def members_hear_of_standbys_and_of_each_others_endpoints(node: Side) -> None:
    configure(node, {"streams.num.standby.replicas": 1})
    topology = reading(
        known_topic(node, partitions=2).name, state_changelog_topics=[{"name": known_topic(node, "-log", 2).name}]
    )
    a = Streamer(node, "a", topology, user_endpoint={"host": "a.invalid", "port": 1}).join()
    a.beat("alone")
    b = Streamer(node, "b", topology, user_endpoint={"host": "b.invalid", "port": 2}).join()
    settle("sharing", a, b)
    a.beat("having missed the endpoints", endpoint_information_epoch=-1)
    a.describe("stable")
    a.beat("another endpoint", user_endpoint={"host": "a.invalid", "port": 3})
    b.beat("b hears of it")
    a.leave("a leaves")
    settle("alone again", b)


@script("StreamsGroupHeartbeat")
def a_heartbeat_tells_of_delays_and_missing_tags(node: Side) -> None:
    settings = {
        "initial.rebalance.delay.ms": 60_000,
        "rack.aware.assignment.tags": "zone",
        "acceptable.recovery.lag": 5,
    }
    configure(node, {f"streams.{key}": value for key, value in settings.items()})
    a = Streamer(node, "a", reading(known_topic(node).name)).join()
    a.beat("with the tag", client_tags=[{"key": "zone", "value": "1"}])
    a.describe("waiting")


@script()
def a_shutdown_reaches_every_member_until_the_group_is_empty(node: Side) -> None:
    topology = reading(known_topic(node, partitions=2).name)
    a, b = Streamer(node, "a", topology).join(), Streamer(node, "b", topology).join()
    settle("sharing", a, b)
    a.beat("a stranger asks", member_id="nobody", shutdown_application=True)
    b.beat("b hears nothing")
    a.beat("a asks", shutdown_application=True)
    b.beat("b hears")
    a.leave("a leaves")
    b.beat("b still hears")
    b.leave("b leaves")
    a.join("a starts afresh")
    b.join("b starts afresh")
    b.say("b asks as it leaves", member_epoch=-1, shutdown_application=True)
    a.beat("a hears")


@script()
def a_static_member_keeps_its_tasks_while_it_is_away(node: Side) -> None:
    topology = reading(known_topic(node, partitions=2).name)
    old, b = Streamer(node, "old", topology, instance_id="i").join(), Streamer(node, "b", topology).join()
    settle("sharing", old, b)
    new, epoch = Streamer(node, "new", topology, instance_id="i", process_id="process of old"), old.epoch
    new.try_join("the instance id is taken")
    old.leave("away", LEAVING_FOR_A_WHILE)
    b.describe("while away")
    new.join()
    node.note("the same tasks", new.holds == old.holds)
    old.beat("the old one beats", member_epoch=epoch)
    b.beat("b hears nothing")
    new.leave("leaving for good")
    b.beat("b gets all")


@script()
def a_full_group_takes_no_more_until_a_member_falls_silent(node: Side) -> None:
    topology = reading(f"{node.name}-missing")
    members = [Streamer(node, f"m{number}", topology).join() for number in range(MAX_GROUP_SIZE)]
    late = Streamer(node, "late", topology)
    late.try_join("one too many")
    late.describe("unchanged")
    configure(node, {"streams.session.timeout.ms": 300, "streams.heartbeat.interval.ms": 100})
    members[0].beat("a short session")
    late.await_size(MAX_GROUP_SIZE - 1)
    late.join()


@script("StreamsGroupTopologyDescriptionUpdate")
def a_member_is_asked_to_describe_the_topology(node: Side) -> None:
    source = known_topic(node).name
    a = Streamer(node, "a", reading(source)).join()
    nodes = [
        {"name": "in", "node_type": 1, "source_topics": [source], "successors": ["count"]},
        {"name": "count", "node_type": 2, "stores": ["counts"], "successors": ["out"]},
        {"name": "out", "node_type": 3, "sink_topic": "results"},
    ]
    stores = [{"source": nodes[0], "processor": nodes[1]}]
    description = {"subtopologies": [{"subtopology_id": "0", "nodes": nodes}], "global_stores": stores}
    a.describe("not yet", include_topology_description=True)
    cases: dict[str, Struct] = {
        "no group id": {"group_id": ""},
        "no member id": {"member_id": ""},
        "a missing group": {"group_id": f"{a.group}-missing"},
        "a stranger": {"member_id": "nobody"},
        "another epoch": {"topology_epoch": 1},
        "an unknown type of node": {"topology_description": {"subtopologies": [{"nodes": [{"node_type": 9}]}]}},
        "a sound one": {},
    }
    for step, fields in cases.items():
        request = {"group_id": a.group, "member_id": "a", "topology_description": description, **fields}
        node.ask(step, "StreamsGroupTopologyDescriptionUpdate", request)
    a.beat("not asked again")
    a.describe("stored", include_topology_description=True)
    a.describe("not wanted")
