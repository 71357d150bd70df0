"""What an operator sees in the console, and what the console must never show or do."""

import contextlib
from urllib.parse import parse_qs, urlsplit

import pytest

from cluster.actions import create
from cluster.groups import configure_share_group
from cluster.sharing import Sharer
from cluster.view import until, wait_until_whole
from conftest import QUICK, tracked
from probes.admin import Admin
from probes.frames import KAFKA_STORAGE_ERROR, Connection
from probes.records import consume, new_consumer, numbered, write
from probes.segments import batches_in, segments
from probes.telemetry import Telemetry
from rig import ADMIN_TOKEN, Cluster

from .browser import ELSEWHERE

pytestmark = [pytest.mark.klamm_only, pytest.mark.slow]
MARKUP = """<img src=x onerror="alert('one')">"'></td><script>alert(2)</script>&amp;%2F"""
SECRET = "contents-of-a-record"
SETTINGS = {
    **QUICK,
    "share.coordinator.state.topic.num.partitions": 1,
    "min.insync.replicas": 2,
    "auto.leader.rebalance.enable": "false",
    "klamm.tenant.acme.principals": "User:alice",
    "klamm.tenant.acme.namespace": "acme.",
    "klamm.tenant.acme.namespace.visible": "true",
    "klamm.tenant.acme.max.partitions": 4,
    "klamm.tenant.acme.produce.byte.rate": 5 << 20,
}


@pytest.fixture(scope="module")
def cluster(pytestconfig):
    """`orders` has 10 records, of which `billing` has committed 4."""
    with tracked(pytestconfig, Cluster(["klamm"] * 3, SETTINGS, racks="abc")) as made, made:
        wait_until_whole(made)
        create(made, "orders", [1, 2, 3], [2, 3, 1])
        create(made, "acme.stock", [1, 2], [2, 3], [3, 1])
        write(made, "orders", [SECRET.encode()] * 10)
        consume(made, "orders", "billing", 4, metadata=SECRET)
        yield made


@pytest.fixture
def console(cluster, new_console):
    return new_console(cluster.node(1))


@contextlib.contextmanager
def member_of(cluster, group, settings=None):
    with contextlib.closing(new_consumer(cluster, group, settings)) as consumer:
        consumer.subscribe(["orders"])
        consumer.commit(until("a record", lambda: consumer.poll(0.2)), asynchronous=False)
        yield


def by_name(rows):
    return {row[0]: row[1:] for row in rows}


def test_the_first_page_is_the_tree_and_fetches_only_open_branches(cluster, console):
    def branches_fetched():
        return {path for url in console.requests for path in parse_qs(urlsplit(url).query).get("path", [])}

    assert {"/broker", "/broker/partitions", "/disks", "/quorum", "/telemetry"} <= set(console.open().paths())
    assert console.texts("#node") == ["Node 1 broker, controller ready"]
    assert cluster.id in console.texts("footer")[0]
    assert branches_fetched() == {"/broker"}

    console.unfold("/broker/partitions/acme")
    assert branches_fetched() == {"/broker", "/broker/partitions", "/broker/partitions/acme"}
    replicas = [row[:4] for row in console.rows() if row[1] == "replica"]
    assert replicas == [["acme.stock-0", "replica", "running", "0"], ["acme.stock-2", "replica", "running", "0"]]


def test_a_refresh_shows_a_restart_and_keeps_focus_scroll_and_open_branches(cluster, new_console):
    console = new_console(cluster.node(1), viewport={"width": 1000, "height": 400}).open()
    console.unfold("/broker/partitions/default")
    console.unfold("/quorum")
    place = "[scrollY, document.activeElement.innerText]"
    Telemetry(cluster.node(1)).restart("/broker/partitions/default/orders-1")
    console.rows(lambda rows: any(row[0].startswith("orders-1") and row[2:4] == ["running", "1"] for row in rows))
    scrolled, focused = console.page.evaluate(place)
    assert (scrolled > 0, focused) == (True, "quorum")
    console.wait_for_refresh()
    assert console.page.evaluate(place) == [scrolled, focused]
    assert "/quorum/raft" in console.paths()


def test_the_keyboard_searches_and_walks_the_tree(console):
    keyboard = console.open().page.keyboard
    console.paths()
    keyboard.press("/")
    keyboard.type("orders-0")
    console.paths(lambda paths: paths == ["/broker/partitions/default/orders-0"])
    assert console.page.reload().ok
    assert console.paths() == ["/broker/partitions/default/orders-0"]
    console.search("")
    console.paths(lambda paths: paths[:1] == ["/broker"])

    keyboard.press("Tab")
    keyboard.press("ArrowLeft")
    below = console.paths(lambda paths: "/broker/partitions" not in paths)[1]
    keyboard.press("ArrowDown")
    keyboard.press("ArrowRight")
    console.paths(lambda paths: paths[2].startswith(f"{below}/"))


