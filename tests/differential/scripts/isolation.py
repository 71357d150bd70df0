"""What a `read_committed` consumer sees."""

from ..harness import BASE_MS, Side, Topic, batch, script
from ._logs import at, fetch, fill, of, offsets, when
from ._producers import Producer

READ_COMMITTED = 1


def interleave(node: Side, topic: Topic) -> Producer:
    """Leaves transactions open at offsets 13 and 14, and gives the first one's producer."""
    old, new = Producer(node, "-old", raising=False).start(), Producer(node, "-new").start()
    fill(node, topic, batch())
    old.send(topic)
    new.send(topic)
    new.abort()
    new.send(topic)
    old.abort()
    new.commit()
    old.send(topic)
    old.abort()
    new.send(topic, records=1)
    old.send(topic)
    fill(node, topic, batch())
    return new


@script("Fetch")
def a_committed_read_ends_at_the_stable_offset_and_names_what_was_aborted(node: Side) -> None:
    topic = node.topic()
    first_open = interleave(node, topic)
    for offset in (0, 5, 6, 9, 12, 13, 14, 17, 18):
        node.ask(f"at {offset}", "Fetch", fetch(of(topic, at(offset)), isolation_level=READ_COMMITTED))
    for offset in (0, 1, 3, 6):
        request = fetch(of(topic, at(offset, max_bytes=1)), isolation_level=READ_COMMITTED)
        node.succeed(f"one batch at {offset}", "Fetch", request)
    node.succeed("uncommitted", "Fetch", fetch(of(topic, at(0))))
    request = fetch(of(topic, at(13)), isolation_level=READ_COMMITTED, min_bytes=1, max_wait_ms=60_000)
    waiting = node.send("Fetch", request, client="reader")
    first_open.abort()
    node.receive("woken by the marker", waiting)


@script("ListOffsets")
def a_committed_search_ends_at_the_stable_offset(node: Side) -> None:
    def search(state: str) -> None:
        times = {"latest": -1, "earliest": -2, "greatest time": -3, **{f"time {n}": BASE_MS + n for n in (2, 5, 7)}}
        for step, timestamp in times.items():
            for level in (0, READ_COMMITTED):
                request = offsets(topic.name, when(timestamp), isolation_level=level)
                node.ask(f"{state}, {step}, level {level}", "ListOffsets", request)

    topic = node.topic()
    old, new = Producer(node, "-old", raising=False).start(), Producer(node, "-new").start()
    old.send(topic, time_ms=BASE_MS + 2)
    search("open at the start")
    new.send(topic, time_ms=BASE_MS + 5)
    fill(node, topic, batch(time_ms=BASE_MS + 7))
    old.abort()
    search("one aborted")
    new.commit()
    search("both ended")
