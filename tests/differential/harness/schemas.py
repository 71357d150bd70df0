"""The schemas of Kafka's messages and records, read from the installed jars."""

from __future__ import annotations

import functools
import json
import re
import zipfile
from dataclasses import dataclass
from typing import Any

from rig import kafka_home

PARTS = ("clients", "metadata", "group-coordinator", "share-coordinator", "storage", "transaction-coordinator")
JARS = [f"kafka-{name}-[0-9]*.jar" for name in PARTS]


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    """Of the items, if this is an array."""
    is_array: bool
    versions: range
    nullable: range
    tag: int | None
    default: str
    never_flexible: bool
    fields: tuple[Field, ...] | None


@dataclass(frozen=True)
class Schema:
    name: str
    key: int | None
    versions: range
    flexible: range
    fields: tuple[Field, ...]


@functools.cache
def schemas() -> dict[str, Schema]:
    found = {}
    for path in (path for pattern in JARS for path in (kafka_home() / "libs").glob(pattern)):
        with zipfile.ZipFile(path) as jar:
            for name in (name for name in jar.namelist() if name.endswith(".json")):
                raw = json.loads(re.sub(r"(?m)^\s*//.*$", "", jar.read(name).decode()))
                common = {struct["name"]: struct["fields"] for struct in raw.get("commonStructs", [])}
                found[raw["name"]] = Schema(
                    name=raw["name"],
                    key=raw.get("apiKey"),
                    versions=_versions(raw["validVersions"]),
                    flexible=_versions(raw.get("flexibleVersions", "none")),
                    fields=_fields(raw.get("fields", []), common),
                )
    return found


@functools.cache
def api_names() -> dict[int | None, str]:
    return {s.key: name.removesuffix("Request") for name, s in schemas().items() if name.endswith("Request")}


def _fields(raw: list[Any], common: dict[str, list[Any]]) -> tuple[Field, ...]:
    def field(raw: dict[str, Any]) -> Field:
        item = raw["type"].removeprefix("[]")
        nested = raw.get("fields", common.get(item))
        return Field(
            name=re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", raw["name"]).lower(),
            type=item,
            is_array=item != raw["type"],
            versions=_versions(raw.get("versions") or raw["taggedVersions"]),
            nullable=_versions(raw.get("nullableVersions", "none")),
            tag=int(raw["tag"]) if "tag" in raw else None,
            default=str(raw.get("default", "")).lower(),
            never_flexible=raw.get("flexibleVersions") == "none",
            fields=None if nested is None else _fields(nested, common),
        )

    return tuple(map(field, raw))


def _versions(text: str) -> range:
    if text == "none":
        return range(0)
    if text.endswith("+"):
        return range(int(text[:-1]), 2**15)
    low, _, high = text.partition("-")
    return range(int(low), int(high or low) + 1)
