# Find a node's best cut: draw features a panel at a time, fill the planes, and score them.
#
# Gains within rounding error of each other tie. A tie goes to the feature drawn first and then to
# the lowest rank, so that the order of the rows and the scale of the weights do not matter.
#
# Uses: bootstrap.pxi, categories.pxi, gather.pxi, histogram.pxi, medians.pxi, pairs.pxi,
#       random_cuts.pxi, refine.pxi, score.pxi, sort.pxi, targets.pxi, workspace.pxi

cdef enum:
    REFINED_NODE = 128      # below this, a bin holds too few rows to look inside
    END_CUT_NODE = 512      # below this, cuts between bins come near enough to the ends
    CHANCE_GAIN = 20        # about the most that noise gains, in rows' worth of variation
    FLOAT_WEIGHT = 4096     # how many times its lightest row a node may weigh, in float sums


cdef void send_missing_right(
    Workspace* work, real* planes, int64_t n_cuts, int64_t missing_cut
) noexcept nogil:
    """Take the sums of the cut that holds only missing values out of every cut."""
    cdef real missing[LANES]
    cdef int64_t vector, p, width = work.panel.width, size = n_cuts * width
    cdef real* plane
    cdef int lane
    for p in range(first_channel_plane(work) + work.node.n_channels):
        plane = planes + p * size
        for lane in range(LANES):
            missing[lane] = plane[missing_cut * width + (lane & width - 1)]
        for vector in range(size >> 3):
            for lane in range(LANES):
                plane[vector * LANES + lane] -= missing[lane]


cdef inline int find_better_lane(
    Workspace* work, const real* planes, int64_t n_cuts, real* good_enough_out
) noexcept nogil:
    """Score the planes. Return the lane that beats the best cut so far, or -1."""
    cdef real highest[LANES]
    cdef double merits[LANES]
    cdef double best = -1
    cdef int64_t size = n_cuts * work.panel.width
    cdef int lane, winner = 0
    score_cuts(work, planes, size, -1, <real*>work.scratch.gains)
    find_highest_gains(work, planes, size, <real*>work.scratch.gains, highest)
    for lane in range(LANES):
        merits[lane] = highest[lane] * work.panel.trust[lane] if work.panel.trust[lane] > 0 else -1
    for lane in range(LANES):
        best = max(best, merits[lane])
    if not improves(work, best):
        return -1
    best -= tie_margin(work, best)
    for lane in range(LANES - 1, -1, -1):
        winner = lane if merits[lane] >= best else winner
    good_enough_out[0] = <real>(highest[winner] - tie_margin(work, highest[winner]))
    return winner


cdef inline void search_pairs(
    Workspace* work, real* planes, int64_t n_cuts, bint missing_goes_right
) noexcept nogil:
    cdef const real* gains = <const real*>work.scratch.gains
    cdef real good_enough
    cdef int lane = find_better_lane(work, planes, n_cuts, &good_enough)
    cdef uint64_t lowest = UINT64_MAX, pair
    cdef int64_t cut, cell
    if lane < 0:
        return
    for cut in range(n_cuts):
        cell = cut * work.panel.width + lane
        pair = make_pair(work.panel.ranks[cell], <uint32_t>cell)
        lowest = min(lowest, pair | (<uint64_t>(gains[cell] >= good_enough) - 1))
    keep_cut(work, planes, <uint32_t>lowest, lane, key_of(lowest), missing_goes_right)


cdef inline bint is_free(const Workspace* work) noexcept nogil:
    """Tell whether every cut that leaves a record on each side is allowed."""
    cdef const LeafRule* rule = &work.recipe.leaves
    return (
        (rule.min_samples_leaf == 1) & (rule.min_weight_share == 0)
        & (work.recipe.monotonic == NULL)
    )


