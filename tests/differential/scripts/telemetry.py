"""Subscriptions to clients' metrics, and pushes."""

import uuid

from ..harness import Side, Struct, script

MAX_PUSH_BYTES = 1000
CLIENT_METRICS = 16


def subscribe(node: Side, suffix: str, **values: object) -> None:
    configs = [{"name": key.replace("_", "."), "value": str(value)} for key, value in values.items()]
    resource = {"resource_type": CLIENT_METRICS, "resource_name": node.name + suffix, "configs": configs}
    assert node.prepare("IncrementalAlterConfigs", {"resources": [resource]})["responses"][0]["error_code"] == 0
    node.settle()


def terms(answer: Struct) -> Struct:
    """Ids are each node's own. Klamm asks for totals, and Kafka for deltas."""
    own = ("client_instance_id", "subscription_id", "delta_temporality")
    return {key: sorted(it) if key == "requested_metrics" else it for key, it in answer.items() if key not in own}


@script("GetTelemetrySubscriptions", "PushTelemetry")
def a_client_gets_the_subscriptions_that_match_it_and_pushes_at_their_pace(node: Side) -> None:
    def get(step: str, client: str, instance: uuid.UUID | None = None) -> Struct:
        request = {"client_instance_id": instance or uuid.UUID(int=0)}
        answer = node.ask(step, "GetTelemetrySubscriptions", request, client=node.name + client, view=terms)
        return {key: answer[key] for key in ("client_instance_id", "subscription_id")}

    def push(step: str, ids: Struct, **fields: object) -> None:
        node.ask(step, "PushTelemetry", {**ids, **fields}, client=node.name + "a")

    subscribe(node, "1", metrics="x.,y.", interval_ms=200_000, match=f"client_id={node.name}[ab]")
    subscribe(
        node, "2", metrics="y.,z.", interval_ms=100_000, match=f"client_id={node.name}a,client_source_address=127.*"
    )
    subscribe(node, "3", metrics="w.,*", interval_ms=400_000, match=f"client_id={node.name}b")
    for client in ("b", "ab"):
        get(f"client {client}", client)

    ids = get("client a", "a")
    get("again too soon", "a", ids["client_instance_id"])
    push("the first push", ids)
    push("the second too soon", ids)
    push("the last may come soon", ids, terminating=True)
    push("after the last", ids, terminating=True)

    faults: dict[str, Struct] = {
        "no id": {"client_instance_id": uuid.UUID(int=0)},
        "another subscription": {"subscription_id": 1},
        "an unknown codec": {"compression_type": 9},
        "too large": {"metrics": bytes(MAX_PUSH_BYTES + 1)},
        "not compressed as it says": {"compression_type": 1, "metrics": b"plain"},
    }
    for step, fault in faults.items():
        ids = get(f"before {step}", "a")
        push(step, ids, **fault)
        get(f"after {step}", "a", ids["client_instance_id"])

    ids = get("before a change", "a")
    subscribe(node, "2", metrics="v.")
    push("after a change", ids)
    get("the new subscription", "a", ids["client_instance_id"])
