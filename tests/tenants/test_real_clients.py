"""Real clients in one hidden namespace of three nodes, beside another tenant that has the same names."""

from types import SimpleNamespace

import pytest

from clients.driver import CLIENTS
from cluster.conftest import SETTINGS
from cluster.sharing import Sharer, letters
from probes.records import new_consumer, new_producer, read_pairs, transacting
from rig import wait_for
from security.client import Client
from security.setups import launch, password_of, plain_users, secure

from .site import topics

pytestmark = pytest.mark.klamm_only


@pytest.fixture(scope="module")
def cluster(unstarted):
    """The nodes log in to each other, so whoever does not log in is a tenant."""
    made = unstarted("klamm", "klamm", "klamm")
    settings = {
        **SETTINGS,
        **plain_users("node", "bob", own="node"),
        **plain_users("node", listener="controller", own="node"),
        "broker.session.timeout.ms": 9000,
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT,SECURE:SASL_PLAINTEXT",
        "inter.broker.listener.name": "SECURE",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "group.initial.rebalance.delay.ms": 0,
        "group.streams.initial.rebalance.delay.ms": 0,
        "share.coordinator.state.topic.num.partitions": 3,
        "errors.deadletterqueue.auto.create.topics.enable": "true",
    }
    for tenant, user in {"acme": "ANONYMOUS", "rival": "bob"}.items():
        settings |= {
            f"klamm.tenant.{tenant}.principals": f"User:{user}",
            f"klamm.tenant.{tenant}.namespace": f"{tenant}.",
        }
    bootstrap = secure(made, "SASL_PLAINTEXT", settings)
    launch(made)
    made.secure = bootstrap.split(",")[0]
    made.rival = {"bootstrap.servers": bootstrap, "security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    made.rival |= {"sasl.username": "bob", "sasl.password": password_of("bob")}
    return made


def create(client, *names):
    wanted = [{"name": name, "num_partitions": 1, "replication_factor": 3} for name in names]
    assert not any(
        it["error_code"] for it in client.ask("CreateTopics", {"topics": wanted, "timeout_ms": 20_000})["topics"]
    )


def fill(cluster, topic, values):
    producer = new_producer(cluster)
    for value in values:
        producer.produce(topic, value)
    assert producer.flush(30) == 0


def test_two_tenants_each_have_their_orders_their_g_and_their_t(cluster):
    tenants = {b"acme": {}, b"rival": cluster.rival}
    for client in (Client(cluster.nodes[0].port), Client(cluster.secure).named("bob")):
        create(client, "orders")
    producers = {value: transacting(cluster, "t", settings) for value, settings in tenants.items()}
    for value, producer in producers.items():
        producer.produce("orders", value)
    for producer in producers.values():
        producer.commit_transaction(30)
    consumers = {value: new_consumer(cluster, "g", settings) for value, settings in tenants.items()}
    for value, consumer in consumers.items():
        consumer.subscribe(["orders"])
        assert (consumer.poll(60).value(), consumer.poll(0.2)) == (value, None)
    for consumer in consumers.values():
        consumer.close()
    assert {"acme.orders", "rival.orders"} < set(topics(Client(cluster.secure).named("node")))


@pytest.mark.parametrize("library", CLIENTS)
def test_each_library_reads_in_a_group_and_lists_short_names(cluster, drivers, library, name):
    create(Client(cluster.nodes[0].port), name)
    fill(cluster, name, ["a", "b"])
    driver = drivers.start(library, SimpleNamespace(bootstrap=cluster.nodes[0].address))
    assert [it["value"] for it in driver("consume", topic=name, group=name, count=2)] == ["a", "b"]
    assert name in driver("list_topics")
    assert name in driver("list_groups")


def test_a_streams_application_has_its_internal_topics_in_its_namespace(cluster, drivers, name):
    create(Client(cluster.nodes[0].port), name, f"{name}.out")
    fill(cluster, name, ["a", "b", "a"])
    driver = drivers.start("java", cluster)
    driver("stream", topic=name, group=name, instance="one:1")
    wait_for("the counts", lambda: dict(read_pairs(cluster, f"{name}.out")) == {b"a": b"2", b"b": b"1"}, 90)
    made = [it for it in topics(Client(cluster.secure).named("node")) if name in it]
    assert len(made) > 2
    assert all(it.startswith("acme.") for it in made)
    assert "acme." not in str(driver("streaming"))


def test_a_share_consumer_accepts_records(cluster, drivers, name):
    create(client := Client(cluster.nodes[0].port), name)
    earliest = [{"name": "share.auto.offset.reset", "value": "earliest"}]
    client.ask(
        "IncrementalAlterConfigs", {"resources": [{"resource_type": 32, "resource_name": name, "configs": earliest}]}
    )
    fill(cluster, name, ["a"])
    driver = drivers.start("java", cluster)
    driver("share", topic=name, group=name)
    wait_for("the record", lambda: driver("deliveries") == [["a", True]], 60)


def test_a_dead_letter_goes_to_the_tenants_own_topic_and_has_short_names(cluster, name):
    create(client := Client(cluster.nodes[0].port), name)
    own = {"share.auto.offset.reset": "earliest", "errors.deadletterqueue.topic.name": f"dlq.{name}"}
    configs = [{"name": key, "value": value} for key, value in own.items()]
    client.ask(
        "IncrementalAlterConfigs", {"resources": [{"resource_type": 32, "resource_name": name, "configs": configs}]}
    )
    fill(cluster, name, ["bad"])
    with Sharer(cluster, name) as member:
        member.take(1, rejected={0})
    wait_for("the topic", lambda: f"dlq.{name}" in topics(client), 30)
    (letter,) = wait_for("the letter", lambda: letters(cluster, f"dlq.{name}"), 30)
    assert (letter["topic"], letter["group"]) == (name, name)
