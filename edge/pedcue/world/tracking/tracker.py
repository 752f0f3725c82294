"""The life cycle of tracks: they are predicted, associated, updated, confirmed and deleted."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from pedcue.records import FRONT
from pedcue.settings import Settings
from pedcue.world.ego.odometry import Odometry, Travel
from pedcue.world.filters.imm import Dynamics, Transition
from pedcue.world.filters.stature import sizes_m
from pedcue.world.parameters import COMMON, LIKELY, PARAMETERS, STATURE_SD_SHARE
from pedcue.world.path import SweptPath
from pedcue.world.priors import Existence
from pedcue.world.sensors.camera import Realignment
from pedcue.world.sensors.gating import associate, duplication, may_start_track
from pedcue.world.sensors.projection import Observation
from pedcue.world.sensors.rig import Rig
from pedcue.world.tracking.handover import claims, is_better_view
from pedcue.world.tracking.track import CAUTION, Track

P = PARAMETERS.track

_MOST_TRACKS = 1000
_LEAST_FOUND_SHARE = 2 * PARAMETERS.coverage.head_share  # head and shoulders


class CameraCycle(NamedTuple):
    """One camera's detection cycle."""

    camera: str
    observations: list[Observation]
    since_last: Travel
    """The vehicle's travel since that camera's last cycle."""
    late_s: float
    """By how much its picture is older than the present."""


