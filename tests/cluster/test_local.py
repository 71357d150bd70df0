"""`klamm start --nodes 3`, on its fixed ports in a private network."""

import contextlib
import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from probes.namespaces import namespace
from rig import klamm_binary, run

from .view import until

pytestmark = pytest.mark.klamm_only
BOOTSTRAP = "127.0.0.1:9092,127.0.0.1:9093,127.0.0.1:9094"


class Terminal:
    def __init__(self, enter: list[str], folder: Path) -> None:
        self.enter, self.folder = enter, folder
        self.start = [*enter, klamm_binary(), "start"]

    def printed(self) -> str:
        return (self.folder / "printed").read_text()

    def pids(self) -> dict[int, int]:
        return {int(node): int(pid) for node, pid in re.findall(r"(?m)^(\d) +(\d+) ", self.printed())}

    @contextlib.contextmanager
    def running(self, *args: str) -> Iterator[subprocess.Popen]:
        with (self.folder / "printed").open("w") as output:
            process = subprocess.Popen(
                [*self.start, *args], cwd=self.folder, stdout=output, stderr=output, process_group=0
            )
        try:
            until("it to be ready", self.printed, lambda text: "is ready" in text or process.poll() is not None)
            yield process
        finally:
            process.kill()
            process.wait()
            print(self.printed(), *(log.read_text()[-3000:] for log in self.folder.glob("*/*/klamm.log")), sep="\n")

    def refusal(self, *args: str, **variables: str) -> tuple[int, str]:
        command, env = [*self.start, *args], os.environ | variables
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stderr

    def kcat(self, *args: str, stdin: str = "") -> str:
        return run(*self.enter, "kcat", "-b", BOOTSTRAP, *args, stdin=stdin)

    def greetings(self) -> dict:
        return json.loads(self.kcat("-L", "-J", "-t", "greetings"))["topics"][0]["partitions"][0]


@pytest.fixture
def terminal(clusters, tmp_path) -> Iterator[Terminal]:
    clusters.close()
    with namespace("net", "ip", "link", "set", "lo", "up") as private:
        yield Terminal(private.enter, tmp_path)


def press_ctrl_c(process: subprocess.Popen) -> None:
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 0


def has_ended(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except FileNotFoundError:
        return True


def test_three_nodes_serve_a_group_stop_on_ctrl_c_and_keep_their_data(terminal):
    for text in ("hello\n", "again\n"):
        with terminal.running("--nodes", "3", "--override", "offsets.topic.num.partitions=3") as process:
            assert f"bootstrap.servers={BOOTSTRAP}" in terminal.printed()
            terminal.kcat("-P", "-t", "greetings", stdin=text)
            assert terminal.kcat("-G", "readers", "-X", "auto.offset.reset=earliest", "-e", "greetings") == text
            assert len(terminal.greetings()["replicas"]) == 3
            listening = run(*terminal.enter, "ss", "--listening", "--tcp", "--numeric", "--no-header").splitlines()
            assert [line.split()[3].split(":")[0] for line in listening] == ["127.0.0.1"] * 9
            press_ctrl_c(process)
        assert [has_ended(pid) for pid in terminal.pids().values()] == [True] * 3
        assert len(list(terminal.folder.glob("klamm-data/node?/data/.kafka_cleanshutdown"))) == 3
        assert len(list(terminal.folder.glob("klamm-data/node?/data/__consumer_offsets-*"))) == 9


@pytest.mark.slow
def test_a_node_that_is_killed_is_replaced_as_leader_and_comes_back(terminal):
    with terminal.running("--nodes", "3") as process:
        terminal.kcat("-P", "-t", "greetings", stdin="before\n")
        leader = terminal.greetings()["leader"]
        os.kill(terminal.pids()[leader], signal.SIGKILL)
        terminal.kcat("-P", "-t", "greetings", stdin="meanwhile\n")
        assert terminal.greetings()["leader"] != leader
        assert f"Node {leader} is down" in terminal.printed()

        until("the node to return", lambda: f"Node {leader} is back" in terminal.printed())
        until("it to catch up", lambda: len(terminal.greetings()["isrs"]) == 3)
        assert terminal.kcat("-C", "-e", "-t", "greetings") == "before\nmeanwhile\n"
        press_ctrl_c(process)


def test_no_node_outlives_the_command_and_its_data_serves_that_count_alone(terminal):
    with terminal.running("--nodes", "4") as process:
        status, message = terminal.refusal("--nodes", "4")
        assert status == 1
        assert "127.0.0.1:9092" in message
        process.kill()
        assert len(terminal.pids()) == 4
        until("the nodes to end", lambda: all(map(has_ended, terminal.pids().values())))

    for other_count in ([], ["--nodes", "3"]):
        status, message = terminal.refusal(*other_count)
        assert status == 1
        assert "Run `klamm start --nodes 4`" in message

    meta = terminal.folder / "klamm-data/node2/data/meta.properties"
    meta.write_text(meta.read_text().replace("node.id=2", "node.id=7654"))
    status, message = terminal.refusal("--nodes", "4")
    assert status == 1
    assert re.search(r"(?s)node 2 has ended.*klamm.log.*7654", message)


def test_a_single_nodes_data_is_not_taken_for_a_clusters(terminal):
    with terminal.running() as process:
        press_ctrl_c(process)
    status, message = terminal.refusal("--nodes", "3")
    assert status == 1
    assert "a single node. Run `klamm start`" in message


@pytest.mark.parametrize(
    ("override", "variables", "named"),
    [
        ("num.partitions=many", {}, "num.partitions"),
        ("listeners=PLAINTEXT://127.0.0.1:1", {}, "--override sets listeners"),
        ("num.partitions=2", {"KAFKA_LOG_DIRS": "elsewhere"}, "$KAFKA_LOG_DIRS sets log.dirs"),
    ],
)
def test_a_setting_that_cannot_hold_for_all_nodes_is_refused_before_anything_is_written(
    override, variables, named, terminal
):
    status, message = terminal.refusal("--nodes", "3", "--override", override, **variables)
    assert status == 2
    assert named in message
    assert list(terminal.folder.iterdir()) == []