cdef inline void cut_two_records(Workspace* work, real* _planes) noexcept nogil:
    """A third of a full regression tree's splits: the one cut, which needs no planes."""
    cdef Panel* panel = &work.panel
    cdef const real* weights = <const real*>work.node.items.weights
    cdef int lane = panel.searched[0]
    cdef double squares = 2, product = weights[0] * (weights[1] / scaled_weight(work)), difference
    cdef int32_t output
    if not work.data.n_classes:
        squares = 0
        for output in range(work.data.n_targets):
            difference = work.node.target_scale * (
                target_of(work, work.node.records, output)
                - target_of(work, work.node.records + 1, output)
            )
            squares += difference * difference
    work.node.best = Cut(
        product * squares, product * squares, weights[panel.ranks[lane] != panel.low[lane]],
        panel.features[lane], panel.low[lane], False, False, lane,
    )


cdef inline bint is_like_chance(Workspace* work, const real* _planes) noexcept nogil:
    """Tell whether features of noise would give as good a cut as the best so far."""
    # In the node's own scale, a channel's variation is at most its weight.
    cdef double needed = work.node.best.merit * work.node.n_rows / CHANCE_GAIN
    if not work.recipe.criterion.is_quadratic or needed > scaled_weight(work) * work.data.n_targets:
        return False
    if work.node.variation < 0:
        measure_variation(work, <const real*>work.node.items.weights)
    return needed < work.node.variation


cdef inline void search_bins(
    Workspace* work, real* planes, int64_t n_cuts, bint missing_goes_right
) noexcept nogil:
    cdef const real* gains = <const real*>work.scratch.gains
    cdef real good_enough
    cdef int64_t cut = 0, width = work.panel.width
    cdef int lane = find_better_lane(work, planes, n_cuts, &good_enough)
    if lane >= 0:
        while gains[cut * width + lane] < good_enough:
            cut += 1
        keep_cut(
            work, planes, cut * width + lane, lane, top_of_bin(work, lane, cut), missing_goes_right
        )
    if work.recipe.splitter.exact or work.node.best.merit < 0:
        search_inside_all_bins(work, planes, n_cuts, missing_goes_right)
        return
    if lane >= 0 and work.panel.shift[lane] and work.node.n_records >= REFINED_NODE:
        search_inside_bins(work, planes, n_cuts, lane, max(cut, 1), cut + 1, missing_goes_right)
    if work.node.n_records >= END_CUT_NODE and has_wide_bins(work) and is_like_chance(work, planes):
        search_end_bins(work, planes, n_cuts, missing_goes_right)


cdef void search_drawn_cuts(Workspace* work, real* planes, bint has_missing) noexcept nogil:
    cdef const real* gains = <const real*>work.scratch.gains
    cdef real good_enough
    cdef bint missing_goes_right
    cdef int lane
    cut_at_drawn_ranks(work, planes, 1 + has_missing)
    for missing_goes_right in range(1 + has_missing):
        if missing_goes_right:
            send_missing_right(work, planes, 2, 1)
        lane = find_better_lane(work, planes, 1 + has_missing, &good_enough)
        if lane >= 0 and gains[lane] >= good_enough:
            keep_cut(work, planes, lane, lane, work.panel.drawn_ranks[lane], missing_goes_right)
        elif lane >= 0:
            keep_cut(work, planes, LANES + lane, lane, 0, missing_goes_right)


cdef void search_drawn_or_median_cuts(
    Workspace* work, real* planes, bint has_missing
) noexcept nogil:
    if work.recipe.splitter.is_random:
        draw_cuts(work)
    if work.recipe.criterion.estimate == MEDIAN:
        search_by_medians(work)
    else:
        search_drawn_cuts(work, planes, has_missing)
    if work.recipe.splitter.is_random and work.node.best.lane >= 0:
        work.node.threshold = work.panel.thresholds[work.node.best.lane]


