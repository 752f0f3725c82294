"""Changes of status in the log, few enough for a journal on an SD card."""

import logging
import math
import time

from pedcue.outputs.report import Report
from pedcue.outputs.terminal import troubled_cameras

log = logging.getLogger(__name__)

_QUIET_S = 10.0


class Journal:
    def __init__(self) -> None:
        self._logged = ""
        self._logged_s = -math.inf

    def send(self, report: Report) -> None:
        line = ", ".join([report.status.describe(), *troubled_cameras(report.status)])
        if line == self._logged or time.monotonic() - self._logged_s < _QUIET_S:
            return
        if report.status.reason not in ("starting", "stopped"):
            self._logged, self._logged_s = line, time.monotonic()
            log.info("%s", line)

    def close(self) -> None:
        pass
