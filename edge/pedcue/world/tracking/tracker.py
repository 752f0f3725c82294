"""The life cycle of tracks: they are predicted, associated, updated, confirmed and deleted."""

import math
from collections.abc import Iterator

from pedcue.settings import Settings
from pedcue.world.ego.odometry import Odometry, Travel
from pedcue.world.filters.imm import Dynamics, Transition
from pedcue.world.filters.stature import statures_m
from pedcue.world.parameters import PARAMETERS
from pedcue.world.priors import Existence
from pedcue.world.sensors.camera import CameraSensor, FieldOfView, Realignment
from pedcue.world.sensors.gating import associate, duplication, may_start_track
from pedcue.world.sensors.projection import Observation
from pedcue.world.tracking.track import CAUTION, Track

P = PARAMETERS.track


class Tracker:
    def __init__(
        self, settings: Settings, odometry: Odometry, camera: CameraSensor, ids: Iterator[int]
    ) -> None:
        self.tracks: list[Track] = []
        self._odometry, self._camera, self._ids = odometry, camera, ids
        self._hidden_s = max(settings.cues.hidden_hold_s, P.hidden_s)
        self._since_statures_s = math.inf

    def predict(self, travel: Travel, realignment: Realignment, dynamics: Dynamics) -> None:
        if travel.dt_s > P.longest_gap_s:
            self.tracks = [track for track in self.tracks if track.below_picture]
        if not self.tracks:
            return
        transition = Transition(
            dynamics,
            dt_s=travel.dt_s,
            distance_m=travel.distance_m,
            turn_rad=travel.turn_rad,
            realigned_rad=realignment.left_rad,
            lever_m=self._odometry.lever_m,
            speed_sd_mps=self._odometry.speed_sd_mps,
            heading_sd_rad=self._camera.extrinsics.yaw.sd_rad,
            yaw_rate_sd_radps=self._odometry.yaw_rate_sd_radps,
        )
        for track in self.tracks:
            track.predict(travel.dt_s, transition, realignment.down_rad)

    def update(
        self, dt_s: float, observations: list[Observation], dynamics: Dynamics, weights: Existence
    ) -> None:
        if not (observations or self.tracks):
            return
        assigned = associate([track.gate() for track in self.tracks], observations)
        view = self._camera.field_of_view() if None in assigned else None
        assigned += self._start_tracks(observations, assigned, dynamics)
        tracked = [seen for seen in assigned if seen]

        for track, seen in zip(self.tracks, assigned, strict=True):
            if seen:
                track.update(dt_s, seen, dynamics)
                track.evidence.add(dt_s, seen, duplication(seen, tracked))
            elif view:
                track.miss(dt_s, _is_below_picture(track, view))
            believed = track.given_id is not None
            track.existence = (
                1.0 if believed else track.evidence.probability(track.unseen_s, weights)
            )
        self._update_statures(dt_s)
        for track, seen in zip(self.tracks, assigned, strict=True):
            track.orientation.fuse(*track.motion.velocity_in_view_mps())
            if seen and not track.confirmed:
                self._confirm(track, seen)
        self._delete_tracks(view)

    def _start_tracks(
        self,
        observations: list[Observation],
        assigned: list[Observation | None],
        dynamics: Dynamics,
    ) -> list[Observation]:
        """Gives the observations that started one."""
        tracked = [seen for seen in assigned if seen]
        taken = set(tracked)
        new = [
            seen for seen in observations if seen not in taken and may_start_track(seen, tracked)
        ]
        del new[int(P.most_count) - len(self.tracks) :]
        if new:
            self.tracks += [Track(seen, dynamics, self._odometry.scale_sd_share) for seen in new]
            self._since_statures_s = math.inf
        return new

    def _update_statures(self, dt_s: float) -> None:
        """Now and then, and at once for a new track."""
        self._since_statures_s += dt_s
        camera_m = self._camera.settings.height_m
        if camera_m is None or self._since_statures_s < PARAMETERS.stature.every_s:
            return
        footings = {track: footing for track in self.tracks if (footing := track.footing())}
        if not footings:
            return
        self._since_statures_s = 0.0
        pitch_sd_rad = self._camera.extrinsics.pitch.sd_rad
        found = statures_m(
            [*footings.values()], camera_m, pitch_sd_rad, self._odometry.scale_sd_share
        )
        for track, stature_m in zip(footings, found, strict=True):
            track.update_stature(stature_m)
        for track in self.tracks:
            track.motion.assume_gain(1 / track.scale)

    def _confirm(self, track: Track, seen: Observation) -> None:
        # A first box may be a fluke, so it has to be surer.
        needed = P.published_probability if track.age_s > 0 else P.sure_probability
        if seen.score >= PARAMETERS.gating.start_score and track.existence >= needed:
            track.id, track.confirmed = next(self._ids), True

    def _delete_tracks(self, view: FieldOfView | None) -> None:
        """There is no `view` if everyone was seen."""
        newly_sure = [
            t for t in self.tracks if not t.was_sure and t.existence >= P.sure_probability
        ]
        if view:
            self.tracks = [t for t in self.tracks if t.seen or not self._is_lost(t, view)]
        for track in newly_sure:
            track.was_sure = True
            if track.seen and track.silhouette.rose and (old := self._risen_as(track)):
                self.tracks.remove(old)

    def _is_lost(self, track: Track, view: FieldOfView) -> bool:
        if track.unseen_s > self._hidden_s or track.existence < P.hopeless_probability:
            return True
        if track.below_picture:
            gap_m = track.motion.x_m * track.scale - self._camera.settings.to_bumper_m
            return gap_m < -P.passed_m and self._odometry.speed_mps > 0
        return track.cue.level < CAUTION and track.silhouette.has_left(view)

    def _risen_as(self, new: Track) -> Track | None:
        """Of those below the picture, the one who has come back into it as this track."""

        def aside_m(old: Track) -> float:
            return abs(old.motion.y_m - new.motion.y_m)

        def is_alike(old: Track) -> bool:
            unlike = abs(old.silhouette.log_head_depth - new.silhouette.log_head_depth)
            return (
                unlike < math.log(P.risen_size_factor)
                and new.motion.x_m < P.risen_range_factor * abs(old.motion.x_m) + P.risen_reach_m
                and aside_m(old) * old.scale < P.risen_reach_m
            )

        candidates = (old for old in self.tracks if old.below_picture and is_alike(old))
        return min(candidates, key=aside_m, default=None)


def _is_below_picture(track: Track, view: FieldOfView) -> bool:
    """They are surely there, but too low in the picture to be detected."""
    x_m, silhouette = track.motion.ahead_m, track.silhouette
    if not silhouette.is_too_low(view, x_m):
        return False
    believed = track.was_sure and track.existence >= P.published_probability
    ahead = silhouette.is_between_sides(view, x_m, track.motion.y_m)
    return track.below_picture or (believed and ahead)
