# What the road beside someone's feet says of where they stand, and of where the path goes.

# All in their own heights.
cdef double[ROAD_PLACES] ROAD_STEPS = measurements.ROAD_STEPS
cdef double UNDERFOOT = 0.3, STRIDE = 0.6


# Probabilities. Where no road is to be seen, all the ground counts as road.
cdef struct Kerb:
    double on_road
    double road_left, road_right  # that there is road within a few steps
    double kerb_left, kerb_right  # that there is road within a stride
    # That the path, as the vehicle now steers, has left the road there and could keep to it.
    double path_astray


cdef Kerb kerb_of(Track track, double offset_m, double road_seen) noexcept:
    """`offset_m` is to the left of the path's centre line."""
    cdef double road[ROAD_PLACES]
    kerb = Kerb(0, 0, 0, 0, 0, 0)
    for i in range(ROAD_PLACES):
        road[i] = 1 - road_seen * (1 - sharpened(mean_or(track.road[i], 1)))
        if ROAD_STEPS[i] < 0:
            kerb.road_left = max(kerb.road_left, road[i])
        if ROAD_STEPS[i] > 0:
            kerb.road_right = max(kerb.road_right, road[i])
        if -STRIDE <= ROAD_STEPS[i] < 0:
            kerb.kerb_left = max(kerb.kerb_left, road[i])
        if 0 < ROAD_STEPS[i] <= STRIDE:
            kerb.kerb_right = max(kerb.kerb_right, road[i])
    kerb.on_road = underfoot(road)

    path, at_path = offset_m / (track.scale * ADULT_M), road[0]
    for i in range(1, ROAD_PLACES):
        at_path += (road[i] - road[i - 1]) * ramp(path, ROAD_STEPS[i - 1], ROAD_STEPS[i])
    kerb.path_astray = max(max(kerb.road_left, kerb.road_right) - at_path, 0)
    return kerb


def road_aside(Track track not None):
    """The probabilities that there is road within a few steps to their left, and to their right."""
    kerb = kerb_of(track, 0, 1)
    return kerb.road_left, kerb.road_right


def stands_on_road(Track track not None):
    """NaN if their feet have not been seen."""
    cdef double road[ROAD_PLACES]
    for i in range(ROAD_PLACES):
        road[i] = sharpened(mean_or(track.road[i], NAN))
    return underfoot(road)


cdef double underfoot(const double *road) noexcept:
    total = count = 0.0
    for i in range(ROAD_PLACES):
        if fabs(ROAD_STEPS[i]) < UNDERFOOT:
            total, count = total + road[i], count + 1
    return total / count


cdef double sharpened(double road) noexcept:
    """The map is timid: where it leans one way, it is right more often than it says."""
    return square(road) / (square(road) + square(1 - road))