class Tracker:
    def __init__(
        self, settings: Settings, odometry: Odometry, rig: Rig, ids: Iterator[int]
    ) -> None:
        self.tracks: list[Track] = []
        self._odometry, self._rig, self._ids = odometry, rig, ids
        self._hidden_s = max(settings.cues.hidden_hold_s, P.hidden_s)
        self._since_sizes_s = dict.fromkeys(rig.cameras, math.inf)
        self._duplicates_s: dict[frozenset[Track], float] = {}
        """For how long two cameras' tracks have seemed to be of one person."""

    def predict(
        self, travel: Travel, realigned: dict[str, Realignment], dynamics: Dynamics, path: SweptPath
    ) -> None:
        if travel.dt_s > 2 * P.hidden_s:
            self.tracks = [track for track in self.tracks if track.below_picture]
        for name, camera in self._rig.cameras.items():
            if not (tracks := self._tracks_of(name)):
                continue
            realignment = realigned.get(name, Realignment(0.0, 0.0))
            transition = Transition(
                dynamics,
                dt_s=travel.dt_s,
                distance_m=travel.distance_m,
                turn_rad=travel.turn_rad,
                realigned_rad=realignment.left_rad,
                lever_m=self._odometry.axle_m,
                camera_x_m=-camera.sensor.settings.to_bumper_m,
                speed_sd_mps=self._odometry.speed_sd_mps,
                heading_sd_rad=camera.sensor.extrinsics.yaw.sd_rad,
                yaw_rate_sd_radps=self._odometry.yaw_rate_sd_radps,
            )
            for track in tracks:
                track.predict(travel, transition, realignment.down_rad, path)

    def update(
        self,
        t_s: float,
        cycle: CameraCycle,
        path: SweptPath,
        dynamics: Dynamics,
        weights: Existence,
    ) -> None:
        """A camera that has failed gives cycles with no observations, so that its tracks fade."""
        camera, observations, dt_s = cycle.camera, cycle.observations, cycle.since_last.dt_s
        if not (observations or self.tracks):
            return
        own = self._tracks_of(camera)
        pairs = dict(
            zip(own, associate([track.gate() for track in own], observations), strict=True)
        )
        explained = self._hand_over(cycle, pairs) if len(own) < len(self.tracks) else []
        pairs |= self._start_tracks(cycle, [*filter(None, pairs.values()), *explained], dynamics)
        tracked = [seen for seen in pairs.values() if seen]
        for track, seen in pairs.items():
            if seen:
                track.update(dt_s, seen, dynamics, self._moved_since(track, cycle))
                track.evidence.add(dt_s, seen, duplication(seen, tracked))
        if not all(seen and seen.is_whole for seen in pairs.values()):
            self._weigh_misses(t_s, cycle, pairs, path, weights)
        for track in pairs:
            has_given_id = track.given_id is not None
            track.existence = (
                1.0 if has_given_id else track.evidence.probability(track.unseen_s, weights)
            )
        self._update_sizes(camera, dt_s)
        for track, seen in pairs.items():
            track.orientation.fuse(*track.motion.velocity_in_view_mps(track.line_of_sight[1]))
            if seen and not track.confirmed:
                self._confirm(track, seen)
        self._delete_tracks()

    def _tracks_of(self, camera: str) -> list[Track]:
        return [track for track in self.tracks if track.camera == camera]

    def _moved_since(self, track: Track, cycle: CameraCycle) -> tuple[float, float] | None:
        travel, late_s = cycle.since_last, cycle.late_s
        if not (late_s and travel.dt_s):
            return None
        since = Travel(late_s, 0.0, travel.turn_rad * late_s / travel.dt_s)
        return track.travel_m(since, self._odometry)

    def _hand_over(
        self, cycle: CameraCycle, pairs: dict[Track, Observation | None]
    ) -> list[Observation]:
        """Adds to `pairs` the tracks that move to this camera, and merges duplicate tracks.

        Returns the boxes of people whom another camera goes on following.
        """
        camera, explained = cycle.camera, []
        owners = {seen: track for track, seen in pairs.items() if seen}
        others = [track for track in self.tracks if track.camera != camera]
        candidates = [
            seen
            for seen in cycle.observations
            if seen in owners or may_start_track(seen, [*owners])
        ]
        before_s = self._duplicates_s
        self._duplicates_s = {
            pair: each for pair, each in before_s.items() if not pair & pairs.keys()
        }
        for track, seen in claims(
            others, candidates, set(owners), self._rig.cameras[camera].coverage()
        ):
            if duplicate := owners.get(seen):
                pair = frozenset([track, duplicate])
                self._duplicates_s[pair] = before_s.get(pair, 0) + cycle.since_last.dt_s
                is_new = duplicate.age_s < P.hidden_s and not track.seen
                if track.given_id is None and (is_new or self._duplicates_s[pair] > P.hidden_s / 2):
                    duplicate.take_over(track)
                    self.tracks.remove(track)
            elif track.given_id is None and is_better_view(track, seen, is_front=camera == FRONT):
                track.hand_over(camera, seen)
                pairs[track] = seen
            else:
                explained.append(seen)
        return explained

    def _weigh_misses(
        self,
        t_s: float,
        cycle: CameraCycle,
        pairs: dict[Track, Observation | None],
        path: SweptPath,
        weights: Existence,
    ) -> None:
        """A miss counts only as far as the place could be seen."""
        cameras = self._rig.cameras.items()
        views = {name: each.coverage() for name, each in cameras if each.is_searching(t_s)}
        for track, seen in pairs.items():
            if seen and track.published:
                coverage = views[cycle.camera]
                coverage.add_occluder(track.silhouette, track.line_of_sight[0])
                if not (seen.is_whole or track.silhouette.at_side):
                    share = coverage.share_in_view(
                        track.motion.x_m, track.motion.y_m, track.height_m
                    )
                    track.found_share = min(track.found_share, max(share, _LEAST_FOUND_SHARE))
        miss_rate = max(-weights.missed_s, 0)
        for track, seen in pairs.items():
            if not seen:
                track.miss(cycle.since_last.dt_s, [*views.values()], path, miss_rate)

    def _start_tracks(
        self, cycle: CameraCycle, tracked: list[Observation], dynamics: Dynamics
    ) -> dict[Track, Observation]:
        taken, scale_sd_share = set(tracked), self._odometry.scale_sd_share
        candidates = (seen for seen in cycle.observations if seen not in taken)
        firsts = [seen for seen in candidates if may_start_track(seen, tracked)]
        del firsts[_MOST_TRACKS - len(self.tracks) :]
        new = {Track(seen, dynamics, scale_sd_share, cycle.camera): seen for seen in firsts}
        if new:
            self.tracks += new
            self._since_sizes_s[cycle.camera] = math.inf
        return new

    def _update_sizes(self, camera: str, dt_s: float) -> None:
        """Estimates everyone's size again: at intervals, and at once when a track starts."""
        self._since_sizes_s[camera] += dt_s
        if self._since_sizes_s[camera] < COMMON.independent_s:
            return
        tracks = self._tracks_of(camera)
        evidence = {track: each for track in tracks if (each := track.size_evidence())}
        if not evidence:
            return
        self._since_sizes_s[camera], sensor = 0.0, self._rig.cameras[camera].sensor
        errors = sensor.height.sd_m, sensor.extrinsics.pitch.sd_rad, self._odometry.scale_sd_share
        found = sizes_m([*evidence.values()], sensor.height.m, *errors)
        for (track, each), size_m in zip(evidence.items(), found, strict=True):
            track.update_size(size_m, each.size_sd_m)

    def _confirm(self, track: Track, seen: Observation) -> None:
        # A single box may be a false alarm, so a track needs more existence in its first cycle.
        needed = LIKELY if track.age_s > 0 else P.sure_probability
        duplicates = (each for pair in self._duplicates_s if track in pair for each in pair)
        if any(each.published and each.seen for each in duplicates):
            return  # another camera already reports someone here
        if seen.score >= PARAMETERS.box.start_score and track.existence >= needed:
            track.id, track.confirmed = next(self._ids), True

    def _delete_tracks(self) -> None:
        ended = {track for track in self.tracks if self._is_lost(track)}
        for track in self.tracks:
            track.was_sure |= track.existence >= P.certain_probability
            is_new = track.may_be_returning and track.age_s < self._hidden_s
            if is_new and track.was_sure and track.seen and (old := self._reappeared(track)):
                ended.add(old)
                track.may_be_returning = False
        if not ended:
            return
        for track in [each for each in self.tracks if each in ended and each.was_sure]:
            sensor = self._rig.cameras[track.camera].sensor
            if track.nearest_view and track.posture == "upright" and not sensor.height.is_given:
                sensor.height.update(*track.nearest_view, sensor.viewpoint.tilt_sd_slope)
        self.tracks = [track for track in self.tracks if track not in ended]

    def _is_lost(self, track: Track) -> bool:
        if not (hypotheses := track.hypotheses) or track.below_picture:
            return False
        if track.unseen_s > self._hidden_s or track.existence < COMMON.gross_error_share:
            return True
        # In the picture they may be behind someone. Outside it they matter only for a cue, or
        # for another camera.
        if hypotheses.in_view >= LIKELY:
            return hypotheses.absent_s > self._hidden_s * (2 if track.was_sure else 1)
        return hypotheses.absent_s > self._hidden_s or (
            track.cue.level < CAUTION
            and not hypotheses.in_blind_path
            and len(self._rig.cameras) == 1
        )

    def _reappeared(self, new: Track) -> Track | None:
        """The track held below the picture whose person has reappeared as `new`, if any."""
        shares = {
            old: old.hypotheses.share_near(new.motion.x_m, new.motion.y_m, not new.silhouette.whole)
            for old in self.tracks
            if old.hypotheses
            and old.below_picture
            and abs(math.log(old.size_m / new.size_m)) < COMMON.outlier_sds * STATURE_SD_SHARE
        }
        best = max(shares, key=shares.__getitem__, default=None)
        return best if best and shares[best] > P.possible_probability else None
