"""What brokers and controllers ask of the active controller. The brokers here are made up, and stay fenced."""

import struct
import uuid

from ..harness import BOTH, CONTROLLER, Side, Struct, codec, script
from ..harness.connection import parse_response
from ._brokers import LISTENER, features, registration

ANONYMOUS = struct.pack(">h", 0) + codec.encode("DefaultPrincipalData", 0, {"type": "User", "name": "ANONYMOUS"})


def register(node: Side) -> Struct:
    """The id and the epoch of a new broker."""
    request = registration(node)
    epoch = node.succeed("registering", "BrokerRegistration", request)["broker_epoch"]
    return {"broker_id": request["broker_id"], "broker_epoch": epoch}


@script("BrokerRegistration", on=CONTROLLER)
def a_broker_registers_only_if_it_fits_the_cluster(node: Side) -> None:
    cases: dict[str, Struct] = {
        "another cluster": {"cluster_id": "other"},
        "too old": {"features": features(20)},
        "no features": {"features": []},
        "from ZooKeeper": {"is_migrating_zk_broker": True, "log_dirs": []},
        "no directories": {"log_dirs": []},
        "a reserved directory": {"log_dirs": [uuid.UUID(int=2)]},
        "a directory twice": {"log_dirs": [uuid.UUID(int=999)] * 2},
        "the id of a live broker": {"broker_id": 1},
    }
    for step, fields in cases.items():
        node.ask(step, "BrokerRegistration", registration(node, **fields))
    first = node.ask("sound", "BrokerRegistration", registration(node, rack="east"))
    again = node.ask("the same process again", "BrokerRegistration", registration(node))
    node.note("the epoch stays", first["broker_epoch"] == again["broker_epoch"])
    node.ask("another's directory", "BrokerRegistration", registration(node, broker_id=999))


@script("BrokerHeartbeat", on=CONTROLLER)
def a_heartbeat_needs_the_epoch_of_a_registration(node: Side) -> None:
    broker = register(node)
    cases: dict[str, Struct] = {
        "behind": {"current_metadata_offset": 0},
        "caught up, and wanting to stay fenced": {
            "current_metadata_offset": broker["broker_epoch"],
            "want_fence": True,
        },
        "another epoch": {"broker_epoch": broker["broker_epoch"] - 1},
        "an unknown broker": {"broker_id": 999},
        "shutting down": {"want_shut_down": True},
    }
    for step, fields in cases.items():
        node.ask(step, "BrokerHeartbeat", {**broker, **fields})

    def this_broker(answer: Struct) -> list[Struct]:
        return [each for each in answer["brokers"] if each["broker_id"] == broker["broker_id"]]

    node.settle()
    for fenced in (False, True):
        request = {"include_fenced_brokers": fenced}
        node.succeed(f"listing the fenced: {fenced}", "DescribeCluster", request, listener="broker", view=this_broker)


@script("AllocateProducerIds", on=CONTROLLER)
def blocks_of_producer_ids_follow_each_other(node: Side) -> None:
    broker = register(node)
    first, second = (node.succeed(step, "AllocateProducerIds", broker) for step in ("first", "second"))
    node.note("the step between them", second["producer_id_start"] - first["producer_id_start"])
    node.ask("another epoch", "AllocateProducerIds", {**broker, "broker_epoch": 0})
    node.ask("an unknown broker", "AllocateProducerIds", {**broker, "broker_id": 999})


@script("Envelope", on=CONTROLLER)
def an_envelope_carries_a_clients_request_to_the_controller(node: Side) -> None:
    def forward(step: str, api: str, version: int, body: Struct | bytes, **fields: object) -> None:
        def opened(answer: Struct) -> Struct:
            return {
                **answer,
                "response_data": answer["response_data"] and parse_response(api, version, answer["response_data"])[1],
            }

        contents = body if isinstance(body, bytes) else codec.encode(f"{api}Request", version, body)
        request = {
            "request_data": node.connection("inner").header(api, version) + contents,
            "request_principal": ANONYMOUS,
            "client_host_address": bytes([127, 0, 0, 1]),
        }
        node.ask(step, "Envelope", {**request, **fields}, view=opened)

    topics = {"topics": [{"name": node.name, "num_partitions": 1, "replication_factor": 1}]}
    forward("sound", "CreateTopics", 4, topics)
    forward("refused inside", "CreateTopics", 7, topics)
    forward("no principal", "CreateTopics", 7, topics, request_principal=None)
    forward("a garbled principal", "CreateTopics", 7, topics, request_principal=b"\x7f\x7f")
    forward("a garbled address", "CreateTopics", 7, topics, client_host_address=b"\x01")
    forward("a garbled body", "CreateTopics", 7, b"\x7f")
    forward("a garbled header", "CreateTopics", 7, topics, request_data=b"\0")
    forward("an API that is never forwarded", "Metadata", 12, {})


@script("DescribeQuorum", on=BOTH)
def the_quorum_is_one_voter_that_leads(node: Side) -> None:
    def steady(answer: Struct) -> Struct:
        for partition in (partition for topic in answer["topics"] for partition in topic["partitions"]):
            partition["high_watermark"] = partition["high_watermark"] > 0
        return answer

    for name, indexes in [("__cluster_metadata", [0]), ("__cluster_metadata", [1]), ("other", [0]), ("other", [])]:
        topics = [{"topic_name": name, "partitions": [{"partition_index": index} for index in indexes]}]
        node.ask(f"{name} {indexes}", "DescribeQuorum", {"topics": topics}, view=steady)


@script("ControllerRegistration", on=CONTROLLER)
def a_controller_registers(node: Side) -> None:
    described = node.succeed("before", "DescribeCluster", {"endpoint_type": 2})["brokers"][0]
    listener = {**LISTENER, "name": "CONTROLLER", "port": described["port"]}
    request = {
        "controller_id": 1,
        "incarnation_id": uuid.UUID(int=500),
        "listeners": [listener],
        "features": features(),
    }
    node.succeed("in its own place", "ControllerRegistration", request)
    node.settle()
    node.succeed("afterwards", "DescribeCluster", {"endpoint_type": 2})
