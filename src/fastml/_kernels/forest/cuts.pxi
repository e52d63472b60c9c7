# Three ways to fill the planes with the left-hand sums of candidate cuts: every pair of items in
# a small node, a histogram in a larger one, and a sort for the cuts inside the histogram's bins.

cdef enum:
    FILL_CHUNK = 128


cdef inline void sum_pairs(
    const uint32_t* panel, int64_t n_cuts, int64_t start, int64_t end, const real* amounts,
    real* plane_out,
) noexcept nogil:
    """Each item's rank is a cut. Four at a time, so that the sums stay in registers."""
    cdef real first[LANES]
    cdef real second[LANES]
    cdef real third[LANES]
    cdef real fourth[LANES]
    cdef const int32_t* cuts
    cdef const int32_t* ranks
    cdef real amount, zero = 0
    cdef int64_t block, i
    cdef int lane
    for block in range(n_cuts >> 2):
        cuts = <const int32_t*>panel + 4 * LANES * block
        for lane in range(LANES):
            first[lane] = second[lane] = third[lane] = fourth[lane] = 0
        for i in range(start, end):
            ranks, amount = <const int32_t*>panel + i * LANES, amounts[i]
            for lane in range(LANES):
                first[lane] += zero if ranks[lane] > cuts[lane] else amount
                second[lane] += zero if ranks[lane] > cuts[LANES + lane] else amount
                third[lane] += zero if ranks[lane] > cuts[2 * LANES + lane] else amount
                fourth[lane] += zero if ranks[lane] > cuts[3 * LANES + lane] else amount
        for lane in range(LANES):
            plane_out[lane] = first[lane]
            plane_out[LANES + lane] = second[lane]
            plane_out[2 * LANES + lane] = third[lane]
            plane_out[3 * LANES + lane] = fourth[lane]
        plane_out += 4 * LANES


cdef inline int64_t cut_at_every_item(
    Workspace* work, real* planes, bint has_missing
) noexcept nogil:
    """Return the number of cuts. With missing values, the last cut holds only those."""
    cdef const Items* items = work.items
    cdef int64_t n = items.size, n_cuts = (n + has_missing + 3) & ~3, size = n_cuts * LANES
    cdef const Channel* channel
    cdef int32_t c
    memset(work.panel + n * LANES, 0, 4 * 4 * LANES)
    sum_pairs(work.panel, n_cuts, 0, n, <const real*>items.weights, planes)
    if work.counts_rows:
        sum_pairs(work.panel, n_cuts, 0, n, <const real*>items.counts, planes + size)
    for c in range(first_scored_channel(work), work.n_channels):
        channel = &items.channels[c]
        sum_pairs(
            work.panel, n_cuts, channel.start, channel.end, <const real*>channel.amounts,
            planes + (first_channel_plane(work) + c) * size,
        )
    return n_cuts


cdef inline int32_t first_scored_channel(const Workspace* work) noexcept nogil:
    """Under Gini impurity, the first of two classes only mirrors the second."""
    return (
        (work.settings.n_classes != 0) & (work.n_channels == 2)
        & (work.settings.criterion == VARIANCE)
    )


