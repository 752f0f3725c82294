"""Every constant of the world model, apart from the settings and the bundle's priors.

A field's type is its origin, and its name ends in its unit. `sd` is a standard deviation, and
`memory_s` a time constant. docs/world.md explains the units that are not SI.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct, to_builtins

from pedcue.measurements import START_SCORE, SURE_SCORE

Fitted = Annotated[float, Meta(description="Fitted: tuned on labelled or simulated drives.")]
Physical = Annotated[float, Meta(description="Physical: of people, vehicles or roads.")]
Chosen = Annotated[float, Meta(description="Chosen: by judgement.")]


class SpeedParameters(Struct, frozen=True):
    """The Kalman filter on the vehicle's speed."""

    usual_mps: Chosen = 4.0
    usual_sd_mps: Chosen = 6.0
    """With nothing to go by, the vehicle drives as in town."""
    acceleration_sd_mps2: Physical = 1.2
    acceleration_memory_s: Physical = 2.0
    outlier_sds: Chosen = 2.0
    outlier_variance_factor: Chosen = 2.0
    """The most by which one outlier widens the estimate."""
    stale_s: Chosen = 1.5


class OdometryParameters(Struct, frozen=True):
    """The vehicle's speed and yaw rate, reported or visual."""

    reported_sd_mps: Chosen = 0.15
    reported_steady_sd_mps: Chosen = 0.05
    """A track finds a reported speed steadier than one reading of it."""
    reported_scale_sd_share: Physical = 0.03
    unknown_scale_sd_share: Chosen = 0.27
    """For a lens or a camera's height that is not set."""
    visual_floor_sd_mps: Chosen = 0.05
    visual_creep_share: Chosen = 0.5
    """Of the standstill speed. A visual speed below it is noise."""
    visual_worst_sd_share: Chosen = 0.5
    visual_bias_share: Chosen = 0.7
    """Of a visual speed's error, the part that acts as an error of scale."""
    visual_first_scale_sd_share: Chosen = 0.3
    visual_scale_memory_s: Chosen = 1.0

    dispute_slack_mps: Chosen = 0.8
    dispute_slack_dps: Chosen = 3.0
    dispute_scale_sd_share: Chosen = 0.2
    dispute_sds: Chosen = 2.0
    """Slack, scale and deviations together say how far a report and the picture may differ."""
    dispute_after_s: Chosen = 0.4
    dispute_fades_s: Chosen = 5.0

    yaw_rate_drift_dps: Physical = 8.0
    """Its random walk in one second."""
    yaw_rate_memory_s: Chosen = 1.0
    """With neither a report nor a picture, it fades to 0."""
    yaw_rate_outlier_sds: Chosen = 3.0
    yaw_rate_reported_sd_dps: Chosen = 0.3
    yaw_rate_worst_sd_dps: Chosen = 1.5
    parallax_deg_per_m: Chosen = 0.03
    """What parallax leaves in a visual turn, for each metre driven."""
    parallax_floor_mps: Chosen = 3.0

    bend_memory_s: Chosen = 0.5
    weave_dps: Chosen = 1.5
    """Smaller changes of the yaw rate are smoothed away."""
    steering_memory_s: Chosen = 0.05
    steering_lasts_s: Chosen = 0.2
    steering_limit_dps2: Physical = 45.0
    """A faster change is a step in a report, and will not go on."""
    straight_least_mps: Chosen = 2.5
    straight_least_radius_m: Chosen = 60.0
    """The direction of travel is read only from this speed and this radius up."""


class MountingParameters(Struct, frozen=True):
    """Learning the camera's pitch and yaw. Times count only while they can be observed."""

    given_sd_deg: Chosen = 0.3
    unknown_sd_deg: Chosen = 3.0
    settled_sd_deg: Chosen = 0.25
    moved_deg: Chosen = 3.0
    memory_s: Chosen = 120.0
    recent_memory_s: Chosen = 3.0
    independent_s: Chosen = 0.5
    """Observations that are closer together than this repeat each other's errors."""
    outlier_sds: Chosen = 3.0
    knocked_sds: Chosen = 2.0
    horizons_count: Chosen = 100.0
    """How many of the street network's horizons are averaged into a first guess."""


