"""The shipped dashboard and alerts, in a real Prometheus that scrapes three nodes."""

import json
import re

import pytest

from cluster.actions import create
from cluster.groups import configure_share_group
from cluster.sharing import Sharer
from cluster.view import until, wait_until_whole
from conftest import QUICK, tracked
from probes.frames import Connection, batch, record
from probes.records import consume, numbered, transacting, write
from probes.telemetry import Telemetry
from rig import Cluster, run
from rig.programs import PROJECT
from security.setups import AUDITED

from .prometheus import SHIPPED, scraping

pytestmark = pytest.mark.klamm_only
DASHBOARD = json.loads((SHIPPED / "dashboard.json").read_text())
ALERTS = re.findall(r"- alert: (\w+)", (SHIPPED / "alerts.yml").read_text())
SELECTOR = re.compile(r"\b(?:up|klamm_\w+|process_\w+)\b(?:\{[^}]*\})?")
SETTINGS = {
    **QUICK,
    **AUDITED,
    "share.coordinator.state.topic.num.partitions": 1,
    "group.share.heartbeat.interval.ms": 200,
    "group.share.min.heartbeat.interval.ms": 200,
    "min.insync.replicas": 2,
    "klamm.tenant.default.max.connections": 1000,
    "remote.log.storage.system.enable": "true",
}
# For each alert, what one node reports when it should fire: a first value, and what each minute adds.
FAULTS = {
    "KlammNodeDown": {"up": "0+0", "klamm_controller_active": "1+0"},
    "KlammNoActiveController": {"klamm_controller_active": "0+0"},
    "KlammQuorumUnstable": {"klamm_quorum_elections_total": "0+1"},
    "KlammQuorumLagging": {"klamm_quorum_lag_records": "5000+0"},
    "KlammBrokerFenced": {'klamm_controller_brokers state="fenced"': "1+0"},
    "KlammPartitionsOffline": {"klamm_controller_offline_partitions": "1+0"},
    "KlammPartitionsUnderMinIsr": {"klamm_under_min_isr_partitions": "1+0"},
    "KlammPartitionsUnderReplicated": {"klamm_under_replicated_partitions": "1+0"},
    "KlammUncleanElection": {'klamm_controller_elections_total kind="unclean"': "0+1"},
    "KlammActorQuarantined": {'klamm_actors_quarantined kind="replica"': "1+0"},
    "KlammActorsRestarting": {'klamm_actor_restarts_total kind="group"': "0+1"},
    "KlammNodeStalled": {"klamm_actors_stuck": "0+0", "klamm_hung_directories": "1+0"},
    "KlammLogDirectoryOffline": {"klamm_offline_log_directories": "1+0"},
    "KlammCorruptLogReplaced": {"klamm_corrupt_logs_set_aside_total": "0+1"},
    "KlammCompactionFailing": {"klamm_uncleanable_partitions": "1+0"},
    "KlammFilesRunningOut": {"process_open_fds": "900+0", "process_max_fds": "1024+0"},
    "KlammRemoteCopiesFailing": {'klamm_remote_errors_total operation="copy"': "0+1"},
    "KlammAuditEventsDropped": {"klamm_audit_events_dropped_total": "0+1"},
    "KlammProduceSlow": {
        f'klamm_request_stage_seconds_bucket api="Produce",stage="wait",le="{bound}"': values
        for bound, values in {"1": "0+90", "10": "0+100", "+Inf": "0+100"}.items()
    },
    "KlammGroupFallingBehind": {'klamm_group_lag_records group="g",type="share",topic="t"': "20000+100"},
    "KlammTenantNearBudget": {
        'klamm_tenant_used tenant="acme",budget="max.connections"': "95+0",
        'klamm_tenant_budget tenant="acme",budget="max.connections"': "100+0",
    },
    "KlammDeadLettersDropped": {'klamm_dead_letters_total outcome="dropped"': "0+1"},
}


@pytest.fixture(scope="module")
def cluster(pytestconfig):
    with tracked(pytestconfig, Cluster(["klamm"] * 3, SETTINGS)) as made:
        for node in made.nodes:
            node.settings["klamm.remote.url"] = (made.root / "remote").as_uri()
        with made:
            wait_until_whole(made)
            yield made


@pytest.fixture(scope="module")
def prometheus(cluster, tmp_path_factory):
    """It has scraped each node, after a consumer group, a share group and a transaction were at work."""
    with scraping(cluster, tmp_path_factory.mktemp("prometheus")) as made:
        create(cluster, "orders", [1, 2, 3])
        write(cluster, "orders", numbered(10))
        consume(cluster, "orders", "billing", 4)
        configure_share_group(cluster, "orders")
        with Sharer(cluster, "orders") as sharer:
            sharer.take(10)
        producer = transacting(cluster, "shop")
        producer.produce("orders", b"paid")
        producer.commit_transaction(60)
        until("three nodes to be scraped", lambda: len(made.query("up == 1")) == 3)
        yield made


