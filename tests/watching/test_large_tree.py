"""The console of a node with 100,000 actors."""

import pytest
from confluent_kafka.admin import NewTopic

from cluster.view import until
from probes.admin import Admin
from probes.namespaces import namespace
from probes.telemetry import Telemetry
from rig import wait_for

pytestmark = [pytest.mark.klamm_only, pytest.mark.slow, pytest.mark.timeout(1200)]
TOPICS, PARTITIONS = 100, 1000
BRANCH = "/broker/partitions/default"
MAX_ELEMENTS, MAX_ANSWER_BYTES = 2000, 50_000


@pytest.fixture
def node(new_cluster):
    """Its logs are in memory, where making 100,000 of them costs no fsync."""
    cluster = new_cluster(start=False)
    (node,) = cluster.nodes
    node.data.mkdir()
    with namespace("mount", "mount", "-t", "tmpfs", "-o", "nr_inodes=2m", "logs", node.data) as private:
        node.wrapper = private.enter
        cluster.format()
        cluster.start()
        admin = Admin(cluster)
        for number in range(TOPICS):
            (made,) = admin.client.create_topics([NewTopic(f"t{number:02}", PARTITIONS, 1)]).values()
            made.result(120)
        replicas = 'klamm_actors{kind="replica"}'
        wait_for("every replica", lambda: Telemetry(node).total(replicas) == TOPICS * PARTITIONS, 600, every=1)
        yield node


def test_the_page_stays_small_and_paging_and_search_reach_every_actor(node, new_console):
    def replicas(paths):
        return [path.removeprefix(f"{BRANCH}/") for path in paths if path.startswith(f"{BRANCH}/")]

    def shows(first, last):
        console.paths(lambda paths: replicas(paths)[:1] + replicas(paths)[-1:] == [first, last])
        assert console.page.locator("*").count() < MAX_ELEMENTS

    console = new_console(node)
    sizes = []
    console.page.on("response", lambda response: sizes.append(int(response.headers["content-length"])))
    console.open().wait_for_text(".tiles > div", "Actors 100,0")
    console.unfold(BRANCH)
    shows("t00-0", "t00-49")
    assert console.texts(".pager span") == ["1\N{EN DASH}50 of 100,000"]
    console.click("button", "Next")
    shows("t00-50", "t00-99")
    console.click("button", "Last")
    shows("t99-950", "t99-999")

    console.search("t42-")
    shows("t42-0", "t42-49")
    console.click("button", "Last")
    shows("t42-950", "t42-999")
    console.search("t77-777")
    shows("t77-777", "t77-777")

    console.search("")
    troubled = f"{BRANCH}/t77-777"

    def shown_after_a_kill():
        Telemetry(node).request_restart(troubled)
        return console.texts(".trouble li")

    until("the quarantine", shown_after_a_kill, lambda shown: f"quarantined {troubled}" in " ".join(shown))

    console.open("topics").rows(lambda rows: len(rows) == 50 and rows[0][:3] == ["t00", "default", "1,000"])
    console.open("partitions?topic=t99&offset=5000").rows(lambda rows: [row[0] for row in rows[-1:]] == ["999"])
    assert max(sizes) < MAX_ANSWER_BYTES
