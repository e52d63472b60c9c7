# Turn a categorical lane into an ordinary one, by ordering its levels by target within the node.
#
# That order fits noise as well as signal, so a lane's gains are discounted by the share of the
# variation between its levels that shuffled targets would give too. Missing is one more level.
#
# Uses: sort.pxi, targets.pxi, thin_levels.pxi, workspace.pxi

cdef double LEAST_TRUST = 0.1   # so that levels which were kept apart can always split a node

cdef struct Spread:
    # Sums over a lane's levels.
    double between          # the variation between them
    double squared_weight
    double expected         # of squared weight over weight, to which chance is in proportion


cdef inline bint needs_order(const Workspace* work, int lane) noexcept nogil:
    """One level has no cut. Two have one, whatever their order, unless they might be merged."""
    cdef uint32_t span = work.panel.high[lane] - work.panel.lowest[lane]
    return span > (
        (work.panel.lowest[lane] != 0) & (work.data.independence[work.panel.features[lane]] == 0)
        & work.tree.is_plain
    )


cdef inline int64_t add_to_levels(
    Workspace* work, const real* weights, const uint32_t* ranks, const Channel* channel,
    uint32_t* present_out,
) noexcept nogil:
    """Either list the levels as they appear, or have odd rows use the second sums."""
    cdef const real* amounts = <const real*>channel.amounts
    cdef Level* levels = work.scratch.levels
    cdef Level* level
    cdef LevelSums* sums
    cdef int64_t i, n_levels = 0, width = work.panel.width, start = channel.start
    cdef double weight
    for i in range(work.node.n_records):
        level, weight = levels + ranks[i * width], weights[i]
        sums = &level.sums + (i & (present_out == NULL))
        if present_out != NULL:
            present_out[n_levels] = ranks[i * width]
            n_levels += level.n_rows == 0
        level.n_rows += 1
        sums.weight += weight
        sums.squared_weight += weight * weight
        sums.total += masked(amounts[i], i >= start)
    return n_levels


cdef inline int32_t sum_levels(
    Workspace* work, const real* weights, int lane, const Channel* channel, uint32_t* present_out
) noexcept nogil:
    """List the levels, with their rows, weights and total in a channel; return how many."""
    cdef const uint32_t* ranks = work.panel.ranks + lane
    cdef const Merged* merged
    cdef Level* levels = work.scratch.levels
    cdef Level* level
    cdef int64_t i, n_levels = 0, width = work.panel.width
    cdef int64_t n_ranks = work.data.level_counts[work.panel.features[lane]] + 1
    cdef double scale = work.node.weight_scale
    # Listing levels as they appear stalls each row. An exact tree's ties follow that order.
    if work.recipe.splitter.exact or work.node.n_records < max(n_ranks, 16):
        n_levels = add_to_levels(work, weights, ranks, channel, present_out)
    else:
        add_to_levels(work, weights, ranks, channel, NULL)
        for i in range(n_ranks):
            present_out[n_levels] = <uint32_t>i
            n_levels += levels[i].n_rows != 0
            add_sums(&levels[i].sums, &levels[i].odd_sums)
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


cdef inline Spread score_levels(
    Workspace* work, const uint32_t* present, int32_t n_levels, double mean
) noexcept nogil:
    """Turn the levels' totals into centred means, and list the levels with those as keys."""
    cdef Spread spread = Spread(0.0, 0.0, 0.0)
    cdef Level* level
    cdef double weight
    cdef int32_t i
    for i in range(n_levels):
        level = &work.scratch.levels[present[i]]
        weight = max(level.sums.weight, 1e-300)
        level.score, level.sums.total = level.sums.total / weight - mean, 0
        spread.between += level.sums.weight * level.score * level.score
        spread.squared_weight += level.sums.squared_weight
        spread.expected += level.sums.squared_weight / weight
        work.scratch.pairs[i] = make_pair(float_key(<float>level.score), present[i])
    return spread


cdef Spread score_levels_by_main_direction(
    Workspace* work, const real* _weights, const uint32_t* ranks, const uint32_t* present,
    int32_t n_levels,
) noexcept nogil:
    """Score levels for several channels; `between` is the variation in all of them.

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
    cdef Spread spread = score_levels(work, present, n_levels, mean)
    spread.between = between
    return spread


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
    Workspace* work, const real* weights, int32_t n_levels, Spread spread
) noexcept nogil:
    """Return the share of the variation between levels that chance does not explain."""
    cdef double weight = scaled_weight(work), chance, between
    cdef double squared = spread.squared_weight / weight
    if n_levels == 2:
        return 1
    if work.node.variation < 0:
        measure_variation(work, weights)
    chance = (spread.expected - squared) / max(weight - squared, 1e-300)
    chance = min(max(chance, 0.0), 1.0)
    between = max(spread.between / work.node.variation, 1e-300)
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
    cdef Spread spread
    cdef uint32_t rank
    cdef int64_t i, width = work.panel.width
    if has_many and work.node.n_records < FEWEST_TESTED_ROWS:
        return 0
    cdef int32_t n_levels = sum_levels(work, weights, lane, last, present)
    work.panel.merged_gap[lane] = False
    if has_many:
        n_levels = merge_thin_levels(work, lane, present, n_levels)
    work.panel.n_levels[lane] = n_levels
    if n_levels < 2:
        for i in range(n_levels):
            clear_level(levels + present[i])
        return 0
    if work.node.n_channels == 1 or is_two_class:
        spread = score_levels(work, present, n_levels, last.total / scaled_weight(work))
        spread.between *= work.node.n_channels
    else:
        spread = score_levels_by_main_direction(work, weights, ranks, present, n_levels)
    sort_pairs(work.scratch.pairs, work.scratch.spare_pairs, n_levels)
    rarities[0] = 0
    for i in range(n_levels):
        present[i] = rank = <uint32_t>work.scratch.pairs[i]
        rarities[i + 1] = rarities[i] + 1.0 / levels[rank].n_rows
        clear_level(levels + rank)
        levels[rank].position = <uint32_t>i + 1
    for i in range(work.node.n_records):
        ranks[i * width] = levels[ranks[i * width]].position
    work.panel.lowest[lane] = work.panel.low[lane] = 1
    work.panel.high[lane] = n_levels
    return trust_in_levels(work, weights, n_levels, spread)
