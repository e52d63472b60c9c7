# Fill the planes for a larger node from a histogram over its own range of ranks.
#
# Uses: sort.pxi, workspace.pxi

cdef enum:
    FILL_CHUNK = 128


cdef inline int64_t choose_bins(Workspace* work) noexcept nogil:
    """Set each lane's shift, so that bins narrow with the node. Return the number of cuts."""
    cdef int64_t n = work.node.n_records
    cdef int bits = min(max(bit_length(<uint32_t>(n // max(2, work.node.n_channels >> 1))), 5), 8)
    cdef uint32_t span, widest = 0
    cdef int lane
    bits = min(bits, bit_length(work.data.max_bins) - 1)
    for lane in range(LANES):
        span = work.panel.high[lane] - work.panel.low[lane] if work.panel.trust[lane] > 0 else 0
        work.panel.shift[lane] = max(bit_length(span) - bits, 0)
        widest = max(widest, span >> work.panel.shift[lane])
    return widest + 2  # bin 0 is for missing values


cdef inline uint32_t bin_of(uint32_t rank, uint32_t low, uint32_t shift) noexcept nogil:
    return ((rank - low) >> shift) + 1 if rank else 0


cdef inline uint32_t top_of_bin(const Workspace* work, int lane, int64_t cut) noexcept nogil:
    return <uint32_t>(work.panel.low[lane] + (cut << work.panel.shift[lane]) - 1) if cut else 0


cdef inline void add_to_four_lanes(
    const uint32_t* cells, const int64_t* lanes, int n_lanes, const real* amounts, int width,
    real* sums,
) noexcept nogil:
    cdef real cell[4]
    cdef real* address
    cdef int k, j
    for k in range(4):
        if k == n_lanes:
            break
        address = sums + <int64_t>cells[lanes[k]] * width
        for j in range(width):
            cell[j] = address[j] + amounts[j]
        for j in range(width):
            address[j] = cell[j]


cdef inline void add_to_bins(
    const uint32_t* cells, int64_t n, const int64_t* lanes, int n_lanes, const real* amounts,
    int width, real* sums,
) noexcept nogil:
    """Add `width` amounts an item. Neighbouring additions go to different lanes, and so overlap."""
    cdef real own[4]
    cdef int64_t i
    cdef int j
    for i in range(n):
        for j in range(width):
            own[j] = amounts[i * width + j]
        add_to_four_lanes(cells + i * LANES, lanes, n_lanes, own, width, sums)
        if n_lanes > 4:
            add_to_four_lanes(cells + i * LANES, lanes + 4, n_lanes - 4, own, width, sums)


cdef inline void bundle_amounts(
    const Workspace* work, int64_t start, int64_t n, int width, real* bundles_out
) noexcept nogil:
    """Put each item's weight, first channel, count and magnitude side by side."""
    cdef const Items* items = work.panel.items
    cdef const real* weights = <const real*>items.weights + start
    cdef const real* amounts = <const real*>items.channels[0].amounts + start
    cdef const real* counts = weights
    cdef int64_t i, c
    if work.tree.counts_rows:
        counts = <const real*>items.counts + start
    for i in range(n):
        bundles_out[i * width], bundles_out[i * width + 1] = weights[i], amounts[i]
        if width == 4:
            bundles_out[i * 4 + 2], bundles_out[i * 4 + 3] = counts[i], <real>fabs(amounts[i])
    for c in range(1, work.node.n_channels if width == 4 else 0):
        amounts = <const real*>items.channels[c].amounts + start
        for i in range(n):
            bundles_out[i * 4 + 3] += <real>fabs(amounts[i])


cdef inline void unbundle_sums(
    const Workspace* work, const real* sums, int width, real* planes, int64_t size
) noexcept nogil:
    cdef real* channel_planes = planes + first_channel_plane(work) * size
    cdef real* magnitudes = channel_planes + work.node.n_channels * size
    cdef int64_t i
    for i in range(size):
        planes[i], channel_planes[i] = sums[i * width], sums[i * width + 1]
    for i in range(size if width == 4 and work.tree.counts_rows else 0):
        planes[size + i] = sums[i * 4 + 2]
    for i in range(size if width == 4 and work.recipe.splitter.exact else 0):
        magnitudes[i] = sums[i * 4 + 3]


cdef inline void fill_bins(Workspace* work, real* planes, int64_t n_cuts, int width) noexcept nogil:
    """A regression adds to bundles of `width` sums, with one instruction each. Classes pass 0."""
    cdef const Items* items = work.panel.items
    cdef const Channel* channels = items.channels
    cdef uint32_t cells[FILL_CHUNK * LANES]
    cdef real bundles[FILL_CHUNK * 4]
    cdef uint32_t low[LANES]
    cdef uint32_t shift[LANES]
    cdef int64_t lanes[LANES]
    cdef int lane, n_lanes = 0
    cdef int64_t size = n_cuts * LANES, start = 0, n, i, c = 0
    cdef int64_t n_planes = first_channel_plane(work) + work.node.n_channels
    cdef real* channel_planes = planes + first_channel_plane(work) * size
    cdef real* sums = <real*>work.scratch.bundled_sums
    cdef const uint32_t* ranks
    cdef uint32_t cut
    # An addition waits for the last one to its cell. Where lanes are spare, odd items use those.
    cdef uint32_t spare = 4 if work.panel.n_lanes <= 4 and items.size > 4 * n_cuts else 0
    for lane in range(LANES):
        low[lane], shift[lane] = work.panel.low[lane], work.panel.shift[lane]
        lanes[lane] = 0
    for lane in range(LANES):
        lanes[n_lanes] = lane
        n_lanes += work.panel.trust[lane] > 0
    memset(sums, 0, width * size * sizeof(real))
    if work.node.n_channels > 1:
        memset(planes, 0, n_planes * size * sizeof(real))

    while start < items.size:
        n, ranks = min(FILL_CHUNK, channels[c].end - start), work.panel.ranks + start * LANES
        for i in range(n):
            for lane in range(LANES):
                cut = bin_of(ranks[i * LANES + lane], low[lane], shift[lane])
                cells[i * LANES + lane] = cut * LANES + lane + (<uint32_t>i * 4 & spare)
        if width:
            bundle_amounts(work, start, n, width, bundles)
            add_to_bins(cells, n, lanes, n_lanes, bundles, width, sums)
        elif work.tree.counts_rows:
            add_to_bins(
                cells, n, lanes, n_lanes, <const real*>items.counts + start, 1, planes + size
            )
        for i in range(1 if width else c, work.node.n_channels if width else c + 1):
            add_to_bins(
                cells, n, lanes, n_lanes, <const real*>channels[i].amounts + start, 1,
                channel_planes + i * size,
            )
        start += n
        c += start == channels[c].end
    if width:
        unbundle_sums(work, sums, width, planes, size)
    n_planes += (width != 0) & (work.recipe.splitter.exact != 0)
    for i in range(n_planes * n_cuts if spare else 0):
        for lane in range(4):
            planes[i * LANES + lane] += planes[i * LANES + 4 + lane]


cdef void fill_histogram(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    """An exact regression gets one more plane, of absolute amounts, to bound gains inside bins."""
    if work.data.n_classes:
        fill_bins(work, planes, n_cuts, 0)
    elif work.tree.counts_rows or work.recipe.splitter.exact:
        fill_bins(work, planes, n_cuts, 4)
    else:
        fill_bins(work, planes, n_cuts, 2)


cdef void accumulate_bins(Workspace* work, real* planes, int64_t n_cuts) noexcept nogil:
    """Turn sums in bins into sums up to each bin. Class planes add up to the weight plane."""
    cdef real running[LANES]
    cdef int64_t size = n_cuts * LANES, cut, i, p
    cdef bint by_class = work.data.n_classes != 0
    cdef real* plane
    cdef int lane
    for p in range(by_class, first_channel_plane(work) + work.node.n_channels):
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
