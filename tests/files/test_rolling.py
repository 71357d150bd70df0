"""Segments roll by size and by time, and are flushed when the topic says so."""

import re
import time
from pathlib import Path

import pytest

from probes.admin import Admin
from probes.frames import Connection, batch, record
from probes.records import numbered, read, write
from probes.segments import batches_in, segments
from rig import wait_for


def test_a_segment_rolls_just_before_it_would_pass_segment_bytes(klamm, name):
    limit, values = 1 << 20, numbered(350, size=10000)
    Admin(klamm).create_topic(name, settings={"segment.bytes": limit})
    write(klamm, name, values, settings={"batch.num.messages": 5})

    files = segments(klamm.nodes[0], name)
    assert len(files) == 4
    assert all(limit - 51000 < file.stat().st_size <= limit for file in files[:-1])
    assert [int(file.stem) for file in files] == [batches_in(file)[0].first_offset for file in files]
    assert read(klamm, name) == values


def test_a_segment_rolls_once_its_records_span_more_than_segment_ms(klamm, name):
    Admin(klamm).create_topic(name, settings={"segment.ms": 60000})
    start_ms = int(time.time() * 1000) - 200000
    with Connection(klamm.nodes[0]) as connection:
        for offset, later_ms in enumerate([0, 60000, 60001, 100000, 130000]):
            assert connection.produce(name, batch(record(b"v"), timestamp_ms=start_ms + later_ms)) == (0, offset)
    assert [int(file.stem) for file in segments(klamm.nodes[0], name)] == [0, 2, 4]


@pytest.mark.klamm_only
def test_flush_messages_and_flush_ms_sync_a_segment_and_the_default_does_not(new_cluster, tmp_path: Path):
    trace = tmp_path / "trace"
    cluster = new_cluster(start=False)
    (node,) = cluster.nodes
    cluster.format()
    node.wrapper = ["strace", "-D", "-f", "-qq", "-y", "--seccomp-bpf", "-e", "trace=fsync,fdatasync", "-o", str(trace)]
    cluster.start()
    admin = Admin(cluster)
    admin.create_topic("default")
    admin.create_topic("counted", settings={"flush.messages": 3})
    admin.create_topic("timed", settings={"flush.ms": 300})

    def syncs(topic: str) -> int:
        return len(re.findall(rf"sync\(\d+<[^>]*/{topic}-0/\d+\.log>", trace.read_text()))

    before = {topic: syncs(topic) for topic in ("default", "counted", "timed")}
    with Connection(node) as connection:
        seen_at_each_answer = []
        for offset in range(9):
            assert connection.produce("default", batch(record(b"v"))) == (0, offset)
            assert connection.produce("counted", batch(record(b"v"))) == (0, offset)
            seen_at_each_answer.append(syncs("counted") - before["counted"])
        assert seen_at_each_answer == [0, 0, 1, 1, 1, 2, 2, 2, 3]

        assert connection.produce("timed", batch(record(b"v"))) == (0, 0)
        wait_for("a sync with no further write", lambda: syncs("timed") > before["timed"], timeout=20)
        assert syncs("default") == before["default"]

        admin.set("topic", "default", "flush.messages", 1)
        assert connection.produce("default", batch(record(b"v"))) == (0, 9)
        assert syncs("default") > before["default"]
