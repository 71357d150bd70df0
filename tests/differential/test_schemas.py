"""What the `protocol` crate declares is what the schemas in Kafka's jars say."""

import json
import re

import pytest

from rig.programs import PROJECT, run

from .harness.schemas import api_names, schemas

SIZES = {"int8": 1, "int16": 2, "uint16": 2, "int32": 4, "int64": 8, "float64": 8, "uuid": 16}

# Kafka 4.4 marks this version unstable, and does not serve it.
UNSTABLE = {("InitProducerIdRequest", 6)}


@pytest.fixture(scope="module")
def declared():
    example = ["--manifest-path", PROJECT / "Cargo.toml", "--package", "klamm-protocol", "--example", "layouts"]
    return json.loads(run("cargo", "run", "--quiet", "--locked", *example, timeout=280))


def test_every_api_has_kafkas_key_and_first_flexible_version(declared):
    requests = [schemas()[f"{api_names()[key]}Request"] for key in range(len(api_names()))]
    assert declared["apis"] == [
        {"name": request.name.removesuffix("Request"), "first_flexible": next(iter(request.flexible), None)}
        for request in requests
    ]


def test_every_metadata_record_is_declared(declared):
    records = {name for name, schema in schemas().items() if name.endswith("Record") and schema.key is not None}
    assert len(records) > 20
    # That one belongs to a broker's own cache of remote metadata, and no topic holds it.
    assert records - {layout["name"] for layout in declared["layouts"]} == {"RemoteLogSegmentMetadataSnapshotRecord"}


def test_the_messages_and_records_of_transactions_are_declared(declared):
    apis = ("InitProducerId", "AddPartitionsToTxn", "AddOffsetsToTxn", "TxnOffsetCommit", "EndTxn", "WriteTxnMarkers")
    apis += ("DescribeTransactions", "ListTransactions", "DescribeProducers", "DeleteRecords")
    wanted = {api + half for api in apis for half in ("Request", "Response")}
    wanted |= {"TransactionLogKey", "TransactionLogValue"}
    assert wanted - {layout["name"] for layout in declared["layouts"]} == set()


def test_every_version_of_every_layout_has_kafkas_fields(declared):
    for layout in declared["layouts"]:
        schema = schemas()[layout["name"]]
        versions = [version for version in schema.versions if (schema.name, version) not in UNSTABLE]
        assert list(span(layout["versions"])) == versions, schema.name
        # Names and defaults are kafka-protocol's own business in the messages that it defines.
        named = any(field["name"] for field in layout["fields"])
        for version in versions:
            assert (version in span(layout["flexible"])) == (version in schema.flexible), (schema.name, version)
            assert ours(layout["fields"], version) == kafkas(schema.fields, version, named), (schema.name, version)


def span(bounds):
    return range(bounds[0], bounds[1] + 1)


def ours(fields, version, since=0):
    """`since` is the first version that has the struct of these fields."""

    def kind(of, first):
        match of:
            case {"array": item}:
                return {"array": kind(item, first)}
            case {"struct": inner}:
                return {"struct": ours(inner, version, max(since, first))}
        return of

    def default(field):
        if version in span(field["nullable"]) and field["tag"] is None and field["versions"][0] <= since:
            return ""
        if field["name"] and not field["default"] and span(field["nullable"]):
            return "null"
        return re.sub(r"^Some\(.*|^BrokerId\(|\)$", "", field["default"])

    return [
        (
            field["name"],
            kind(field["kind"], field["versions"][0]),
            version in span(field["nullable"]),
            field["tag"],
            default(field),
        )
        for field in fields
        if version in span(field["versions"])
    ]


def kafkas(fields, version, named, since=0):
    def kind(field):
        if field.fields is not None:
            item = {"struct": kafkas(field.fields, version, named, max(since, field.versions[0]))}
        else:
            item = (
                "classic string" if field.never_flexible else {**SIZES, "records": "bytes"}.get(field.type, field.type)
            )
        return {"array": item} if field.is_array else item

    def default(field):
        # A field that is always in its struct has no use for a default.
        if version in field.nullable and field.tag is None and since in field.versions:
            return ""
        return field.default.replace("none", "null") if named and field.default not in ("0", "false") else ""

    return [
        (field.name if named else "", kind(field), version in field.nullable, field.tag, default(field))
        for field in fields
        if version in field.versions
    ]
