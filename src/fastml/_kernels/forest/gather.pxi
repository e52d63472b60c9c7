# Copy the ranks of a node's rows into the panel.
#
# Uses: matrix.pxi, sort.pxi, targets.pxi, workspace.pxi

ctypedef fused rank_type:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    PREFETCH_ROWS = 32
    CACHED_NODE_ROWS = 1024


cdef inline void copy_four_lanes(
    const rank_type** columns, int64_t row, int n_lanes, uint32_t* out
) noexcept nogil:
    """Four, because the compiler is told not to unroll a longer loop."""
    cdef int lane
    for lane in range(4):
        if lane < n_lanes:
            out[lane] = columns[lane][row]


cdef inline void gather_lanes(Workspace* work, const rank_type* ranks, int n_lanes) noexcept nogil:
    cdef const Record* record = work.node.records
    cdef const Record* end = record + work.node.n_records
    cdef uint32_t* out = work.panel.ranks
    cdef int64_t row, stride = work.data.row_stride
    cdef int64_t width = LANES if n_lanes > NARROW else work.panel.width
    cdef const rank_type* columns[LANES]
    cdef const rank_type* first
    cdef const rank_type* last
    cdef int lane
    for lane in range(4):
        columns[lane] = ranks + work.panel.features[lane] * work.data.column_stride
        columns[lane + 4] = ranks + work.panel.features[lane + 4] * work.data.column_stride
    if work.node.n_records > CACHED_NODE_ROWS and work.data.prefetches_rows:
        first = last = ranks + work.panel.features[0]
        for lane in range(1, n_lanes):
            first = min(first, ranks + work.panel.features[lane])
            last = max(last, ranks + work.panel.features[lane])
        while record < end - PREFETCH_ROWS:
            row = record[PREFETCH_ROWS].row * stride
            prefetch(first + row)
            prefetch(first + ((last - first) >> 1) + row)
            prefetch(last + row)
            row = record.row * stride
            copy_four_lanes(columns, row, n_lanes, out)
            copy_four_lanes(columns + 4, row, n_lanes - 4, out + 4)
            record, out = record + 1, out + width
    while record < end:
        row = record.row * stride
        copy_four_lanes(columns, row, n_lanes, out)
        copy_four_lanes(columns + 4, row, n_lanes - 4, out + 4)
        record, out = record + 1, out + width


cdef void gather_dense(Workspace* work, const rank_type* ranks) noexcept nogil:
    """A loop for each number of lanes, so that none has a test or a spill inside."""
    cdef int n_lanes = work.panel.n_lanes
    if n_lanes == 1:
        gather_lanes(work, ranks, 1)
    elif n_lanes == 2:
        gather_lanes(work, ranks, 2)
    elif n_lanes == 3:
        gather_lanes(work, ranks, 3)
    elif n_lanes == 4:
        gather_lanes(work, ranks, 4)
    elif n_lanes == 5:
        gather_lanes(work, ranks, 5)
    elif n_lanes == 6:
        gather_lanes(work, ranks, 6)
    elif n_lanes == 7:
        gather_lanes(work, ranks, 7)
    else:
        gather_lanes(work, ranks, 8)


cdef inline void gather_records(Workspace* work) noexcept nogil:
    """Fill the panel with an item for every record."""
    cdef Panel* panel = &work.panel
    cdef uint64_t* entries = work.scratch.spare_pairs
    cdef int64_t i
    cdef int lane
    panel.items = &work.node.items
    if work.data.zero_ranks != NULL:
        for lane in range(panel.n_lanes):
            for i in range(work.node.n_records):
                panel.ranks[i * panel.width + lane] = work.data.zero_ranks[panel.features[lane]]
            for i in range(find_entries(work, panel.features[lane], entries)):
                panel.ranks[key_of(entries[i]) * panel.width + lane] = <uint32_t>entries[i]
    elif work.data.rank_bytes == 1:
        gather_dense(work, <const uint8_t*>work.data.ranks)
    elif work.data.rank_bytes == 2:
        gather_dense(work, <const uint16_t*>work.data.ranks)
    else:
        gather_dense(work, <const uint32_t*>work.data.ranks)


cdef inline void index_records(Workspace* work) noexcept nogil:
    """Number the node's rows from a fresh start, so that earlier numbers need no clearing."""
    cdef int32_t i
    if work.tree.next_position > UINT32_MAX - <uint32_t>work.node.n_records:
        memset(work.tree.position_of_row, 0, 4 * work.data.matrix.n_rows)
        work.tree.next_position = 0
    work.tree.first_position = work.tree.next_position + 1
    work.tree.next_position += work.node.n_records
    for i in range(work.node.n_records):
        work.tree.position_of_row[work.node.records[i].row] = work.tree.first_position + i


cdef int64_t find_entries(Workspace* work, int32_t feature, uint64_t* found_out) noexcept nogil:
    """List (position in the node, rank) for a sparse column's entries in the node's rows."""
    cdef const TrainingData* data = &work.data
    cdef const uint32_t* ranks = <const uint32_t*>data.ranks
    cdef int64_t start = data.matrix.starts[feature], end = data.matrix.starts[feature + 1]
    cdef int64_t entry, n_found = 0
    cdef const uint32_t* positions = work.tree.position_of_row
    cdef const int32_t* rows = data.matrix.indices
    cdef uint32_t position, first = work.tree.first_position, n = work.node.n_records
    if 24 * <int64_t>n < end - start:
        for position in range(n):
            entry = find_stored(&data.matrix, feature, work.node.records[position].row)
            if entry >= 0:
                found_out[n_found] = make_pair(position, ranks[entry])
                n_found += 1
        return n_found
    for entry in range(start, end):
        position = positions[rows[entry]] - first
        found_out[n_found] = make_pair(position, ranks[entry])
        n_found += position < n
    return n_found


