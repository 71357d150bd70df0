"""A short round of the chaos command, and proof that its check can fail."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from .history import ANOMALIES, History, Send, Sight, check

pytestmark = pytest.mark.klamm_only


def chaos(*args: object) -> subprocess.CompletedProcess[str]:
    variables = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "chaos", *map(str, args)]
    return subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_a_round_with_every_kind_of_fault_loses_nothing():
    done = chaos("--seed", 1, "--seconds", 1)
    assert done.returncode == 0, done.stdout
    assert "logs set aside: 1" in done.stdout
    # Whether the one node that is chosen has a group or a transaction just then is chance.
    for kind in ("replica", "raft", "disk", "lifecycle", "listener", "supervisor"):
        assert f"'{kind}': 1" in done.stdout


@pytest.mark.slow
def test_each_planted_anomaly_is_caught():
    done = chaos("--seed", 1, "--seconds", 8, "--faults", "--plant", *ANOMALIES)
    assert done.returncode == 1
    assert all(f"FOUND {anomaly}" in done.stdout for anomaly in ANOMALIES), done.stdout


@pytest.mark.parametrize(
    ("anomalies", "outcomes", "polled", "final"),
    [
        ([], "done unknown aborted", [(0, 0)], [(0, 0), (1, 1)]),
        (["lost"], "done done", [], [(0, 0)]),
        (["lost"], "unknown", [(0, 0)], []),
        (["lost"], "done done done", [(0, 0), (2, 2)], [(0, 0), (1, 1), (2, 2)]),
        (["duplicated"], "unknown", [], [(0, 0), (1, 0)]),
        (["reordered"], "unknown unknown", [], [(0, 1), (1, 0)]),
        (["reordered"], "done done", [(1, 1), (0, 0)], [(0, 0), (1, 1)]),
        (["aborted"], "aborted", [], [(0, 0)]),
        (["aborted"], "", [], [(0, -1)]),
    ],
)
def test_the_check_names_each_anomaly_alone(anomalies, outcomes, polled, final):
    sends = [Send("p", 0, value, outcome=outcome) for value, outcome in enumerate(outcomes.split())]
    history = History(sends, {"r": [Sight(0, *it) for it in polled]}, [Sight(0, *it) for it in final])
    assert list(check(history)) == anomalies


def test_the_check_sees_half_a_transaction():
    history = History([Send("p", 0, 0, 7), Send("p", 1, 1, 7)], {}, [Sight(0, 0, 0)])
    assert check(history) == {"lost": ["transaction 7 is there in part"]}


@pytest.mark.parametrize(("second", "found"), [((7, 1), set()), ((7, 0), {"duplicated"}), ((8, 1), {"duplicated"})])
def test_a_copy_is_excused_only_if_its_own_producer_had_raised_its_epoch(second, found):
    history = History([Send("p", 0, 5)], {}, [Sight(0, 0, 5), Sight(0, 1, 5)], [(7, 0), second])
    assert set(check(history)) == found
