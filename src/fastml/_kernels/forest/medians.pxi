# Absolute error, whose gain is no function of sums. Records are in order of their targets.
#
# A lane's items are sorted by rank, and taken one by one out of a list that is linked in order of
# their targets. The median then moves a step or so each time, so all cuts cost linear time.
#
# Uses: buffers.pxi, score.pxi, sort.pxi, targets.pxi, workspace.pxi

cdef bint score_by_sign(Workspace* work, int64_t index, Growable* values) noexcept nogil:
    """Find the weighted median, and give each record the side of it that its target is on.

    Those signs are the loss's gradient. They order a category's levels, whatever the outliers.
    """
    cdef Record* records = work.node.records
    cdef const double* targets = work.data.targets
    cdef int64_t i, middle = 0, n = work.node.n_records
    cdef double half = 0, below = weight_of(work, records), median, deviation
    for i in range(n):
        half += weight_of(work, &records[i]) / 2
    while below < half * (1 - 1e-12) and middle + 1 < n:
        middle += 1
        below += weight_of(work, &records[middle])
    median = targets[records[middle].row]
    if below <= half * (1 + 1e-12) and middle + 1 < n:
        median = (median + targets[records[middle + 1].row]) / 2
    cdef double scale = 1 / max(
        median - targets[records[0].row], targets[records[n - 1].row] - median, 1e-300
    )
    for i in range(n):
        deviation = targets[records[i].row] - median
        records[i].target = (deviation > 0) - (deviation < 0)
        work.node.deviations[i] = deviation * scale
    work.node.value, work.node.deviation_scale = median, scale
    if not work.recipe.leaves.ccp_alpha:
        return True
    # Pruning cannot work out a split's median from its leaves', so every node's is kept.
    cdef double* entry = <double*>extend(values, 16)
    if entry != NULL:
        entry[0], entry[1] = index, min(max(median, work.node.lowest), work.node.highest)
    return entry != NULL


cdef inline double add_errors_of_rest(
    const Workspace* work, const uint64_t* pairs, int64_t step, double* errors, double* medians
) noexcept nogil:
    """Take out the items of `pairs`, `step` apart, and add the error of the rest to `errors`.

    Write the rest's deviations' median in `medians`, and return the error of the whole node.
    """
    cdef const double* weights = <const double*>work.node.items.weights
    cdef const double* values = work.node.deviations
    cdef Link* links = work.scratch.links + 1  # there is a spare one at each end
    cdef int64_t n = work.node.n_records, i, item, median = 0
    # Sums over the items from the median up, less those over the items below it.
    cdef double excess = 0, moment = 0, whole, weight
    for i in range(n):
        links[i] = Link(<int32_t>i - 1, <int32_t>i + 1)
        weight = -weights[i] if values[i] < 0 else weights[i]
        median += values[i] < 0
        excess += weight
        moment += weight * values[i]
    whole = moment
    for i in range(n - 1):
        item = <uint32_t>pairs[i * step]
        weight = from_bits(bits_of(weights[item]) | <uint64_t>(item < median) << 63)
        excess -= weight
        moment -= weight * values[item]
        links[links[item].lower].higher = links[item].higher
        links[links[item].higher].lower = links[item].lower
        median = links[item].higher if item == median else median
        if key_of(pairs[i * step]) == key_of(pairs[(i + 1) * step]):
            continue  # there is no cut between equal values, and moves of the median often cancel
        while (excess < 0 or median == n) and links[median].lower >= 0:
            median = links[median].lower
            excess += 2 * weights[median]
            moment += 2 * weights[median] * values[median]
        while excess > 2 * weights[median] and links[median].higher < n:
            excess -= 2 * weights[median]
            moment -= 2 * weights[median] * values[median]
            median = links[median].higher
        errors[i * step] += moment - excess * values[median]
        medians[i * step] = values[median]
    return whole


