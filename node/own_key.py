"""Joining with a key that the creator never sees."""

from dataclasses import replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from peermf.node.files import check_new, pack, unpacked, write_private
from peermf.node.identity import Identity, certified_key
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError


def make_key(path: Path) -> str:
    """Returns the public key as text to send to the creator."""
    check_new(path)
    key = Ed25519PrivateKey.generate()
    write_private(path, pack("key", key=key.private_bytes_raw()))
    return key.public_key().public_bytes_raw().hex()


def parse_public_key(text: str) -> Ed25519PublicKey:
    try:
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(text))
    except ValueError:
        raise UserError("a public key is the 64 hexadecimal digits that `peermf keygen` printed") from None


def accept(invitation_file: Path, key_file: Path) -> None:
    """Puts the key into the invitation that was made for it."""
    invitation = Invitation.read(invitation_file)
    with unpacked("key", key_file.read_bytes(), key_file) as fields:
        key = Ed25519PrivateKey.from_private_bytes(fields["key"])
    certificate = invitation.identity.certificate
    if key.public_key() != certified_key(certificate):
        raise UserError(f"{invitation_file} was not made for the key in {key_file}")
    replace(invitation, identity=Identity(certificate, key.private_bytes_raw())).write(invitation_file)
