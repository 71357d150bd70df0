"""The commands of the README and of the first page of the manual, run as they stand, and the manual's links."""

import contextlib
import os
import re
import signal
import subprocess

import pytest

from probes.namespaces import namespace
from rig import PROJECT, klamm_binary, run, wait_for

pytestmark = pytest.mark.klamm_only
# `.ci/run` runs the first two, and `shipping/test_install.py` the last.
ELSEWHERE = re.compile(r"^(cargo test --workspace|tests/run|cargo install --locked --path \.)( +#.*)?\n", re.M)


def follow(page, folder):
    """What the page's commands print. A `klamm start` has its own terminal, until the next one."""
    (folder / "klamm").symlink_to(klamm_binary())
    blocks = re.findall(r"```sh\n(.*?)```", (PROJECT / page).read_text(), re.S)
    environment, printed = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}", "no_proxy": "*"}, ""
    with namespace("net", "ip", "link", "set", "lo", "up") as private, contextlib.ExitStack() as terminal:
        shell = [*private.enter, "env", "-C", folder, "bash", "-euo", "pipefail", "-c"]

        def brokers():
            return subprocess.run([*shell, "klamm cluster brokers"], env=environment, capture_output=True).stdout.count(
                b" active "
            )

        for block in blocks:
            script, starts, flags = ELSEWHERE.sub("", block).partition("klamm start")
            if starts:
                terminal.close()
            printed += run(*shell, script, env=environment)
            if starts:
                node = terminal.enter_context(subprocess.Popen([*shell, f"exec {starts}{flags}"], env=environment))
                terminal.callback(node.send_signal, signal.SIGINT)
                wait_for("the brokers", lambda flags=flags: brokers() == (3 if "--nodes 3" in flags else 1))
    return [line.split() for line in printed.splitlines()]


def test_the_readmes_commands_carry_a_record(tmp_path):
    printed = follow("README.md", tmp_path)
    assert ["hello"] in printed
    assert ["readers", "greetings", "0", "1", "1", "0", "-", "-"] in printed
    assert ["klamm_controller_active", "1"] in printed


def test_the_first_page_of_the_manual_can_be_followed(tmp_path):
    printed = follow("docs/getting-started.md", tmp_path)
    assert sum(int(line[5]) for line in printed if line[:2] == ["billing", "orders"] and len(line) == 8) == 600
    assert (["1000"] in printed, ["safe", "to", "stop"] in printed, printed[-1][:2]) == (True, True, ["1", "leader"])


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    pages = [PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")]
    links = [(page, *it) for page in pages for it in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())]
    targets = [(page.name, page.parent / path if path else page, anchor) for page, path, anchor in links]
    assert len(links) > len(pages)
    assert [it for it in targets if not it[1].exists() or (it[2] and it[2] not in anchors(it[1]))] == []
