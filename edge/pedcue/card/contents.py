"""The files for a card's boot partition. They replace nothing that Imager has written there."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from pedcue.errors import PedcueError
from pedcue.inputs.can_decoders import choose_decoders
from pedcue.outputs.wiring import make_links
from pedcue.records import FRONT
from pedcue.settings import Settings
from pedcue.settings.layers import PATH_SETTINGS, SYSTEM_SETTINGS, Layers
from pedcue.setup.access import KEY_FILE
from pedcue.sources.camera import STANDARD_INPUT, is_camera, with_distinct_sources
from pedcue.storage.files import write_whole
from pedcue.storage.tables import read_text
from pedcue.update.signatures import read_public_keys

FOLDER = "pedcue"
RELEASES = {"12": "Bookworm", "13": "Trixie"}

_BOOT = Path(__file__).with_name("boot")
# The first line of config.txt. It starts prepare.sh, which then replaces it with the second.
_HOOK, _NO_HOOK = f"cmdline={FOLDER}/cmdline.txt", "# The card is prepared."
_PACKAGE_NAME = re.compile(r"pedcue_(?P<version>.+)\+deb(?P<debian>12|13)_(?P<arch>\w+)\.deb")
_OVERRIDES_HOOK = re.compile(r"^(cmdline|os_prefix|initramfs)[= ]", re.MULTILINE)
_HAS_PASSWORD = re.compile(r"\w+://[^@:]*:.*@")
# The boot partition has 512 MB, and the system needs room there for a new initramfs.
_MOST_MB = 380
_MOST_FILE_BYTES = 32 << 20
_SECRETS = ("password_file", "key_file")
_COPIED = {*PATH_SETTINGS["can"], *PATH_SETTINGS["mqtt"], "public_key"}

Files = dict[str, bytes | Path]
"""The content or the source of each file, by its path in the card's folder."""


def card_files(layers: Layers, packages: Sequence[Path], setup_key: str) -> Files:
    """Everything is checked here, since a mistake costs far more once the card is in a vehicle."""
    settings = layers.settings()
    _check_suits_a_unit(settings)
    files: Files = {path.name: path for path in _BOOT.iterdir() if path.name != "config.txt"}
    files |= _checked_packages(packages)
    files[f"secrets/{KEY_FILE.name}"] = f"{setup_key}\n".encode()
    table = layers.table()
    table["runtime"] = {"threads": 4} | table.get("runtime", {})
    for section, names in PATH_SETTINGS.items():
        for name in _COPIED.intersection(names, table.get(section, ())):
            _bring_along(table[section], name, files)
    _check_service_starts(settings)
    files[f"etc/{SYSTEM_SETTINGS.name}"] = tomli_w.dumps(table).encode()
    sources = settings.capture.source, *(each.source or "" for each in settings.cameras.values())
    needed = ["overlayroot", "dnsmasq-base"]
    needed += ["python3-picamera2"] * any(each.startswith("picamera") for each in sources)
    return files | {"packages.txt": "".join(f"{name}\n" for name in needed).encode()}


def config_txt(folder: Path, more: Path | None) -> bytes:
    """If `folder` is the boot partition itself, the lines of its own config.txt stay."""
    own = folder / "config.txt" if (folder / "cmdline.txt").exists() else _BOOT / "config.txt"
    lines = [_HOOK]
    for path in filter(None, (own, more)):
        text = read_text(path, 1 << 16, "a config.txt")
        kept = [line for line in text.splitlines() if line.strip() not in (_HOOK, _NO_HOOK)]
        if found := _OVERRIDES_HOOK.search("\n".join(kept)):
            raise PedcueError(f"{path}: the first start cannot work with {found[1]}; remove it")
        if "auto_initramfs=0" in kept:
            raise PedcueError(
                f"{path}: the first start needs the initramfs. If one was cut short while it "
                "installed, let it finish, or write the card again"
            )
        # An earlier run on this boot partition may have added `more` already.
        if path == own or "\n".join(["[all]", *kept, "[all]"]) not in "\n".join(lines):
            lines += [*kept, "[all]"]
    return "".join(f"{line}\n" for line in lines).encode()


def write_card(folder: Path, files: Files, config: bytes) -> None:
    """config.txt comes last, since it is what makes a Pi run the rest."""
    shutil.rmtree(folder / FOLDER, ignore_errors=True)
    sums = []
    for name, content in sorted(files.items()):
        data = content.read_bytes() if isinstance(content, Path) else content
        path = folder / FOLDER / name
        path.parent.mkdir(0o700 if name.startswith("secrets/") else 0o755, True, exist_ok=True)
        write_whole(path, data)
        sums.append(f"{hashlib.sha256(data).hexdigest()}  {name}\n")
    write_whole(folder / FOLDER / "SHA256SUMS", "".join(sums).encode())
    write_whole(folder / "config.txt", config)