def test_a_slow_node_is_asked_one_thing_at_a_time(console):
    held = []
    console.page.route("**/console/tree?*", lambda route: held.append(route))
    console.open()
    until("a request", lambda: console.page.wait_for_timeout(50) or held)
    asked = len(console.requests)
    console.page.wait_for_timeout(5000)
    assert len(console.requests) == asked
    console.page.unroute("**/console/tree?*")
    console.paths()


def test_brokers_show_with_their_racks_endpoints_and_replicas(cluster, console):
    console.open().click("link", "Brokers")
    rows = console.rows(lambda rows: len(rows) == 3)
    for row, node, rack in zip(rows, cluster.nodes, "abc", strict=True):
        replicas = len(Telemetry(node).actors("replica"))
        leaders = int(Telemetry(node).total("klamm_leaders"))
        assert row[1:] == ["active", f"PLAINTEXT://{node.address}", rack, str(replicas), str(leaders), "0"]
    leader = int(Telemetry(cluster.node(1)).total("klamm_quorum_leader"))
    assert console.texts(".tiles > div") == ["Brokers 3", f"Active controller Node {leader}", "Voters 1, 2, 3"]


def test_topics_show_with_their_tenants_and_lead_to_their_partitions(console):
    topics = by_name(console.open("topics").rows())
    assert topics["orders"] == ["default", "2", "3", "0", "0", "0"]
    assert topics["acme.stock"] == ["acme", "3", "2", "0", "0", "0"]
    assert any(name.startswith("__consumer_offsets") and name.endswith("internal") for name in topics)

    console.search("stock")
    console.rows(lambda rows: len(rows) == 1)
    console.click("link", "acme.stock")
    assert [row[:4] for row in console.rows(lambda rows: len(rows) == 3)] == [
        ["0", "online", "1", "1, 2"],
        ["1", "online", "2", "2, 3"],
        ["2", "online", "3", "3, 1"],
    ]
    console.page.go_back()
    assert list(by_name(console.rows(lambda rows: len(rows) == 1))) == ["acme.stock"]
    console.search("nothing")
    console.wait_for_text("#view", "No topics match “nothing”.")


def test_groups_of_each_type_show_with_their_lag_on_every_node(cluster, new_console):
    create(cluster, "jobs", [2, 3, 1])
    write(cluster, "jobs", numbered(3))
    configure_share_group(cluster, "jobs")
    with Sharer(cluster, "jobs") as sharer:
        sharer.take(3)
    write(cluster, "jobs", numbered(7))
    expected = {
        "billing": ["classic", "Empty", "6", "orders 6"],
        "jobs": ["share", "Empty", "7", "jobs 7"],
        "shipping": ["consumer", "Stable", "9", "orders 9"],
    }

    def is_complete(rows):
        return expected.items() <= {row[0]: row[1:3] + row[4:] for row in rows}.items()

    with member_of(cluster, "shipping", {"group.protocol": "consumer", "heartbeat.interval.ms": None}):
        for node in cluster.nodes:
            new_console(node).open("groups").rows(is_complete)


def test_tenants_show_against_their_budgets(console):
    acme = console.open("tenants").wait_for_text(".tenant", "Partitions 3 of 4")
    assert acme.startswith("acme")
    assert "5 MiB/s" in acme
    assert console.page.get_by_role("meter", name="Partitions").get_attribute("aria-valuenow") == "75"
    assert "no limit" in console.wait_for_text(".tenant", "default")


def test_markup_in_a_groups_name_stays_text(cluster, new_console):
    def is_inert(console):
        return console.page.locator("main img, main script").count() == 0

    with member_of(cluster, MARKUP):
        # The page must be safe without its content security policy too.
        groups = new_console(cluster.node(1), bypass_csp=True).open("groups")
        coordinator = cluster.node(int(by_name(groups.rows(lambda rows: MARKUP in by_name(rows)))[MARKUP][2]))
        groups.search(MARKUP)
        groups.rows(lambda rows: list(by_name(rows)) == [MARKUP])
        assert is_inert(groups)

        tree = new_console(coordinator, bypass_csp=True).open()
        (path,) = Telemetry(coordinator).paths("group", "onerror")
        tree.unfold(path.rpartition("/")[0])
        assert by_name(tree.rows())[MARKUP][:2] == ["group", "running"]
        assert is_inert(tree)
        tree.search(MARKUP)
        tree.paths(lambda paths: paths == [path])
        tree.search(f"{MARKUP}, which nobody has")
        tree.wait_for_text("#view", f"No actors match “{MARKUP}, which")
        assert is_inert(tree)


