"""The unit is valid, and a node behaves as the unit expects."""

import configparser
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from probes.telemetry import Telemetry
from rig import klamm_binary, run
from rig.programs import PROJECT

pytestmark = pytest.mark.klamm_only
UNIT = PROJECT / "examples" / "systemd" / "klamm.service"


@pytest.fixture(scope="module")
def service():
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(UNIT)
    return parser["Service"]


def test_systemd_finds_no_fault_in_the_unit(service, tmp_path):
    run(Path(__file__).with_name("install"), "systemd", timeout=280)
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace(service["ExecStart"].split()[0], str(klamm_binary())))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # A key that it does not know is only a warning.
    assert (done.returncode, [line for line in done.stderr.splitlines() if UNIT.name in line]) == (0, [])


def test_a_node_tells_systemd_once_it_is_ready(service, new_cluster):
    assert service["Type"] == "notify"
    cluster = new_cluster(start=False)
    (node,) = cluster.nodes
    address = f"klamm-{uuid.uuid4()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        systemd.settimeout(60)
        node.variables["NOTIFY_SOCKET"] = f"@{address}"
        cluster.format()
        node.start()
        while b"READY=1" not in systemd.recv(4096).splitlines():
            pass
        assert Telemetry(node).call("GET", "/readyz")[0] == 200
        node.stop()
    assert node.process.returncode == 0


def test_a_wrong_setting_ends_with_the_status_that_is_not_restarted(service, new_cluster):
    (node,) = new_cluster({"log.retention.hours": "7d"}, start=False).nodes
    node.start()
    assert node.process.wait(60) == int(service["RestartPreventExitStatus"])