class CameraParameters(Struct, frozen=True):
    """What the picture's motion says, and where a box can be."""

    usual_height_m: Physical = 1.3
    usual_height_sd_share: Physical = 0.22
    height_memory_count: Chosen = 20.0
    """Of people, for a camera whose height is not set."""
    flow_sd_factor: Chosen = 2.0
    """The errors of a turn and of a focus, over what the flow states."""
    focus_floor_sd_deg: Chosen = 0.6
    speed_share_per_rad: Physical = 14.0
    """An error of pitch counts twice, against a road that lies 8 degrees below the horizon."""
    speed_from_pitch_worst_share: Chosen = 0.25

    edge_share: Chosen = 0.006
    """Of the frame's height. A box this near an edge is taken to be cut by it."""
    highest_head_m: Physical = 2.0
    lowest_body_m: Physical = 0.25
    ground_sds: Chosen = 2.0
    """Beyond this many of the ground's tilt, a box is off the ground."""


class VisibilityParameters(Struct, frozen=True):
    """Whether the path can be read, and whether the road map can."""

    path_half_width_share: Chosen = 0.2
    """Of the frame's width: the path, and whoever is a step from it."""
    blind_below_probability: Chosen = 0.75
    lastingly_blind_below_probability: Chosen = 0.88
    """A drop or an unlit patch hides one place for long, so as many misses do more harm."""
    hysteresis_probability: Chosen = 0.05
    memory_s: Chosen = 0.25
    hold_s: Chosen = 0.5
    cause_memory_s: Chosen = 2.0
    cause_ousted_factor: Chosen = 2.0

    no_road_probability: Chosen = 0.4
    sure_road_probability: Chosen = 0.7
    road_lost_s: Chosen = 0.3
    road_found_s: Chosen = 1.0


class CoverageParameters(Struct, frozen=True):
    """What a camera cannot see. Shares are of a person's height."""

    findable_share: Chosen = 0.6
    """With this much in view someone is found, unless they have been found with less."""
    found_within_share: Chosen = 0.1
    least_seen_share: Physical = 0.13
    """A head."""
    stops_after_s: Chosen = 8.0
    """How long someone who is out of sight walks on, on average."""
    blind_path_probability: Chosen = 0.2
    """From here up, someone is taken to be in the vehicle's way, where they cannot be seen."""
    passed_m: Chosen = 2.0
    """They are forgotten this far behind the bumper."""
    nearest_ahead_m: Physical = 0.8
    creeping_mps: Physical = 3.0
    """After UN R159: a blind zone counts from that distance out, and below this speed."""
    searched_within_s: Chosen = 0.25


class SilhouetteParameters(Struct, frozen=True):
    """Following one person's box."""

    usual_aspect_heights: Physical = 0.38
    aspect_memory_s: Chosen = 1.0
    follow_share: Chosen = 0.75
    """How much of the way to a new box the outline goes."""
    nearest_m: Physical = 0.3
    raised_m: Chosen = 0.4
    size_from_width_sd_share: Chosen = 0.25
    jump_share: Chosen = 0.15
    """A box whose height changes by this much at once has lost or regained its feet."""
    jump_whole_sds: Chosen = 2.5
    lost_feet_patience_s: Chosen = 2.0
    jump_patience_s: Chosen = 0.12


class GatingParameters(Struct, frozen=True):
    """Which boxes may belong to a track, at what cost, and which may start one."""

    start_score: Chosen = START_SCORE
    sure_score: Chosen = SURE_SCORE
    gate_chi2: Chosen = 16.3
    """99.9% of a chi-squared distribution with three degrees of freedom."""
    gate_iou: Chosen = 0.3
    weak_gate_iou: Chosen = 0.4
    weak_growth_share: Chosen = 0.13
    longest_jump_heights: Chosen = 1.0
    across_sd_heights: Chosen = 0.06
    top_sd_heights: Chosen = 0.08
    size_sd_share: Chosen = 0.12
    """These three are how far a box strays from a track that is known exactly."""
    worst_cost_chi2: Chosen = 25.0
    doubt_weight: Chosen = 6.0
    overlap_weight: Chosen = 10.0
    duplicate_iou: Chosen = 0.45
    duplicate_inside_share: Chosen = 0.85