cdef inline int load_panel(Workspace* work, real* weights) noexcept nogil:
    """Return how many lanes are categories that must be passed over."""
    cdef Panel* panel = &work.panel
    cdef int lane, n_passed_over = 0
    panel.width = NARROW if (panel.n_lanes <= NARROW) & work.tree.is_plain else LANES
    if work.data.zero_ranks != NULL and work.recipe.criterion.estimate != MEDIAN:
        gather_sparse(work, <real*>panel.reduced_items.weights)
    else:
        gather_records(work)
    for lane in range(LANES):
        panel.trust[lane] = lane < panel.n_lanes
    measure_lanes(work)
    for lane in range(panel.n_lanes if work.data.most_levels else 0):
        panel.n_levels[lane] = 0
        if work.data.level_counts[panel.features[lane]] and needs_order(work, lane):
            panel.trust[lane] = order_levels(work, weights, lane)
            n_passed_over += panel.trust[lane] == 0
    work.node.best.lane = -1
    return n_passed_over


cdef inline bint choose_lanes(Workspace* work, int most_lanes) noexcept nogil:
    """Note the constant lanes, and list the others. Return whether one of those has a gap."""
    cdef Panel* panel = &work.panel
    cdef uint8_t* is_constant = work.tree.is_constant
    cdef int32_t* constants = work.tree.constant_features
    cdef int64_t lane, n_constant = work.tree.n_constant, n_searched = 0, varies
    cdef int32_t is_searched[LANES]
    cdef int32_t has_missing = 0, feature
    for lane in range(LANES):
        is_searched[lane] = (panel.lowest[lane] != panel.high[lane]) & (panel.trust[lane] > 0)
    for lane in range(panel.n_lanes):
        varies, feature = panel.lowest[lane] != panel.high[lane], panel.features[lane]
        is_constant[feature], constants[n_constant] = 1 - varies, feature
        n_constant += 1 - varies
        panel.searched[n_searched] = <int32_t>lane
        n_searched += is_searched[lane]
    for lane in range(most_lanes, n_searched):
        is_searched[panel.searched[lane]] = False
    for lane in range(LANES):
        panel.trust[lane] = panel.trust[lane] if is_searched[lane] else 0
        has_missing |= is_searched[lane] & (panel.lowest[lane] == 0)
    work.tree.n_constant, panel.n_searched = <int32_t>n_constant, min(n_searched, most_lanes)
    return has_missing


cdef int search_panel(
    Workspace* work, real* planes, int most_lanes, int32_t* n_passed_over
) noexcept nogil:
    """Search up to `most_lanes` of the lanes that vary; return how many that was."""
    cdef Panel* panel = &work.panel
    cdef bint missing_goes_right
    cdef int64_t n_cuts
    n_passed_over[0] += load_panel(work, <real*>work.node.items.weights)
    cdef bint has_missing = choose_lanes(work, most_lanes)
    cdef int n_searched = panel.n_searched
    if n_searched == 0:
        return 0

    if work.recipe.splitter.is_random or work.recipe.criterion.estimate == MEDIAN:
        search_drawn_or_median_cuts(work, planes, has_missing)
        return n_searched

    if sizeof(real) == 4 and work.node.n_records == 2 and not has_missing and is_free(work):
        cut_two_records(work, planes)
        return n_searched

    # Sparse input has fewer items, but must try the same cuts as dense input would.
    cdef bint is_small = work.node.n_records <= SMALL_NODE
    if work.recipe.splitter.exact:
        is_small = panel.items.size <= SMALL_EXACT_NODE
    if is_small:
        n_cuts = cut_at_every_item(work, planes, has_missing)
        for missing_goes_right in range(1 + has_missing):
            if missing_goes_right:
                send_missing_right(work, planes, n_cuts, n_cuts - 1)
            search_pairs(work, planes, n_cuts, missing_goes_right)
    else:
        n_cuts = choose_bins(work)
        fill_histogram(work, planes, n_cuts)
        accumulate_bins(work, planes, n_cuts)
        for missing_goes_right in range(1 + has_missing):
            if missing_goes_right:
                send_missing_right(work, planes, n_cuts, 0)
            search_bins(work, planes, n_cuts, missing_goes_right)
    return n_searched


