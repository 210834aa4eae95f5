"""Keys and certificates: the swarm's root, and one node's identity under it."""

import base64
import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

from peermf.protocol.membership import PEER_ID_LENGTH
from peermf.protocol.peer import Peer

ANYONE = "any"
"""Stands in for a peer id when any node of the swarm may answer, as at a bootstrap address."""
SERVICE = 0
"""The number of an identity that is no member: it may introduce peers, and never exchange."""

# Membership ends by revocation, never by a date or a wrong clock. RFC 5280 reserves this end for "none".
_VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
_VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


def key_id(key: Ed25519PublicKey) -> str:
    digest = hashlib.sha256(key.public_bytes_raw()).digest()
    return base64.b32encode(digest).decode().lower()[:PEER_ID_LENGTH]


def host_name(peer_id: str) -> str:
    return f"{peer_id}.peermf"


def certified_key(certificate: bytes) -> Ed25519PublicKey:
    key = x509.load_der_x509_certificate(certificate).public_key()
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("the certificate does not hold an Ed25519 key")
    return key


def certified_peer(certificate: bytes) -> Peer:
    """Reads a certificate that has already been verified."""
    subject = x509.load_der_x509_certificate(certificate).subject
    (name,) = subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    (number,) = subject.get_attributes_for_oid(NameOID.SERIAL_NUMBER)
    return Peer(str(name.value), int(number.value))


@dataclass(frozen=True)
class Identity:
    certificate: bytes
    key: bytes | None = field(repr=False)
    """None while the key is still with the joiner who made it."""

    @property
    def peer(self) -> Peer:
        return certified_peer(self.certificate)

    def verify(self, root: bytes) -> None:
        """Raises ValueError or InvalidSignature unless certificate, key and root belong together."""
        load = x509.load_der_x509_certificate
        for certificate in (root, self.certificate):
            load(certificate).verify_directly_issued_by(load(root))
        if self.key is not None:
            public = Ed25519PrivateKey.from_private_bytes(self.key).public_key()
            if public != certified_key(self.certificate):
                raise ValueError("the key is not the one that was certified")


@dataclass(frozen=True)
class Root:
    certificate: bytes
    key: Ed25519PrivateKey = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        key = Ed25519PrivateKey.generate()
        public = key.public_key()
        signs_certificates = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
        builder = (
            _builder(_root_name(public), _root_name(public), public)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        return cls(builder.sign(key, None).public_bytes(Encoding.DER), key)

    def certify(self, public: Ed25519PublicKey, number: int) -> bytes:
        peer_id = key_id(public)
        subject = x509.Name(
            [
                x509.NameAttribute(NameOID.COMMON_NAME, peer_id),
                x509.NameAttribute(NameOID.SERIAL_NUMBER, str(number)),
            ]
        )
        names = x509.SubjectAlternativeName([x509.DNSName(host_name(name)) for name in (peer_id, ANYONE)])
        builder = (
            _builder(_root_name(self.key.public_key()), subject, public)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(names, critical=False)
        )
        return builder.sign(self.key, None).public_bytes(Encoding.DER)


def _root_name(key: Ed25519PublicKey) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"swarm {key_id(key)}")])


def _builder(issuer: x509.Name, subject: x509.Name, key: Ed25519PublicKey) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer, subject, key, x509.random_serial_number(), _VALID_FROM, _VALID_UNTIL
    )
