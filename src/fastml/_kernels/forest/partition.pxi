# Apply the best cut: divide the node's records, and describe the split as a Node.
#
# Uses: buffers.pxi, matrix.pxi, nodes.pxi, sort.pxi, targets.pxi, workspace.pxi

cdef struct Division:
    Node node           # without the distance to its children, which do not exist yet
    double gain
    int32_t n_left
    int direction       # of the monotonic constraint that the children must keep, or 0
    double middle       # the value that then separates them


cdef enum:
    # How a partition finds the rows on either side of the cut.
    NOT_AT_ALL
    BY_MINIMUM
    BY_BRANCH           # cheaper in a large node, where few rows are the nearest so far
    BRANCHING_NODE = 128


cdef inline int32_t partition_records(
    Workspace* work, uint32_t origin, uint32_t limit, int finds, uint64_t* neighbours_out
) noexcept nogil:
    """Send right, in order, the records whose rank less `origin` wraps around to above `limit`."""
    cdef const uint32_t* ranks = work.panel.ranks + work.node.best.lane
    cdef Record* source = work.node.records
    cdef Record* end = source + work.node.n_records
    cdef char* left = <char*>source
    cdef char* right = <char*>work.scratch.spare_records
    cdef Record record
    cdef uint32_t rank, cut = work.node.best.rank, lowest = 1, span = UINT32_MAX - 1
    cdef uint64_t boundary = make_pair(cut + 1, 0), distance, above = UINT64_MAX, below = 0
    cdef int64_t width = work.panel.width, step
    while source < end:
        rank = ranks[0]
        # The subtraction wraps around, which puts a left rank above any right one.
        if finds == BY_MINIMUM:
            distance = make_pair(rank, source.row) - boundary
            above, below = min(above, distance), max(below, distance)
        elif finds == BY_BRANCH and rank - lowest < span:  # between the neighbours so far
            if rank > cut:
                above, span = make_pair(rank, source.row) - boundary, rank - lowest
            else:
                below = make_pair(rank, source.row) - boundary
                lowest, span = rank + 1, span - (rank + 1 - lowest)
        memcpy(&record, source, sizeof(Record))  # as one vector, rather than by field
        memcpy(right, &record, sizeof(Record))
        memcpy(left, &record, sizeof(Record))
        step = sizeof(Record) & -<int64_t>(rank - origin > limit)
        left, right = left + sizeof(Record) - step, right + step
        source, ranks = source + 1, ranks + width
    memcpy(left, work.scratch.spare_records, <char*>end - left)
    if finds != NOT_AT_ALL:
        neighbours_out[0] = make_pair(<uint32_t>below, <uint32_t>above)
        if key_of(above + boundary) <= cut:
            neighbours_out[0] = UINT64_MAX  # only missing values go right
    return <int32_t>(<Record*>left - work.node.records)


cdef int32_t partition_plainly(Workspace* work, uint32_t origin, uint32_t limit) noexcept nogil:
    """For a split that needs no threshold between two rows."""
    return partition_records(work, origin, limit, NOT_AT_ALL, NULL)


cdef int32_t partition_between_rows(
    Workspace* work, uint32_t origin, uint32_t limit, uint64_t* neighbours_out
) noexcept nogil:
    if work.node.n_records >= BRANCHING_NODE:
        return partition_records(work, origin, limit, BY_BRANCH, neighbours_out)
    return partition_records(work, origin, limit, BY_MINIMUM, neighbours_out)


cdef inline double threshold_between(
    const Workspace* work, int32_t feature, uint64_t neighbours
) noexcept nogil:
    if neighbours == UINT64_MAX:
        return INFINITY
    cdef double below = read_cell(&work.data.matrix, key_of(neighbours), feature)
    cdef double above = read_cell(&work.data.matrix, <uint32_t>neighbours, feature)
    cdef double middle = below / 2 + above / 2
    return (middle if below <= middle < above else below) + 0.0


