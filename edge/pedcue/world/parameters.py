"""Every constant of the world model, apart from the settings and the bundle's priors.

A field's type is its origin, and its name ends in its unit. `sd` is a standard deviation, and
`memory_s` a time constant. docs/reference/architecture.md explains the units that are not SI.
"""

import math
from typing import Annotated, Any

from msgspec import Meta, Struct, to_builtins

from pedcue.measurements import START_SCORE, SURE_SCORE

Fitted = Annotated[float, Meta(description="Fitted: tuned on labelled or simulated drives.")]
Physical = Annotated[float, Meta(description="Physical: of people, vehicles or roads.")]
Chosen = Annotated[float, Meta(description="Chosen: by judgement.")]


class CommonParameters(Struct, frozen=True):
    """What several parts must agree on."""

    doubt_sds: Chosen = 2.0
    """The margin that is left for an estimate's error."""
    outlier_sds: Chosen = 3.0
    """A reading that is further off than this is given less weight."""
    gross_error_share: Chosen = 0.05
    """How often a reading is plainly wrong. As a floor, it keeps one from ruling anything out."""
    independent_s: Chosen = 0.15
    """Detection cycles that are closer together than this have correlated errors."""
    flow_bias_s: Chosen = 0.6
    """The time constant of the optical flow's Gauss-Markov bias."""
    still_sd_mps: Chosen = 0.08
    """No speed, of a vehicle or of a person, is known better than this."""
    slow_mps: Physical = 3.0
    """Below this the vehicle is moving off or manoeuvring, as in UN R159."""
    body_radius_m: Physical = 0.3
    unset_sd_share: Physical = 0.25
    """The relative uncertainty of a focal length or a height that the settings leave out."""


class OdometryParameters(Struct, frozen=True):
    """The vehicle's speed and yaw rate, reported or visual."""

    usual_mps: Chosen = 5.0
    """The mean and the standard deviation of the speed's prior, for when nothing is measured."""
    acceleration_sd_mps2: Physical = 1.2
    manoeuvre_s: Physical = 2.0
    """How long a driver holds a pedal or the wheel. An older reading says nothing."""
    visual_scale_sd_share: Chosen = 0.2
    """The scale error that all visual speeds share."""

    dispute_slack_mps: Chosen = 0.8
    dispute_slack_dps: Chosen = 3.0
    dispute_after_s: Chosen = 0.4
    dispute_fades_s: Chosen = 5.0

    yaw_rate_drift_dps: Physical = 8.0
    """The standard deviation of the yaw rate's random walk over one second."""
    yaw_rate_sd_dps: Chosen = 0.3
    """The error of a reported yaw rate, and the least error of a visual one."""
    weave_dps: Chosen = 1.5
    """The yaw rate of keeping to a lane. Smaller changes are smoothed away."""
    steering_lasts_s: Chosen = 0.2
    steering_limit_dps2: Physical = 45.0
    """A faster change is a step in a report, and will not go on."""
    straight_least_radius_m: Chosen = 60.0
    """The direction of travel is not read in a tighter bend."""


class CameraParameters(Struct, frozen=True):
    """Learning its pitch, yaw and height. Times count only while the angles can be observed."""

    known_sd_deg: Chosen = 0.3
    """The error of an angle that is given. One that is learned as well as this has settled."""
    moved_deg: Chosen = 3.0
    """How far off a camera is that was aimed by eye, or that has been knocked."""
    memory_s: Chosen = 120.0
    recent_memory_s: Chosen = 3.0
    focus_floor_sd_deg: Chosen = 0.6
    usual_height_m: Physical = 1.3
    height_memory_count: Chosen = 20.0
    """How many people the estimate of the camera's height remembers."""
    edge_share: Chosen = 0.006
    """A box within this share of the frame's height from an edge is taken to be cut by it."""


class VisibilityParameters(Struct, frozen=True):
    """Whether the path can be read, and whether the road map can."""

    path_half_width_share: Chosen = 0.2
    """A share of the frame's width. It holds the path, and whoever is a step from it."""
    blind_below_probability: Chosen = 0.75
    lastingly_blind_below_probability: Chosen = 0.88
    """The stricter limit for raindrops and darkness, which hide one place for a long time."""
    hysteresis_probability: Chosen = 0.05
    lapse_s: Chosen = 0.25
    """For this long a place may go unread or unsearched, as under a wiper, and do no harm."""
    hold_s: Chosen = 0.5
    cause_memory_s: Chosen = 2.0
    cause_ousted_factor: Chosen = 2.0

    no_road_probability: Chosen = 0.4
    sure_road_probability: Chosen = 0.7
    road_found_s: Chosen = 1.0


