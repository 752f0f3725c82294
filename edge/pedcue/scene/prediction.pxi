# Someone against the vehicle's path: where they are now, and when the vehicle gets there.

cdef double MAX_TTC_S = 20.0
cdef double MIN_CLOSING_MPS = 0.3
cdef double BEND_S = 4.0  # a bend is followed for so long and no longer


cdef struct Prediction:  # in true metres from the middle of the front bumper
    double x_m, y_m, vy_mps, vy_sd_mps, closing_mps, closing_sd_mps
    double ttc_s  # NaN if the gap is not closing
    double offset_m  # to the left of the path's centre line, which bends as the vehicle turns
    double miss_m  # the offset expected when the vehicle gets there
    double inward  # the sign of the direction from the person to the path
    Direction body, head


cdef Prediction prediction_of(Track track, const Vehicle *vehicle) noexcept:
    cdef Prediction it
    state, scale = &track.motion.blended, track.scale
    closing = closing_row(vehicle.speed_mps, vehicle.speed_sd_mps)
    it.x_m = state.mean[X] * scale - vehicle.to_bumper_m
    it.y_m = state.mean[Y] * scale + vehicle.camera_left_m
    it.vy_mps, it.vy_sd_mps = state.mean[VY] * scale, sqrt(state.covariance[VY][VY]) * scale
    it.closing_mps = mean_along(&closing, state) * scale
    it.closing_sd_mps = sd_along(&closing, state) * scale
    closes = it.closing_mps > max(it.closing_sd_mps, it.x_m / MAX_TTC_S, MIN_CLOSING_MPS)
    it.ttc_s = max(it.x_m, 0) / it.closing_mps if closes else NAN
    it.offset_m = it.y_m - bend_m(it.x_m, vehicle)
    it.miss_m = it.offset_m + (it.vy_mps * it.ttc_s if closes else 0.0)
    it.inward = -1 if it.offset_m > 0 else 1
    bearing = track.motion.bearing()
    it.body = track.orientation.body.direction(bearing)
    it.head = track.orientation.head.direction(bearing)
    return it


cdef double bend_m(double ahead_m, const Vehicle *vehicle) noexcept:
    """A path of curvature yaw rate / speed lies curvature * distance^2 / 2 to the side."""
    speed_mps, axle_m = max(vehicle.speed_mps, 1.0), vehicle.lever_m + vehicle.to_bumper_m
    ahead_m = clip(ahead_m, 0, BEND_S * speed_mps)
    return vehicle.bend_rate / speed_mps * ahead_m * (ahead_m / 2 + axle_m)