cdef bint describe_levels(
    Workspace* work, bint flipped, Growable* words, int64_t first_word, Node* node
) noexcept nogil:
    """Store the levels that go right. Return False if memory has run out."""
    cdef int lane = work.node.best.lane
    cdef const uint32_t* ordered = work.panel.levels + <int64_t>lane * (work.data.most_levels + 2)
    cdef int64_t start = 0 if flipped else work.node.best.rank
    cdef int64_t end = work.node.best.rank if flipped else work.panel.n_levels[lane]
    cdef int64_t i, n = 0, n_levels = work.data.level_counts[node.feature], n_words
    cdef uint32_t* out
    for i in range(start, end):
        work.scratch.pairs[n] = make_pair(ordered[i] - 1, 0)
        n += ordered[i] != 0
    node.payload = words.size // 4 - first_word
    node.link = MISSING_GOES_RIGHT if n < end - start else 0
    node.link |= SAW_MISSING * work.panel.merged_gap[lane]
    for i in range(work.panel.n_levels[lane]):
        node.link |= SAW_MISSING * (ordered[i] == 0)
    node.link |= LEVEL_BITSET if n_levels <= MAX_BITSET_LEVELS else LEVEL_LIST
    # A list ends with a code that no level has, so that it is never empty.
    n_words = (n_levels + 31) >> 5 if node.link & LEVEL_BITSET else n + 2
    out = <uint32_t*>extend(words, 4 * n_words)
    if out == NULL:
        return False
    if node.link & LEVEL_BITSET:
        memset(out, 0, 4 * n_words)
        for i in range(n):
            out[key_of(work.scratch.pairs[i]) >> 5] |= 1U << (key_of(work.scratch.pairs[i]) & 31)
    else:
        sort_pairs(work.scratch.pairs, work.scratch.spare_pairs, n)
        out[0], out[n + 1] = <uint32_t>n + 1, UINT32_MAX
        for i in range(n):
            out[i + 1] = key_of(work.scratch.pairs[i])
    return True


cdef bint other_is_above_cut(const Workspace* work) noexcept nogil:
    """Find the side for levels that the node never saw: with "other", or else the rarer levels."""
    cdef int64_t i, first = <int64_t>work.node.best.lane * (work.data.most_levels + 2)
    cdef int32_t n_levels = work.panel.n_levels[work.node.best.lane]
    cdef const double* rarities = work.panel.rarities + first
    for i in range(n_levels):
        if work.panel.levels[first + i] == work.data.other_ranks[work.node.best.feature]:
            return i >= work.node.best.rank
    return rarities[n_levels] > 2 * rarities[work.node.best.rank]


cdef double mean_target(const Workspace* work, int32_t start, int32_t end) noexcept nogil:
    """From the records, since a light side's sums in the planes may be all rounding error."""
    cdef double weight = 0, total = 0, origin = work.node.records[start].target
    cdef int32_t i
    for i in range(start, end):
        weight += weight_of(work, &work.node.records[i])
        total += weight_of(work, &work.node.records[i]) * (work.node.records[i].target - origin)
    return origin + total / weight


cdef inline bint divide_node(
    Workspace* work, Growable* words, int64_t first_word, Division* division
) noexcept nogil:
    """Return False if memory has run out. A searched threshold is left as two row numbers."""
    cdef Cut* best = &work.node.best
    cdef double right_weight = scaled_weight(work) - best.left_weight
    cdef bint right_is_heavier = right_weight > best.left_weight * (1 + 1e-6), flipped
    cdef uint64_t neighbours
    cdef uint32_t origin, limit
    division.node.feature, division.direction = best.feature, 0
    if work.data.level_counts[best.feature]:
        flipped = other_is_above_cut(work)
        origin = best.rank + 1 if flipped else 0
        division.n_left = partition_plainly(work, origin, ~origin if flipped else best.rank)
        return describe_levels(work, flipped, words, first_word, &division.node)

    if best.rank == 0:
        best.rank, best.missing_goes_right = INT32_MAX, True
    if not best.saw_missing:
        best.missing_goes_right = right_is_heavier
    cdef bint divides_values
    origin, limit = best.missing_goes_right, best.rank - best.missing_goes_right
    if work.recipe.splitter.is_random:
        division.n_left = partition_plainly(work, origin, limit)
        divides_values = best.rank != INT32_MAX
        division.node.payload = work.node.threshold if divides_values else INFINITY
    else:
        division.n_left = partition_between_rows(work, origin, limit, &neighbours)
        divides_values = neighbours != UINT64_MAX
        memcpy(&division.node.payload, &neighbours, 8)
    division.node.link = best.missing_goes_right | (SAW_MISSING * best.saw_missing)
    if work.recipe.monotonic != NULL and divides_values:
        division.direction = work.recipe.monotonic[best.feature]
        division.middle = clamp_value(
            work,
            work.node.between_medians if work.recipe.criterion.estimate == MEDIAN
            else mean_target(work, 0, division.n_left) / 2
            + mean_target(work, division.n_left, work.node.n_records) / 2,
        )
    return True


cdef inline double clamp_value(const Workspace* work, double value) noexcept nogil:
    return min(max(value, work.node.lowest), work.node.highest)
