# The chance of each kind of trouble: worked out for each way of moving, and then summed.

cdef double BEND_SD = 0.22  # the share by which a bend may tighten or ease
cdef double LEAST_SD = 0.05
# This near, a vehicle goes where it points as often as not, whatever the road does; and from the
# second time on, where it points counts as its path.
cdef double COMMITTED_S = 0.75, HEADED_S = 2.5, MOVING_OFF_MPS = 5.0
# Until then, someone who heads for the road looks like someone who faces it and waits.
cdef double HEADING_SHOWS_S = 0.4
cdef double WALKERS_HALF_WIDTH_M = 0.3
cdef double UNSEEN_WALK_M = 1.5
cdef double FASTEST_WALK_MPS = 3.0


cdef struct Cues:  # as in the settings
    double warn_ttc_s, urgent_ttc_s, expect_s, look_memory_s, hold_s, hidden_hold_s
    double warn_probability, urgent_probability, caution_probability
    double look_probability, crossing_probability
    double path_margin_m, watch_margin_m, range_m, standstill_mps


cdef struct Risk:  # probabilities, given that the person exists
    double urgent, early, eventual  # of a collision within urgent_ttc_s, warn_ttc_s and twice that
    double driven_at  # that they are in the path, and the vehicle is on its way
    double in_path
    double entering  # of being in the path within expect_s
    double may_cross  # that neither the kerb nor the way they are going speaks against a crossing
    double near_path  # of being near it and turned or moving toward it; or in it, road or no road


cdef struct Approach:  # in true metres: someone as one way of moving has them
    double gap_m, ttc_s, closing_mps, closing_sd_mps, vy_mps, vy_sd_mps
    double driving_mps, driving_sd_mps  # the vehicle's part of the closing
    double offset_m, offset_sd_m  # from the path's centre line now
    double miss_m, miss_sd_m  # the same when the vehicle gets there


cdef Risk risk_of(
    Track track, const Prediction *prediction, Kerb kerb, double passes_kerb,
    const Vehicle *vehicle, const Cues *cues,
) noexcept:
    risk, inward, riding = Risk(0, 0, 0, 0, 0, 0, 0, 0), prediction.inward, mean_or(track.riding, 0)
    # A bicycle seen from the side is long, and whoever is below the picture may have walked on.
    length_m = max(track.shape.aspect * ADULT_M / 2 - WALKERS_HALF_WIDTH_M, 0)
    extra_m = riding * length_m + (UNSEEN_WALK_M if track.below else 0.0)
    half_m = vehicle.width_m / 2 + cues.path_margin_m + extra_m
    # Off the road, they meet the vehicle only if they pass the kerb or its path does.
    goes_on = (1 - kerb.on_road) * passes_kerb * min(track.age_s / HEADING_SHOWS_S, 1)
    past_kerb = max(max(kerb.road_left, kerb.road_right) - kerb.on_road, kerb.path_astray)

    for m in range(MODES):
        it, way = approach_of(&track.motion.modes[m], track.scale, vehicle), LEFTWARD[m]
        steps_out = kerb.on_road + goes_on * toward(way, kerb.road_left, kerb.road_right)
        steps_out_soon = kerb.on_road + goes_on * toward(way, kerb.kerb_left, kerb.kerb_right)
        away_s = it.gap_m / max(it.closing_mps, MOVING_OFF_MPS)
        steers_off, unheaded = later_than(away_s, COMMITTED_S), later_than(away_s, HEADED_S)

        in_path = within(it.offset_m, it.offset_sd_m, half_m)
        outside_m, inward_mps = fabs(it.offset_m) - half_m, it.vy_mps * inward
        walk_s = min(it.ttc_s, cues.expect_s) if inward_mps > 0 else 0.0
        walk_sd_m = hypot(it.offset_sd_m, it.vy_sd_mps * walk_s)
        walks_in = max(above_zero(inward_mps * walk_s - outside_m, walk_sd_m), in_path)
        meets = max(
            steps_out * (1 - kerb.path_astray * steers_off), in_path * (1 - past_kerb * steers_off)
        )
        near = above_zero(cues.watch_margin_m - outside_m, it.offset_sd_m)
        turned = max(prediction.body.left * inward + 0.15, way * inward)
        arrives = arrival(&it, track.scale, riding, vehicle, cues)
        collides = within(it.miss_m, it.miss_sd_m, half_m) * meets * arrives

        chance = track.motion.chances[m]
        urgent_s = min(cues.urgent_ttc_s, cues.warn_ttc_s)
        risk.urgent += chance * collides * closes_within(&it, urgent_s, vehicle)
        risk.early += chance * collides * closes_within(&it, cues.warn_ttc_s, vehicle)
        risk.eventual += chance * collides * closes_within(&it, 2 * cues.warn_ttc_s, vehicle)
        risk.driven_at += chance * in_path * arrives
        risk.in_path += chance * in_path * (1 - kerb.path_astray * unheaded)
        risk.entering += chance * walks_in * meets
        risk.may_cross += chance * steps_out_soon * (max(way * inward, 0) if way else 1 - riding)
        risk.near_path += chance * max(near * turned, in_path)
    return risk


