"""Mutual TLS 1.3 that trusts the swarm's root and nothing else."""

import asyncio
import secrets
import ssl
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from peermf.node.identity import Identity, certified_peer
from peermf.protocol.errors import UserError
from peermf.protocol.peer import Peer


def contexts(identity: Identity, root: bytes) -> tuple[ssl.SSLContext, ssl.SSLContext]:
    """The server's context and the client's."""
    if identity.key is None:
        raise UserError("this invitation was made for your own key: complete it with `peermf accept` first")
    # ssl loads keys only from files, so the key goes to disk under a password that never leaves memory.
    password = secrets.token_hex().encode()
    key = Ed25519PrivateKey.from_private_bytes(identity.key).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password)
    )
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "identity.pem")
        path.write_bytes(ssl.DER_cert_to_PEM_cert(identity.certificate).encode() + key)
        for context in (server, client):
            context.minimum_version = ssl.TLSVersion.TLSv1_3
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(cadata=root)
            context.load_cert_chain(path, password=password)
    server.num_tickets = 0  # a new neighbour is seldom a former one, so tickets would only cost CPU
    return server, client


def remote_peer(transport: asyncio.BaseTransport) -> Peer:
    return certified_peer(transport.get_extra_info("ssl_object").getpeercert(binary_form=True))
