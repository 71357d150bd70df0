"""Klamm's list of settings beside Apache Kafka's own."""

import re
from pathlib import Path

from ecosystem.programs import java
from rig import PROJECT, kafka_home, run

OTHER_RESOURCES = ("Topics", "Group resources", "Client metrics")
# Why a setting may be without effect, and the keys that this covers.
EXCUSES = {
    "the JVM": r"metrics\.(num|sample|recording)|kafka\.metrics\.|sasl\.kerberos\.(kinit|ticket|min)|ssl\..*manager"
    r"|ssl\.(provider|secure)|security\.providers",
    "thread pools": r".*(threads|thread\.pool\.size|offload\.enable)|queued\.max\.requests|.*per\.data\.dir",
    "caches": r".*purgatory.*|.*cached\.buffer.*|log\.cleaner\.io\.buffer\.load\.factor",
    "plug-ins": r".*\.class(\.name|\.path)?|metric\.reporters|remote\.log\..*(impl\.prefix|listener\.name|custom.*)"
    r"|sasl\.oauthbearer\.scope\.claim\.name",
    "Kafka's own tests": r"unstable\..*|internal\..*",
    "nothing comes of it on Kafka 4.4 on Linux": r".*warmup\.replicas|transaction\.two\.phase.*|(log\.)?preallocate",
    "it bounds a wait that Klamm does not have": r".*append\.linger\.ms|.*regex\.refresh.*|transaction\.abort.*",
}


def declared() -> dict[tuple[str, str], bool]:
    """Whether each is honoured, by the page that is generated from the code."""
    found, kind, is_honoured = {}, "", True
    for block in (PROJECT / "docs" / "settings.md").read_text().split("\n\n"):
        if block.startswith("## "):
            kind = block[3:] if block[3:] in OTHER_RESOURCES else "node"
        found |= {(kind, key): is_honoured for key in re.findall(r"^\| `([\w.]+)` \|", block, re.MULTILINE)}
        is_honoured = not block.startswith("Each of these has no effect: ")
    return found


def test_every_setting_of_kafka_is_honoured_or_has_an_excuse():
    printed = run(*java([kafka_home() / "libs" / "*"], Path(__file__).with_name("SettingNames.java")))
    kafkas, ours = {tuple(line.split(":")) for line in printed.splitlines()}, declared()
    assert len(kafkas) > 400
    assert kafkas - ours.keys() == set()
    idle = {key for kind, key in kafkas if not ours[kind, key]}
    excused = {reason: {key for key in idle if re.match(pattern, key)} for reason, pattern in EXCUSES.items()}
    assert idle - set().union(*excused.values()) == set()
    assert all(excused.values())
