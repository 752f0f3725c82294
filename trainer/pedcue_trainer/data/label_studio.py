"""Label Studio's exports name each image by its address on the server, not by its file."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

_ADDRESS = re.compile(r"/data/(upload/|local-files/\?d=)|[a-z][a-z0-9-]+://")
_UPLOAD_PREFIX = re.compile(r"\A[0-9a-f]{8}-")


def is_address(text: str) -> bool:
    return bool(_ADDRESS.match(text))


class ImageFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, address: str) -> list[Path]:
        """The files in and below the folder that fit the address best."""
        parts = PurePosixPath(unquote(address.replace("?d=", "").partition("?")[0])).parts
        name = _as_uploaded(parts[-1])
        found = self._by_name.get(name) or self._by_name.get(_UPLOAD_PREFIX.sub("", name), [])

        def shared_folders(path: Path) -> int:
            pairs = zip(reversed(path.parts[:-1]), reversed(parts[:-1]), strict=False)
            return next((n for n, (ours, theirs) in enumerate(pairs) if ours != theirs), len(parts))

        most = max(map(shared_folders, found), default=0)
        return [path for path in found if shared_folders(path) == most]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for path in sorted(self.folder.rglob("*.*")):
            files[_as_uploaded(path.name)].append(path)
        return files


def _as_uploaded(name: str) -> str:
    """The name that Label Studio gives an upload, by Django's `get_valid_filename`."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))
