# The random splitter: one cut in each lane, uniform between the node's lowest and highest value.
#
# A category's levels are in order of their targets by now, and its cut is uniform among them.
#
# Uses: pairs.pxi, workspace.pxi

cdef inline uint32_t rank_at_threshold(
    const Workspace* work, int lane, const double* values, double threshold
) noexcept nogil:
    """Return a rank that divides the node's items as the threshold does."""
    cdef uint32_t found = work.panel.low[lane], remaining = work.panel.high[lane] - found
    cdef uint32_t half, rank
    cdef int64_t i
    if remaining >> min(work.panel.items.size, 31):  # fewer items than steps of a binary search
        for i in range(work.panel.items.size):
            rank = work.panel.ranks[i * LANES + lane]
            found = max(found, rank & (0 - <uint32_t>(values[rank] <= threshold)))
        return found
    while remaining > 1:
        half = remaining >> 1
        found += half & (0 - <uint32_t>(values[found + half] <= threshold))
        remaining -= half
    return found


cdef inline void draw_cuts(Workspace* work) noexcept nogil:
    cdef Panel* panel = &work.panel
    cdef const double* values
    cdef double share, low, high, threshold
    cdef int lane
    for lane in range(panel.n_lanes):
        if not panel.trust[lane] > 0:
            continue
        if work.data.level_counts[panel.features[lane]]:
            panel.drawn_ranks[lane] = 1 + random_below(&work.tree.random, panel.high[lane] - 1)
            continue
        values = work.data.values + work.data.first_values[panel.features[lane]]
        low, high = values[panel.low[lane]], values[panel.high[lane]]
        share = random_share(&work.tree.random)
        threshold = low * (1 - share) + high * share  # high - low could overflow
        threshold = (threshold if low <= threshold < high else low) + 0.0
        panel.thresholds[lane] = threshold
        panel.drawn_ranks[lane] = rank_at_threshold(work, lane, values, threshold)


cdef inline void sum_left(
    const uint32_t* panel, const uint32_t* cuts, int64_t start, int64_t end, const real* amounts,
    real* sums_out,
) noexcept nogil:
    """Two items at a time, since an addition waits for the one before it."""
    cdef real even[LANES]
    cdef real odd[LANES]
    cdef int32_t tops[LANES]
    cdef const int32_t* ranks = <const int32_t*>panel + start * LANES
    cdef real first, second
    cdef int64_t i
    cdef int lane
    for lane in range(LANES):
        even[lane], odd[lane], tops[lane] = 0, 0, <int32_t>cuts[lane]
    for i in range((end - start) >> 1):
        first, second = amounts[start + 2 * i], amounts[start + 2 * i + 1]
        for lane in range(LANES):
            even[lane] = add_if_left(even[lane], first, ranks[lane], tops[lane])
            odd[lane] = add_if_left(odd[lane], second, ranks[LANES + lane], tops[lane])
        ranks += 2 * LANES
    first = amounts[end - 1] if (end - start) & 1 else 0
    for lane in range(LANES):
        sums_out[lane] = add_if_left(even[lane], first, ranks[lane], tops[lane]) + odd[lane]


cdef void cut_at_drawn_ranks(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    """Fill the planes. A second cut, if there is one, holds only the missing values."""
    cdef const Items* items = work.panel.items
    cdef const uint32_t* ranks = work.panel.ranks
    cdef const uint32_t* cuts = work.panel.drawn_ranks
    cdef const Channel* channel
    cdef uint32_t missing[LANES]
    cdef int64_t size = n_cuts * LANES, _cut
    cdef bint by_class = work.data.n_classes != 0
    cdef real* plane
    cdef int32_t c
    cdef int lane
    memset(missing, 0, sizeof(missing))
    for _cut in range(n_cuts):
        # Class planes add up to the weight plane.
        sum_left(ranks, cuts, 0, 0 if by_class else items.size, <const real*>items.weights, planes)
        if work.tree.counts_rows:
            sum_left(ranks, cuts, 0, items.size, <const real*>items.counts, planes + size)
        for c in range(work.node.n_channels):
            channel, plane = &items.channels[c], planes + (first_channel_plane(work) + c) * size
            sum_left(ranks, cuts, channel.start, channel.end, <const real*>channel.amounts, plane)
            for lane in range(LANES if by_class else 0):
                planes[lane] += plane[lane]
        cuts, planes = missing, planes + LANES