cdef inline int32_t draw_features(
    Workspace* work, int32_t n_drawn, int32_t most_drawn, int room, int32_t first
) noexcept nogil:
    """Fill up to `room` lanes with features not known to be constant. Return the number drawn.

    They are taken in turn from place `first`, or at random if that is -1.
    """
    cdef int32_t* pool = work.tree.features
    cdef const uint8_t* is_constant = work.tree.is_constant
    cdef int32_t n_features = work.recipe.splitter.n_tree_features, feature, place
    cdef int64_t n_lanes = 0
    cdef uint64_t random = work.tree.random
    while (n_drawn < most_drawn) & (n_lanes < room):
        if first < 0:
            feature = draw_next(&random, pool, n_drawn, n_features)
        else:
            place = first + n_drawn
            feature = pool[place - (n_features & -(place >= n_features))]
        work.panel.features[n_lanes] = feature
        n_lanes += 1 - is_constant[feature]
        n_drawn += 1
    work.tree.random, work.panel.n_lanes = random, <int>n_lanes
    return n_drawn


cdef inline void load_winner(Workspace* work, real* weights) noexcept nogil:
    """Partitioning needs the ranks of the best cut's feature, and a category's levels in order."""
    cdef Panel* panel = &work.panel
    cdef Cut* best = &work.node.best
    if best.lane < 0 or work.data.zero_ranks != NULL:
        panel.n_lanes, panel.features[0], panel.n_levels[0], best.lane = 1, best.feature, 0, 0
        gather_records(work)
    if work.data.level_counts[best.feature] and panel.n_levels[best.lane] == 0:
        order_levels(work, weights, best.lane)
        if panel.n_levels[best.lane] == 2:
            best.rank = 1


cdef void search_features(Workspace* work, real* planes) noexcept nogil:
    """As in scikit-learn, constants count as drawn, but drawing goes on until one varies."""
    cdef Panel* panel = &work.panel
    cdef NodeState* node = &work.node
    cdef int32_t n_features = work.recipe.splitter.n_tree_features
    cdef int32_t wanted = work.recipe.splitter.max_features
    cdef int32_t n_drawn = 0, first = -1, n_searched = 0
    cdef int room = 1
    if wanted == n_features:
        # The tree's features are shuffled already, so a random start is enough to break ties.
        first = random_below(&work.tree.random, n_features)
    if node.n_records == 2 and work.recipe.monotonic == NULL:
        wanted = 0  # any feature that varies is as good as another
    fill_channels(work, <real*>node.items.weights)
    while n_drawn < n_features and (n_drawn < wanted or n_searched == 0):
        if n_drawn < wanted:
            room = LANES
            n_drawn = draw_features(work, n_drawn, min(wanted, n_features), room, first)
        else:
            n_drawn = draw_features(work, n_drawn, n_features, room, first)
        if panel.n_lanes:
            n_searched += search_panel(work, planes, LANES if n_drawn <= wanted else 1, &wanted)
        room = min(2 * room, LANES)
        if is_cancelled(work.tree.cancel):
            break
    if node.best.merit >= 0:
        load_winner(work, <real*>node.items.weights)


cdef inline bint find_best_cut(Workspace* work) noexcept nogil:
    work.node.best.merit = -1
    if work.data.zero_ranks != NULL:
        index_records(work)
    cdef bint float_will_do = (
        not work.recipe.splitter.exact and work.recipe.criterion.is_quadratic
        and work.node.weight <= FLOAT_WEIGHT * work.node.lightest
        and work.node.n_rows < 1 << 23
        and work.node.spread > 1e-9 * fabs(work.node.items.channels[0].mean)
    )
    work.node.tie_tolerance = 2e-6 if float_will_do else 1e-11
    # A sparse panel's zeros are summed by subtraction, which needs the precision of double.
    if float_will_do and work.data.zero_ranks == NULL:
        search_features(work, <float*>work.scratch.planes)
    else:
        search_features(work, <double*>work.scratch.planes)
        if work.recipe.criterion.estimate == MEDIAN:  # the gain is of deviations, not their signs
            work.node.target_scale = work.node.deviation_scale
    return work.node.best.merit >= 0