cdef inline bint keeps_direction(
    const Workspace* work, int direction, double left, double right
) noexcept nogil:
    """Apply a monotonic constraint: the sides' medians must be in order and in the bounds."""
    cdef const NodeState* node = &work.node
    return (
        (right - left) * direction >= 0
        and min(left, right) >= (node.lowest - node.value) * node.deviation_scale
        and max(left, right) <= (node.highest - node.value) * node.deviation_scale
    )


cdef void sweep_lane(
    Workspace* work, int lane, const uint64_t* pairs, bint missing_goes_right
) noexcept nogil:
    """Try a cut after each item. Ties are common, and go to the middle to keep the tree shallow."""
    cdef const double* weights = <const double*>work.node.items.weights
    cdef double* errors = work.scratch.errors
    cdef int64_t n = work.node.n_records, i, chosen = -1
    cdef int64_t fewest = work.recipe.leaves.min_samples_leaf
    cdef double weight = scaled_weight(work), left = 0, left_weight = 0, best = -1, gain
    cdef double lightest = (
        work.recipe.leaves.min_weight_share * work.tree.root_weight * work.node.weight_scale
        - 1e-12 * weight
    )
    cdef double* lefts = errors + n
    cdef double* rights = lefts + n
    cdef const int8_t* monotonic = work.recipe.monotonic
    cdef int direction = 0 if monotonic == NULL else monotonic[work.panel.features[lane]]
    memset(errors, 0, 8 * n)
    add_errors_of_rest(work, pairs, 1, errors, rights)
    cdef double whole = add_errors_of_rest(work, pairs + n - 1, -1, errors + n - 2, lefts + n - 2)
    cdef double rounding = 1e-13 * whole
    for i in range(n - fewest):
        left += weights[<uint32_t>pairs[i]]
        gain = whole - errors[i]
        if (
            (gain >= best - rounding) & (key_of(pairs[i]) != key_of(pairs[i + 1]))
            & (i + 1 >= fewest) & (min(left, weight - left) >= lightest)
        ) and (gain > best + rounding or i + chosen + 2 < n):
            if not direction or keeps_direction(work, direction, lefts[i], rights[i]):
                best, chosen, left_weight = gain, i, left
    best = best if best > rounding else 0
    if chosen < 0 or not improves(work, best * work.panel.trust[lane]):
        return
    work.node.between_medians = (
        work.node.value + (lefts[chosen] + rights[chosen]) / 2 / work.node.deviation_scale
    )
    cdef uint32_t rank = key_of(pairs[chosen])
    if work.recipe.splitter.is_random and rank:  # rank 0 sets only the missing values apart
        rank = 0 if rank == 2 else work.panel.drawn_ranks[lane]
    work.node.best = Cut(
        best * work.panel.trust[lane], best, left_weight, work.panel.features[lane], rank,
        missing_goes_right, work.panel.lowest[lane] == 0, lane,
    )


cdef void search_by_medians(Workspace* work) noexcept nogil:
    cdef uint64_t* pairs = work.scratch.pairs
    cdef uint64_t* spare = work.scratch.spare_pairs
    cdef int64_t n = work.node.n_records, i, n_missing
    cdef uint32_t rank
    cdef int lane
    for lane in range(work.panel.n_lanes):
        if not work.panel.trust[lane] > 0 or is_cancelled(work.tree.cancel):
            continue
        n_missing = 0
        for i in range(n):
            rank = work.panel.ranks[i * LANES + lane]
            n_missing += rank == 0
            if work.recipe.splitter.is_random:  # missing, left or right
                rank = (rank > 0) + (rank > work.panel.drawn_ranks[lane])
            pairs[i] = make_pair(rank, <uint32_t>i)
        sort_pairs(pairs, spare, n)
        sweep_lane(work, lane, pairs, False)
        if n_missing:
            memcpy(spare, pairs + n_missing, 8 * (n - n_missing))
            memcpy(spare + n - n_missing, pairs, 8 * n_missing)
            sweep_lane(work, lane, spare, True)
