# The camera's rotation and advance from the moves of corners, by reweighted least squares.
#
# Turning slides every corner alike. Driving spreads them from one point, the focus, the nearer the
# faster, and on the road their nearness is known from their row. Places and moves are slopes (see
# Lens), and distances are in camera heights.

cdef enum:
    MOST = 160
    UNKNOWNS = 5  # rotation to the left, down and about the axis; then the focus, left and down
    FEWEST = 10
    FEWEST_ON_ROAD = 4
    CENTRAL = 25

MOST_CORNERS = MOST
BONNET_FROM = 0.03  # no part of the vehicle comes nearer to the horizon than this
FOCUS_SD = 0.04
cdef double bonnet_from = BONNET_FROM, focus_variance = FOCUS_SD**2
# Off the road, nearness is guessed from a street of this size.
cdef double HALF_STREET = 11, FAR = 90
cdef double GUESS_SD = 0.5, ROAD_SD = 0.12
cdef double[4] TOLERANCES = [6, 2, 1, 1]  # of each round of the fit, in units of the noise
cdef double[UNKNOWNS] PRIOR = [1, 1, 1e4, 1 / focus_variance, 1 / focus_variance]


cdef struct Corner:
    double left, down
    double[2] move
    bint on_road
    double across, along  # its move about the focus and away from it, less the rotation's part
    double[2][UNKNOWNS] slopes  # of those two, by each unknown
    double reach  # how far a unit of advance moves it
    double say


cdef struct Vote:
    double value, weight


def fit_egomotion(
    const double[:, :, ::1] places not None,
    const uint8_t[::1] found not None,
    const uint8_t[::1] on_road not None,
    double noise,
):
    """`places` are [2, N, 2], before and after. Gives the fields of an `Egomotion`, or None."""
    cdef Py_ssize_t total = found.shape[0], n
    if (places.shape[0], places.shape[1], places.shape[2], on_road.shape[0]) != (2, total, 2, total):
        raise ValueError("each corner needs two places and two flags")
    cdef Corner[MOST] corners
    cdef Corner *c
    cdef int count = 0, turn
    for n in range(min(total, <int>MOST)):
        c = corners + count
        c.move[0], c.move[1] = places[1, n, 0] - places[0, n, 0], places[1, n, 1] - places[0, n, 1]
        c.left, c.down = places[0, n, 0] + c.move[0] / 2, places[0, n, 1] + c.move[1] / 2
        c.on_road = on_road[n]
        # The bonnet and its reflections stay put, however the vehicle moves.
        if found[n] and (places[0, n, 1] < bonnet_from or hypot(c.move[0], c.move[1]) > 2 * noise):
            count += 1
    if count < FEWEST:
        return None

    cdef double[UNKNOWNS] state = [0, 0, 0, 0, 0]
    cdef double[UNKNOWNS][UNKNOWNS] covariance
    cdef Vote[MOST] votes
    cdef double advance = 0, trusted = 0, said = 0
    first_rotation(corners, count, state)
    for turn in range(4):
        for n in range(count):
            resolve(corners + n, state)
            votes[n] = Vote(corners[n].along / corners[n].reach, corners[n].say)
        advance = median(votes, count)
        trusted = descend(corners, count, advance, TOLERANCES[turn] * noise, state, covariance, &said)
    if not trusted >= FEWEST / 2.0:
        return None

    cdef double advance_sd = hypot(GUESS_SD * advance, noise / sqrt(said))
    along_the_road(corners, count, noise, &advance, &advance_sd)
    # What the prior put into the focus is taken out again.
    freed = [max(1 - covariance[n][n] / focus_variance, 1e-3) for n in range(3, 5)]
    return (
        (state[0], state[1], state[2]),
        sqrt(covariance[0][0]),
        (state[3] / freed[0], state[4] / freed[1]),
        (sqrt(covariance[3][3] / freed[0]), sqrt(covariance[4][4] / freed[1])),
        advance,
        advance_sd,
    )


cdef void first_rotation(const Corner *corners, int count, double *state) noexcept nogil:
    """Near the middle, driving hardly moves a corner."""
    cdef Vote[MOST] votes
    cdef int n, axis, central = min(count, <int>CENTRAL)
    for axis in range(2):
        for n in range(count):
            votes[n] = Vote(fabs(corners[n].left) + fabs(corners[n].down), corners[n].move[axis])
        qsort(votes, count, sizeof(Vote), by_value)
        for n in range(central):
            votes[n] = Vote(votes[n].weight, 1)
        state[axis] = -median(votes, central)


cdef void resolve(Corner *c, const double *state) noexcept nogil:
    cdef double left = c.left - state[3], down = c.down - state[4]
    cdef double radius = sqrt(left * left + down * down) + 1e-4
    cdef double x = left / radius, y = down / radius
    # How each of the three rotations moves it.
    cdef double[3] leftward = [-1 - c.left * c.left, -c.left * c.down, c.down]
    cdef double[3] downward = [-c.left * c.down, -1 - c.down * c.down, -c.left]
    cdef int k
    c.across, c.along = x * c.move[1] - y * c.move[0], x * c.move[0] + y * c.move[1]
    for k in range(3):
        c.slopes[0][k] = x * downward[k] - y * leftward[k]
        c.slopes[1][k] = x * leftward[k] + y * downward[k]
        c.across -= c.slopes[0][k] * state[k]
        c.along -= c.slopes[1][k] * state[k]
    c.slopes[0][3], c.slopes[0][4] = y * c.along / radius, -x * c.along / radius
    c.slopes[1][3] = c.slopes[1][4] = 0
    c.reach = max(down, fabs(left) / HALF_STREET, 1 / FAR) * radius
    # Things above the horizon get their say whatever passes in front of the vehicle.
    c.say = min(c.reach, 0.02) * (1.0 if c.down < bonnet_from else 0.2)


