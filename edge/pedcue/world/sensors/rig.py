"""The cameras together: the health of each, and which zones they watch between them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from pedcue.measurements import DetectionCycle, Visibility
from pedcue.messages import BLINDING, REASONS, Reason, Zone
from pedcue.records import FRONT
from pedcue.settings import Settings
from pedcue.world.parameters import COMMON, PARAMETERS
from pedcue.world.sensors.camera import CameraSensor
from pedcue.world.sensors.coverage import Coverage
from pedcue.world.sensors.road_map import RoadMapMonitor
from pedcue.world.sensors.visibility import VisibilityMonitor
from pedcue.world.sensors.zones import Place, shown_places, zone_places

_LAPSE_S = PARAMETERS.visibility.lapse_s
_USUAL_FRAME_PX = 1280, 720  # until a camera has given a frame


class RigCamera:
    """One camera of the rig: its sensor model, its health, and the places that it shows."""

    def __init__(self, sensor: CameraSensor, places: frozenset[Place]) -> None:
        self.sensor, self._places = sensor, places
        self.has_picture = False
        self.map_trust = 0.0
        """The probability that its road map is right."""
        self.shown: frozenset[Place] = frozenset()
        """Those of the zones' sample places that are in its view."""
        self._troubles: tuple[Reason, ...] = ("starting",)
        self._searched_s = -math.inf
        self._visibility: Visibility | None = None
        self.visibility_monitor = VisibilityMonitor(
            is_panorama=sensor.viewpoint.is_straightened,
            is_all_path=not sensor.settings.looks_ahead,
        )
        self._road_map = RoadMapMonitor()
        self._view: object = None
        sensor.resize(_USUAL_FRAME_PX)
        self._find_shown()

    def note_frame(self, troubles: tuple[Reason, ...], size_px: tuple[int, int] | None) -> None:
        """With neither a size nor a trouble there was no new frame, and nothing changes."""
        if size_px or troubles:
            self._troubles, self.has_picture = troubles, size_px is not None
        if size_px:
            self.sensor.resize(size_px)

    def end_cycle(self, t_s: float, dt_s: float, cycle: DetectionCycle) -> None:
        self._searched_s, self._visibility = t_s, cycle.visibility
        self.map_trust = self._road_map.update(dt_s, cycle.road)
        if cycle.visibility:
            self.visibility_monitor.update(t_s, cycle.visibility, self.sensor.ahead_share)
        self._find_shown()

    def coverage(self) -> Coverage:
        return self.sensor.coverage(self._visibility)

    def is_searching(self, t_s: float) -> bool:
        return self.has_picture and t_s - self._searched_s <= PARAMETERS.track.hidden_s

    def reasons(self, t_s: float, lapse_s: float) -> tuple[Reason, ...]:
        found: dict[Reason | None, bool] = {
            self.visibility_monitor.trouble: self.has_picture,
            "unsearched": self.has_picture and t_s - self._searched_s > lapse_s,
        }
        if not (self._troubles or any(found.get(each) for each in found if each)):
            return ()
        return tuple(each for each in REASONS if each in self._troubles or found.get(each))

    def _find_shown(self) -> None:
        """Recomputes `shown`, but only after a noticeable change of the view."""
        sensor, angles = self.sensor, self.sensor.extrinsics
        learned = angles.pitch.rad, angles.yaw.rad, sensor.height.m
        view = sensor.lens.size_px, sensor.bonnet, [round(each, 2) for each in learned]
        if view != self._view:
            self._view, self.shown = view, shown_places(sensor.coverage(), self._places)


class RigHealth(NamedTuple):
    reasons: set[Reason]
    """The troubles of the whole unit, given where the vehicle is going."""
    cameras: dict[str, tuple[Reason, ...]]
    """Each camera's own troubles; empty if there is only one camera."""
    watched: set[Zone]
    """The zones that working cameras cover."""


class Rig:
    def __init__(self, settings: Settings) -> None:
        self._places = zone_places(settings)
        places = frozenset().union(*self._places.values())
        self.cameras = {
            name: RigCamera(CameraSensor(camera, settings.vehicle, name), places)
            for name, camera in settings.all_cameras.items()
        }
        self.front = self.cameras[FRONT]
        self._zones: dict[tuple[frozenset[Place], ...], set[Zone]] = {}

    @property
    def has_picture(self) -> bool:
        return any(each.has_picture for each in self.cameras.values())

    @property
    def fitted(self) -> set[Zone]:
        """The zones that the cameras would cover if all were well."""
        return self._covered_by(self.cameras.values())

    def shows_half_of(self, zone: Zone) -> bool:
        """Whether some camera shows at least half of the zone's places."""
        places = self._places[zone]
        return any(2 * len(each.shown & places) >= len(places) for each in self.cameras.values())

    def health(self, t_s: float, heading_for: list[Zone]) -> RigHealth:
        """A camera's trouble blinds the unit only if the vehicle is heading for its zone."""
        forward = "ahead" in heading_for or len(self.cameras) == 1
        # A camera that is not the one most needed has fewer detection cycles.
        cameras = {
            name: each.reasons(
                t_s, _LAPSE_S * (1 if name == FRONT and forward else COMMON.doubt_sds)
            )
            for name, each in self.cameras.items()
        }
        blind = {name for name, own in cameras.items() if any(each in BLINDING for each in own)}
        watched = self._covered_by(each for name, each in self.cameras.items() if name not in blind)
        missed = frozenset().union(
            *(self._places[each] for each in heading_for if each not in watched)
        )
        reasons: set[Reason] = set()
        for name, own in cameras.items():
            matters = len(blind) == len(cameras) or self.cameras[name].shown & missed
            reasons.update(
                each if matters or each not in BLINDING else "zone_unseen" for each in own
            )
        return RigHealth(reasons, cameras if len(cameras) > 1 else {}, watched)

    def _covered_by(self, cameras: Iterable[RigCamera]) -> set[Zone]:
        if (views := tuple(each.shown for each in cameras)) not in self._zones:
            shown = frozenset().union(*views)
            self._zones[views] = {zone for zone, places in self._places.items() if places <= shown}
        return self._zones[views]
