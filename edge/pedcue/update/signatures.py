"""Ed25519 keys in PEM files. A signature file is the signer's 32-byte key, then the 64 bytes."""

from collections.abc import Iterable
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from pedcue.update.manifest import MANIFEST, SIGNATURE, Refused

SIGNATURE_BYTES = 96
_KEY_BYTES = 32


def installed_key_files(files: str | Iterable[str]) -> list[Path]:
    paths = map(Path, [files] if isinstance(files, str) else files)
    return [path for path in paths if path.exists()]


def read_public_keys(files: str | Iterable[str]) -> list[Ed25519PublicKey]:
    if not (paths := installed_key_files(files)):
        raise Refused("no_key", f"no key is installed: update.public_key names {files!r}")
    return [_read_public_key(path) for path in paths]


def sign(manifest: bytes, key: Ed25519PrivateKey) -> bytes:
    return _raw(key.public_key()) + key.sign(manifest)


def verify(manifest: bytes, signature: bytes, trusted: Iterable[Ed25519PublicKey]) -> None:
    if len(signature) != SIGNATURE_BYTES:
        raise Refused("altered", f"{SIGNATURE} is not a whole signature")
    # The key in the signature file is not trusted. It only selects one of the installed keys.
    key = next((key for key in trusted if _raw(key) == signature[:_KEY_BYTES]), None)
    if key is None:
        raise Refused("wrong_key", "signed with a key that is not installed here")
    try:
        key.verify(signature[_KEY_BYTES:], manifest)
    except InvalidSignature:
        raise Refused("altered", f"{MANIFEST} was changed after it was signed") from None


def _read_public_key(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(path.read_bytes())
    except OSError as error:
        raise Refused("no_key", f"{path}: {error.strerror}") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise Refused("no_key", f"{path} is not an Ed25519 public key, such as signing.pub")
    return key


def _raw(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
