# Try the cuts inside a histogram's bins, by sorting the items there: beside the best cut between
# bins and at the ends or, for an exact search, in every bin that could hold a better one.
#
# Uses: criteria.pxi, histogram.pxi, score.pxi, sort.pxi, targets.pxi, workspace.pxi

cdef inline void cut_after_sorted_items(
    Workspace* work, const uint64_t* pairs, int64_t n, real* planes, int64_t size
) noexcept nogil:
    """Continue the running sums over `n` sorted items. Here the lanes are consecutive cuts."""
    cdef const Items* items = work.panel.items
    cdef const Channel* channel
    cdef const real* amounts
    cdef real* plane
    cdef int64_t i, p, first = first_channel_plane(work)
    cdef uint32_t item, start, length
    cdef double total
    for p in range(first + work.node.n_channels):
        amounts, start, length = <const real*>(items.counts if p else items.weights), 0, items.size
        if p >= first:
            if p - first < first_scored_channel(work):
                continue
            channel = &items.channels[p - first]
            amounts = <const real*>channel.amounts
            start, length = channel.start, channel.end - channel.start
        plane, total = planes + p * size, work.scratch.running_sums[p]
        for i in range(n):
            item = <uint32_t>pairs[i]
            total += masked(amounts[item], item - start < length)
            plane[i] = <real>total
        for i in range(n, size):
            plane[i] = 0
        work.scratch.running_sums[p] = total


cdef inline bint wins_tie(
    const Workspace* work, int lane, uint32_t rank, bint missing_goes_right
) noexcept nogil:
    return missing_goes_right == work.node.best.missing_goes_right and (
        lane < work.node.best.lane or (lane == work.node.best.lane and rank < work.node.best.rank)
    )


cdef void search_sorted_items(
    Workspace* work, const real* planes, int64_t n_cuts, int lane, int64_t first_bin,
    const uint64_t* pairs, int64_t n, bint missing_goes_right,
) noexcept nogil:
    """Try a cut after each of `n` sorted items, which fill whole bins from `first_bin` on."""
    cdef real* fine = <real*>work.scratch.fine_planes
    cdef real* gains = <real*>work.scratch.gains
    cdef real highest[LANES]
    cdef int64_t i, count, size, width = work.panel.width
    cdef double best, merit
    cdef int k
    for i in range(first_channel_plane(work) + work.node.n_channels):
        work.scratch.running_sums[i] = planes[(i * n_cuts + first_bin - 1) * width + lane]
    n -= 1  # the last cut is between bins, and has been tried
    while n > 0:
        count = min(n, work.data.max_bins)
        size = (count + LANES - 1) & ~(LANES - 1)
        cut_after_sorted_items(work, pairs, count, fine, size)
        score_cuts(work, fine, size, lane, gains)
        for i in range(count):
            gains[i] = gains[i] if key_of(pairs[i]) != key_of(pairs[i + 1]) else -1
        find_highest_gains(work, fine, size, gains, highest)
        best = -1
        for k in range(LANES):
            best = max(best, <double>highest[k])
        merit = best * work.panel.trust[lane]
        if best >= 0 and merit >= work.node.best.merit - tie_margin(work, work.node.best.merit):
            best -= tie_margin(work, best)
            i = 0
            while gains[i] < best:
                i += 1
            if improves(work, merit) or wins_tie(work, lane, key_of(pairs[i]), missing_goes_right):
                keep_cut(work, fine, i, lane, key_of(pairs[i]), missing_goes_right)
        pairs += count
        n -= count


cdef inline bint has_wide_bins(const Workspace* work) noexcept nogil:
    cdef uint32_t shifts = 0
    cdef int lane
    for lane in range(LANES):
        shifts |= work.panel.shift[lane]
    return shifts != 0


cdef void search_inside_bins(
    Workspace* work, const real* planes, int64_t n_cuts, int lane, int64_t first_bin,
    int64_t last_bin, bint missing_goes_right,
) noexcept nogil:
    cdef const uint32_t* ranks = work.panel.ranks + lane
    cdef uint64_t* pairs = work.scratch.pairs
    cdef int64_t i, n = 0, width = work.panel.width
    cdef uint32_t low = top_of_bin(work, lane, first_bin - 1) + 1
    cdef uint32_t span = top_of_bin(work, lane, last_bin) - low
    for i in range(work.panel.items.size):
        if ranks[i * width] - low <= span:  # seldom true, so a branch is cheapest
            pairs[n] = make_pair(ranks[i * width], <uint32_t>i)
            n += 1
    sort_pairs(pairs, work.scratch.spare_pairs, n)
    search_sorted_items(work, planes, n_cuts, lane, first_bin, pairs, n, missing_goes_right)


