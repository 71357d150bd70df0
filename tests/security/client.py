"""A client that takes each step of a login by hand."""

from __future__ import annotations

import base64
import hashlib
import hmac
import secrets
import ssl

from differential.harness import Struct
from differential.harness.codec import encode
from differential.harness.connection import Connection, parse_response
from differential.harness.schemas import schemas

from .setups import password_of

TOPIC, GROUP, CLUSTER, TRANSACTIONAL_ID, USER = 2, 3, 4, 5, 7
LITERAL, PREFIXED, DENY, ALLOW = 3, 4, 2, 3
READ, WRITE, CREATE, DELETE, ALTER, DESCRIBE, CLUSTER_ACTION, DESCRIBE_CONFIGS, ALTER_CONFIGS = range(3, 12)
ALL, CREATE_TOKENS = 2, 13
TOPIC_DENIED, AUTHENTICATION_FAILED = 29, 58


def acl(user: str, operation: int, kind: int, name: str, **other: object) -> Struct:
    resource = {"resource_type": kind, "resource_name": name, "resource_pattern_type": LITERAL}
    grant = {"principal": f"User:{user}", "host": "*", "operation": operation, "permission_type": ALLOW}
    return {**resource, **grant, **other}


class Client(Connection):
    def __init__(self, address: str | int, tls: ssl.SSLContext | None = None, client_id: str = "by-hand") -> None:
        super().__init__(int(str(address).rpartition(":")[2]), client_id)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")

    def __del__(self) -> None:
        if hasattr(self, "socket"):
            self.socket.close()

    def ask(self, api: str, request: Struct, version: int | None = None) -> Struct:
        """In the newest version by default. Empty if the node closes the connection."""
        version = schemas()[f"{api}Request"].versions[-1] if version is None else version
        try:
            self.write_frame(self.header(api, version) + encode(f"{api}Request", version, request))
            frame = self.read_frame()
        except (BrokenPipeError, ConnectionResetError, ssl.SSLError):
            return {}
        return parse_response(api, version, frame)[1] if frame else {}

    def is_served(self) -> bool:
        return bool(self.ask("Metadata", {"topics": []}))

    def begin(self, mechanism: str, message: str) -> Struct:
        assert self.ask("SaslHandshake", {"mechanism": mechanism})["error_code"] == 0
        return self.say(message)

    def say(self, message: str) -> Struct:
        return self.ask("SaslAuthenticate", {"auth_bytes": message.encode()})

    def plain(self, user: str, password: str | None = None) -> Struct:
        return self.begin("PLAIN", f"\0{user}\0{password or password_of(user)}")

    def named(self, user: str) -> Client:
        assert self.plain(user)["error_code"] == 0
        return self

    def bearer(self, token: str) -> Struct:
        answer = self.begin("OAUTHBEARER", f"n,,\1auth=Bearer {token}\1\1")
        return self.say("\1") if answer["auth_bytes"] else answer

    def scram(self, user: str, password: str, extension: str = "") -> Struct:
        bare = f"n={user},r={secrets.token_hex(8)}{extension}"
        answer = self.begin("SCRAM-SHA-256", f"n,,{bare}")
        if answer["error_code"]:
            return answer
        challenge = answer["auth_bytes"].decode()
        nonce, salt, rounds = (attribute[2:] for attribute in challenge.split(","))
        key = hmac.digest(salted(password, base64.b64decode(salt), int(rounds)), b"Client Key", "sha256")
        signature = hmac.digest(hashlib.sha256(key).digest(), f"{bare},{challenge},c=biws,r={nonce}".encode(), "sha256")
        proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True))).decode()
        return self.say(f"c=biws,r={nonce},p={proof}")

    def allow(self, *acls: Struct) -> None:
        assert not any(result["error_code"] for result in self.ask("CreateAcls", {"creations": acls})["results"])

    def create(self, topic: str, partitions: int = 1, version: int | None = None) -> Struct:
        wanted = {"name": topic, "num_partitions": partitions, "replication_factor": 1}
        return self.ask("CreateTopics", {"topics": [wanted], "timeout_ms": 10_000}, version)

    def describes(self, topic: str) -> int:
        """The error code."""
        request = {"topics": [{"name": topic}], "allow_auto_topic_creation": False}
        return int(self.ask("Metadata", request)["topics"][0]["error_code"])

    def set_password(self, user: str, password: str) -> Struct:
        keys = {"salt": b"salt", "salted_password": salted(password, b"salt", 4096), "iterations": 4096}
        return self.ask("AlterUserScramCredentials", {"upsertions": [{"name": user, "mechanism": 1, **keys}]})


def salted(password: str, salt: bytes, rounds: int) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", password.encode(), salt, rounds)
