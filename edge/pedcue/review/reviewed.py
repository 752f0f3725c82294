"""One drive as it has been reviewed, and one of its incidents as a line of a table."""

from typing import NamedTuple

from msgspec import Struct

from pedcue.review.changes import Change
from pedcue.review.gallery import Illustration, Pictures
from pedcue.review.incidents import Incident
from pedcue.review.survey import Moment, Survey
from pedcue.review.timeline import Span


class Comparison(Struct):
    settings: str
    """A digest of the other settings."""
    replays: tuple[Span, Span]
    """All of the drive under its own settings, and under the others."""
    changes: list[Change]


class Reviewed(Struct):
    vehicle: str
    logs_digest: str
    written_ns: int
    survey: Survey
    comparison: Comparison | None = None
    illustrations: dict[str, Illustration] = {}
    """Each incident's pictures, by its id."""

    @property
    def began(self) -> Moment | None:
        return self.survey.moment(self.survey.start_s)

    @property
    def ended(self) -> Moment | None:
        return self.survey.moment(self.survey.end_s)

    @property
    def age(self) -> tuple[float, str]:
        """The newest sorts last. With no clock, a log is as old as its file."""
        ended = self.ended
        return ended.since_1970_s if ended else self.written_ns / 1e9, self.survey.logs


class IncidentRow(NamedTuple):
    drive: Reviewed
    incident: Incident
    change: Change | None = None
    place: int | None = None
    """The number of its place, if other incidents happened there too."""

    @property
    def anchor(self) -> str:
        """Its name in a link to the page."""
        id = self.incident.id
        return f"change-{id}-{self.change.what}" if self.change else f"incident-{id}"

    @property
    def pictures(self) -> Pictures | None:
        illustration = self.drive.illustrations.get(self.incident.id)
        return illustration.pictures if illustration else None

    @property
    def moment(self) -> Moment | None:
        return self.drive.survey.moment(self.incident.start_s)

    @property
    def position_deg(self) -> tuple[float, float] | None:
        stamp = self.incident.stamp
        if stamp is None or stamp.latitude_deg is None or stamp.longitude_deg is None:
            return None
        return stamp.latitude_deg, stamp.longitude_deg
