# Turn a categorical lane into an ordinary one, by ordering its levels by target within the node.
#
# That order fits noise as well as signal, so a lane's gains are discounted by the share of the
# variation between its levels that shuffled targets would give too. Missing is one more level.
#
# Uses: sort.pxi, targets.pxi, thin_levels.pxi, workspace.pxi

cdef double LEAST_TRUST = 0.1   # so that levels which were kept apart can always split a node


cdef inline bint needs_order(const Workspace* work, int lane) noexcept nogil:
    """One level has no cut. Two have one, whatever their order, unless they might be merged."""
    cdef uint32_t span = work.panel.high[lane] - work.panel.lowest[lane]
    return span > (
        (work.panel.lowest[lane] != 0) & (work.data.independence[work.panel.features[lane]] == 0)
        & work.tree.is_plain
    )


cdef inline int32_t sum_levels(
    Workspace* work, const real* weights, const uint32_t* ranks, const Channel* channel,
    uint32_t* present_out,
) noexcept nogil:
    """List the levels, with their rows, weights and total in a channel; return how many."""
    cdef const real* amounts = <const real*>channel.amounts
    cdef const Merged* merged
    cdef Level* levels = work.scratch.levels
    cdef Level* level
    cdef LevelSums* sums
    cdef int64_t i, n_levels = 0, width = work.panel.width, start = channel.start
    cdef double weight, scale = work.node.weight_scale
    for i in range(work.node.n_records):
        level, weight = levels + ranks[i * width], weights[i]
        present_out[n_levels] = ranks[i * width]
        n_levels += level.n_rows == 0
        level.n_rows += 1
        sums = &level.sums + (i & 1)
        sums.weight += weight
        sums.squared_weight += weight * weight
        if i >= start:
            sums.total += amounts[i]
    for i in range(n_levels):
        level = levels + present_out[i]
        add_sums(&level.sums, &level.odd_sums)
    if work.tree.merged != NULL:  # count the rows, rather than the records
        for i in range(n_levels):
            levels[present_out[i]].n_rows, levels[present_out[i]].sums.squared_weight = 0, 0
        for i in range(work.node.n_records):
            level, merged = levels + ranks[i * width], work.tree.merged + work.node.records[i].row
            level.n_rows += merged.n_rows
            level.sums.squared_weight += merged.squared_weight * scale * scale
    return <int32_t>n_levels


cdef inline void add_channel(
    Workspace* work, const Channel* channel, const real* amounts, const uint32_t* ranks,
    double loading,
) noexcept nogil:
    cdef int64_t i
    for i in range(channel.start, channel.end):
        work.scratch.levels[ranks[i * work.panel.width]].sums.total += loading * amounts[i]


cdef inline double score_levels(
    Workspace* work, const uint32_t* present, int32_t n_levels, double mean
) noexcept nogil:
    """Turn the levels' totals into centred means; return the variation between them."""
    cdef Level* level
    cdef double between = 0
    cdef int32_t i
    for i in range(n_levels):
        level = &work.scratch.levels[present[i]]
        level.score = level.sums.total / max(level.sums.weight, 1e-300) - mean
        level.sums.total = 0
        between += level.sums.weight * level.score * level.score
    return between


cdef double score_levels_by_main_direction(
    Workspace* work, const real* _weights, const uint32_t* ranks, const uint32_t* present,
    int32_t n_levels,
) noexcept nogil:
    """Score levels for several channels; return the variation between levels in all of them.

    The direction is one step of the power method from the channel that differs most between levels.
    """
    cdef Level* levels = work.scratch.levels
    cdef const Channel* channels = work.node.items.channels
    cdef const real* amounts
    cdef double weight = scaled_weight(work), between = 0, most = -1, part, mean = 0
    cdef int32_t c, leading = 0
    cdef int64_t i
    cdef Level* level
    for i in range(n_levels):
        level = levels + present[i]
        level.score, level.sums.total = 1 / max(level.sums.weight, 1e-300), 0
    for c in range(work.node.n_channels):
        add_channel(work, &channels[c], <const real*>channels[c].amounts, ranks, 1.0)
        part = -channels[c].total * channels[c].total / weight
        for i in range(channels[c].start, channels[c].end):
            level = &levels[ranks[i * work.panel.width]]
            part += level.sums.total * level.sums.total * level.score
            level.sums.total = 0
        between += part
        if part > most:
            most, leading = part, c
    add_channel(work, &channels[leading], <const real*>channels[leading].amounts, ranks, 1.0)
    score_levels(work, present, n_levels, channels[leading].total / weight)
    for c in range(work.node.n_channels):
        amounts, part = <const real*>channels[c].amounts, 0
        for i in range(channels[c].start, channels[c].end):
            part += amounts[i] * levels[ranks[i * work.panel.width]].score
        add_channel(work, &channels[c], amounts, ranks, part)
        mean += part * channels[c].total / weight
    score_levels(work, present, n_levels, mean)
    return between


