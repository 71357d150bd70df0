"""Reads what Apache Kafka's tools print."""

import json
from typing import Any


def rows(table: str) -> list[dict[str, str]]:
    """Reads columns that are parted by white space, under a line of headings."""
    headings, *lines = (line.split() for line in table.splitlines() if line.strip())
    return [dict(zip(headings, line, strict=False)) for line in lines]


def events(output: str, name: str) -> list[dict[str, Any]]:
    """Those of this name that a verifiable producer or consumer has reported."""
    return [event for event in map(json.loads, output.splitlines()) if event["name"] == name]


def placed(output: str, name: str) -> list[tuple[Any, ...]]:
    """The partition, offset, key and value of each such event, in order."""
    return sorted((one["partition"], one["offset"], one["key"], one["value"]) for one in events(output, name))
