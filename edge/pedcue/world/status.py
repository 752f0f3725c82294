"""Where the vehicle is heading, and every reason why its cues may not be relied on."""

from pedcue.measurements import Measurements
from pedcue.messages import Reason, Zone
from pedcue.settings import Camera
from pedcue.world.ego.odometry import Odometry
from pedcue.world.parameters import COMMON
from pedcue.world.sensors.rig import Rig, RigHealth


def health_of(measured: Measurements, odometry: Odometry, rig: Rig, reversing: bool) -> RigHealth:
    """Adds to the cameras' own troubles those of their fitting and of the vehicle's signals."""
    front, fitted = rig.front.sensor, rig.fitted
    heading_for = _heading_for(odometry, front.settings, fitted)
    unfitted = set(heading_for) - fitted
    faces_away = "ahead" in unfitted and not front.settings.looks_ahead
    calibrated = all(each.sensor.settings.is_calibrated for each in rig.cameras.values())
    found: dict[Reason, bool] = {
        "blind_zone": rig.has_picture and ("close" in unfitted or faces_away),
        "reversing": reversing and "behind" not in fitted,
        "speed_disputed": odometry.speed_dispute.holds,
        "yaw_rate_disputed": odometry.yaw_rate_dispute.holds,
        "camera_moved": front.extrinsics.moved,
        "uncalibrated": measured.live and not calibrated,
    }
    health = rig.health(measured.t_s, heading_for)
    health.reasons.update(reason for reason, holds in found.items() if holds)
    return health


def _heading_for(odometry: Odometry, front: Camera, fitted: set[Zone]) -> list[Zone]:
    """The zones that must be watched for `none` to mean anything."""
    if odometry.reversing:
        return ["behind"]
    zones: list[Zone] = ["ahead"]
    # A faster vehicle has seen the ground of the close zone just before it gets there.
    creeps = not odometry.knows_speed or odometry.speed_mps < COMMON.slow_mps
    if creeps and front.is_calibrated:
        zones.append("close")
    if (side := odometry.turning_to) and side in fitted:
        zones.append(side)
    return zones