cdef Approach approach_of(const Gaussian *mode, double scale, const Vehicle *vehicle) noexcept:
    cdef Approach it
    closing = closing_row(vehicle.speed_mps, vehicle.speed_sd_mps)
    driving = driving_row(vehicle.speed_mps, vehicle.speed_sd_mps)
    y_m = mode.mean[Y] * scale + vehicle.camera_left_m
    it.gap_m = max(mode.mean[X] * scale - vehicle.to_bumper_m, 0)
    it.vy_mps, it.vy_sd_mps = mode.mean[VY] * scale, sqrt(mode.covariance[VY][VY]) * scale
    it.closing_mps = mean_along(&closing, mode) * scale
    it.closing_sd_mps = sd_along(&closing, mode) * scale + LEAST_SD / 2
    it.driving_mps = mean_along(&driving, mode) * scale
    it.driving_sd_mps = sd_along(&driving, mode) * scale + LEAST_SD / 2
    sure_closing_mps = max(it.closing_mps, MIN_CLOSING_MPS)
    it.ttc_s = min(it.gap_m / sure_closing_mps, MAX_TTC_S)

    bend = bend_m(it.gap_m, vehicle)
    own_sd_m = sqrt(mode.covariance[Y][Y]) * scale + LEAST_SD
    path_sd_m = hypot(vehicle.yaw_sd * it.gap_m / 2, BEND_SD * bend)
    it.offset_m, it.offset_sd_m = y_m - bend, hypot(own_sd_m, path_sd_m)

    drift_mps = vehicle.speed_mps * vehicle.yaw_sd
    sideways_mps = it.vy_mps + mode.mean[HEADING] * scale * drift_mps
    bend = bend_m(it.gap_m + mode.mean[VX] * scale * it.ttc_s, vehicle)
    # An error in the gap, or in its closing, also moves the moment of arrival.
    slope, miss = sideways_mps / sure_closing_mps, closing
    for i in range(STATES):
        miss.of[i] *= -slope * it.ttc_s
    miss.of[X], miss.of[Y], miss.of[VY], miss.of[HEADING] = slope, 1, it.ttc_s, drift_mps * it.ttc_s
    it.miss_m = y_m + sideways_mps * it.ttc_s - bend
    it.miss_sd_m = hypot(sd_along(&miss, mode) * scale + LEAST_SD / 2, BEND_SD * bend)
    return it


cdef double arrival(
    const Approach *it, double scale, double riding, const Vehicle *vehicle, const Cues *cues
) noexcept:
    """That the vehicle is on its way, and not about to stop short of them."""
    least_mps = max(sqrt(2 * vehicle.braking_mps2 * it.gap_m), cues.standstill_mps)
    arrives = above_zero(it.driving_mps + vehicle.spare_mps - least_mps, it.driving_sd_mps)
    if vehicle.is_told and vehicle.sees_speed:
        return arrives
    # A guess is no reason to warn, until the boxes bear it out.
    if not (vehicle.is_told or vehicle.sees_speed):
        arrives *= max(1 - it.driving_sd_mps / (vehicle.speed_sd_mps * scale), 0)
    # A picture that is filled by a lorry stands still at any speed, and a report may be stuck.
    too_fast = above_zero(it.closing_mps - it.driving_mps - FASTEST_WALK_MPS, it.closing_sd_mps)
    return max(arrives, too_fast * (1 - riding))


cdef double closes_within(const Approach *it, double limit_s, const Vehicle *vehicle) noexcept:
    return above_zero(it.closing_mps + vehicle.spare_mps - it.gap_m / limit_s, it.closing_sd_mps)


cdef inline double later_than(double time_s, double limit_s) noexcept:
    """A soft step from 0 to 1."""
    return square(square(time_s)) / (square(square(time_s)) + square(square(limit_s)))


cdef inline double toward(int leftward, double left, double right) noexcept:
    return left if leftward > 0 else right if leftward < 0 else 0.0
