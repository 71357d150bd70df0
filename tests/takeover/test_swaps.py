"""Running clusters of Apache Kafka become Klamm one node at a time, and Kafka again."""

import os
import random
import time

import pytest

from rig import BROKER, CONTROLLER

from .production import ALL_CLIENTS, Production

pytestmark = [pytest.mark.slow, pytest.mark.klamm_only]
WALK_S = int(os.environ.get("KLAMM_WALK_SECONDS", "1800"))
CLUSTERS = {
    "combined": (3, ALL_CLIENTS, {}),
    "apart": (6, ALL_CLIENTS, {"roles": [CONTROLLER] * 3 + [BROKER] * 3, "dynamic_quorum": True}),
    "4.0.2": (3, ("producer", "copier", "classic", "consumer", "streams-classic"), {"release": "4.0.2"}),
    "3.9.2": (3, ("producer", "copier", "classic", "streams-classic"), {"release": "3.9.2"}),
}


@pytest.mark.timeout(1500)
@pytest.mark.parametrize(("nodes", "clients", "shape"), CLUSTERS.values(), ids=CLUSTERS)
def test_every_node_is_swapped_and_swapped_back_and_no_client_fails(nodes, clients, shape, clusters, programs):
    production = Production(clusters, programs, nodes, clients, **shape)
    for kind in ("klamm", "kafka"):
        for node in production.cluster.nodes:
            production.swap(node, kills=node.id % 3 == 2)
        assert {node.kind for node in production.cluster.nodes} == {kind}
    assert production.finish()


@pytest.mark.timeout(WALK_S + 900)
def test_a_random_walk_between_the_two_loses_nothing(clusters, programs):
    seed = int(os.environ.get("KLAMM_WALK_SEED", "1"))
    production, chance, swaps = Production(clusters, programs, 3, ALL_CLIENTS), random.Random(seed), 0
    end = time.monotonic() + WALK_S
    while time.monotonic() < end:
        production.swap(chance.choice(production.cluster.nodes), kills=chance.random() < 0.4)
        swaps += 1
    records = production.finish()
    print(f"seed {seed}: {swaps} swaps and {records} records")
    assert swaps
