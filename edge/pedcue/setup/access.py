"""A unit's key, and the Wi-Fi network and the address that follow from it."""

import hashlib
import re
import secrets
import unicodedata
from pathlib import Path
from typing import NamedTuple

from pedcue.errors import PedcueError

KEY_FILE = Path("/etc/pedcue/setup.key")
WIFI_HOST = "10.42.0.1"
PORT = 8080

# A key may have to be typed, so it has no letters and digits that look alike.
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_KEY_LENGTH = 26
_PASSWORD_LENGTH = 16


def new_key() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(_KEY_LENGTH))


def read_key() -> str:
    key = KEY_FILE.read_text(errors="replace").strip()
    if not re.fullmatch(f"[{_ALPHABET}]{{{_KEY_LENGTH}}}", key):
        raise PedcueError(
            f"{KEY_FILE}: not a key of pedcue's; delete it, and run: sudo pedcue setup"
        )
    return key


def page_address(key: str, host: str = WIFI_HOST, port: int = PORT) -> str:
    """A browser never sends what follows the #, so the key stays out of every log."""
    return f"http://{host}:{port}/#{key}"


def plain_name(unit_name: str | None) -> str:
    """The name in letters, digits and dashes, as a network or a file needs it."""
    letters = unicodedata.normalize("NFKD", unit_name or "").encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", letters.lower()))[:20].strip("-") or "unit"


class WifiNetwork(NamedTuple):
    ssid: str
    password: str

    @classmethod
    def of(cls, key: str, unit_name: str | None) -> "WifiNetwork":
        """The password is a hash of the key, since phones copy Wi-Fi passwords to backups."""
        digest = hashlib.sha256(f"wifi {key}".encode()).digest()
        letters = "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest)
        return cls(f"pedcue-{plain_name(unit_name)}-{letters[-3:]}", letters[:_PASSWORD_LENGTH])
