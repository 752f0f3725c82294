"""Tracks as the people of a message, rounded as they are published."""

from libc.math cimport M_PI, NAN, floor, isnan, rint, sqrt

from pedcue.world.filters.orientation cimport OrientationFilter, Yaw, view_of
from pedcue.world.path cimport Encounter

from msgspec.structs import replace

from pedcue.geometry import angles
from pedcue import messages
from pedcue.world import parameters


def describe(assessment, box, zone, double speed_mps, bint lens_known, bint road_known):
    cdef Encounter encounter
    track, encounter, crossing = assessment
    cdef OrientationFilter orientation = track.orientation
    cdef double bearing_deg = track.line_of_sight[1] / (M_PI / 180) if lens_known else NAN
    x_variance, _, y_variance = track.place_covariance_m2(track.motion)
    has_moved, vx_mps = track.age_s > 0, speed_mps - encounter.closing_mps
    return messages.Pedestrian(
        id=track.id,
        box=box,
        score=rounded(track.score.value * track.existence, 1000),
        body=describe_yaw(orientation.body, bearing_deg),
        head=describe_yaw(orientation.head, bearing_deg),
        looking=rounded(orientation.looking, 1000),
        crossing=rounded(crossing, 1000),
        x_m=rounded(encounter.x_m, 100) if lens_known else None,
        y_m=rounded(encounter.y_m, 100),
        vy_mps=rounded(encounter.vy_mps, 100) if has_moved else None,
        ttc_s=rounded(encounter.ttc_s, 100),
        cue=messages.CUES[track.cue.level],
        kind="cyclist" if track.riding >= parameters.LIKELY else "pedestrian",
        on_road=rounded(track.roadside.on_road, 100) if road_known else None,
        why=track.cue.why if track.cue.level else None,
        posture=track.posture,
        camera=track.camera,
        zone=zone,
        vx_mps=rounded(vx_mps, 100) if has_moved and lens_known else None,
        x_sd_m=rounded(sqrt(x_variance), 100) if lens_known else None,
        y_sd_m=rounded(sqrt(y_variance), 100),
    )


def moved_on(person, box, double dt_s, double closing_mps):
    """Extrapolates a person by `dt_s`, for frames between detection cycles. The cue stays."""
    x_m, y_m, ttc_s = person.x_m, person.y_m, person.ttc_s
    return replace(
        person,
        box=box,
        x_m=None if x_m is None else round(x_m - closing_mps * dt_s, 2),
        y_m=None if y_m is None else round(y_m + (person.vy_mps or 0) * dt_s, 2),
        ttc_s=None if ttc_s is None else round(max(ttc_s - dt_s, 0.0), 2),
    )


cdef describe_yaw(Yaw yaw, double bearing_deg):
    if isnan(yaw.view_yaw_deg):
        return None
    # Rounding down keeps the whole number in the same quadrant as the angle.
    whole_deg = floor(yaw.view_yaw_deg + 1e-6)
    return messages.Orientation(
        angles.VIEWS[view_of(whole_deg)],
        wrapped(whole_deg),
        None if isnan(bearing_deg) else wrapped(rint(wrapped(whole_deg) + 180 + bearing_deg)),
        rounded(yaw.confidence, 100),
    )


cdef int wrapped(double whole_deg) noexcept:
    """Wraps an angle below 900 degrees into (-180, 180]."""
    return 180 - (900 - <int>whole_deg) % 360


cdef rounded(double value, double steps):
    """Rounds to a multiple of 1 / `steps`. NaN becomes None, and -0 becomes 0."""
    return None if isnan(value) else rint(value * steps) / steps + 0.0
