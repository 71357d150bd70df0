"""Debezium's PostgreSQL connector, as an exactly-once source of Kafka Connect."""

import json

import pytest

from . import postgresql
from .connect import EXACTLY_ONCE, Worker
from .programs import installed
from .topics import count_hidden, pairs

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
SNAPSHOT, INSERT, UPDATE, DELETE, TOMBSTONE = "r", "c", "u", "d", None


@pytest.fixture
def database(programs):
    with postgresql.running(programs) as server:
        yield server


def connector(database: postgresql.PostgreSql, prefix: str) -> dict[str, object]:
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": "127.0.0.1",
        "database.port": database.port,
        "database.user": postgresql.USER,
        "database.dbname": postgresql.DATABASE,
        "plugin.name": "pgoutput",
        "topic.prefix": prefix,
        **{f"{part}.converter": "org.apache.kafka.connect.json.JsonConverter" for part in ("key", "value")},
        **{f"{part}.converter.schemas.enable": "false" for part in ("key", "value")},
        **EXACTLY_ONCE,
    }


def change(key: str, value: str) -> tuple[int, str | None, int | None]:
    """An account, what happened to it, and its balance after that."""
    event = json.loads(value) if value else {"op": TOMBSTONE, "after": None}
    return json.loads(key)["id"], event["op"], event["after"] and event["after"]["balance"]


def test_each_change_of_a_table_arrives_once_and_in_order_though_the_worker_is_killed(
    cluster, programs, database, name
):
    topic, expected = f"{name}.public.accounts", []

    def insert(ids: range, seen_as: str = INSERT) -> None:
        database.sql(f"INSERT INTO accounts SELECT n, n * 10 FROM generate_series({ids[0]}, {ids[-1]}) AS n")
        expected.extend((n, seen_as, n * 10) for n in ids)

    def update(account: int, balance: int) -> None:
        database.sql(f"UPDATE accounts SET balance = {balance} WHERE id = {account}")
        expected.append((account, UPDATE, balance))

    def has_open_transaction() -> bool:
        update(1, len(expected))
        return count_hidden(cluster, topic) > 0

    def check() -> None:
        def look() -> list[tuple]:
            worker.runner(name)
            return [change(*pair) for pair in pairs(cluster, topic)]

        assert worker.program.until("the last change", look, lambda found: expected[-1] in found) == expected

    database.sql("CREATE TABLE accounts (id integer PRIMARY KEY, balance integer)")
    insert(range(300), SNAPSHOT)
    worker = Worker(cluster, programs, f"{name}-workers", installed("debezium"))
    worker.create(name, connector(database, name))
    check()
    insert(range(300, 600))
    check()

    worker.program.kill_when("an open transaction", has_open_transaction)
    database.sql("DELETE FROM accounts WHERE id = 2")
    expected.extend([(2, DELETE, None), (2, TOMBSTONE, None)])
    insert(range(600, 900))
    worker.start()
    update(3, -1)
    check()
    assert count_hidden(cluster, topic) > 0