cdef inline int64_t choose_bins(Workspace* work) noexcept nogil:
    """Set each lane's shift, so that bins narrow with the node. Return the number of cuts."""
    cdef int64_t n = work.n_records
    cdef int bits = min(max(bit_length(<uint32_t>(n // max(2, work.n_channels >> 1))), 5), 8)
    cdef uint32_t span, widest = 0
    cdef int lane
    bits = min(bits, bit_length(work.max_bins) - 1)
    for lane in range(LANES):
        span = work.lane_high[lane] - work.lane_low[lane] if work.lane_trust[lane] > 0 else 0
        work.lane_shift[lane] = max(bit_length(span) - bits, 0)
        widest = max(widest, span >> work.lane_shift[lane])
    return widest + 2  # bin 0 is for missing values


cdef inline void add_to_bins(
    const uint32_t* cells, int64_t n, const int* lanes, int n_lanes,
    const real* amounts, real* plane, const real* more_amounts, real* more_plane,
) noexcept nogil:
    """Add to one plane or two. Neighbouring additions go to different lanes, and so overlap."""
    cdef int64_t i
    cdef int half, k
    cdef uint32_t cell
    cdef real amount, more = 0
    for i in range(n):
        amount = amounts[i]
        if more_plane != NULL:
            more = more_amounts[i]
        for half in range(2):
            for k in range(4 * half, 4 * half + 4):
                if k < n_lanes:
                    cell = cells[i * LANES + lanes[k]]
                    plane[cell] += amount
                    if more_plane != NULL:
                        more_plane[cell] += more


cdef void fill_histogram(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    cdef const Items* items = work.items
    cdef const Channel* channels = items.channels
    cdef const real* weights = <const real*>items.weights
    cdef uint32_t cells[FILL_CHUNK * LANES]
    cdef uint32_t low[LANES]
    cdef uint32_t shift[LANES]
    cdef int lanes[LANES]
    cdef int lane, n_lanes = 0
    cdef int64_t size = n_cuts * LANES, start = 0, end, i, c = 0
    cdef real* channel_planes = planes + first_channel_plane(work) * size
    cdef const uint32_t* ranks
    cdef uint32_t cut
    for lane in range(LANES):
        low[lane], shift[lane] = work.lane_low[lane], work.lane_shift[lane]
        lanes[lane] = 0
    for lane in range(LANES):
        lanes[n_lanes] = lane
        n_lanes += work.lane_trust[lane] > 0
    memset(planes, 0, (first_channel_plane(work) + work.n_channels) * size * sizeof(real))

    while start < items.size:
        end = min(start + FILL_CHUNK, channels[c].end)
        ranks = work.panel + start * LANES
        for i in range(end - start):
            for lane in range(LANES):
                cut = ((ranks[i * LANES + lane] - low[lane]) >> shift[lane]) + 1
                cells[i * LANES + lane] = (cut if ranks[i * LANES + lane] else 0) * LANES + lane
        if work.counts_rows:
            add_to_bins(
                cells, end - start, lanes, n_lanes, <const real*>items.counts + start,
                planes + size, <const real*>NULL, <real*>NULL,
            )
        if work.settings.n_classes:
            add_to_bins(
                cells, end - start, lanes, n_lanes, weights + start,
                channel_planes + c * size, <const real*>NULL, <real*>NULL,
            )
            c += end == channels[c].end
        else:
            add_to_bins(
                cells, end - start, lanes, n_lanes, <const real*>channels[0].amounts + start,
                channel_planes, weights + start, planes,
            )
            for i in range(1, work.n_channels):
                add_to_bins(
                    cells, end - start, lanes, n_lanes, <const real*>channels[i].amounts + start,
                    channel_planes + i * size, <const real*>NULL, <real*>NULL,
                )
        start = end


cdef void accumulate_bins(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    """Turn sums in bins into sums up to each bin. Class planes add up to the weight plane."""
    cdef real running[LANES]
    cdef int64_t size = n_cuts * LANES, cut, i, p
    cdef bint by_class = work.settings.n_classes != 0
    cdef real* plane
    cdef int lane
    for p in range(by_class, first_channel_plane(work) + work.n_channels):
        plane = planes + p * size
        for lane in range(LANES):
            running[lane] = 0
        for cut in range(n_cuts):
            for lane in range(LANES):
                running[lane] += plane[cut * LANES + lane]
                plane[cut * LANES + lane] = running[lane]
        if by_class and p >= first_channel_plane(work):
            for i in range(size):
                planes[i] += plane[i]


cdef void send_missing_right(
    Workspace* work, real* planes, int64_t n_cuts, int64_t missing_cut
) noexcept nogil:
    """Take the sums of the cut that holds only missing values out of every cut."""
    cdef real missing[LANES]
    cdef int64_t cut, p
    cdef real* plane
    cdef int lane
    for p in range(first_channel_plane(work) + work.n_channels):
        plane = planes + p * n_cuts * LANES
        for lane in range(LANES):
            missing[lane] = plane[missing_cut * LANES + lane]
        for cut in range(n_cuts):
            for lane in range(LANES):
                plane[cut * LANES + lane] -= missing[lane]


cdef inline int64_t sort_window(
    Workspace* work, int lane, uint32_t low, uint32_t high
) noexcept nogil:
    """Sort the items of a lane whose ranks are in [low, high] into pairs; return how many."""
    cdef const uint32_t* ranks = work.panel + lane
    cdef uint64_t* pairs = work.pairs
    cdef int64_t i, n = 0
    for i in range(work.items.size):
        pairs[n] = make_pair(ranks[i * LANES], <uint32_t>i)
        n += ranks[i * LANES] - low <= high - low
    sort_pairs(pairs, work.spare_pairs, n)
    return n


cdef inline void cut_after_sorted_items(
    Workspace* work, const uint64_t* pairs, int64_t n, real* planes, int64_t size
) noexcept nogil:
    """Continue the running sums over `n` sorted items. Here the lanes are consecutive cuts."""
    cdef const Items* items = work.items
    cdef const Channel* channel
    cdef const real* amounts
    cdef real* plane
    cdef int64_t i, p, first = first_channel_plane(work)
    cdef uint32_t item, start, length
    cdef double total
    for p in range(first + work.n_channels):
        amounts, start, length = <const real*>(items.counts if p else items.weights), 0, items.size
        if p >= first:
            if p - first < first_scored_channel(work):
                continue
            channel = &items.channels[p - first]
            amounts = <const real*>channel.amounts
            start, length = channel.start, channel.end - channel.start
        plane, total = planes + p * size, work.running_sums[p]
        for i in range(n):
            item = <uint32_t>pairs[i]
            total += masked(amounts[item], item - start < length)
            plane[i] = <real>total
        for i in range(n, size):
            plane[i] = 0
        work.running_sums[p] = total
