# The gain of a cut, under each criterion that is a function of sums. medians.pxi has the other.
#
# The contract. A gain is one function, called once for all the cuts of a panel.
# - It reads the planes: each cut's weight on the left, and its sum there in each channel. The
#   right side's are the node's totals less those. All are in the node's own scale.
# - It writes a gain for each of a plane's `size` cells: the fall in weight × impurity, or -1 for a
#   cut that it forbids. Sides may be empty or too small; score.pxi forbids those afterwards.
# - It must give the same bits on every CPU: no libm, and no fused arithmetic.
# - If it `is_quadratic` in the sums, targets are centred, light nodes sum in float, gains scale
#   with the square of the target, and an exact search bounds them inside bins. Otherwise targets
#   are only scaled, sums are double, and gains scale with the target.
#
# Uses: targets.pxi, workspace.pxi

cdef enum:
    # The `kernel` of a criterion in _engine/trees/criteria.py.
    VARIANCE = 0
    DEVIANCE = 1
    POSITIVE_DEVIANCE = 2


cdef inline real least_weight(const Workspace* work, const real* _planes) noexcept nogil:
    """A floor for each side's weight, above the rounding error of total - left."""
    return <real>(scaled_weight(work) * (1e-6 if sizeof(real) == 4 else 1e-15))


cdef inline void score_variance(
    const Workspace* work, const real* planes, int64_t size, real* gains
) noexcept nogil:
    """Gini impurity is the variance of class indicators."""
    cdef int64_t vector, i
    cdef int32_t c, first = first_scored_channel(work), last = work.node.n_channels - 1
    cdef real weight = <real>scaled_weight(work), floor = least_weight(work, planes)
    cdef real factor = weight * (1 + first), mean, excess, squares, left, right
    cdef real row[LANES]
    cdef const real* totals
    cdef int lane
    for c in range(first, last + 1):
        totals = planes + (first_channel_plane(work) + c) * size
        mean = <real>(work.panel.items.channels[c].total / scaled_weight(work))
        for vector in range(size >> 3):
            for lane in range(LANES):
                i = vector * LANES + lane
                excess = totals[i] - planes[i] * mean
                row[lane] = excess * excess
            if c > first:
                for lane in range(LANES):
                    row[lane] += gains[vector * LANES + lane]
            if c == last:
                for lane in range(LANES):
                    left, squares = planes[vector * LANES + lane], row[lane]
                    right = weight - left
                    row[lane] = factor * squares / (max(left, floor) * max(right, floor))
            for lane in range(LANES):
                gains[vector * LANES + lane] = row[lane]


cdef void score_deviance(
    const Workspace* work, const real* planes, int64_t size, bint forbids_zero, real* gains
) noexcept nogil:
    """Entropy is the Poisson deviance of class indicators."""
    cdef int64_t i
    cdef double weight = scaled_weight(work), floor = least_weight(work, planes)
    cdef double total, mean, left, right, gain, least
    cdef const real* totals
    cdef int32_t c
    memset(gains, 0, size * sizeof(real))
    for c in range(work.node.n_channels):
        totals = planes + (first_channel_plane(work) + c) * size
        total = work.panel.items.channels[c].total
        mean = max(total / weight, 1e-200)
        least = total * 1e-13 if forbids_zero else -1.0
        for i in range(size):
            left, right = max(<double>totals[i], 1e-250), max(total - totals[i], 1e-250)
            gain = left * portable_log(left / (mean * max(<double>planes[i], floor)))
            gain += right * portable_log(right / (mean * max(weight - planes[i], floor)))
            gains[i] += <real>(gain if min(left, right) > least else -INFINITY)
    for i in range(size):
        gains[i] = max(gains[i], <real>0) if gains[i] > -INFINITY else -1


cdef inline void score_gains(
    const Workspace* work, const real* planes, int64_t size, real* gains
) noexcept nogil:
    cdef int kind = work.recipe.criterion.kind
    if kind == VARIANCE:
        score_variance(work, planes, size, gains)
    else:
        score_deviance(work, planes, size, kind == POSITIVE_DEVIANCE, gains)