cdef void measure_variation(Workspace* work, const real* weights) noexcept nogil:
    cdef const Channel* channel
    cdef double weight = scaled_weight(work), total = 0, mean, deviation
    cdef int32_t c, i
    for c in range(work.node.n_channels):
        channel = &work.node.items.channels[c]
        mean = channel.total / weight
        if work.data.n_classes:
            total += channel.total * (1 - mean)
            continue
        for i in range(work.node.n_records):
            deviation = (<const real*>channel.amounts)[i] - weights[i] * mean
            total += deviation * deviation / max(<double>weights[i], 1e-300)
    cdef double unit = work.node.target_scale * work.data.target_scale
    if work.tree.merged != NULL and not work.data.n_classes:
        total += merged_variation(work) * unit * unit * work.node.weight_scale
    work.node.variation = max(total, 1e-300)


cdef inline double trust_in_levels(
    Workspace* work, const real* weights, const uint32_t* present, int32_t n_levels,
    double between,
) noexcept nogil:
    """Return the share of the variation between levels that chance does not explain."""
    cdef double weight = scaled_weight(work), squared = 0, expected = 0, chance
    cdef const Level* level
    cdef int32_t i
    if n_levels == 2:
        return 1
    if work.node.variation < 0:
        measure_variation(work, weights)
    for i in range(n_levels):
        level = &work.scratch.levels[present[i]]
        squared += level.sums.squared_weight
        expected += level.sums.squared_weight / max(level.sums.weight, 1e-300)
    chance = (expected - squared / weight) / max(weight - squared / weight, 1e-300)
    chance = min(max(chance, 0.0), 1.0)
    between = max(between / work.node.variation, 1e-300)
    # One contrast is free, as it is for a numeric column.
    return max(1 - chance * (n_levels - 2) / (n_levels - 1) / between, LEAST_TRUST)


cdef double order_levels(Workspace* work, const real* weights, int lane) noexcept nogil:
    """Replace a lane's ranks by their levels' positions, from 1; return the trust in its gains."""
    cdef Level* levels = work.scratch.levels
    cdef uint32_t* ranks = work.panel.ranks + lane
    cdef uint32_t* present = work.panel.levels + <int64_t>lane * (work.data.most_levels + 2)
    cdef const Channel* last = &work.node.items.channels[work.node.n_channels - 1]
    cdef bint has_many = work.data.independence[work.panel.features[lane]] != 0
    cdef bint is_two_class = work.data.n_classes != 0 and work.node.n_channels == 2
    cdef double* rarities = work.panel.rarities + <int64_t>lane * (work.data.most_levels + 2)
    cdef double between, trust = 1
    cdef uint32_t key
    cdef int64_t i, width = work.panel.width
    if has_many and work.node.n_records < FEWEST_TESTED_ROWS:
        return 0
    cdef int32_t n_levels = sum_levels(work, weights, ranks, last, present)
    work.panel.merged_gap[lane] = False
    if has_many:
        n_levels = merge_thin_levels(work, lane, present, n_levels)
        trust = n_levels > 1
    if n_levels > 1:
        if work.node.n_channels == 1 or is_two_class:
            between = score_levels(work, present, n_levels, last.total / scaled_weight(work))
            between *= work.node.n_channels
        else:
            between = score_levels_by_main_direction(work, weights, ranks, present, n_levels)
        trust = trust_in_levels(work, weights, present, n_levels, between)
        rarities[0] = 0
        for i in range(n_levels):
            key = float_key(<float>levels[present[i]].score)
            work.scratch.pairs[i] = make_pair(key, present[i])
        sort_pairs(work.scratch.pairs, work.scratch.spare_pairs, n_levels)
        for i in range(n_levels):
            present[i] = <uint32_t>work.scratch.pairs[i]
            levels[present[i]].position = <uint32_t>i + 1
            rarities[i + 1] = rarities[i] + 1.0 / levels[present[i]].n_rows
        for i in range(work.node.n_records):
            ranks[i * width] = levels[ranks[i * width]].position
        work.panel.lowest[lane] = work.panel.low[lane] = 1
        work.panel.high[lane] = n_levels
    for i in range(n_levels):
        clear_level(levels + present[i])
    work.panel.n_levels[lane] = n_levels
    return trust