cdef double descend(
    const Corner *corners,
    int count,
    double advance,
    double noise,
    double *state,
    double[UNKNOWNS][UNKNOWNS] covariance,
    double *said,
) noexcept nogil:
    """One step of Gauss and Newton's. Gives the number of corners that it trusted."""
    cdef double[UNKNOWNS] pull
    cdef double[2] misfit, variance
    cdef double trust, weight, trusted = 0
    cdef const Corner *c
    cdef int n, axis, j, k
    said[0] = 0
    for j in range(UNKNOWNS):
        pull[j] = -PRIOR[j] * state[j]
        for k in range(UNKNOWNS):
            covariance[j][k] = PRIOR[j] * (j == k)
    for n in range(count):
        c = corners + n
        misfit[0], misfit[1] = c.across, c.along - advance * c.reach
        variance[0] = across_variance(c, noise)
        variance[1] = squared(noise) + squared(advance * c.reach)
        trust = 1 / squared(1 + (squared(misfit[0]) / variance[0] + squared(misfit[1]) / variance[1]) / 4)
        trusted += trust
        said[0] += trust * squared(c.say)
        for axis in range(2):
            for j in range(UNKNOWNS):
                weight = c.slopes[axis][j] * trust / variance[axis]
                pull[j] += weight * misfit[axis]
                for k in range(UNKNOWNS):
                    covariance[j][k] += weight * c.slopes[axis][k]
    invert(covariance)
    for j in range(UNKNOWNS):
        for k in range(UNKNOWNS):
            state[j] += covariance[j][k] * pull[k]
    return trusted


cdef inline double across_variance(const Corner *c, double noise) noexcept nogil:
    """A patch that is stretched as it moves is followed less exactly."""
    return squared(noise) + squared(0.03 * c.along)


cdef void along_the_road(
    const Corner *corners, int count, double noise, double *advance, double *advance_sd
) noexcept nogil:
    """Replaces the guess by the advance that most corners on the road agree on, if enough do."""
    cdef Vote[MOST] ground  # each one's advance, and the noise of that
    cdef const Corner *c
    cdef int n, m, on_ground = 0, sure = 0, best = 0, most = 0, agreeing
    for n in range(count):
        c = corners + n
        if (
            c.on_road
            and squared(c.across) < 9 * across_variance(c, noise) + squared(0.15 * c.along)
            and c.along * advance[0] >= c.reach * squared(advance[0]) / 3  # not a shaking bonnet
        ):
            ground[on_ground] = Vote(c.along / c.reach, noise / c.reach)
            sure += is_sure(ground[on_ground])
            on_ground += 1
    for n in range(on_ground):
        agreeing = 0
        for m in range(on_ground):
            agreeing += is_sure(ground[m]) and agree(ground[n], ground[m])
        if agreeing > most:
            best, most = n, agreeing
    if most < FEWEST_ON_ROAD:
        return

    cdef Vote winner = ground[best]
    agreeing = 0
    for n in range(on_ground):
        if agree(winner, ground[n]):
            ground[agreeing] = Vote(ground[n].value, 1 / hypot(ground[n].weight, ROAD_SD * winner.value))
            agreeing += 1
    advance[0] = median(ground, agreeing)
    advance_sd[0] = fabs(advance[0]) * ROAD_SD * (0.5 + 1 / sqrt(most)) * sure / most


cdef inline bint is_sure(Vote corner) noexcept nogil:
    """A corner that is unsure of itself agrees with anything."""
    return fabs(corner.value) > 4 * corner.weight


cdef inline bint agree(Vote one, Vote other) noexcept nogil:
    cdef double variance = squared(one.weight) + squared(other.weight)
    variance += squared(ROAD_SD) * (squared(one.value) + squared(other.value))
    return squared(one.value - other.value) < squared(1.5) * variance


cdef double median(Vote *votes, int count) noexcept nogil:
    cdef double left = 0
    cdef int n
    qsort(votes, count, sizeof(Vote), by_value)
    for n in range(count):
        left += votes[n].weight / 2
    for n in range(count):
        left -= votes[n].weight
        if left <= 0:
            return votes[n].value
    return votes[count - 1].value


cdef int by_value(const void *one, const void *other) noexcept nogil:
    cdef double first = (<const Vote *>one).value, second = (<const Vote *>other).value
    return (first > second) - (first < second)


cdef void invert(double[UNKNOWNS][UNKNOWNS] matrix) noexcept nogil:
    """In place, by Gauss and Jordan. It is positive definite, so no pivot need be sought."""
    cdef int pivot, j, k
    cdef double factor
    for pivot in range(UNKNOWNS):
        factor, matrix[pivot][pivot] = 1 / matrix[pivot][pivot], 1
        for k in range(UNKNOWNS):
            matrix[pivot][k] *= factor
        for j in range(UNKNOWNS):
            if j != pivot:
                factor, matrix[j][pivot] = matrix[j][pivot], 0
                for k in range(UNKNOWNS):
                    matrix[j][k] -= factor * matrix[pivot][k]


cdef inline double squared(double value) noexcept nogil:
    return value * value
