# Score every cut in the planes, whichever way they were filled. A cut not allowed scores -1.

cdef inline real least_weight(const Workspace* work, const real* _planes) noexcept nogil:
    """A floor for each side's weight, above the rounding error of total - left."""
    return <real>(scaled_weight(work) * (1e-6 if sizeof(real) == 4 else 1e-15))


cdef inline void score_variance(
    const Workspace* work, const real* planes, int64_t n_cuts, real* gains
) noexcept nogil:
    cdef int64_t size = n_cuts * LANES, cut, i
    cdef int32_t c, first = first_scored_channel(work), last = work.n_channels - 1
    cdef real weight = <real>scaled_weight(work), floor = least_weight(work, planes)
    cdef real factor = weight * (1 + first), mean, excess, squares, left, right
    cdef real row[LANES]
    cdef const real* totals
    cdef int lane
    for c in range(first, last + 1):
        totals = planes + (first_channel_plane(work) + c) * size
        mean = <real>(work.items.channels[c].total / scaled_weight(work))
        for cut in range(n_cuts):
            for lane in range(LANES):
                i = cut * LANES + lane
                excess = totals[i] - planes[i] * mean
                row[lane] = excess * excess
            if c > first:
                for lane in range(LANES):
                    row[lane] += gains[cut * LANES + lane]
            if c == last:
                for lane in range(LANES):
                    left, squares = planes[cut * LANES + lane], row[lane]
                    right = weight - left
                    row[lane] = factor * squares / (max(left, floor) * max(right, floor))
            for lane in range(LANES):
                gains[cut * LANES + lane] = row[lane]


cdef void score_deviance(
    const Workspace* work, const real* planes, int64_t n_cuts, real* gains
) noexcept nogil:
    cdef int64_t size = n_cuts * LANES, i
    cdef double weight = scaled_weight(work), floor = least_weight(work, planes)
    cdef double total, mean, left, right, gain, least
    cdef const real* totals
    cdef int32_t c
    memset(gains, 0, size * sizeof(real))
    for c in range(work.n_channels):
        totals = planes + (first_channel_plane(work) + c) * size
        total = work.items.channels[c].total
        mean = max(total / weight, 1e-200)
        least = total * 1e-13 if work.settings.criterion == POSITIVE_DEVIANCE else -1.0
        for i in range(size):
            left, right = max(<double>totals[i], 1e-250), max(total - totals[i], 1e-250)
            gain = left * portable_log(left / (mean * max(<double>planes[i], floor)))
            gain += right * portable_log(right / (mean * max(weight - planes[i], floor)))
            gains[i] += <real>(gain if min(left, right) > least else -INFINITY)
    for i in range(size):
        gains[i] = max(gains[i], <real>0) if gains[i] > -INFINITY else -1


cdef void forbid_wrong_direction(
    const Workspace* work, const real* planes, int64_t n_cuts, int only_lane, real* gains
) noexcept nogil:
    """Apply monotonic constraints: the sides' means must be in order and in the node's bounds."""
    cdef int64_t size = n_cuts * LANES, cut, i
    cdef int32_t last = work.n_channels - 1
    cdef const real* totals = planes + (first_channel_plane(work) + last) * size
    cdef double weight = scaled_weight(work), total = work.items.channels[last].total, left, right
    cdef double lowest = (work.lowest - work.centre) * work.target_scale
    cdef double highest = (work.highest - work.centre) * work.target_scale
    cdef int lane, direction
    for lane in range(LANES if only_lane >= 0 else work.n_lanes):
        direction = work.monotonic[work.lane_features[only_lane if only_lane >= 0 else lane]]
        for cut in range(n_cuts if direction else 0):
            i = cut * LANES + lane
            left, right = totals[i] / planes[i], (total - totals[i]) / (weight - planes[i])
            if not (
                ((right - left) * direction >= 0)
                & (min(left, right) >= lowest) & (max(left, right) <= highest)
            ):
                gains[i] = -1


cdef inline void score_cuts(
    const Workspace* work, const real* planes, int64_t n_cuts, int only_lane, real* gains
) noexcept nogil:
    """`only_lane` is the lane whose cuts fill all the planes' lanes, or -1."""
    if work.settings.criterion == VARIANCE:
        score_variance(work, planes, n_cuts, gains)
    else:
        score_deviance(work, planes, n_cuts, gains)
    if work.monotonic != NULL:
        forbid_wrong_direction(work, planes, n_cuts, only_lane, gains)


cdef inline void find_highest_gains(
    const Workspace* work, const real* planes, int64_t n_cuts, real* gains, real* highest_out
) noexcept nogil:
    """Forbid cuts that leave too little on a side, and find the best gain left in each lane."""
    cdef const real* counts = planes + work.counts_rows * n_cuts * LANES
    cdef real weight = <real>scaled_weight(work)
    cdef real fewest = <real>(work.settings.min_samples_leaf - 0.5)
    cdef real most = (<real>work.n_records if work.counts_rows else weight) - fewest
    cdef real lightest = <real>(
        work.settings.min_weight_fraction_leaf * work.root_weight * work.weight_scale
        - 4 * least_weight(work, planes)
    )
    cdef real heaviest = weight - lightest, forbidden = -1, gain
    cdef real highest[LANES]
    cdef real row[LANES]
    cdef int64_t cut, i
    cdef int lane
    if work.settings.min_weight_fraction_leaf == 0:
        lightest, heaviest = -INFINITY, INFINITY
    for lane in range(LANES):
        highest[lane] = forbidden
    for cut in range(n_cuts):
        for lane in range(LANES):
            i = cut * LANES + lane
            gain = gains[i]
            gain = gain if (counts[i] > fewest) & (counts[i] < most) else forbidden
            gain = gain if (planes[i] >= lightest) & (planes[i] <= heaviest) else forbidden
            row[lane] = gain
            highest[lane] = gain if gain > highest[lane] else highest[lane]
        for lane in range(LANES):
            gains[cut * LANES + lane] = row[lane]
    for lane in range(LANES):
        highest_out[lane] = highest[lane]


cdef inline double tie_margin(const Workspace* work, double gain) noexcept nogil:
    """A light side's sums are differences of heavy ones, so their error follows the whole node."""
    cdef double whole = 4e-15 * work.n_records
    return fabs(gain) * work.tie_tolerance + min(fabs(gain) * 1e-5, whole) + 1e-11 * whole


cdef inline bint improves(const Workspace* work, double merit) noexcept nogil:
    return (merit >= 0) & (merit > work.best.merit + tie_margin(work, work.best.merit))


cdef inline void keep_cut(
    Workspace* work, const real* planes, int64_t cell, int lane, uint32_t rank,
    bint missing_goes_right,
) noexcept nogil:
    cdef double gain = (<const real*>work.gains)[cell]
    work.best = Cut(
        gain * work.lane_trust[lane], gain, planes[cell], work.lane_features[lane], rank,
        missing_goes_right, work.lane_lowest[lane] == 0, lane,
    )
