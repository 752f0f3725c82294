"""Where frames come from: cameras, streams and files. Also boxes from other trackers."""

from typing import TYPE_CHECKING

from pedcue.system.lazy import on_first_use

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__)
