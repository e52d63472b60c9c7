# In a column of many levels, merge into "other" those that a node has too few rows to tell apart.
# docs/categories.md has the rule.
#
# Uses: sort.pxi, targets.pxi, workspace.pxi

cdef double THIN_LEVEL = 8      # a level with fewer independent rows in the node is thin
cdef double CLEAR_MARGIN = 2    # standard errors
cdef int FEWEST_TESTED_ROWS = 4  # in a smaller node, every level is thin and none can differ


cdef inline void clear_level(Level* level) noexcept nogil:
    memset(level, 0, sizeof(Level))


cdef inline void add_sums(LevelSums* sums, LevelSums* other) noexcept nogil:
    """Leave the other's total at zero, for the F test to use."""
    sums.weight += other.weight
    sums.squared_weight += other.squared_weight
    sums.total, other.total = sums.total + other.total, 0


cdef inline double unweighted_amount(const Workspace* work, int32_t c, int64_t i) noexcept nogil:
    if work.data.n_classes:
        return 1
    cdef double target = target_of(work, &work.node.records[i], c)
    return (target - work.node.items.channels[c].mean) * work.node.target_scale


cdef bint thin_levels_differ(
    Workspace* work, const uint32_t* ranks, const uint32_t* present, int32_t n_levels,
    double independence,
) noexcept nogil:
    """An F test among the thin levels, whose `score` is 1 / rows; every other level's is 0."""
    cdef double n = 0, n_thin = 0, between = 0, squares = 0, fourths = 0
    cdef double total, mean, value, n_elsewhere
    cdef const Channel* channel
    cdef Level* level
    cdef uint64_t* thin = work.scratch.pairs  # (rank, item)
    cdef int64_t i, n_items, width = work.panel.width
    cdef int32_t c
    for i in range(n_levels):
        level = &work.scratch.levels[present[i]]
        n += level.n_rows * (level.score != 0)
        n_thin += level.score != 0
    cdef double degrees_within = (n - n_thin) * independence
    if n_thin < 2 or degrees_within < 2:
        return False
    for c in range(work.node.n_channels):
        channel, total, n_items = &work.node.items.channels[c], 0, 0
        for i in range(channel.start, channel.end):
            thin[n_items] = make_pair(ranks[i * width], <uint32_t>i)
            n_items += bits_of(work.scratch.levels[ranks[i * width]].score) != 0
        for i in range(n_items):
            value = unweighted_amount(work, c, <uint32_t>thin[i])
            work.scratch.levels[key_of(thin[i])].odd_sums.total += value
            total += value
        mean, n_elsewhere = total / n, n - n_items
        between -= total * mean
        for i in range(n_items):
            level = &work.scratch.levels[key_of(thin[i])]
            between += level.odd_sums.total * level.odd_sums.total * level.score
            level.odd_sums.total = 0
            value = unweighted_amount(work, c, <uint32_t>thin[i]) - mean
            squares += value * value
            fourths += value * value * value * value
        squares += n_elsewhere * mean * mean    # rows of other classes
        fourths += n_elsewhere * mean * mean * mean * mean
    if not fourths > 1e-200:
        return False
    # One ordinary row is added within the levels, so that a few that agree by luck prove nothing.
    cdef double within = max(squares - between, 0.0) + squares / (n * independence)
    cdef double ratio = between / (n_thin - 1) * (degrees_within + 1) / within
    # Outliers and rare classes leave the variation resting on fewer rows.
    degrees_within *= min(2 * squares * squares / (fourths * n), 1.0)
    cdef double error_of_log = sqrt(2 / (n_thin - 1) + 2 / (degrees_within + 1))
    return ratio > 1 and portable_log(ratio) > CLEAR_MARGIN * error_of_log


cdef inline bint is_dropped(const Workspace* work, int32_t feature, uint32_t rank) noexcept nogil:
    """Tell whether this tree does without a level. It never does without a common one."""
    cdef uint64_t random = stream_for(work.tree.seed, make_pair(feature + 1, rank))
    return (
        random_share(&random) < work.data.dropout[feature]
        and work.scratch.levels[rank].n_rows * 32.0 < work.tree.root_records
    )


cdef int32_t merge_thin_levels(
    Workspace* work, int lane, uint32_t* present, int32_t n_levels
) noexcept nogil:
    """Return how many levels are left in `present`; 0 if all were merged."""
    cdef uint32_t* ranks = work.panel.ranks + lane
    cdef int32_t feature = work.panel.features[lane], n_kept = 0
    cdef uint32_t other = work.data.other_ranks[feature], rank
    cdef double independence = work.data.independence[feature]
    cdef Level pool
    cdef Level* level
    cdef bint is_thin, keeps_thin
    cdef int64_t i, width = work.panel.width
    clear_level(&pool)
    for i in range(n_levels):
        level = &work.scratch.levels[present[i]]
        level.position = not is_dropped(work, feature, present[i])
        is_thin = 1 + (level.n_rows - 1) * independence < THIN_LEVEL
        level.score = 1.0 / level.n_rows if is_thin and level.position else 0
    keeps_thin = thin_levels_differ(work, ranks, present, n_levels, independence)
    for i in range(n_levels):
        rank, level = present[i], &work.scratch.levels[present[i]]
        if level.position and (keeps_thin or level.score == 0) and rank != other:
            present[n_kept] = rank
            n_kept += 1
            continue
        work.panel.merged_gap[lane] |= rank == 0
        add_sums(&pool.sums, &level.sums)
        pool.n_rows += level.n_rows
        clear_level(level)
    if pool.n_rows and n_kept:
        for i in range(work.node.n_records):
            rank = ranks[i * width]
            ranks[i * width] = rank if work.scratch.levels[rank].n_rows else other
        work.scratch.levels[other], present[n_kept] = pool, other
        n_kept += 1
    return n_kept
