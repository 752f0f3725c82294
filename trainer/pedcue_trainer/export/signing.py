"""Writes a signed update onto a stick."""

import logging
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from pedcue.bundle import MODEL_FILES
from pedcue.errors import PedcueError
from pedcue.settings.fleet import read_fleet_settings
from pedcue.storage import durable
from pedcue.storage.files import check_replaceable
from pedcue.update import manifest, selftest, signatures

log = logging.getLogger(__name__)


def sign_models(models: str | Path, *, key: str | Path, version: int, out: str | Path) -> Path:
    """As `pedcue-train bundle`: tests the folder `models`, and signs it on to the stick `out`."""
    try:
        return write_update(Path(models), Path(key), version, Path(out))[0]
    except OSError as error:
        raise PedcueError(f"{error.filename}: {error.strerror}") from None


def write_update(
    models: Path | None, key_file: Path, version: int, stick: Path, settings: Path | None = None
) -> tuple[Path, list[str]]:
    """Gives the update's folder and the files in it. An earlier update there is replaced."""
    key = _read_private_key(key_file)
    if not 1 <= version <= manifest.MAX_VERSION:
        raise PedcueError(f"--version must be from 1 to {manifest.MAX_VERSION}")
    paths = _models_in(models) if models else {}
    if settings:
        read_fleet_settings(settings)
        paths[manifest.SETTINGS] = settings
    if sum(path.stat().st_size for path in paths.values()) > manifest.MAX_BUNDLE_BYTES:
        raise PedcueError(
            f"{models}: larger than the limit of {manifest.MAX_BUNDLE_BYTES >> 20} MB"
        )
    folder = stick / manifest.UPDATE_FOLDER
    if any(path.parent.resolve() == folder.resolve() for path in paths.values()):
        raise PedcueError(f"{folder}: this is where the update is written; copy its files first")
    if (replaced := _version_to_replace(folder)) > version:
        log.warning(
            "%s held version %d: a vehicle that took it refuses %d", stick, replaced, version
        )

    names = list(paths)
    files = {name: path.read_bytes() for name, path in paths.items()}
    entries = {name: manifest.SignedFile.of(data) for name, data in files.items()}
    answers = selftest.answers(models, names) if models else {}
    signed = manifest.Manifest(manifest.COMPATIBLE, version, entries, answers).encode()
    files |= {manifest.MANIFEST: signed, manifest.SIGNATURE: signatures.sign(signed, key)}

    durable.make_folder(folder)
    for name in (*manifest.UPDATE_FILES, *files):
        (folder / name).unlink(missing_ok=True)
    for name, data in files.items():  # synced, since sticks are pulled without being ejected
        durable.write_synced(folder / name, data)
    durable.sync_folder(folder)
    return folder, names


def _models_in(folder: Path) -> dict[str, Path]:
    present = {path.name.lower(): path for path in folder.iterdir() if path.is_file()}
    if not present.keys() & MODEL_FILES:
        raise PedcueError(f"{folder}: holds none of {', '.join(MODEL_FILES)}")
    return {name: present[name] for name in MODEL_FILES if name in present}


def left_out(models: Path, settings: Path | None) -> list[str]:
    files = (path for path in models.glob("[!.]*") if path.is_file())
    names = (path.name for path in files if not (settings and path.samefile(settings)))
    return sorted(name for name in names if name.lower() not in MODEL_FILES)


def _version_to_replace(folder: Path) -> int:
    """The version in `folder`, or 0. Only an unchanged earlier update may be replaced."""
    try:
        earlier = manifest.parse_manifest((folder / manifest.MANIFEST).read_bytes())
        signed, version = earlier.files, earlier.version
    except (FileNotFoundError, manifest.Refused):
        signed, version = {}, 0
        check_replaceable(folder / manifest.MANIFEST)
        check_replaceable(folder / manifest.SIGNATURE)
    for path in (folder / name for name in manifest.UPDATE_FILES):
        if path.is_file() and signed.get(path.name) != manifest.SignedFile.of(path.read_bytes()):
            check_replaceable(path)
    return version


def _read_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise PedcueError(f"{path}: not an unencrypted Ed25519 private key, such as signing.key")
    return key
