"""Certificate authorities, and the keys and certificates that they issue, made afresh for each run."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
LOOPBACK = ("127.0.0.1", "localhost")


@dataclass(frozen=True)
class Identity:
    """Three PEM files: the chain up to the root without it, the key in PKCS#8, and both in one."""

    certificate: Path
    key: Path
    store: Path


class Authority:
    """A root, or with `parent` an intermediate. Its files and those that it issues lie in `folder`."""

    def __init__(
        self, folder: Path, *, parent: Authority | None = None, name: str | None = None, may_issue: bool = True
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.pem, self._key = folder, folder / "authority.pem", new_key()
        self.name, self.key_file = (
            name or f"CN=Test authority {x509.random_serial_number():x}",
            folder / "authority.key",
        )
        self.key_file.write_bytes(self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        self._name: x509.Name = x509.Name.from_rfc4514_string(self.name)
        signer = parent or self
        draft = _draft(self._name, signer._name, self._key, days=2)
        draft = draft.add_extension(x509.BasicConstraints(ca=may_issue, path_length=None), critical=True)
        usage = x509.KeyUsage(True, False, False, False, False, may_issue, may_issue, False, False)
        self.pem.write_bytes(signer._sign(draft.add_extension(usage, critical=True)))
        self._chain: bytes = self.pem.read_bytes() + parent._chain if parent else b""

    def issue(
        self,
        name: str,
        *,
        subject: str | x509.Name | None = None,
        hosts: Sequence[str] = LOOPBACK,
        key: Key | None = None,
        days: float = 2,
    ) -> Identity:
        """For servers and clients alike. `subject` is as in RFC 4514, and `CN=name` by default.

        It runs out in `days`, which may be negative. The same `name` again overwrites the files.
        """
        key = key or new_key()
        if not isinstance(subject, x509.Name):
            subject = x509.Name.from_rfc4514_string(subject or f"CN={name}")
        draft = _draft(subject, self._name, key, days)
        if hosts:
            draft = draft.add_extension(x509.SubjectAlternativeName(map(_host, hosts)), critical=False)
        identity = Identity(*(self.folder / f"{name}.{ending}" for ending in ("crt", "key", "store.pem")))
        identity.certificate.write_bytes(self._sign(draft) + self._chain)
        identity.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        identity.store.write_bytes(identity.key.read_bytes() + identity.certificate.read_bytes())
        return identity

    def _sign(self, draft: x509.CertificateBuilder) -> bytes:
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return draft.add_extension(signer, critical=False).sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _draft(subject: x509.Name, issuer: x509.Name, key: Key, days: float) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    start, end = now - timedelta(days=7), now + timedelta(days=days)
    draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), start, end)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
