"""What another process can find out about the service that is running."""

from pathlib import Path

from pedcue.outputs.status_file import SYSTEM_STATUS_FILE, Snapshot, read_snapshot
from pedcue.settings import Settings


def status_file_of(settings: Settings) -> Path:
    return Path(settings.runtime.status_file or SYSTEM_STATUS_FILE)


def running_service(settings: Settings) -> Snapshot | None:
    return read_snapshot(status_file_of(settings))
