"""Plays scripts against both nodes, and keeps count of what they have exercised."""

import traceback
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from rig import Cluster

from .compare import Intended, mismatches
from .schemas import api_names, schemas
from .script import BOTH, Script
from .side import BARRIER_TOPIC, Answer, Side, error_codes


class Runner:
    def __init__(self, klamm: Cluster, kafka: Cluster, intended: Sequence[Intended]) -> None:
        self.klamm, self.kafka, self.intended = klamm, kafka, intended
        self.ranges = {listener: advertised(klamm, listener) for listener in BOTH}
        self.exercised: set[tuple[str, str, int]] = set()
        """The listener, API and version of each request to which both nodes' answers were compared."""
        self.differences_seen: set[str] = set()
        self._faults: dict[str, list[str]] = {}
        self._runs = 0
        for cluster in (klamm, kafka):
            _warm_up(Side(cluster, "broker", self._highest(), BARRIER_TOPIC))

    def faults(self, script: Script) -> list[str]:
        """Each unintended difference, with the versions that show it. A script is played only once."""
        if script.name not in self._faults:
            found = defaultdict(list)
            for listener in script.listeners:
                for versions in self._sweep(script, listener):
                    for fault, call in self._play(script, listener, versions):
                        found[fault].append(call)
            self._faults[script.name] = [f"{fault}  [{', '.join(calls)}]" for fault, calls in found.items()]
        return self._faults[script.name]

    def _highest(self) -> dict[str, dict[str, int]]:
        return {listener: {api: span[-1] for api, span in apis.items()} for listener, apis in self.ranges.items()}

    def _sweep(self, script: Script, listener: str) -> list[dict[str, int]]:
        # Produce is advertised from v0 and served from v3. A script of its own tries the versions between.
        spans = {
            api: [version for version in self.ranges[listener][api] if version in schemas()[f"{api}Request"].versions]
            for api in script.apis
        }
        for api in script.apis[:1]:
            spans[api] = [version for version in spans[api] if version >= script.since]
        steps = range(max(map(len, spans.values()), default=1))
        return [{api: span[min(step, len(span) - 1)] for api, span in spans.items()} for step in steps]

    def _play(self, script: Script, listener: str, under_test: dict[str, int]) -> list[tuple[str, str]]:
        self._runs += 1
        versions = self._highest()
        versions[listener].update(under_test)
        kafka, klamm = (Side(c, listener, versions, f"run{self._runs:04}") for c in (self.kafka, self.klamm))
        with ThreadPoolExecutor(2) as threads:
            endings = list(threads.map(lambda side: _play_to_the_end(script, side), (kafka, klamm)))
        run = f"{listener} {' '.join(f'{api} v{version}' for api, version in under_test.items())}"
        faults = []
        for theirs, ours in zip(kafka.transcript, klamm.transcript, strict=False):
            faults += self._compare(script, theirs, ours)
        faults += [(f"{who} stopped: {why}", run) for who, why in zip(("Kafka", "Klamm"), endings, strict=True) if why]
        if not any(endings) and not len(kafka.transcript) == len(klamm.transcript) > 0:
            faults.append((f"{len(kafka.transcript)} answers from Kafka, {len(klamm.transcript)} from Klamm", run))
        return faults

    def _compare(self, script: Script, kafka: Answer, klamm: Answer) -> list[tuple[str, str]]:
        self.exercised.add((klamm.listener, klamm.api, klamm.version))
        faults = []
        for mismatch in mismatches(f"{script.name}: {kafka.step}: ", kafka.body, klamm.body):
            covering = {intended.where for intended in self.intended if intended.covers(mismatch)}
            self.differences_seen |= covering
            if not covering:
                fault = f"{mismatch.where}: Kafka {mismatch.kafka!r:.300}, Klamm {mismatch.klamm!r:.300}"
                faults.append(
                    (fault, f"v{kafka.version}" if kafka.listener == "broker" else f"controller v{kafka.version}")
                )
        return faults


def advertised(cluster: Cluster, listener: str) -> dict[str, range]:
    side = Side(cluster, listener, {}, "advertised")
    keys = side.read(side.send("ApiVersions", {}, version=0))["api_keys"]
    side.close()
    return {api_names()[key["api_key"]]: range(key["min_version"], key["max_version"] + 1) for key in keys}


def _warm_up(side: Side) -> None:
    """Gets past the errors that a node gives only on first use, for a time that varies."""

    def await_success(api: str, request: dict[str, object]) -> None:
        side.until(f"{api} to succeed", lambda: not any(error_codes(side.prepare(api, request))))

    side.until("the broker to be listed", lambda: bool(side.prepare("Metadata", {"topics": []})["brokers"]))
    topic = side.topic()
    await_success("InitProducerId", {})
    await_success("FindCoordinator", {"coordinator_keys": ["any"]})
    await_success("OffsetFetch", {"groups": [{"group_id": str(number)} for number in range(10)]})
    await_success("FindCoordinator", {"key_type": 1, "coordinator_keys": ["any"]})
    for number in range(10):
        await_success("InitProducerId", {"transactional_id": str(number), "transaction_timeout_ms": 1000})
    for number in range(10):
        start = {"topic_name": topic.name, "partitions": [{"partition_index": 0}]}
        await_success("AlterShareGroupOffsets", {"group_id": f"share {number}", "topics": [start]})
    side.close()


def _play_to_the_end(script: Script, side: Side) -> str | None:
    """Why the script could not finish, if it could not. What it had recorded by then is still compared."""
    try:
        script.play(side)
    except Exception as error:
        line = next(f for f in traceback.extract_tb(error.__traceback__) if f.name == script.play.__name__).lineno
        return f"line {line}: {error!r:.600}".replace(side.name, "@")
    finally:
        side.close()
    return None