cdef void search_end_bins(
    Workspace* work, const real* planes, int64_t n_cuts, bint missing_goes_right
) noexcept nogil:
    """On noise, the best cut often sets only a few rows apart, and so leaves the node nearly whole.

    Cuts between bins would divide it for nothing, which costs accuracy further down.
    """
    cdef int64_t last
    cdef int lane
    for lane in range(work.panel.n_lanes):
        if work.panel.shift[lane]:
            last = bin_of(work.panel.high[lane], work.panel.low[lane], work.panel.shift[lane])
            search_inside_bins(work, planes, n_cuts, lane, 1, 1, missing_goes_right)
            search_inside_bins(work, planes, n_cuts, lane, last, last, missing_goes_right)


cdef inline void bound_gains_inside_bins(
    const Workspace* work, const real* planes, int64_t n_cuts, real* bounds_out
) noexcept nogil:
    """For each bin after the first, bound the variance gain of any cut inside it.

    Across a bin, a channel's excess over its mean moves from one known value to another, in steps
    whose sizes add up to `travel`. So it never passes (|first + last| + travel) / 2.
    """
    cdef int64_t width = work.panel.width, size = (n_cuts - 1) * width, i
    cdef int32_t c, first = first_scored_channel(work)
    cdef const real* channel_planes = planes + first_channel_plane(work) * n_cuts * width
    cdef const real* magnitudes = channel_planes + work.node.n_channels * n_cuts * width + width
    cdef const real* totals
    cdef real weight = <real>scaled_weight(work), mean, inside, travel, reach, low, high
    # No cut leaves less than the lightest row on a side.
    cdef real lightest = <real>(work.node.lightest * work.node.weight_scale)
    cdef real floor = max(lightest, least_weight(work, planes))
    cdef real two_rows = 1.5 * floor - 1e-12 * weight
    cdef bint by_class = work.data.n_classes != 0
    memset(bounds_out, 0, size * sizeof(real))
    for c in range(first, work.node.n_channels):
        totals = channel_planes + c * n_cuts * width
        mean = <real>(work.panel.items.channels[c].total / scaled_weight(work))
        for i in range(size):
            inside = planes[i + width] - planes[i]
            if by_class:
                travel = (totals[i + width] - totals[i]) * (1 - 2 * mean) + inside * mean
            else:
                travel = magnitudes[i] + inside * <real>fabs(mean)
            reach = totals[i] + totals[i + width] - mean * (planes[i] + planes[i + width])
            reach = <real>fabs(reach) + travel
            bounds_out[i] += reach * reach
    for i in range(size):
        low, high = planes[i] + floor, weight - planes[i + width] + floor
        bounds_out[i] *= (1 + first) * weight / (4 * max(
            min(low * (weight - low), high * (weight - high)), floor * floor
        ))
        # A bin needs two rows to have a cut inside.
        bounds_out[i] = bounds_out[i] if planes[i + width] - planes[i] >= two_rows else -1


cdef void search_inside_all_bins(
    Workspace* work, const real* planes, int64_t n_cuts, bint missing_goes_right
) noexcept nogil:
    cdef real bounds[(MAX_BINS + 2) * LANES]
    cdef uint8_t is_open[MAX_BINS + 3]
    cdef const uint32_t* ranks
    cdef uint64_t* pairs = work.scratch.pairs
    cdef bint is_bounded = work.recipe.splitter.exact and work.recipe.criterion.is_quadratic
    cdef int64_t i, n, n_open, start, first_bin, last_bin, width = work.panel.width
    cdef uint32_t low, shift
    cdef real needed
    cdef int lane
    if not has_wide_bins(work):
        return
    if is_bounded:
        bound_gains_inside_bins(work, planes, n_cuts, bounds)
    for lane in range(work.panel.n_lanes):
        ranks, low, shift = work.panel.ranks + lane, work.panel.low[lane], work.panel.shift[lane]
        if shift == 0:
            continue
        needed = <real>max(work.node.best.merit * (1 - 1e-5) / work.panel.trust[lane] - 1e-20, 0.0)
        is_open[0], n_open = False, 0
        for i in range(1, n_cuts):
            is_open[i] = not is_bounded or bounds[(i - 1) * width + lane] >= needed
            n_open += is_open[i]
        n = 0
        for i in range(work.panel.items.size if n_open else 0):
            pairs[n] = make_pair(ranks[i * width], <uint32_t>i)
            n += is_open[bin_of(ranks[i * width], low, shift)]
        sort_pairs(pairs, work.scratch.spare_pairs, n)
        i = 0
        while i < n:  # each run of open bins starts from the sums of the bin before it
            start, first_bin = i, bin_of(key_of(pairs[i]), low, shift)
            last_bin = first_bin
            while last_bin + 1 < n_cuts and is_open[last_bin + 1]:
                last_bin += 1
            while i < n and key_of(pairs[i]) <= top_of_bin(work, lane, last_bin):
                i += 1
            search_sorted_items(
                work, planes, n_cuts, lane, first_bin, pairs + start, i - start, missing_goes_right
            )
