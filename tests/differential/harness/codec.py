"""Writes and reads any message from its schema. A struct is a dict with snake_case keys.

Writing is lax, so that scripts can send what no client would. Reading is as strict as the Java client.
"""

import io
import struct
import uuid
from typing import Any

from .schemas import Field, schemas

Struct = dict[str, Any]
NUMBERS = {"bool": ">?", "int8": ">b", "int16": ">h", "uint16": ">H", "int32": ">i", "int64": ">q", "float64": ">d"}


def encode(name: str, version: int, values: Struct) -> bytes:
    """Leaves out the fields that this version lacks. A missing field is null if it may be, else its default."""
    return _Writer(version, version in schemas()[name].flexible).struct(schemas()[name].fields, values)


def decode(name: str, version: int, source: io.BytesIO) -> Struct:
    return _Reader(version, version in schemas()[name].flexible, source).struct(schemas()[name].fields)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def read_varint(source: io.BytesIO) -> int:
    byte = take(source, 1)[0]
    return byte if byte < 0x80 else byte & 0x7F | read_varint(source) << 7


def take(source: io.BytesIO, size: int) -> bytes:
    if len(taken := source.read(size)) != size:
        raise ValueError(f"{size} bytes are wanted, and {len(taken)} remain")
    return taken


def _default(field: Field, version: int) -> Any:
    if version in field.nullable:
        return None
    if field.is_array:
        return []
    if field.fields is not None:
        return {inner.name: _default(inner, version) for inner in field.fields if version in inner.versions}
    if field.type == "bool":
        return field.default == "true"
    if field.type in NUMBERS:
        return int(field.default or "0", 0)
    return {"string": "", "uuid": uuid.UUID(int=0)}.get(field.type, b"")


def _length_format(field: Field, of_array: bool) -> str:
    return ">h" if field.type == "string" and not of_array else ">i"


class _Writer:
    def __init__(self, version: int, flexible: bool) -> None:
        self.version, self.flexible = version, flexible

    def struct(self, fields: tuple[Field, ...], values: Struct) -> bytes:
        if unknown := values.keys() - {field.name for field in fields} - {"unknown_tags"}:
            raise KeyError(f"no version has the fields {unknown}")
        plain, tagged = [], dict(values.get("unknown_tags", {}))
        for field in (field for field in fields if self.version in field.versions):
            if field.tag is None:
                plain.append(self.field(field, values.get(field.name, _default(field, self.version))))
            elif field.name in values:
                tagged[field.tag] = self.field(field, values[field.name])
        if self.flexible:
            plain.append(varint(len(tagged)))
            plain += [varint(tag) + varint(len(value)) + value for tag, value in sorted(tagged.items())]
        return b"".join(plain)

    def field(self, field: Field, value: Any) -> bytes:
        if field.fields is not None and not field.is_array and self.version in field.nullable:
            return b"\xff" if value is None else b"\x01" + self.item(field, value)
        if value is None:
            return self.length(field, -1, field.is_array)
        if field.is_array:
            return self.length(field, len(value), True) + b"".join(self.item(field, item) for item in value)
        return self.item(field, value)

    def item(self, field: Field, value: Any) -> bytes:
        if field.fields is not None:
            return self.struct(field.fields, value)
        if field.type in NUMBERS:
            return struct.pack(NUMBERS[field.type], value)
        if field.type == "uuid":
            return bytes(value.bytes)
        data: bytes = value.encode() if isinstance(value, str) else value
        return self.length(field, len(data), False) + data

    def length(self, field: Field, length: int, of_array: bool) -> bytes:
        if self.flexible and not field.never_flexible:
            return varint(length + 1)
        return struct.pack(_length_format(field, of_array), length)


class _Reader:
    def __init__(self, version: int, flexible: bool, source: io.BytesIO) -> None:
        self.version, self.flexible, self.source = version, flexible, source

    def struct(self, fields: tuple[Field, ...]) -> Struct:
        present = [field for field in fields if self.version in field.versions]
        values = {f.name: self.field(f) if f.tag is None else _default(f, self.version) for f in present}
        for _ in range(read_varint(self.source) if self.flexible else 0):
            tag = read_varint(self.source)
            contents = io.BytesIO(take(self.source, read_varint(self.source)))
            field = next((field for field in present if field.tag == tag), None)
            if field is None:
                raise ValueError(f"v{self.version} has no tag {tag}")
            values[field.name] = _Reader(self.version, True, contents).field(field)
        return values

    def field(self, field: Field) -> Any:
        if field.is_array:
            length = self.length(field, True)
            return None if length is None else [self.item(field) for _ in range(length)]
        if field.fields is not None and self.version in field.nullable and self.number(">b") < 0:
            return None
        return self.item(field)

    def item(self, field: Field) -> Any:
        if field.fields is not None:
            return self.struct(field.fields)
        if field.type in NUMBERS:
            return self.number(NUMBERS[field.type])
        if field.type == "uuid":
            return uuid.UUID(bytes=take(self.source, 16))
        if (length := self.length(field, False)) is None:
            return None
        data = take(self.source, length)
        return data.decode() if field.type == "string" else data

    def length(self, field: Field, of_array: bool) -> int | None:
        length = read_varint(self.source) - 1 if self.flexible else self.number(_length_format(field, of_array))
        if length < 0 and self.version not in field.nullable:
            raise ValueError(f"{field.name} is null, which v{self.version} does not allow")
        return None if length < 0 else length

    def number(self, form: str) -> Any:
        return struct.unpack(form, take(self.source, struct.calcsize(form)))[0]
