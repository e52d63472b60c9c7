# Score every cut in the planes, whichever way they were filled. A cut not allowed scores -1.
#
# Uses: criteria.pxi, targets.pxi, workspace.pxi

cdef void forbid_wrong_direction(
    const Workspace* work, const real* planes, int64_t size, int only_lane, real* gains
) noexcept nogil:
    """Apply monotonic constraints: the sides' means must be in order and in the node's bounds."""
    cdef int64_t width = work.panel.width, cut, i
    cdef int32_t last = work.node.n_channels - 1
    cdef const real* totals = planes + (first_channel_plane(work) + last) * size
    cdef double weight = scaled_weight(work), left, right
    cdef double total = work.panel.items.channels[last].total
    cdef double lowest = (work.node.lowest - work.node.centre) * work.node.target_scale
    cdef double highest = (work.node.highest - work.node.centre) * work.node.target_scale
    cdef int lane, feature, direction
    for lane in range(width if only_lane >= 0 else work.panel.n_lanes):
        feature = work.panel.features[only_lane if only_lane >= 0 else lane]
        direction = work.recipe.monotonic[feature]
        for cut in range(size // width if direction else 0):
            i = cut * width + lane
            left, right = totals[i] / planes[i], (total - totals[i]) / (weight - planes[i])
            if not (
                ((right - left) * direction >= 0)
                & (min(left, right) >= lowest) & (max(left, right) <= highest)
            ):
                gains[i] = -1


cdef void forbid_light_sides(
    const Workspace* work, const real* planes, int64_t size, real* gains
) noexcept nogil:
    cdef real lightest = <real>(
        work.recipe.leaves.min_weight_share * work.tree.root_weight * work.node.weight_scale
        - 4 * least_weight(work, planes)
    )
    cdef real heaviest = <real>scaled_weight(work) - lightest
    cdef int64_t i
    for i in range(size):
        gains[i] = gains[i] if (planes[i] >= lightest) & (planes[i] <= heaviest) else -1


cdef inline void score_cuts(
    const Workspace* work, const real* planes, int64_t size, int only_lane, real* gains
) noexcept nogil:
    """`only_lane` is the lane whose cuts fill all the planes' lanes, or -1."""
    score_gains(work, planes, size, gains)
    if work.recipe.monotonic != NULL:
        forbid_wrong_direction(work, planes, size, only_lane, gains)


cdef inline void find_highest_gains(
    const Workspace* work, const real* planes, int64_t size, real* gains, real* highest_out
) noexcept nogil:
    """Forbid cuts that leave too little on a side, and find the best gain left in each lane."""
    cdef const real* counts = planes + work.tree.counts_rows * size
    cdef real weight = <real>scaled_weight(work)
    cdef real fewest = <real>(work.recipe.leaves.min_samples_leaf - 0.5)
    cdef real most = (<real>work.node.n_rows if work.tree.counts_rows else weight) - fewest
    cdef real forbidden = -1, gain
    cdef real highest[LANES]
    cdef real row[LANES]
    cdef int64_t vector, i
    cdef int lane
    if work.recipe.leaves.min_weight_share:
        forbid_light_sides(work, planes, size, gains)
    for lane in range(LANES):
        highest[lane] = forbidden
    for vector in range(size >> 3):
        for lane in range(LANES):
            i = vector * LANES + lane
            gain = gains[i]
            row[lane] = gain = gain if (counts[i] > fewest) & (counts[i] < most) else forbidden
            highest[lane] = gain if gain > highest[lane] else highest[lane]
        for lane in range(LANES):
            gains[vector * LANES + lane] = row[lane]
    for lane in range(LANES):
        highest_out[lane] = highest[lane]
    for lane in range(NARROW if work.panel.width == NARROW else 0):
        highest_out[lane] = max(highest[lane], highest[lane + NARROW])


cdef inline double tie_margin(const Workspace* work, double gain) noexcept nogil:
    """A light side's sums are differences of heavy ones, so their error follows the whole node."""
    cdef double whole = 4e-15 * work.node.n_records
    return fabs(gain) * work.node.tie_tolerance + min(fabs(gain) * 1e-5, whole) + 1e-11 * whole


cdef inline bint improves(const Workspace* work, double merit) noexcept nogil:
    return (merit >= 0) & (merit > work.node.best.merit + tie_margin(work, work.node.best.merit))


cdef inline void keep_cut(
    Workspace* work, const real* planes, int64_t cell, int lane, uint32_t rank,
    bint missing_goes_right,
) noexcept nogil:
    cdef double gain = (<const real*>work.scratch.gains)[cell]
    work.node.best = Cut(
        gain * work.panel.trust[lane], gain, planes[cell], work.panel.features[lane], rank,
        missing_goes_right, work.panel.lowest[lane] == 0, lane,
    )
