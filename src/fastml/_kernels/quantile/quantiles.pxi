# Quantiles of the members of a row's leaves. Members are positions among the sorted targets, and
# each tree spreads a mass of 1 over those in its leaf. A quantile is the first position up to which
# the mass reaches a goal.
#
# Uses: forest/buffers.pxi, forest/matrix.pxi, forest/sort.pxi, leaf_index.pxi

cdef enum:
    MASS_BIN_BITS = 7
    # Searching a leaf for one quantile costs about as much as pooling this many of its members.
    MEMBERS_PER_SEARCH = 100
    MAX_POOLED_MEMBERS = 1 << 20

cdef struct MemberPool:
    int32_t* positions
    double* masses
    uint64_t* pairs
    uint64_t* spare
    int64_t size


cdef inline void pool_leaves(
    LeafIndex index, const LeafSpan* spans, const LeafSpan* next_spans, MemberPool* pool
) noexcept nogil:
    """Copy the members of a row's leaves, while fetching those of the next row's."""
    cdef int32_t* positions = pool.positions
    cdef double* masses = pool.masses
    cdef const int32_t* members
    cdef const double* cumulative
    cdef double[4] equal
    cdef int64_t tree, i, k, size
    for tree in range(index.walker.n_trees):
        prefetch(index.members_of(tree) + next_spans[tree].start)
        prefetch(index.members_of(tree) + next_spans[tree].start + MEMBER_CHUNK - 1)
        members = index.members_of(tree) + spans[tree].start
        size, i = spans[tree].stop - spans[tree].start, 0
        equal[0] = equal[1] = equal[2] = equal[3] = 1.0 / size
        while i < size:
            memcpy(positions + i, members + i, 4 * MEMBER_CHUNK)
            for k in range(MEMBER_CHUNK // 4):
                memcpy(masses + i + 4 * k, equal, sizeof(equal))
            i += MEMBER_CHUNK
        if index.cumulative != NULL:
            cumulative = index.cumulative + (members - index.members)
            masses[0] = cumulative[0]
            for i in range(1, size):
                masses[i] = cumulative[i] - cumulative[i - 1]
        positions += size
        masses += size
    pool.size = positions - pool.positions


cdef void select_from_pool(
    const MemberPool* pool, const double* goals, int64_t n_goals, int32_t* positions_out
) noexcept nogil:
    """Make a histogram, and sort only the bins in which a goal is reached. Goals ascend."""
    cdef double below[(1 << MASS_BIN_BITS) + 1]
    cdef uint8_t is_wanted[1 << MASS_BIN_BITS]
    cdef const int32_t* positions = pool.positions
    cdef const double* masses = pool.masses
    cdef uint64_t* pairs = pool.pairs
    cdef int32_t low = INT32_MAX, high = 0, position, last_bin, current, previous = -1
    cdef int64_t i, goal, size = pool.size, n_pairs = 0
    cdef double mass = 0
    for i in range(size):
        low, high = min(low, positions[i]), max(high, positions[i])
    cdef int shift = max(bit_length(high - low) - MASS_BIN_BITS, 0)
    memset(below, 0, sizeof(below))
    memset(is_wanted, 0, sizeof(is_wanted))
    for i in range(size):
        below[((positions[i] - low) >> shift) + 1] += masses[i]
    last_bin, goal = (high - low) >> shift, 0
    for current in range(last_bin + 1):
        below[current + 1] += below[current]
        while goal < n_goals and (below[current + 1] >= goals[goal] or current == last_bin):
            is_wanted[current] = True
            positions_out[goal] = current
            goal += 1
    for i in range(size):
        position = positions[i]
        pairs[n_pairs] = make_pair(position, <uint32_t>i)
        n_pairs += is_wanted[(position - low) >> shift]
    sort_pairs(pairs, pool.spare, n_pairs)

    goal = 0
    for i in range(n_pairs):
        position = key_of(pairs[i])
        current = (position - low) >> shift
        mass = (mass if current == previous else below[current]) + masses[<uint32_t>pairs[i]]
        previous = current
        # A bin's last member meets the goals left in it, however the sum has been rounded.
        if i + 1 == n_pairs or (<int32_t>key_of(pairs[i + 1]) - low) >> shift != current:
            mass = INFINITY
        while goal < n_goals and positions_out[goal] == current and mass >= goals[goal]:
            positions_out[goal] = position
            goal += 1


cdef inline double mass_up_to(
    LeafIndex index, const LeafSpan* spans, int32_t position
) noexcept nogil:
    cdef const int32_t* members
    cdef int64_t tree, size, count, remaining, half
    cdef double mass = 0
    for tree in range(index.walker.n_trees):
        members = index.members_of(tree) + spans[tree].start
        size = remaining = spans[tree].stop - spans[tree].start
        count = 0
        while remaining > 1:
            half = remaining >> 1
            count += half if members[count + half] <= position else 0
            remaining -= half
        count += members[count] <= position
        if index.cumulative == NULL:
            mass += <double>count / size
        elif count:
            mass += index.cumulative[members - index.members + count - 1]
    return mass


cdef int32_t search_leaves(LeafIndex index, const LeafSpan* spans, double goal) noexcept nogil:
    """Bisect for one quantile, at a cost that hardly depends on how large the leaves are."""
    cdef int32_t low = 0, high = <int32_t>index.n_rows - 1, middle
    while low < high:
        middle = low + ((high - low) >> 1)
        if mass_up_to(index, spans, middle) >= goal:
            high = middle
        else:
            low = middle + 1
    return low


def find_quantiles(
    LeafIndex index, MatrixView X, int64_t start, int64_t stop, const double[::1] goals,
    const uint8_t[::1] cancel,
):
    """Return rows × goals positions. Goals are positive and ascend; no leaf may be empty."""
    cdef int64_t row, tree, goal, size, n_trees = index.walker.n_trees, n_goals = goals.shape[0]
    cdef int64_t capacity = min(
        n_trees * min(MEMBERS_PER_SEARCH * n_goals, index.n_rows), MAX_POOLED_MEMBERS
    )
    cdef list memory = []
    cdef LeafSpan* spans = <LeafSpan*>allocate(memory, (stop - start) * n_trees * sizeof(LeafSpan))
    cdef MemberPool pool
    pool.positions = <int32_t*>allocate(memory, 4 * (capacity + MEMBER_CHUNK))
    pool.masses = <double*>allocate(memory, 8 * (capacity + MEMBER_CHUNK))
    pool.pairs = <uint64_t*>allocate(memory, 8 * capacity)
    pool.spare = <uint64_t*>allocate(memory, 8 * capacity)
    positions = np.zeros((stop - start, n_goals), np.int32)
    cdef int32_t[:, ::1] positions_out = positions
    index.find_spans(X, start, stop, spans, &cancel[0])
    with nogil:
        for row in range(stop - start):
            if is_cancelled(&cancel[0]):
                break
            size = 0
            for tree in range(n_trees):
                size += spans[tree].stop - spans[tree].start
            if size <= capacity:
                pool_leaves(index, spans, spans + n_trees * (start + row + 1 < stop), &pool)
                select_from_pool(&pool, &goals[0], n_goals, &positions_out[row, 0])
            else:
                for goal in range(n_goals):
                    positions_out[row, goal] = search_leaves(index, spans, goals[goal])
            spans += n_trees
    return positions
