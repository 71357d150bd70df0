"""ApiVersions, headers and frames."""

import struct

from ..harness import BOTH, Side, batch, script
from ..harness.codec import encode
from ..harness.connection import parse_response
from ._logs import at, fetch, of, produce

SOFTWARE = {"client_software_name": "script", "client_software_version": "1.0"}


@script("ApiVersions", on=BOTH)
def api_versions_lists_ranges_and_features(node: Side) -> None:
    node.succeed("plain", "ApiVersions", SOFTWARE)
    for name, version in [("", "1"), ("two words", "1"), ("-dash", "1"), ("script", ""), ("script", "1.")]:
        software = {"client_software_name": name, "client_software_version": version}
        node.ask(f"software {name!r} {version!r}", "ApiVersions", software, view=lambda a: a["error_code"])


@script("ApiVersions", on=BOTH, since=5)
def api_versions_tells_a_client_that_has_reached_the_wrong_node(node: Side) -> None:
    for step, cluster_id, node_id in [
        ("right", node.cluster.id, 1),
        ("other cluster", "other", 1),
        ("other node", node.cluster.id, 2),
        ("only cluster", node.cluster.id, -1),
        ("only node", None, 1),
    ]:
        request = {**SOFTWARE, "cluster_id": cluster_id, "node_id": node_id}
        node.ask(step, "ApiVersions", request, view=lambda answer: (answer["error_code"], bool(answer["api_keys"])))


@script(on=BOTH)
def api_versions_from_the_future_is_answered_in_the_oldest_layout(node: Side) -> None:
    node.send("ApiVersions", b"\xff" * 9, version=99)
    frame = node.connection("script").read_frame()
    assert frame
    node.note("the answer", parse_response("ApiVersions", 0, frame)[1])
    node.succeed("the connection lives", "ApiVersions", SOFTWARE, view=lambda answer: answer["error_code"])


@script("Metadata")
def what_a_node_does_not_know_in_a_request_is_ignored(node: Side) -> None:
    request = {
        "topics": [{"name": node.topic().name, "unknown_tags": {7: b"x"}}],
        "unknown_tags": {9999: b"\xff" * 200},
    }
    node.succeed("unknown tags", "Metadata", request)
    node.succeed(
        "bytes left over", "Metadata", encode("MetadataRequest", node.version("Metadata"), request) + b"\0\0\1"
    )
    node.connection("script").client_id = None
    node.succeed("no client id", "Metadata", request)


@script("Metadata")
def a_malformed_body_closes_its_connection_only(node: Side) -> None:
    request = {"topics": [{"name": node.topic().name}]}
    whole = encode("MetadataRequest", node.version("Metadata"), request)
    node.succeed("a bystander", "Metadata", request, client="bystander")
    node.ask("no body", "Metadata", b"")
    node.ask("cut short", "Metadata", whole[:-1])
    node.ask("a false length", "Metadata", b"\x7f\xff\xff\xff")
    node.ask("a false varint", "Metadata", b"\xfe\xff\xff\xff\x07")
    node.succeed("the bystander again", "Metadata", request, client="bystander")


@script(on=BOTH)
def a_frame_that_cannot_be_served_closes_its_connection(node: Side) -> None:
    def framed(contents: bytes) -> bytes:
        return struct.pack(">i", len(contents)) + contents

    for step, data in {
        "negative size": struct.pack(">i", -1),
        "oversized": struct.pack(">i", 104_857_601),
        "empty": framed(b""),
        "half a header": framed(b"\0\x12\0"),
        "unknown API": framed(struct.pack(">hhih", 999, 0, 1, 0)),
        "negative API": framed(struct.pack(">hhih", -1, 0, 1, 0)),
        "removed API": framed(struct.pack(">hhih", 4, 0, 1, 0)),
        "false client id": framed(struct.pack(">hhih", 18, 0, 1, 500)),
        "HTTP": b"GET / HTTP/1.1\r\n\r\n",
        "TLS": b"\x16\x03\x01\x02\x00\x01",
    }.items():
        node.connection(step).socket.sendall(data)
        node.note(step, node.connection(step).read_frame())
    node.ask("too new", "CreateTopics", encode("CreateTopicsRequest", 7, {}), version=99)
    node.ask("too old", "CreateTopics", {}, version=1)
    if node.listener == "broker":
        node.ask("the other listener's API", "AllocateProducerIds", {}, version=0)
    else:
        node.ask("the other listener's API", "Metadata", {}, version=12)


@script()
def produce_is_advertised_from_v0_but_served_from_v3(node: Side) -> None:
    topic = node.topic()
    for version in range(4):
        node.ask("an old request", "Produce", produce(topic, batch()), version=version)


@script()
def pipelined_requests_are_answered_in_order(node: Side) -> None:
    idle, busy = node.topic("-idle"), node.topic("-busy")
    sent = [node.send("Fetch", fetch(of(idle, at(0)), min_bytes=1, max_wait_ms=200))]
    sent += [node.send("Produce", produce(busy, batch(2), acks=acks)) for acks in (-1, 1, -1, 1)]
    sent += [node.send("Fetch", fetch(of(busy, at(0)))), node.send("Produce", produce(busy, batch()))]
    for number, pending in enumerate(sent):
        assert node.receive(f"answer {number}", pending)


@script()
def a_request_may_arrive_a_byte_at_a_time(node: Side) -> None:
    connection = node.connection("script")
    frame = connection.header("Metadata", 1) + encode("MetadataRequest", 1, {"topics": []})
    for byte in struct.pack(">i", len(frame)) + frame:
        connection.socket.sendall(bytes([byte]))
    node.note("the answer", parse_response("Metadata", 1, connection.read_frame() or b"")[1])
