"""What an operator sees of transactions."""

from ..harness import Side, Struct, script
from ._producers import STRANGER, Producer, describe_producers


def producers_in_every_state(node: Side) -> list[Producer]:
    topic, other = node.topic(partitions=2), node.topic("-other")
    producers = [Producer(node, f"-{state}").start() for state in ("empty", "open", "committed", "aborted")]
    _, ongoing, committed, aborted = producers
    for producer in (ongoing, committed, aborted):
        producer.send(topic)
    ongoing.send(topic, 1)
    ongoing.send(other)
    committed.commit()
    aborted.abort()
    return producers


@script("DescribeTransactions")
def transactions_are_described_in_every_state(node: Side) -> None:
    names = [producer.name for producer in producers_in_every_state(node)]
    node.ask("mixed", "DescribeTransactions", {"transactional_ids": [*names, f"{node.name}-missing", ""]})
    node.succeed("an id twice", "DescribeTransactions", {"transactional_ids": [names[0], names[0]]})
    node.succeed("nothing", "DescribeTransactions", {})


@script("ListTransactions")
def transactions_are_listed_by_state_producer_age_and_name(node: Side) -> None:
    def own(answer: Struct) -> Struct:
        return {**answer, "transaction_states": node.own(answer["transaction_states"], "transactional_id")}

    empty, ongoing, *_ = producers_in_every_state(node)
    patterns = ["", ".*", ".*-(open|empty)", "open", "run", r"run\d+-[a-c].*", "(?i).*OPEN", "x|.*ted", "(", "a)(b"]
    filters: dict[str, Struct] = {
        "all": {},
        "two states": {"state_filters": ["Ongoing", "CompleteAbort", "Ongoing"]},
        "states that none is in": {"state_filters": ["PrepareCommit", "PrepareAbort", "Dead", "PrepareEpochFence"]},
        "unknown states": {"state_filters": ["ongoing", "Nonsense", "Nonsense", ""]},
        "a known state and an unknown": {"state_filters": ["Empty", "Nonsense"]},
        "producers": {"producer_id_filters": [empty.id, ongoing.id, STRANGER, -1]},
        "a state and a producer": {"state_filters": ["Ongoing"], "producer_id_filters": [empty.id]},
        "older than an hour": {"duration_filter": 3_600_000},
        "older than the clock": {"duration_filter": 2**62},
        "a negative age": {"duration_filter": -7},
        "a bad pattern and an unknown state": {"transactional_id_pattern": "[", "state_filters": ["Nonsense"]},
        **{f"like {pattern}": {"transactional_id_pattern": pattern} for pattern in patterns},
    }
    for step, request in filters.items():
        node.ask(step, "ListTransactions", request, view=own)


@script("DescribeProducers")
def a_partition_shows_where_each_open_transaction_begins(node: Side) -> None:
    topic = node.topic(partitions=2)
    old, new = Producer(node, "-old", raising=False).start(), Producer(node, "-new").start()
    for producer in (old, new, old):
        producer.send(topic)
    for producer in (old, new):
        producer.add("a partition that it does not write to", {topic.name: [1]}, must=True)
    describe_producers(node, "open", topic, 2)
    old.commit()
    new.abort()
    describe_producers(node, "ended", topic, 2)
    for producer in (new, old):
        producer.send(topic)
    describe_producers(node, "open again", topic, 2)