cdef void gather_sparse(Workspace* work, real* weights_out) noexcept nogil:
    """Fill the panel with the records that have an entry, and one item a class for all the rest."""
    cdef Panel* panel = &work.panel
    cdef uint32_t zeros[LANES]
    cdef int64_t i, position, n_touched = 0
    cdef int lane
    for lane in range(LANES):
        zeros[lane] = work.data.zero_ranks[panel.features[lane]] if lane < panel.n_lanes else 0
    for lane in range(panel.n_lanes):
        for i in range(find_entries(work, panel.features[lane], work.scratch.spare_pairs)):
            position = key_of(work.scratch.spare_pairs[i])
            if not work.scratch.is_touched[position]:
                work.scratch.is_touched[position] = True
                work.scratch.pairs[n_touched] = make_pair(<uint32_t>position, 0)
                n_touched += 1
                memcpy(panel.ranks + position * LANES, zeros, sizeof(zeros))
            panel.ranks[position * LANES + lane] = <uint32_t>work.scratch.spare_pairs[i]
    sort_pairs(work.scratch.pairs, work.scratch.spare_pairs, n_touched)
    panel.items = &panel.reduced_items
    if n_touched:
        reduce_items(work, weights_out, n_touched, zeros)
    else:
        memcpy(panel.ranks, zeros, sizeof(zeros))
        panel.items.size = 1


cdef inline void reduce_items(
    Workspace* work, real* weights_out, int64_t n_touched, const uint32_t* zeros
) noexcept nogil:
    cdef Panel* panel = &work.panel
    cdef const real* weights = <const real*>work.node.items.weights
    cdef real* counts_out = <real*>panel.reduced_items.counts
    cdef const Channel* whole
    cdef Channel* reduced
    cdef real* amounts_out
    cdef bint by_class = work.data.n_classes != 0
    cdef int64_t i = 0, position, size = 0
    cdef int32_t c, n_left
    cdef double left
    for c in range(work.node.n_channels if by_class else 1):
        whole, reduced = &work.node.items.channels[c], &panel.reduced_items.channels[c]
        reduced[0] = whole[0]
        reduced.start, reduced.amounts = <int32_t>size, weights_out
        left, n_left = whole.total if by_class else scaled_weight(work), whole.end - whole.start
        while i < n_touched and key_of(work.scratch.pairs[i]) < <uint32_t>whole.end:
            position = key_of(work.scratch.pairs[i])
            work.scratch.is_touched[position] = False
            if size != position:
                memcpy(panel.ranks + size * LANES, panel.ranks + position * LANES, 4 * LANES)
            weights_out[size], counts_out[size] = weights[position], 1
            left -= weights[position]
            n_left -= 1
            size += 1
            i += 1
        if n_left:
            memcpy(panel.ranks + size * LANES, zeros, 4 * LANES)
            weights_out[size], counts_out[size] = <real>max(left, 0.0), n_left
            size += 1
        reduced.end = <int32_t>size
    panel.reduced_items.size = <int32_t>size
    if by_class:
        return
    for c in range(work.node.n_channels):
        whole, reduced = &work.node.items.channels[c], &panel.reduced_items.channels[c]
        amounts_out = <real*>panel.reduced_amounts + c * (size + 1)
        reduced[0] = whole[0]
        reduced.end, reduced.amounts, left = <int32_t>size, amounts_out, whole.total
        for i in range(n_touched):
            amounts_out[i] = (<const real*>whole.amounts)[key_of(work.scratch.pairs[i])]
            left -= amounts_out[i]
        amounts_out[n_touched] = <real>left


cdef inline void measure_lanes(Workspace* work) noexcept nogil:
    """Find each lane's range of ranks, with and without the missing rank."""
    cdef uint32_t lowest[LANES]
    cdef uint32_t below_low[LANES]
    cdef uint32_t high[LANES]
    cdef uint32_t* ranks = work.panel.ranks
    cdef uint32_t rank
    cdef int64_t i, size = work.panel.items.size * work.panel.width
    cdef int lane
    memcpy(ranks + size, ranks, 4 * NARROW)  # fills up a narrow panel's last vector
    for lane in range(LANES):
        lowest[lane], below_low[lane], high[lane] = UINT32_MAX, UINT32_MAX, 0
    for i in range((size + NARROW) >> 3):
        for lane in range(LANES):
            rank = ranks[i * LANES + lane]
            lowest[lane] = min(lowest[lane], rank)
            below_low[lane] = min(below_low[lane], <uint32_t>(rank - 1))  # missing wraps around
            high[lane] = max(high[lane], rank)
    for lane in range(LANES):
        work.panel.lowest[lane] = lowest[lane]
        work.panel.low[lane] = below_low[lane] + 1
        work.panel.high[lane] = high[lane]
    for lane in range(NARROW if work.panel.width == NARROW else 0):
        work.panel.lowest[lane] = min(lowest[lane], lowest[lane + NARROW])
        work.panel.low[lane] = min(below_low[lane], below_low[lane + NARROW]) + 1
        work.panel.high[lane] = max(high[lane], high[lane + NARROW])
