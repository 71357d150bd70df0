"""Quotas throttle as Kafka's do. No test here waits for a rate: each reads the pause that it is told."""

import time

import pytest

from differential.harness import batch, record
from probes.telemetry import Telemetry
from rig import wait_for

from .client import Client
from .setups import launch, plain_users, secure

THROTTLED = 89
DEFAULT = None


@pytest.fixture(scope="module")
def site(unstarted, kind):
    cluster = unstarted(kind)
    cluster.address = secure(cluster, "SASL_PLAINTEXT", plain_users("ann", "bob", "cy", "di"))
    launch(cluster)
    cluster.operator = Client(cluster.nodes[0].port, client_id="operator")
    return cluster


def set_quota(site, entity, key, value):
    """None removes it. When this returns, the broker holds clients to it."""
    parts = [{"entity_type": kind, "entity_name": name} for kind, name in entity.items()]
    entry = {"entity": parts, "ops": [{"key": key, "value": value or 0, "remove": value is None}]}
    assert site.operator.ask("AlterClientQuotas", {"entries": [entry]})["entries"][0]["error_code"] == 0
    if site.nodes[0].kind == "kafka":
        time.sleep(1)


def produce(client, topic, size):
    data = [{"name": topic, "partition_data": [{"records": batch([record(value=bytes(size))])}]}]
    return client.ask("Produce", {"acks": 1, "topic_data": data}, version=9)


def new_topic(site, name):
    site.operator.create(name)
    wait_for(
        "the topic", lambda: not produce(site.operator, name, 1)["responses"][0]["partition_responses"][0]["error_code"]
    )


def test_the_narrowest_quota_counts(site, name):
    new_topic(site, name)
    precedence = [
        {"user": "ann", "client-id": "app"},
        {"user": "ann", "client-id": DEFAULT},
        {"user": "ann"},
        {"user": DEFAULT, "client-id": "app"},
        {"user": DEFAULT, "client-id": DEFAULT},
        {"user": DEFAULT},
        {"client-id": "app"},
        {"client-id": DEFAULT},
    ]
    # From the widest on, each is the opposite of the one that it overrules.
    for number, entity in enumerate(reversed(precedence)):
        set_quota(site, entity, "producer_byte_rate", 10**9 if number % 2 else 100)
        pause_ms = produce(Client(site.address, client_id="app").named("ann"), name, 2000)["throttle_time_ms"]
        assert (pause_ms > 0) == (number % 2 == 0), entity
    for entity in precedence:
        set_quota(site, entity, "producer_byte_rate", None)


def test_a_producer_that_ignores_its_pause_is_not_listened_to(site, name):
    new_topic(site, name)
    set_quota(site, {"user": "bob"}, "producer_byte_rate", 1000)
    client, began = Client(site.address).named("bob"), time.monotonic()
    pause_ms = produce(client, name, 11_000)["throttle_time_ms"]
    assert 1000 < pause_ms < 1300
    assert client.is_served()
    assert time.monotonic() - began >= pause_ms / 1000 - 0.05
    assert produce(Client(site.address, client_id="other").named("bob"), name, 5000)["throttle_time_ms"] > 0


def test_a_consumer_over_its_quota_gets_a_pause_in_place_of_records(site, name):
    new_topic(site, name)
    produce(site.operator, name, 7000)
    set_quota(site, {"user": "cy"}, "consumer_byte_rate", 1000)
    request = {"topics": [{"topic": name, "partitions": [{"fetch_offset": 1, "partition_max_bytes": 10**6}]}]}
    client = Client(site.address).named("cy")
    first, second = (client.ask("Fetch", request, version=12) for _ in range(2))
    assert (first["throttle_time_ms"], len(first["responses"][0]["partitions"][0]["records"]) > 7000) == (0, True)
    assert (second["throttle_time_ms"] > 3000, second["responses"]) == (True, [])


def test_time_spent_on_requests_costs_a_pause_of_one_window_at_most(site):
    set_quota(site, {"client-id": "busy"}, "request_percentage", 0.00001)
    assert Client(site.nodes[0].port, client_id="busy").ask("Metadata", {})["throttle_time_ms"] == 1000


def test_changes_to_topics_overdraw_their_quota_once_and_are_then_refused(site, name):
    set_quota(site, {"user": "di"}, "controller_mutation_rate", 0.5)

    def create(suffix, partitions, version=None):
        answer = Client(site.address).named("di").create(name + suffix, partitions, version)
        return answer["topics"][0]["error_code"], answer["throttle_time_ms"] > 0

    assert [create("a", 20), create("b", 1), create("c", 1, version=5)] == [(0, False), (THROTTLED, True), (0, True)]
    deleted = (
        Client(site.address).named("di").ask("DeleteTopics", {"topics": [{"name": name + "a"}], "timeout_ms": 5000})
    )
    grown = (
        Client(site.address)
        .named("di")
        .ask("CreatePartitions", {"topics": [{"name": name + "a", "count": 21}], "timeout_ms": 5000})
    )
    assert (deleted["responses"][0]["error_code"], grown["results"][0]["error_code"]) == (THROTTLED, THROTTLED)


def test_an_address_that_connects_too_often_is_turned_away(site):
    set_quota(site, {"ip": "127.0.0.1"}, "connection_creation_rate", 1)
    served = [Client(site.nodes[0].port).is_served() for _ in range(12)]
    set_quota(site, {"ip": "127.0.0.1"}, "connection_creation_rate", None)
    assert served[:10] == [True] * 10
    assert False in served
    assert Client(site.nodes[0].port).is_served()


@pytest.mark.klamm_only
def test_a_listener_that_gets_too_many_connections_delays_them_and_refuses_none(unstarted):
    cluster = unstarted()
    address = secure(
        cluster, "PLAINTEXT", {"listener.name.secure.max.connection.creation.rate": 10, "quota.window.num": 2}
    )
    launch(cluster)
    began = time.monotonic()
    assert all(Client(address).is_served() for _ in range(13))
    assert time.monotonic() - began >= 0.1
    assert Telemetry(cluster.nodes[0]).total("klamm_throttled_total", "connection_creation_rate") > 0