class CoverageParameters(Struct, frozen=True):
    """What a camera cannot see. Shares are of a person's height."""

    findable_share: Chosen = 0.6
    """With this much in view someone is found, unless they have been found with less."""
    head_share: Physical = 0.13
    within_m: Chosen = 2.0
    """Someone unseen may be this far from where they are thought to be."""
    nearest_ahead_m: Physical = 0.8
    """After UN R159, a blind zone counts from this distance out."""


class BoxParameters(Struct, frozen=True):
    """Which boxes may belong to a track or start one, and what they say of its range."""

    start_score: Chosen = START_SCORE
    sure_score: Chosen = SURE_SCORE
    gate_iou: Chosen = 0.3
    same_iou: Chosen = 0.43
    """Boxes that overlap this much show one person, even if one of them is weak."""
    inside_share: Chosen = 0.85
    place_sd_heights: Chosen = 0.07
    size_sd_share: Chosen = 0.13
    """These two are the gate's measurement noise, in a box's place and in its size."""
    appearance_weight: Chosen = 8.0
    """Weighs overlap, score and existence against the Mahalanobis distance in a pair's cost."""
    follow_share: Chosen = 0.75
    """The gain with which a track's outline follows a new box."""
    usual_aspect_heights: Physical = 0.38
    width_sd_share: Physical = 0.25
    """By how much stride and bearing change someone's width."""
    toes_m: Physical = 0.12
    """Seen from above, a box reaches this far from someone's middle toward the camera."""
    raised_m: Chosen = 0.4
    """Feet that are this high are not on the road."""


class ImmParameters(Struct, frozen=True):
    """The interacting multiple model filter. The priors hold how walkers behave."""

    sway_share: Chosen = 0.1
    """The deviation of someone's speed across the road, as a share of their pace along it."""
    riding_mps: Physical = 3.6
    running_share: Chosen = 0.02
    """Of those who move on foot, the share who go at a rider's pace."""
    wheeling_share: Chosen = 0.2
    """Of riders who move, the share who go at a walker's."""
    facing_astray_share: Chosen = 0.15
    """How often the body's yaw says nothing of the way that someone goes."""
    walk_lasts_s: Chosen = 8.0
    """How long someone keeps their pace, on average."""
    heading_bias_s: Chosen = 5.0
    least_gain_factor: Chosen = 0.7


class StatureParameters(Struct, frozen=True):
    """People's heights, and the ground that they stand on."""

    adult_m: Physical = 1.72
    adult_sd_m: Physical = 0.09
    child_m: Physical = 1.25
    child_share: Chosen = 0.12
    low_m: Physical = 1.05
    lying_m: Physical = 1.2
    """For someone lying, four fifths of their length across the line of sight."""
    small_sd_m: Physical = 0.21
    """The spread of the sizes of children, and of people who are low or lying."""

    level_sd_slope: Physical = 0.006
    hill_sd_slope: Physical = 0.035
    uneven_share: Chosen = 0.1
    """How often the ground is not what it seems: a hill for all, or a dip under one person."""
    kerb_sd_m: Physical = 0.1
    feet_floor_density: Chosen = 0.3
    """A floor under the likelihood of the feet's slope, for feet that are hidden or on steps."""
    small_probability: Fitted = 0.3
    """From here up someone counts as small. It is low, as a child taken for an adult seems far."""


class OrientationParameters(Struct, frozen=True):
    """Head and body. A weight is the power to which a piece of evidence is raised."""

    body_memory_s: Fitted = 0.6
    """Neither head nor body is reported once it has gone unread for this long."""
    head_memory_s: Fitted = 0.12
    body_weight: Fitted = 1.2
    body_for_head_weight: Fitted = 0.3
    neck_sd_deg: Fitted = 40.0
    looking_sd_deg: Fitted = 26.0
    walking_weight: Fitted = 3.0
    not_sideways_weight: Fitted = 0.8
    walking_mps: Chosen = 1.0
    """From here up a velocity is a walk, and below half of this it is noise."""
    hysteresis_share: Chosen = 0.25
    """How much higher a second peak must be before the angle jumps to it."""
    facing_weight: Chosen = 2.5
    """The concentration of a von Mises distribution of the body about the way someone moves."""


