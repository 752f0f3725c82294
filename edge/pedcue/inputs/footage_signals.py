"""The vehicle's signals while recorded footage plays."""

from dataclasses import replace
from pathlib import Path

from pedcue.inputs.dashcam import DashcamGps
from pedcue.inputs.live import LiveInputs
from pedcue.records import Stamp, VehicleMotion
from pedcue.settings.wiring import Can
from pedcue.sources.drive import Drive


class LoggedSignals:
    """The signals in the file that --signals names, on the footage's clock."""

    def __init__(self, path: Path, settings: Can, drive: Drive) -> None:
        from pedcue.inputs.recorded import RecordedInputs

        self._log = log = RecordedInputs(path, settings)
        self._time_s = drive.time_with_pauses_s if log.is_by_the_clock else drive.time_in_round_s
        self.stamp, self.health = log.stamp, log.health

    def motion(self, t_s: float) -> VehicleMotion:
        return self._log.motion(self._time_s(t_s))


class FootageSignals:
    """The signals of any wired input, as on a test bench, or else of the dashcam's own GPS."""

    def __init__(self, live: LiveInputs, drive: Drive) -> None:
        self._live, self._gps, self.health = live, DashcamGps(drive.clip_at), live.health

    def motion(self, t_s: float) -> VehicleMotion:
        wired, recorded = self._live.motion(), self._gps.motion(t_s)
        if wired.source or wired.reversing:
            return wired
        return replace(recorded, indicator=wired.indicator)

    def stamp(self, frame_s: float) -> Stamp:
        """From the dashcam's GPS alone, since the system clock does not say when it was filmed."""
        return self._gps.stamp(frame_s)