def systems_served(packages: Sequence[Path]) -> list[str]:
    found = filter(None, (_PACKAGE_NAME.fullmatch(path.name) for path in packages))
    return sorted(f"{RELEASES[each['debian']]} ({each['arch']})" for each in found)


def _check_suits_a_unit(settings: Settings) -> None:
    """Refuses the mistakes that the fitting page could not mend later."""
    sources = {f"cameras.{name}.source": each.source for name, each in settings.cameras.items()}
    for name, source in ({"capture.source": settings.capture.source} | sources).items():
        if source == STANDARD_INPUT or not is_camera(source or ""):
            raise PedcueError(f"{name} must be a camera: picamera, /dev/v4l/... or rtsp://...")
        if _HAS_PASSWORD.match(source or ""):
            raise PedcueError(
                f"{name}: every user could read its password; use capture.password_file"
            )
    if _HAS_PASSWORD.match(settings.mqtt.url or ""):
        raise PedcueError("mqtt.url: every user could read its password; use mqtt.password_file")
    with_distinct_sources(
        {FRONT: settings.capture.source} | {n: c.source or "" for n, c in settings.cameras.items()}
    )
    state_dir = Path(Settings().update.state_dir)
    if Path(settings.update.state_dir) != state_dir or settings.runtime.status_file:
        raise PedcueError(
            "a unit sets update.state_dir and runtime.status_file itself; remove them"
        )
    if not Path(settings.recorder.folder or state_dir).is_relative_to(state_dir):
        raise PedcueError(f"recorder.folder must be in {state_dir}, as in {state_dir}/drives")


def _check_service_starts(settings: Settings) -> None:
    """Makes what the service makes at its start, for the errors. Nothing is opened or sent."""
    _ = settings.all_cameras
    choose_decoders(settings.can)
    make_links(settings)


def _checked_packages(packages: Sequence[Path]) -> Files:
    for path in packages:
        with path.open("rb") as file:
            if not file.read(32).startswith(b"!<arch>\ndebian-binary"):
                raise PedcueError(f"{path}: not a Debian package")
        if path.name.startswith("pedcue_") and not _PACKAGE_NAME.fullmatch(path.name):
            raise PedcueError(f"{path}: keep the name that deploy/build-packages.sh gave it")
        _check_name(path, r".+\.deb")
    if not (systems := systems_served(packages)):
        raise PedcueError(
            "no arm64 package of pedcue was found; build them into dist/ with "
            "deploy/build-packages.sh, or name one with --package"
        )
    if twice := [each for each in systems if systems.count(each) > 1]:
        raise PedcueError(f"there are two packages for {twice[0]}; choose one with --package")
    if sum(path.stat().st_size for path in packages) > _MOST_MB << 20:
        raise PedcueError(f"the packages take more than the {_MOST_MB} MB that a card has room for")
    return {f"packages/{path.name}": path for path in packages}


def _bring_along(section: dict[str, Any], name: str, files: Files) -> None:
    """Adds the files that a setting names to the card, and gives it their paths on the unit."""

    def moved(given: str) -> str:
        _check_name(path := Path(given), r"(?!(pedcue\.toml|setup\.key)$).+")
        if not path.is_file():
            raise PedcueError(f"{path}: no such file; {name} must name one on this computer")
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise PedcueError(f"{path}: larger than the limit of {_MOST_FILE_BYTES >> 20} MB")
        if name == "public_key":
            read_public_keys(given)
        is_secret = name in _SECRETS or b"PRIVATE KEY" in path.read_bytes()
        place = f"{'secrets' if is_secret else 'etc'}/{path.name}"
        for other, content in files.items():
            if Path(other).name.lower() == path.name.lower() and content != path:
                raise PedcueError(f"{path}: another of the card's files has this name; rename it")
        files[place] = path
        return str(SYSTEM_SETTINGS.with_name(path.name))

    given = section[name]
    section[name] = moved(given) if isinstance(given, str) else [*map(moved, given)]


def _check_name(path: Path, pattern: str) -> None:
    if not re.fullmatch(rf"(?={pattern}$)\w[\w.+~%-]*", path.name, re.ASCII):
        raise PedcueError(f"{path}: rename it; a card takes letters, digits, dots and dashes")