class ImmParameters(Struct, frozen=True):
    """The interacting multiple model filter. The priors hold a walker's pace and habits."""

    standing_along_sd_mps: Chosen = 0.1
    standing_across_sd_mps: Chosen = 0.08
    walking_sway_sd_mps: Chosen = 0.15
    crossing_straightness_factor: Chosen = 2.5
    """The pace of someone who crosses, over the deviation of their speed along the road."""
    riding_mps: Physical = 3.6
    riding_sd_mps: Physical = 1.4
    riding_along_sd_factor: Chosen = 1.3
    riding_sway_sd_mps: Chosen = 0.3
    velocity_memory_s: Chosen = 8.0

    running_share: Chosen = 0.02
    riders_standing_share: Chosen = 0.15
    riders_slow_along_share: Chosen = 0.1
    riders_slow_across_share: Chosen = 0.03
    riders_fast_along_share: Chosen = 0.49
    riders_fast_across_share: Chosen = 0.1
    """The shares across are for each of the two directions."""
    facing_astray_share: Chosen = 0.15
    """How often the body's yaw says nothing of the mode."""

    stature_sd_share: Physical = 0.13
    speed_bias_memory_s: Chosen = 1.0
    speed_drift_m2ps3: Chosen = 1.0
    heading_bias_memory_s: Chosen = 5.0
    turn_bias_memory_s: Chosen = 0.6

    outlier_chi2: Chosen = 9.0
    likelihood_floor_share: Chosen = 0.05
    """Of the best mode's. Any one box may be wrong, so none can rule a mode out."""
    least_gain_factor: Chosen = 0.7
    least_gain_learned_share: Chosen = 0.01
    known_velocity_sd_mps: Chosen = 0.6


class StatureParameters(Struct, frozen=True):
    """People's heights, and the ground that they stand on."""

    adult_m: Physical = 1.72
    adult_sd_m: Physical = 0.09
    child_m: Physical = 1.25
    child_sd_m: Physical = 0.2
    child_share: Chosen = 0.12
    low_m: Physical = 1.05
    lying_m: Physical = 1.2
    """For someone lying, four fifths of their length across the line of sight."""
    folded_sd_m: Physical = 0.22
    """Of either of those."""

    level_sd_slope: Physical = 0.006
    hill_sd_slope: Physical = 0.035
    hill_share: Chosen = 0.1
    kerb_sd_m: Physical = 0.1
    feet_floor_density: Chosen = 0.3
    """What is left for feet that are hidden or up some steps."""
    sunken_share: Chosen = 0.1
    """Of that, for feet that seem to be below the ground."""
    gain_floor_density: Chosen = 1e-3

    small_probability: Fitted = 0.4
    """From here up someone counts as small: taken for an adult, they would seem safely far."""
    every_s: Chosen = 0.2
    memory_s: Chosen = 0.3


class OrientationParameters(Struct, frozen=True):
    """Head and body. A weight is the power to which a piece of evidence is raised."""

    body_memory_s: Fitted = 0.6
    head_memory_s: Fitted = 0.12
    body_weight: Fitted = 1.2
    body_for_head_weight: Fitted = 0.3
    neck_sd_deg: Fitted = 40.0
    neck_floor_share: Chosen = 0.01
    looking_sd_deg: Fitted = 26.0
    walking_weight: Fitted = 3.0
    not_sideways_weight: Fitted = 0.8
    still_mps: Chosen = 0.4
    walking_mps: Chosen = 1.0
    """Below the first a velocity is noise, and from the second it is a walk."""
    ruled_out_share: Chosen = 0.25
    allowed_share: Chosen = 0.7
    """Of the crops' peak, in the direction of a walk: the first rules it out, the second in."""
    along_deg: Chosen = 20.0
    hysteresis_share: Chosen = 0.25
    """How much higher a second peak must be before the angle jumps to it."""
    unread_after_s: Chosen = 0.5
    floor_probability: Chosen = 0.003
    """No single crop can rule a direction out."""
    facing_weight: Chosen = 2.5
    """The concentration of a von Mises distribution of the body about the way someone moves."""