class TrackParameters(Struct, frozen=True):
    """Existence, and a track's life cycle. The priors hold the weights of the evidence."""

    evidence_memory_s: Chosen = 0.6
    possible_probability: Chosen = 0.22
    """Below this, a person or a place of theirs is too unlikely for a cue."""
    sure_probability: Chosen = 0.65
    certain_probability: Chosen = 0.85
    hidden_s: Chosen = 1.0
    """How long something usually hides someone, or their feet. It may last twice as long."""
    handover_sd_share: Chosen = 0.12
    """A camera's error of range, as a share of it, when two cameras' tracks are associated."""
    kind_memory_s: Chosen = 1.0
    """How long posture, aspect ratio and riding are averaged over."""
    road_memory_s: Fitted = 0.45
    stride_heights: Physical = 0.6


class RiskParameters(Struct, frozen=True):
    """The swept path, and collisions on it. The thresholds of the cues are settings."""

    longest_ttc_s: Chosen = 20.0
    bend_lasts_s: Chosen = 4.0
    bend_least_mps: Chosen = 1.0
    bend_sd_share: Chosen = 0.22
    """By how much a bend may tighten or ease."""
    place_floor_sd_m: Chosen = 0.025

    committed_s: Fitted = 0.5
    """At this time to contact, the vehicle is as likely to hold its course as follow the road."""
    headed_s: Chosen = 2.5
    """Within this time to contact, where the vehicle points counts as its path."""
    heading_shows_s: Chosen = 0.4
    """In a younger track, walking toward the road cannot be told from waiting and facing it."""
    crossing_reach_s: Fitted = 5.0
    setting_out_s: Fitted = 1.2
    """A crosser's reach: their present speed for the first time, plus a walk for the second."""
    sure_reach_probability: Fitted = 0.25
    eventual_ttc_factor: Chosen = 2.0
    """A collision within this many times `warn_ttc_s` gives caution."""


class ZoneParameters(Struct, frozen=True):
    """The ground beside, close before and behind the vehicle, after UN R151, R159 and R158."""

    close_m: Physical = 4.0
    """The close zone's depth from the front bumper, or in reverse from the rear one."""
    close_aside_m: Physical = 0.5
    beside_m: Physical = 4.75
    """From the flank to the middle of a cyclist whose handlebar is just inside R151's zone."""
    beside_ahead_m: Physical = 7.0
    flank_m: Physical = 2.2
    """A camera watches a side if it shows the whole flank this far out, as London requires."""
    brushing_m: Chosen = 0.8
    """This near the flank, someone is no safer on the pavement."""
    comes_up_s: Chosen = 6.0
    """Someone who will be alongside this soon counts as beside."""
    steers_on_s: Fitted = 1.0
    """For how long a driver who steers into a turn is expected to go on turning the wheel."""
    turning_radius_m: Physical = 9.0
    """The radius of a usual turn into a side street."""


class Parameters(Struct, frozen=True):
    """The constants of the world model. Each name ends in its unit."""

    common: CommonParameters = CommonParameters()
    odometry: OdometryParameters = OdometryParameters()
    camera: CameraParameters = CameraParameters()
    visibility: VisibilityParameters = VisibilityParameters()
    coverage: CoverageParameters = CoverageParameters()
    box: BoxParameters = BoxParameters()
    imm: ImmParameters = ImmParameters()
    stature: StatureParameters = StatureParameters()
    orientation: OrientationParameters = OrientationParameters()
    track: TrackParameters = TrackParameters()
    risk: RiskParameters = RiskParameters()
    zone: ZoneParameters = ZoneParameters()


def _stature_sd_share(p: StatureParameters) -> float:
    """Over adults and children together."""
    adults, children = 1 - p.child_share, p.child_share
    within = adults * p.adult_sd_m**2 + children * p.small_sd_m**2
    return math.sqrt(within + adults * children * (p.adult_m - p.child_m) ** 2) / p.adult_m


PARAMETERS = Parameters()
COMMON, ADULT_M = PARAMETERS.common, PARAMETERS.stature.adult_m
STATURE_SD_SHARE = _stature_sd_share(PARAMETERS.stature)
LEAST_MOTION_MPS = COMMON.outlier_sds * COMMON.still_sd_mps
"""A lower speed cannot be told from noise."""
LIKELY = 0.5
"""More likely than not."""


def changed_since(logged: Any) -> list[str]:
    """The parameters that had another value in a drive log. It need not hold any."""
    return [
        f"{group}.{name}"
        for group, values in to_builtins(PARAMETERS).items()
        if isinstance(logged, dict) and isinstance(logged.get(group), dict)
        for name, value in values.items()
        if logged[group].get(name, value) != value
    ]
