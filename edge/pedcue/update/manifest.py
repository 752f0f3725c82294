"""The one file of an update that is signed. It names every other by size and SHA-256."""

import hashlib
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from pedcue.bundle import MODEL_FILES
from pedcue.errors import PedcueError
from pedcue.messages import Refusal

UPDATE_FOLDER = "pedcue-update"
MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"
SETTINGS = "settings.toml"
UPDATE_FILES = (*MODEL_FILES, SETTINGS)
COMPATIBLE = "pedcue-models-1"

MAX_VERSION = 2**32 - 1
MAX_MANIFEST_BYTES = 64 << 10
MAX_BUNDLE_BYTES = 64 << 20


class Refused(PedcueError):
    def __init__(self, refusal: Refusal, detail: str) -> None:
        super().__init__(f"update refused ({refusal}): {detail}")
        self.refusal = refusal
        self.detail = detail


class SignedFile(Struct, frozen=True, forbid_unknown_fields=True):
    size: Annotated[int, Meta(ge=0)]
    sha256: str

    @classmethod
    def of(cls, data: bytes) -> "SignedFile":
        return cls(len(data), hashlib.sha256(data).hexdigest())


class _Compatibility(Struct):
    compatible: str


class Manifest(_Compatibility, forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=1, le=MAX_VERSION)]
    files: Annotated[dict[str, SignedFile], Meta(min_length=1)]
    answers: dict[str, list[float]]
    """Each forest's output for the self-test's crops, on the computer that signed the update."""

    @property
    def holds(self) -> Literal["models", "settings", "both"]:
        if SETTINGS not in self.files:
            return "models"
        return "both" if len(self.files) > 1 else "settings"

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self, order="deterministic")) + b"\n"


def parse_manifest(data: bytes) -> Manifest:
    try:
        # This is read first, since a later pedcue's manifest may have fields that this one refuses.
        compatible = msgspec.json.decode(data, type=_Compatibility).compatible
        if compatible != COMPATIBLE:
            raise Refused("incompatible", f"made for {compatible[:40]!r}, not {COMPATIBLE!r}")
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refused("malformed", f"{MANIFEST}: {str(error)[:100]!r}") from None
    for name in (*manifest.files, *manifest.answers):
        if name not in UPDATE_FILES:
            raise Refused("unsafe_path", f"{name[:40]!r} is not the name of a model or of settings")
    if sum(entry.size for entry in manifest.files.values()) > MAX_BUNDLE_BYTES:
        raise Refused("too_large", f"the models may take {MAX_BUNDLE_BYTES >> 20} MB together")
    return manifest