def test_no_answer_holds_a_record_or_the_token(cluster, console):
    for route in ("brokers", "topics", "partitions?topic=orders", "groups", "tenants", "tree?q=orders"):
        console.open(route).page.locator("#view .card").first.wait_for()
        assert SECRET not in console.page.content()
    targets = {url.removeprefix(console.origin) for url in console.requests}
    assert len({urlsplit(target).path for target in targets if target.startswith("/console/")}) == 7
    for target in targets:
        answer = Telemetry(cluster.node(1)).get(target)
        assert SECRET not in answer
        assert ADMIN_TOKEN not in answer


def test_a_quarantined_replica_shows_with_its_reason(new_cluster, new_console):
    cluster = new_cluster()
    (node,) = cluster.nodes
    Admin(cluster).create_topic("ledger", 80, {"segment.bytes": 1 << 20})
    write(cluster, "ledger", [SECRET.encode() * 500] * 300, partition=70, settings={"batch.size": 100000})
    node.stop()
    oldest = segments(node, "ledger", 70)[0]
    with oldest.open("r+b") as file:
        file.seek(batches_in(oldest)[0].position + 500)
        file.write(b"rot")
    cluster.start()
    console = new_console(node).open()
    assert console.wait_for_text(".tiles > div", "In trouble") == "In trouble 0"

    with Connection(node) as connection:
        until("the fetch to fail", lambda: connection.fetch_error("ledger", 70) == KAFKA_STORAGE_ERROR)
    path = "/broker/partitions/default/ledger-70"
    entry = console.wait_for_text(".trouble li", f"quarantined {path}")
    assert oldest.name in entry
    assert SECRET not in console.page.content()

    console.click("button", path)
    console.paths(lambda paths: path in paths)
    assert console.page.evaluate("document.activeElement.dataset.path") == path
    assert oldest.name in console.wait_for_text("tr", "ledger-70")


def test_off_loopback_it_asks_for_the_token_and_keeps_it_for_the_tab(cluster, new_console):
    console = new_console(cluster.node(1), ELSEWHERE, expected="status of 401").open("topics")
    token = console.page.get_by_label("klamm.admin.token")
    token.fill("wröng ✓")
    assert "orders" not in console.page.content()
    token.press("Enter")
    console.wait_for_text("form", "refused")
    token.fill(ADMIN_TOKEN)
    token.press("Enter")
    assert "orders" in by_name(console.rows())

    console.page.reload()
    assert "orders" in by_name(console.rows())
    assert not [url for url in [*console.requests, console.page.url] if ADMIN_TOKEN in url]
    assert console.page.evaluate("[localStorage.length, document.cookie]") == [0, ""]


def test_off_loopback_a_node_without_a_token_says_what_to_set(new_cluster, new_console):
    cluster = new_cluster(start=False)
    del cluster.node(1).settings["klamm.admin.token"]
    cluster.format()
    cluster.start()
    console = new_console(cluster.node(1), ELSEWHERE, expected="status of 403").open()
    console.wait_for_text("[role=alert]", "klamm.admin.token")
    assert console.texts("table") == console.texts("form") == []


def test_it_says_when_its_node_is_gone_and_recovers_by_itself(new_cluster, new_console):
    cluster = new_cluster()
    console = new_console(cluster.node(1), expected="Failed to load resource").open()
    console.paths()
    cluster.node(1).kill()
    console.wait_for_text("[role=alert]", "This node cannot be reached. What you see is from")
    assert console.texts("#node .state") == ["unreachable"]
    assert "/quorum" in console.paths()
    cluster.start()
    console.wait_for_text("#node", "controller ready")
    until("the notice to go", lambda: not console.texts("[role=alert]"))


def test_a_broker_that_is_gone_shows_in_brokers_and_topics(cluster, console):
    cluster.node(3).stop()
    try:
        console.open("brokers").rows(lambda rows: [row[1] for row in rows] == ["active", "active", "fenced"])
        topics = by_name(console.open("topics").rows(lambda rows: "orders" in by_name(rows)))
        assert (topics["orders"][3:], topics["acme.stock"][3:]) == (["2", "0", "0"], ["2", "2", "0"])
    finally:
        cluster.start(cluster.node(3))
        wait_until_whole(cluster)
