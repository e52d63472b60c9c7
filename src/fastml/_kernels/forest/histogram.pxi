# Fill the planes for a larger node from a histogram over its own range of ranks.
#
# Uses: sort.pxi, workspace.pxi

cdef enum:
    FILL_CHUNK = 256


cdef inline int64_t choose_bins(Workspace* work) noexcept nogil:
    """Set each lane's shift, so that bins narrow with the node. Return the number of cuts."""
    cdef int64_t n = work.node.n_records
    cdef int bits = min(max(bit_length(<uint32_t>(n // max(2, work.node.n_channels >> 1))), 5), 8)
    cdef uint32_t span, widest = 0
    cdef Panel* panel = &work.panel
    cdef int i, lane
    bits = min(bits, bit_length(work.data.max_bins) - 1)
    memset(panel.shift, 0, sizeof(panel.shift))
    for i in range(panel.n_searched):
        lane = panel.searched[i]
        span = panel.high[lane] - panel.low[lane]
        panel.shift[lane] = max(bit_length(span) - bits, 0)
        widest = max(widest, span >> panel.shift[lane])
    if panel.width == NARROW:  # for the second item of each vector
        memcpy(panel.shift + NARROW, panel.shift, 4 * NARROW)
        memcpy(panel.low + NARROW, panel.low, 4 * NARROW)
    # Bin 0 is for missing values, and a narrow panel's cuts fill whole vectors.
    return widest + 2 + (widest & (work.panel.width == NARROW))


cdef inline uint32_t bin_of(uint32_t rank, uint32_t low, uint32_t shift) noexcept nogil:
    return ((rank - low) >> shift) + 1 if rank else 0


cdef inline uint32_t top_of_bin(const Workspace* work, int lane, int64_t cut) noexcept nogil:
    return <uint32_t>(work.panel.low[lane] + (cut << work.panel.shift[lane]) - 1) if cut else 0


cdef inline void add_to_four_lanes(
    const uint32_t* offsets, const int64_t* lanes, int n_lanes, const real* amounts, int bundle,
    char* sums,
) noexcept nogil:
    cdef real cell[4]
    cdef real* address
    cdef int k, j
    for k in range(4):
        if k < n_lanes:
            address = <real*>(sums + offsets[lanes[k]])
            for j in range(bundle):
                cell[j] = address[j] + amounts[j]
            for j in range(bundle):
                address[j] = cell[j]


cdef inline void add_items(
    const Workspace* work, const uint32_t* offsets, const real* amounts, int64_t start,
    int64_t end, int bundle, int n_lanes, real* sums, real* second_sums,
) noexcept nogil:
    """Add the first `bundle` of an item's amount, weight, count and magnitude, side by side."""
    cdef int64_t i, width = LANES if n_lanes > NARROW else work.panel.width
    cdef const real* weights = <const real*>work.panel.items.weights
    cdef const real* counts = <const real*>work.panel.items.counts
    cdef size_t target = <size_t>sums, turn = <size_t>sums ^ <size_t>second_sums
    cdef int64_t lanes[LANES]
    cdef real item[4]
    for i in range(4):
        lanes[i], lanes[i + 4] = work.panel.searched[i], work.panel.searched[i + 4]
    for i in range(start, end):
        item[0] = amounts[i]
        if bundle > 1:
            item[1] = weights[i]
        if bundle > 2:
            item[2], item[3] = counts[i], <real>fabs(amounts[i])
        add_to_four_lanes(offsets, lanes, n_lanes, item, bundle, <char*>target)
        add_to_four_lanes(offsets, lanes + 4, n_lanes - 4, item, bundle, <char*>target)
        offsets, target = offsets + width, target ^ turn


cdef inline void find_offsets(
    const Workspace* work, int64_t start, int64_t end, int32_t cell_bytes, uint32_t* offsets_out
) noexcept nogil:
    """Find where these items' cells are, in bytes. Adding them in the same loop would stall."""
    cdef const Panel* panel = &work.panel
    cdef const uint32_t* ranks = panel.ranks + start * panel.width
    cdef int32_t cut, zero = 0, last_lane = <int32_t>panel.width - 1
    cdef int lane, cut_bits = bit_length(<uint32_t>panel.width * cell_bytes) - 1
    cdef uint32_t origin[LANES]
    cdef int32_t shift[LANES]
    cdef int64_t vector
    for lane in range(LANES):
        shift[lane] = panel.shift[lane]
        # A missing rank is in bin 0. An unused lane may hold anything, and so must wrap around.
        origin[lane] = panel.low[lane] - (1U << shift[lane])
    for vector in range(((end - start) * panel.width + NARROW) >> 3):
        for lane in range(LANES):
            cut = max(<int32_t>(ranks[vector * LANES + lane] - origin[lane]), zero) >> shift[lane]
            offsets_out[vector * LANES + lane] = (
                (<uint32_t>cut << cut_bits) + (lane & last_lane) * cell_bytes
            )


cdef inline void sum_bins(
    const Workspace* work, int64_t size, const Channel* channel, int bundle, real* sums
) noexcept nogil:
    cdef uint32_t offsets[FILL_CHUNK * LANES]
    cdef const real* amounts = <const real*>channel.amounts
    cdef int n_lanes = work.panel.n_searched
    cdef int64_t i, start = channel.start, end
    cdef real* second = sums
    size *= bundle
    memset(sums, 0, size * sizeof(real))
    # An addition waits for the last one to its cell, so a long run takes turns between two copies.
    if n_lanes <= NARROW and channel.end - start > size >> 1:
        second = <real*>work.scratch.second_sums
        memset(second, 0, size * sizeof(real))
    while start < channel.end:
        end = min(start + FILL_CHUNK, channel.end)
        find_offsets(work, start, end, bundle * sizeof(real), offsets)
        # A loop for each number of lanes, so that none has a test or a spill inside.
        if n_lanes == 1:
            add_items(work, offsets, amounts, start, end, bundle, 1, sums, second)
        elif n_lanes == 2:
            add_items(work, offsets, amounts, start, end, bundle, 2, sums, second)
        elif n_lanes == 3:
            add_items(work, offsets, amounts, start, end, bundle, 3, sums, second)
        elif n_lanes == 4:
            add_items(work, offsets, amounts, start, end, bundle, 4, sums, second)
        elif n_lanes == 5:
            add_items(work, offsets, amounts, start, end, bundle, 5, sums, sums)
        elif n_lanes == 6:
            add_items(work, offsets, amounts, start, end, bundle, 6, sums, sums)
        elif n_lanes == 7:
            add_items(work, offsets, amounts, start, end, bundle, 7, sums, sums)
        else:
            add_items(work, offsets, amounts, start, end, bundle, 8, sums, sums)
        start = end
    for i in range(size if second != sums else 0):
        sums[i] += second[i]


cdef void sum_amounts(
    const Workspace* work, int64_t size, const Channel* channel, real* plane_out
) noexcept nogil:
    sum_bins(work, size, channel, 1, plane_out)


cdef void sum_amounts_and_weights(
    const Workspace* work, int64_t size, real* planes
) noexcept nogil:
    """For a regression's first channel, where rows need no counting."""
    cdef real* sums = <real*>work.scratch.bundled_sums
    cdef int64_t i
    sum_bins(work, size, work.panel.items.channels, 2, sums)
    for i in range(size):
        planes[size + i], planes[i] = sums[2 * i], sums[2 * i + 1]


cdef void sum_whole_bundles(
    const Workspace* work, int64_t size, int32_t c, real* planes
) noexcept nogil:
    """An exact regression gets one more plane, of absolute amounts, to bound gains inside bins."""
    cdef real* sums = <real*>work.scratch.bundled_sums
    cdef int64_t i
    cdef real* totals = planes + (first_channel_plane(work) + c) * size
    cdef real* magnitudes = totals + (work.node.n_channels - c) * size
    sum_bins(work, size, work.panel.items.channels + c, 4, sums)
    for i in range(size):
        totals[i], planes[i] = sums[4 * i], sums[4 * i + 1]
    for i in range(size if work.tree.counts_rows else 0):
        planes[size + i] = sums[4 * i + 2]
    for i in range(size if work.recipe.splitter.exact else 0):
        magnitudes[i] = sums[4 * i + 3] + (magnitudes[i] if c else 0)


cdef void fill_histogram(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    cdef const Items* items = work.panel.items
    cdef Channel counts = Channel(0, items.size, items.counts, 0.0, 0.0, 0)
    cdef bint by_class = work.data.n_classes != 0
    cdef int64_t size = n_cuts * work.panel.width
    cdef int32_t c
    if by_class and work.tree.counts_rows:
        sum_amounts(work, size, &counts, planes + size)
    for c in range(work.node.n_channels):
        if by_class or (c and not work.recipe.splitter.exact):
            sum_amounts(
                work, size, &items.channels[c],
                planes + (first_channel_plane(work) + c) * size,
            )
        elif work.tree.counts_rows or work.recipe.splitter.exact:
            sum_whole_bundles(work, size, c, planes)
        else:
            sum_amounts_and_weights(work, size, planes)


cdef inline void accumulate_plane(real* plane, int64_t size, bint is_narrow) noexcept nogil:
    """In a narrow plane a step passes two cuts, so each half adds the bin before its own too."""
    cdef real running[LANES]
    cdef real before[LANES]
    cdef int64_t vector
    cdef int lane
    for lane in range(LANES):
        running[lane] = 0
        before[lane] = plane[lane - NARROW] if is_narrow and lane >= NARROW else 0
    for vector in range(size >> 3):
        for lane in range(LANES):
            running[lane] += plane[lane] + before[lane] if is_narrow else plane[lane]
        for lane in range(LANES if is_narrow else 0):
            before[lane] = plane[NARROW + lane]
        for lane in range(LANES):
            plane[lane] = running[lane]
        plane += LANES


cdef inline void add_up_classes(const Workspace* work, real* planes, int64_t size) noexcept nogil:
    """Fill the weight plane. A node that is searched has two classes or more."""
    cdef const real* totals = planes + first_channel_plane(work) * size
    cdef int64_t c, i
    for i in range(size & -LANES):
        planes[i] = totals[i] + totals[size + i]
    for c in range(2, work.node.n_channels):
        for i in range(size & -LANES):
            planes[i] += totals[c * size + i]


cdef void accumulate_bins(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    """Turn sums in bins into sums up to each bin."""
    cdef int64_t size = n_cuts * work.panel.width, p
    cdef bint by_class = work.data.n_classes != 0
    for p in range(by_class, first_channel_plane(work) + work.node.n_channels):
        if work.panel.width == NARROW:
            accumulate_plane(planes + p * size, size, True)
        else:
            accumulate_plane(planes + p * size, size, False)
    if by_class:
        add_up_classes(work, planes, size)
