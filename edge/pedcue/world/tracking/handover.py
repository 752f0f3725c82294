"""Which of one camera's boxes show someone whom another camera follows, judged on the ground."""

import math

from pedcue.world.filters.association import GreedyAssignment
from pedcue.world.parameters import COMMON, PARAMETERS
from pedcue.world.sensors.coverage import Coverage
from pedcue.world.sensors.projection import Observation
from pedcue.world.sensors.silhouette import Silhouette
from pedcue.world.tracking.track import Track

P = PARAMETERS.track

_GATE = COMMON.outlier_sds**2


def claims(
    tracks: list[Track], observations: list[Observation], taken: set[Observation], view: Coverage
) -> list[tuple[Track, Observation]]:
    """Associates other cameras' tracks with this camera's boxes.

    A box that this camera's own tracks have `taken` is claimed only if no other one fits.
    """
    assignment = GreedyAssignment(len(tracks), len(observations))
    silhouettes = [Silhouette(seen) for seen in observations]
    for row, track in enumerate(tracks):
        place_m = track.motion.x_m, track.motion.y_m
        is_elsewhere = track.seen and not view.share_in_view(*place_m, track.height_m)
        # A box is then likely their neighbour's, unless they are only just out of this picture.
        gate = COMMON.doubt_sds**2 if is_elsewhere else _GATE
        for column, seen in enumerate(observations):
            if (distance := _mahalanobis_squared(track, seen, silhouettes[column])) < gate:
                # A doubtful track is often a part of the sure one beside it.
                penalty = (seen in taken) + 1 - track.existence
                assignment.allow(row, column, distance + _GATE * penalty)
    columns = zip(tracks, assignment.solve(), strict=True)
    return [(track, observations[column]) for track, column in columns if column is not None]


def is_better_view(track: Track, seen: Observation, *, is_front: bool) -> bool:
    """Whether this box beats the track's own. In a tie the front camera's larger network wins."""
    own, new = track.silhouette, Silhouette(seen)
    is_clear, was_clear = new.whole and not new.at_side, own.whole and not own.at_side
    return not track.seen or (is_clear and (is_front or not was_clear))


def _mahalanobis_squared(track: Track, seen: Observation, silhouette: Silhouette) -> float:
    """The squared Mahalanobis distance. Each camera knows a bearing far better than a range."""
    fix, motion = silhouette.position(seen, track.size_m), track.motion
    xx, xy, yy = motion.position_covariance
    xx, yy = xx + COMMON.body_radius_m**2, yy + COMMON.body_radius_m**2
    range_m, own_rad = track.line_of_sight
    for bearing_rad, sd_m in (
        (own_rad, P.handover_sd_share * range_m),
        (fix.bearing_rad, math.hypot(P.handover_sd_share * fix.range_m, fix.range_sd_m)),
    ):
        x, y = sd_m * math.cos(bearing_rad), sd_m * math.sin(bearing_rad)
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    x_m, y_m = fix.place_m
    x_m, y_m = x_m - motion.x_m, y_m - motion.y_m
    return (yy * x_m**2 - 2 * xy * x_m * y_m + xx * y_m**2) / (xx * yy - xy**2)
