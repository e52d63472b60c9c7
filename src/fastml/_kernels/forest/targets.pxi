# Summarise a node's targets, and lay them out as channels for the search.

cdef inline double target_of(
    const Workspace* work, const Record* record, int32_t output
) noexcept nogil:
    if output == 0:
        return record.target
    return work.targets[<int64_t>record.row * work.n_targets + output]


cdef inline void summarise_classes(Workspace* work) noexcept nogil:
    cdef const Record* records = work.records
    cdef Channel* channel = work.node_items.channels
    cdef int64_t i = 0, n = work.n_records, count
    cdef uint64_t label
    cdef double total
    work.weight = 0
    while i < n:
        channel.start, channel.index = <int32_t>i, <int32_t>records[i].target
        label, total = bits_of(records[i].target), 0
        if work.weights == NULL:
            count = 0
            while i < n and bits_of(records[i].target) == label:
                count += records[i].count
                i += 1
            total = count
        while i < n and bits_of(records[i].target) == label:
            total += weight_of(work, &records[i])
            i += 1
        channel.end, channel.total = <int32_t>i, total
        work.weight += total
        channel += 1
    work.n_channels = <int32_t>(channel - work.node_items.channels)
    work.spread = work.n_channels > 1
    for i in range(work.n_channels):
        work.node_items.channels[i].mean = work.node_items.channels[i].total / work.weight


cdef inline void summarise_numbers(Workspace* work, const Record* anchor) noexcept nogil:
    """Sum differences from one row, so that a large offset costs no precision."""
    cdef const Record* records = work.records
    cdef int32_t i, output
    cdef double origin, difference, weight, row_weight, total, spread = 0
    work.n_channels = work.n_targets
    for output in range(work.n_targets):
        origin, weight, total = target_of(work, anchor, output), 0, 0
        for i in range(work.n_records):
            difference = target_of(work, &records[i], output) - origin
            row_weight = weight_of(work, &records[i])
            weight += row_weight
            total += row_weight * difference
            spread = max(spread, fabs(difference))
        work.node_items.channels[output] = Channel(
            0, work.n_records, NULL, 0.0, origin + total / weight, output
        )
        work.weight = weight
    work.spread = spread


cdef inline void summarise_node(Workspace* work) noexcept nogil:
    """Find the node's weight and means. Its spread is zero exactly when it is pure."""
    cdef double weight, most = 0
    cdef int32_t i, heaviest = 0
    work.lightest = 1
    if work.weights != NULL:
        work.lightest = INFINITY
        for i in range(work.n_records):
            weight = weight_of(work, &work.records[i])
            work.lightest = min(work.lightest, weight)
            heaviest = i if weight > most else heaviest
            most = max(most, weight)
    if work.settings.n_classes:
        summarise_classes(work)
    else:
        summarise_numbers(work, work.records + heaviest)


cdef inline void fill_channels(Workspace* work, real* weights) noexcept nogil:
    """Write each record's weight and amounts in the node's own scale, which cannot overflow."""
    cdef const Record* records = work.records
    cdef int32_t i, c, n = work.n_records
    cdef Channel* channel
    cdef real* amounts
    cdef double centre = 0, scale = 1, size = work.spread
    cdef double weight_scale = 1 if work.weights == NULL else n / work.weight
    for i in range(n):
        weights[i] = <real>(weight_of(work, &records[i]) * weight_scale)
    if work.counts_rows:
        for i in range(n):
            (<real*>work.node_items.counts)[i] = 1

    if not work.settings.n_classes:
        if work.settings.criterion != VARIANCE:
            for c in range(work.n_channels):
                size = max(size, work.node_items.channels[c].mean)
        scale = 1 / max(size, 1e-300)
    for c in range(work.n_channels):
        channel = &work.node_items.channels[c]
        if work.settings.n_classes:
            channel.amounts = weights
            channel.total *= weight_scale
            continue
        centre = channel.mean if work.settings.criterion == VARIANCE else 0
        channel.amounts = amounts = <real*>work.amounts + <int64_t>c * n
        for i in range(n):
            amounts[i] = weights[i] * <real>((target_of(work, &records[i], c) - centre) * scale)
        channel.total = (channel.mean - centre) * scale * work.weight * weight_scale
        if sizeof(real) == 8 and work.settings.criterion == VARIANCE:
            # The mean is rounded, which shows when the spread is a few units in the last place.
            for i in range(n):
                channel.total += amounts[i]
    work.node_items.size = n
    work.weight_scale, work.target_scale, work.centre = weight_scale, scale, centre
    work.variation = -1


cdef inline double scaled_weight(const Workspace* work) noexcept nogil:
    return work.weight * work.weight_scale


cdef inline double relative_gain(const Workspace* work, double gain) noexcept nogil:
    """Convert from the node's own scale to a decrease in the whole tree's mean impurity."""
    cdef double unit = 1 / (work.target_scale * work.settings.target_scale)
    if work.settings.criterion == VARIANCE:
        unit *= unit
    return gain * unit / (work.weight_scale * work.root_weight)
