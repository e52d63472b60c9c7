# Fill the planes with the left-hand sums of candidate cuts: from every pair of items in a small
# node, and from a histogram in a larger one.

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


cdef inline uint32_t bin_of(uint32_t rank, uint32_t low, uint32_t shift) noexcept nogil:
    return ((rank - low) >> shift) + 1 if rank else 0


cdef inline uint32_t top_of_bin(const Workspace* work, int lane, int64_t cut) noexcept nogil:
    return <uint32_t>(work.lane_low[lane] + (cut << work.lane_shift[lane]) - 1) if cut else 0


cdef inline bint tracks_magnitudes(const Workspace* work) noexcept nogil:
    """An exact regression keeps one more plane, of absolute amounts, to bound gains inside bins."""
    return work.settings.exact and not work.settings.n_classes


cdef inline void add_to_four_lanes(
    const uint32_t* cells, const int64_t* lanes, int n_lanes, real amount, real* plane,
    real more, real* more_plane,
) noexcept nogil:
    cdef uint32_t cell
    cdef int k
    for k in range(4):
        if k == n_lanes:
            break
        cell = cells[lanes[k]]
        plane[cell] += amount
        if more_plane != NULL:
            more_plane[cell] += more


cdef inline void add_to_bins(
    const uint32_t* cells, int64_t n, const int64_t* lanes, int n_lanes,
    const real* amounts, real* plane, const real* more_amounts, real* more_plane,
) noexcept nogil:
    """Add to one plane or two. Neighbouring additions go to different lanes, and so overlap."""
    cdef int64_t i
    cdef real amount, more = 0
    for i in range(n):
        amount = amounts[i]
        if more_plane != NULL:
            more = more_amounts[i]
        add_to_four_lanes(cells + i * LANES, lanes, n_lanes, amount, plane, more, more_plane)
        if n_lanes > 4:
            add_to_four_lanes(
                cells + i * LANES, lanes + 4, n_lanes - 4, amount, plane, more, more_plane
            )


cdef void fill_histogram(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    cdef const Items* items = work.items
    cdef const Channel* channels = items.channels
    cdef const real* weights = <const real*>items.weights
    cdef uint32_t cells[FILL_CHUNK * LANES]
    cdef real magnitudes[FILL_CHUNK]
    cdef uint32_t low[LANES]
    cdef uint32_t shift[LANES]
    cdef int64_t lanes[LANES]
    cdef int lane, n_lanes = 0
    cdef int64_t size = n_cuts * LANES, start = 0, end, i, c = 0, output
    cdef real* channel_planes = planes + first_channel_plane(work) * size
    cdef const uint32_t* ranks
    cdef uint32_t cut
    for lane in range(LANES):
        low[lane], shift[lane] = work.lane_low[lane], work.lane_shift[lane]
        lanes[lane] = 0
    for lane in range(LANES):
        lanes[n_lanes] = lane
        n_lanes += work.lane_trust[lane] > 0
    cdef int64_t n_planes = first_channel_plane(work) + work.n_channels + tracks_magnitudes(work)
    memset(planes, 0, n_planes * size * sizeof(real))

    while start < items.size:
        end = min(start + FILL_CHUNK, channels[c].end)
        ranks = work.panel + start * LANES
        for i in range(end - start):
            for lane in range(LANES):
                cut = bin_of(ranks[i * LANES + lane], low[lane], shift[lane])
                cells[i * LANES + lane] = cut * LANES + lane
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
        if tracks_magnitudes(work):
            memset(magnitudes, 0, sizeof(magnitudes))
            for output in range(work.n_channels):
                for i in range(end - start):
                    magnitudes[i] += <real>fabs((<const real*>channels[output].amounts)[start + i])
            add_to_bins(
                cells, end - start, lanes, n_lanes, magnitudes, planes + (n_planes - 1) * size,
                <const real*>NULL, <real*>NULL,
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
