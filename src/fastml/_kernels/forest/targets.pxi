# Summarise a node's targets, and lay them out as channels for the search.
#
# Uses: workspace.pxi

cdef inline double target_of(
    const Workspace* work, const Record* record, int32_t output
) noexcept nogil:
    if output == 0:
        return record.target
    return work.data.targets[<int64_t>record.row * work.data.n_targets + output]


cdef inline int64_t count_four(const Record* records) noexcept nogil:
    return <int64_t>records[0].count + records[1].count + records[2].count + records[3].count


cdef inline void summarise_classes(Workspace* work) noexcept nogil:
    cdef NodeState* node = &work.node
    cdef const Record* records = node.records
    cdef Channel* channel = node.items.channels
    cdef int64_t i = 0, n = node.n_records, count, k
    cdef uint64_t label
    cdef double total
    node.weight = 0
    while i < n:
        channel.start, channel.index = <int32_t>i, <int32_t>records[i].target
        label, total = bits_of(records[i].target), 0
        if work.tree.weights == NULL:
            count = 0
            while i + 16 <= n and bits_of(records[i + 15].target) == label:
                for k in range(4):
                    count += count_four(records + i + 4 * k)
                i += 16
            while i < n and bits_of(records[i].target) == label:
                count += records[i].count
                i += 1
            total = count
        while i < n and bits_of(records[i].target) == label:
            total += weight_of(work, &records[i])
            i += 1
        channel.end, channel.total = <int32_t>i, total
        node.weight += total
        channel += 1
    node.n_channels = <int32_t>(channel - node.items.channels)
    node.spread = node.n_channels > 1
    for i in range(node.n_channels):
        node.items.channels[i].mean = node.items.channels[i].total / node.weight


cdef inline void summarise_numbers(Workspace* work, const Record* anchor) noexcept nogil:
    """Sum differences from one row, so that a large offset costs no precision."""
    cdef const Record* records = work.node.records
    cdef int32_t i, output
    cdef double origin, difference, weight, row_weight, total, spread = 0
    work.node.n_channels = work.data.n_targets
    for output in range(work.data.n_targets):
        origin, weight, total = target_of(work, anchor, output), 0, 0
        for i in range(work.node.n_records):
            difference = target_of(work, &records[i], output) - origin
            row_weight = weight_of(work, &records[i])
            weight += row_weight
            total += row_weight * difference
            spread = max(spread, fabs(difference))
        work.node.items.channels[output] = Channel(
            0, work.node.n_records, NULL, 0.0, origin + total / weight, output
        )
        work.node.weight = weight
    work.node.spread = spread


cdef inline void summarise_node(Workspace* work) noexcept nogil:
    """Find the node's weight and means. Its spread is zero exactly when it is pure."""
    cdef NodeState* node = &work.node
    cdef double weight, most = 0
    cdef int32_t i, heaviest = 0
    node.lightest, node.n_rows = 1, node.n_records
    for i in range(node.n_records if work.tree.merged != NULL else 0):
        node.n_rows += work.tree.merged[node.records[i].row].n_rows - 1
    if work.tree.weights != NULL:
        node.lightest = INFINITY
        for i in range(node.n_records):
            weight = weight_of(work, &node.records[i])
            node.lightest = min(node.lightest, weight)
            heaviest = i if weight > most else heaviest
            most = max(most, weight)
    if work.data.n_classes:
        summarise_classes(work)
    else:
        summarise_numbers(work, node.records + heaviest)


cdef inline void fill_channels(Workspace* work, real* weights) noexcept nogil:
    """Write each record's weight and amounts in the node's own scale, which cannot overflow."""
    cdef NodeState* node = &work.node
    cdef const Record* records = node.records
    cdef const Merged* merged = work.tree.merged
    cdef int32_t c, n = node.n_records
    cdef Channel* channel
    cdef real* amounts
    cdef double centre = 0, scale = 1, size = node.spread
    cdef double weight_scale = 1 if work.tree.weights == NULL else n / node.weight
    # Whole vectors, since the end of a short loop costs more than the rest.
    cdef int64_t i, n_padded = (n + LANES - 1) & -LANES
    if work.tree.weights == NULL:
        for i in range(n_padded):
            weights[i] = <real>records[i].count
    else:
        for i in range(n):
            weights[i] = <real>(weight_of(work, &records[i]) * weight_scale)
    if work.tree.counts_rows:
        for i in range(n):
            (<real*>node.items.counts)[i] = 1 if merged == NULL else merged[records[i].row].n_rows

    if not work.data.n_classes:
        if not work.recipe.criterion.is_quadratic:
            for c in range(node.n_channels):
                size = max(size, node.items.channels[c].mean)
        scale = 1 / max(size, 1e-300)
    for c in range(node.n_channels):
        channel = &node.items.channels[c]
        if work.data.n_classes:
            channel.amounts = weights
            channel.total *= weight_scale
            continue
        centre = channel.mean if work.recipe.criterion.is_quadratic else 0
        channel.amounts = amounts = <real*>node.amounts + <int64_t>c * n
        if c == 0:
            for i in range(n_padded):
                amounts[i] = weights[i] * <real>((records[i].target - centre) * scale)
        for i in range(n if c else 0):
            amounts[i] = weights[i] * <real>((target_of(work, &records[i], c) - centre) * scale)
        channel.total = (channel.mean - centre) * scale * node.weight * weight_scale
        if sizeof(real) == 8 and work.recipe.criterion.is_quadratic:
            # The mean is rounded, which shows when the spread is a few units in the last place.
            for i in range(n):
                channel.total += amounts[i]
    node.items.size = n
    node.weight_scale, node.target_scale, node.centre = weight_scale, scale, centre
    node.variation = -1


cdef double merged_variation(const Workspace* work) noexcept nogil:
    """Return the variation within the node's records, of targets over `target_scale`."""
    cdef double total = 0
    cdef int32_t i
    for i in range(work.node.n_records if work.tree.merged != NULL else 0):
        total += work.tree.merged[work.node.records[i].row].variation
    return total


cdef inline double scaled_weight(const Workspace* work) noexcept nogil:
    return work.node.weight * work.node.weight_scale


cdef inline double relative_gain(const Workspace* work, double gain) noexcept nogil:
    """Convert from the node's own scale to a decrease in the whole tree's mean impurity."""
    cdef double unit = 1 / (work.node.target_scale * work.data.target_scale)
    if work.recipe.criterion.is_quadratic:
        unit *= unit
    return gain * unit / (work.node.weight_scale * work.tree.root_weight)
