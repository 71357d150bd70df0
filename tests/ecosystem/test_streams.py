"""Kafka Streams with joins, windows and exactly_once_v2: the application in `java/Shop.java`."""

import collections
import re
import shutil
import time

import pytest

from cluster.groups import committed, create_spread
from cluster.view import until
from probes.admin import Admin
from rig import Cluster, kafka_command, kafka_environment, kafka_home

from .conftest import SESSION_MS
from .programs import Program, Programs, compiled, properties
from .topics import UNCOMMITTED, pairs, send

PARTITIONS, CUSTOMERS, MINUTE_MS = 2, 11, 60_000
INPUTS = ("customers", "orders", "payments")
STORES = {"customers", "paying-this-join-store", "paying-other-join-store", "totals"}


class Shop:
    """Order N is placed in second N and costs N. Each tenth is paid too late to be joined."""

    def __init__(self, cluster: Cluster, programs: Programs, classes, name: str, protocol: str) -> None:
        self.cluster, self.programs, self.classes, self.name = cluster, programs, classes, name
        self.state = programs.folder / "state"
        self.opening = (int(time.time()) // 60 - 60) * MINUTE_MS
        self.ordered: set[int] = set()
        self.paid_in_time: set[int] = set()
        session = {"session.timeout.ms": SESSION_MS, "heartbeat.interval.ms": 500} if protocol == "classic" else {}
        serde = "org.apache.kafka.common.serialization.Serdes$StringSerde"
        self.settings = {
            "bootstrap.servers": cluster.bootstrap,
            "application.id": name,
            "group.protocol": protocol,
            "processing.guarantee": "exactly_once_v2",
            "state.dir": self.state,
            "statestore.cache.max.bytes": 0,
            "fetch.max.wait.ms": 100,
            "default.key.serde": serde,
            "default.value.serde": serde,
            **session,
        }
        for topic in (*INPUTS, "paid", "totals"):
            create_spread(cluster, f"{name}.{topic}", PARTITIONS)
        regions = ((f"customer-{n}", f"region-{n % 3}", self.opening - 1) for n in range(CUSTOMERS))
        send(cluster, f"{name}.customers", regions)

    def start(self, hang_at: str = "") -> Program:
        file = properties(self.programs.folder / "shop.properties", self.settings)
        # RocksDB unpacks its library into the temporary folder, where a killed JVM leaves it.
        own = {"CLASSPATH": str(self.classes), "KAFKA_OPTS": f"-Djava.io.tmpdir={self.programs.folder}"}
        command = kafka_command("run-class", "Shop", file, hang_at)
        return self.programs.start("shop", command, env=kafka_environment() | own)

    def order(self, numbers: range) -> None:
        orders = ((f"order-{n}", f"customer-{n % CUSTOMERS}", self.opening + n * 1000) for n in numbers)
        send(self.cluster, f"{self.name}.orders", orders)
        self.ordered.update(numbers)

    def pay(self, numbers: range) -> None:
        payments = ((f"order-{n}", str(n), self.opening + n * 1000 + (0 if n % 10 else 30_000)) for n in numbers)
        send(self.cluster, f"{self.name}.payments", payments)
        self.paid_in_time.update(n for n in numbers if n % 10)

    def read(self, topic: str, *isolation: str) -> list[tuple[str, str]]:
        return pairs(self.cluster, f"{self.name}.{topic}", *isolation)

    def check(self, app: Program, runs: int = 1) -> None:
        """Each run has written every sale once, and every window's count step by step up to the right sum."""
        joined = self.ordered & self.paid_in_time
        totals = app.until("the totals", lambda: self.read("totals"), lambda out: len(out) >= runs * len(joined))
        sales = [(f"order-{n}", f"customer-{n % CUSTOMERS} {n}") for n in joined]
        assert sorted(self.read("paid")) == sorted(sales * runs)

        amounts, steps = collections.defaultdict(list), collections.defaultdict(list)
        for n in joined:
            amounts[f"region-{n % CUSTOMERS % 3}@{self.opening + n // 60 * MINUTE_MS}"].append(n)
        for window, total in totals:
            steps[window].append(tuple(map(int, total.split())))
        assert steps.keys() == amounts.keys()
        for window, own in amounts.items():
            assert [count for count, _ in steps[window]] == [*range(1, len(own) + 1)] * runs
            assert [total for count, total in steps[window] if count == len(own)] == [sum(own)] * runs

    def internal_topics(self) -> set[str]:
        prefix = f"{self.name}-"
        return {topic.removeprefix(prefix) for topic in Admin(self.cluster).topics() if topic.startswith(prefix)}

    def offsets(self) -> dict[str, int]:
        return {topic: sum(committed(self.cluster, self.name, f"{self.name}.{topic}").values()) for topic in INPUTS}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compiled("Shop", kafka_home() / "libs", tmp_path_factory.mktemp("shop"))


@pytest.fixture(params=[pytest.param("classic", marks=pytest.mark.slow), "streams"])
def shop(request, cluster, programs, classes, name):
    return Shop(cluster, programs, classes, name, request.param)


def test_an_application_killed_in_a_transaction_restores_its_state_and_counts_each_sale_once(shop, cluster):
    shop.order(range(400))
    shop.pay(range(150))
    shop.pay(range(400, 450))
    app = shop.start(hang_at="order-255")
    shop.check(app)

    shop.pay(range(150, 300))
    app.until("the open transaction", lambda: "order-255" in dict(shop.read("paid", UNCOMMITTED)))
    app.kill()
    shutil.rmtree(shop.state)
    cluster.node(2).kill()
    cluster.start(cluster.node(2))

    # Each of these meets its other half, and its window's sum so far, only in a restored store.
    shop.pay(range(300, 400))
    shop.order(range(400, 450))
    app = shop.start()
    shop.check(app)
    assert set(re.findall(r"^restored (\S+) [1-9]", app.output(), re.MULTILINE)) == STORES
    assert [order for order, _ in shop.read("paid", UNCOMMITTED)].count("order-255") >= 2


@pytest.mark.slow
def test_the_reset_tool_makes_an_application_start_from_nothing(shop, cluster):
    shop.order(range(100))
    shop.pay(range(100))
    app = shop.start()
    shop.check(app)
    until("the commits", shop.offsets, lambda found: found == {"customers": CUSTOMERS, "orders": 100, "payments": 100})
    app.stop()
    internal = shop.internal_topics()
    assert {f"{store}-changelog" for store in STORES} < internal

    inputs = ",".join(f"{shop.name}.{topic}" for topic in INPUTS)
    resetting = ["--application-id", shop.name, "--input-topics", inputs, "--force"]
    printed = cluster.tool("streams-application-reset", *resetting)
    assert printed.count(" Offset: 0\n") == len(INPUTS) * PARTITIONS
    assert all(topic in printed for topic in internal)
    assert shop.offsets() == dict.fromkeys(INPUTS, 0)
    until("the internal topics to go", shop.internal_topics, lambda left: not left)

    shutil.rmtree(shop.state)
    app = shop.start()
    shop.check(app, runs=2)
    assert shop.internal_topics() == internal
