"""Feeds systemd's watchdog. As an output, it does so only while the frame loop publishes."""

from pedcue.outputs.report import Report
from pedcue.system.watchdog import watchdog


class Heartbeat:
    def send(self, report: Report) -> None:
        watchdog.feed(report.status.describe, has_frame=report.message.frame is not None)

    def close(self) -> None:
        watchdog.close()