def keep_busy(cluster):
    """A rate needs requests between two scrapes. The followers refuse these, which counts as errors."""
    for node in cluster.nodes:
        with Connection(node) as connection:
            connection.produce("orders", batch(record(b"more")))


def panel_queries(instance=".*"):
    """Each query with its panel's title, as Grafana would send it."""
    variables = {"$job": "klamm", "$instance": instance, "$__rate_interval": "1m"}
    return [
        (panel["title"], re.sub(r"\$\w+", lambda found: variables[found[0]], target["expr"]))
        for panel in DASHBOARD["panels"]
        if panel["type"] != "row"
        for target in panel["targets"]
    ]


def test_promtool_accepts_the_rules_and_the_settings():
    run("promtool", "check", "rules", "--lint-fatal", SHIPPED / "alerts.yml")
    run("promtool", "check", "config", SHIPPED / "prometheus.yml")


def test_each_alert_fires_on_its_own_fault_and_no_other_does(tmp_path):
    def case(alert, fault):
        series = []
        for written, values in fault.items():
            metric, _, labels = written.partition(" ")
            series.append({"series": f'{metric}{{job="klamm",instance="one",{labels}}}', "values": f"{values}x45"})
        firing = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "45m"}
        only_this = [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
        return {"interval": "1m", "input_series": series, "promql_expr_test": [firing | {"exp_samples": only_this}]}

    cases = tmp_path / "cases.json"
    only_brokers = case("KlammNoActiveController", {"up": "1+0"})
    tests = [only_brokers, *(case(alert, FAULTS[alert]) for alert in ALERTS)]
    cases.write_text(json.dumps({"rule_files": [str(SHIPPED / "alerts.yml")], "tests": tests}))
    run("promtool", "test", "rules", cases)


def test_the_manual_lists_each_alert():
    assert re.findall(r"^\| `(Klamm\w+)`", (PROJECT / "docs" / "monitoring.md").read_text(), re.MULTILINE) == ALERTS


def test_every_query_of_the_dashboard_returns_data(cluster, prometheus):
    def empty():
        keep_busy(cluster)
        return [(title, query) for title, query in panel_queries() if not prometheus.query(query)]

    until("every panel to have data", empty, lambda left: not left)


def test_the_dashboard_takes_its_data_source_and_its_nodes_from_variables(cluster, prometheus):
    source, job, instance = DASHBOARD["templating"]["list"]
    assert (source["name"], source["type"]) == ("datasource", "datasource")
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"] if panel["type"] != "row"} == {"${datasource}"}

    def choices(variable):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        return {series[label] for series in prometheus.query(selector.replace("$job", "klamm"))}

    addresses = [f"{node.host}:{node.admin_port}" for node in cluster.nodes]
    assert (choices(job), choices(instance)) == ({"klamm"}, set(addresses))
    shown = {series.get("instance") for _, query in panel_queries(addresses[0]) for series in prometheus.query(query)}
    assert shown == {None, addresses[0]}


def test_every_alert_says_what_to_do_and_reads_series_that_exist(prometheus):
    rules = prometheus.rules()
    assert sorted(rules) == sorted(ALERTS)
    for rule in rules.values():
        assert sorted(rule["annotations"]) == ["action", "summary"]
        assert rule["labels"]["severity"] in ("critical", "warning")
    selectors = {selector for rule in rules.values() for selector in SELECTOR.findall(rule["query"])}
    until("each series", lambda: [one for one in selectors if not prometheus.query(one)], lambda left: not left)


def test_a_healthy_cluster_raises_no_alert_until_a_replica_is_quarantined(cluster, prometheus):
    def raised():
        return {name: rule["state"] for name, rule in prometheus.rules().items() if rule["state"] != "inactive"}

    until("each rule to be evaluated", lambda: {rule["health"] for rule in prometheus.rules().values()} == {"ok"})
    until("no alert to be pending", raised, lambda alerts: not alerts)
    assert prometheus.query('max_over_time(ALERTS{alertstate="firing"}[10m])') == []

    node = cluster.node(2)
    telemetry = Telemetry(node)
    (path,) = telemetry.paths("replica", "/orders-0")
    until("the quarantine", lambda: telemetry.restart(path)["state"] == "quarantined")
    until("the alert to fire", raised, lambda alerts: alerts.get("KlammActorQuarantined") == "firing")
    (alert,) = prometheus.rules()["KlammActorQuarantined"]["alerts"]
    address = f"{node.host}:{node.admin_port}"
    assert alert["annotations"]["summary"] == f"{address} has quarantined an actor of the kind replica."
