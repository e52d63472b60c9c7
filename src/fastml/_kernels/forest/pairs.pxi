# Fill the planes for a small node by comparing every pair of items, which needs no sort.
#
# Uses: histogram.pxi, workspace.pxi

cdef enum:
    SMALL_NODE = 24         # up to here, all pairs cost less than a histogram
    SMALL_EXACT_NODE = 32   # ... or than a sort


cdef inline real add_if_left(real total, real amount, int32_t rank, int32_t cut) noexcept nogil:
    return total + amount if cut >= rank else total


cdef inline void sum_pairs(
    const uint32_t* panel, const uint32_t* vectors, int64_t size, int64_t start, int64_t end,
    const real* amounts, real* plane_out,
) noexcept nogil:
    """Each item's rank is a cut. Four vectors at a time, so that the sums stay in registers."""
    cdef real first[LANES]
    cdef real second[LANES]
    cdef real third[LANES]
    cdef real fourth[LANES]
    cdef const int32_t* cuts
    cdef const int32_t* ranks
    cdef real amount
    cdef int64_t block, i
    cdef int lane
    for block in range(size >> 5):
        cuts = <const int32_t*>panel + 4 * LANES * block
        for lane in range(LANES):
            first[lane] = second[lane] = third[lane] = fourth[lane] = 0
        for i in range(start, end):
            ranks, amount = <const int32_t*>vectors + i * LANES, amounts[i]
            for lane in range(LANES):
                first[lane] = add_if_left(first[lane], amount, ranks[lane], cuts[lane])
                second[lane] = add_if_left(second[lane], amount, ranks[lane], cuts[8 + lane])
                third[lane] = add_if_left(third[lane], amount, ranks[lane], cuts[16 + lane])
                fourth[lane] = add_if_left(fourth[lane], amount, ranks[lane], cuts[24 + lane])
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
    cdef const Items* items = work.panel.items
    cdef const uint32_t* ranks = work.panel.ranks
    cdef uint32_t* vectors = work.panel.ranks
    cdef uint32_t doubled[SMALL_EXACT_NODE * LANES]
    cdef int64_t i, n = items.size, width = work.panel.width
    cdef int64_t size = ((n + has_missing) * width + 4 * LANES - 1) & -4 * LANES
    cdef const Channel* channel
    cdef int32_t c
    for i in range(4):
        memset(work.panel.ranks + n * width + i * LANES, 0, 4 * LANES)
    if width == NARROW:  # an item meets two cuts at once
        vectors = doubled
        for i in range(n):
            memcpy(doubled + i * LANES, ranks + i * NARROW, 4 * NARROW)
            memcpy(doubled + i * LANES + NARROW, ranks + i * NARROW, 4 * NARROW)
    if work.tree.counts_rows:
        sum_pairs(ranks, vectors, size, 0, n, <const real*>items.counts, planes + size)
    for c in range(work.node.n_channels):
        channel = &items.channels[c]
        sum_pairs(
            ranks, vectors, size, channel.start, channel.end, <const real*>channel.amounts,
            planes + (first_channel_plane(work) + c) * size,
        )
    if work.data.n_classes:
        add_up_classes(work, planes, size)
    else:
        sum_pairs(ranks, vectors, size, 0, n, <const real*>items.weights, planes)
    return size >> 2 if width == NARROW else size >> 3