class TrackParameters(Struct, frozen=True):
    """Existence, and a track's life cycle. The priors hold the weights of the evidence."""

    evidence_memory_s: Chosen = 0.6
    independent_s: Chosen = 0.15
    """Detection cycles that are closer together than this repeat each other's mistakes."""
    score_margin_probability: Chosen = 0.02
    """Keeps a score's log odds within about 4, since no single reading deserves more."""
    least_presence_probability: Chosen = 0.01

    published_probability: Chosen = 0.5
    sure_probability: Chosen = 0.65
    certain_probability: Chosen = 0.85
    cueless_probability: Chosen = 0.25
    hopeless_probability: Chosen = 0.03
    hidden_s: Chosen = 1.0
    longest_gap_s: Chosen = 2.0

    reappears_within_m: Chosen = 2.0
    reappears_size_share: Chosen = 0.3
    """These say how like someone who is below the picture a new track must be, to be them."""

    score_memory_s: Chosen = 0.35
    kind_memory_s: Chosen = 1.0
    """Of posture and of riding."""
    cyclist_probability: Chosen = 0.5
    road_memory_s: Fitted = 0.45
    underfoot_heights: Chosen = 0.3
    stride_heights: Physical = 0.6


class RiskParameters(Struct, frozen=True):
    """The swept path, and collisions on it. The thresholds of the cues are settings."""

    longest_ttc_s: Chosen = 20.0
    least_closing_mps: Chosen = 0.3
    bend_lasts_s: Chosen = 4.0
    bend_least_mps: Chosen = 1.0
    bend_sd_share: Chosen = 0.22
    """By how much a bend may tighten or ease."""
    offset_floor_sd_m: Chosen = 0.05
    miss_floor_sd_m: Chosen = 0.025
    speed_floor_sd_mps: Chosen = 0.025

    committed_s: Fitted = 0.5
    """This near, a vehicle goes where it points as often as not, whatever the road does."""
    headed_s: Chosen = 2.5
    """This near, where it points counts as its path."""
    moving_off_mps: Chosen = 3.0
    heading_shows_s: Chosen = 0.4
    """Until then, someone who heads for the road looks like someone who faces it and waits."""
    walker_half_width_m: Physical = 0.3
    crossing_reach_s: Fitted = 5.0
    setting_out_s: Fitted = 1.2
    """Someone who means to cross goes on as they do for the first, and walks for the second."""
    sure_reach_probability: Fitted = 0.25
    fastest_walk_mps: Physical = 3.0
    turned_floor_probability: Chosen = 0.15
    eventual_ttc_factor: Chosen = 2.0
    """A collision within this many times `warn_ttc_s` gives caution."""


class Parameters(Struct, frozen=True):
    """The constants of the world model. Each name ends in its unit."""

    speed: SpeedParameters = SpeedParameters()
    odometry: OdometryParameters = OdometryParameters()
    mounting: MountingParameters = MountingParameters()
    camera: CameraParameters = CameraParameters()
    visibility: VisibilityParameters = VisibilityParameters()
    coverage: CoverageParameters = CoverageParameters()
    silhouette: SilhouetteParameters = SilhouetteParameters()
    gating: GatingParameters = GatingParameters()
    imm: ImmParameters = ImmParameters()
    stature: StatureParameters = StatureParameters()
    orientation: OrientationParameters = OrientationParameters()
    track: TrackParameters = TrackParameters()
    risk: RiskParameters = RiskParameters()


PARAMETERS = Parameters()
ADULT_M = PARAMETERS.stature.adult_m


def changed_since(logged: Any) -> list[str]:
    """The parameters that had another value in a drive log. It need not hold any."""
    return [
        f"{group}.{name}"
        for group, values in to_builtins(PARAMETERS).items()
        if isinstance(logged, dict) and isinstance(logged.get(group), dict)
        for name, value in values.items()
        if logged[group].get(name, value) != value
    ]
