# Grow one tree: depth first, or best first when the number of leaves is limited.
#
# Uses: bootstrap.pxi, buffers.pxi, hazards.pxi, impurity.pxi, nodes.pxi, partition.pxi,
#       repeats.pxi, split.pxi, targets.pxi, workspace.pxi

cdef struct Figures:
    double amount               # a leaf's weight or a split's gain
    int32_t n_rows              # these two are a leaf's
    float impurity

cdef struct Output:
    # Trees are appended one after another.
    Growable nodes
    Growable leaf_weights       # a double for each leaf, in node order
    Growable split_gains        # a float for each split, in node order
    Growable values
    Growable category_words
    Growable leaf_rows          # an int32 for each leaf: its distinct rows
    Growable leaf_impurities    # a float for each leaf, unless all the tree's leaves are pure
    # For the tree that is growing.
    Growable figures            # for each node
    Growable queue
    int64_t first_node
    int64_t first_value
    int64_t first_word

cdef struct Proposal:
    Pending pending
    Division division


cdef inline Node* node_at(const Output* out, int64_t index) noexcept nogil:
    return <Node*>out.nodes.data + out.first_node + index


cdef inline Figures* figures_at(const Output* out, int64_t index) noexcept nogil:
    return <Figures*>out.figures.data + index


cdef inline int64_t nodes_so_far(const Output* out) noexcept nogil:
    return out.figures.size // sizeof(Figures)


cdef inline bint add_nodes(Output* out, int64_t n) noexcept nogil:
    return (
        extend(&out.nodes, n * sizeof(Node)) != NULL
        and extend(&out.figures, n * sizeof(Figures)) != NULL
    )


cdef inline int32_t list_records(
    Workspace* work, const Sampler* sampler, uint64_t seed
) noexcept nogil:
    cdef const int32_t* order = work.data.row_order
    cdef const double* targets = work.data.targets
    cdef const uint8_t* unit_counts = work.tree.unit_counts
    cdef Record* record = work.tree.records
    cdef int64_t i, row, count, n_targets = work.data.n_targets
    for i in range(work.data.matrix.n_rows):
        row = i if order == NULL else order[i]
        count = count_of_row(sampler, seed, unit_counts, <int32_t>row)
        record[0] = Record(<uint32_t>row, <int32_t>count, targets[row * n_targets])
        record += count != 0
    return <int32_t>(record - work.tree.records)


cdef int32_t sample_records(Workspace* work, uint64_t seed) noexcept nogil:
    cdef Sampler sampler = work.recipe.sampler
    draw_units(&sampler, seed, work.tree.unit_counts)
    if work.tree.merged != NULL:
        return merge_records(work, seed)
    if sampler.units == NULL and sampler.row_rates == NULL:  # the usual case, without its tests
        sampler.units, sampler.row_rates = NULL, NULL
        return list_records(work, &sampler, seed)
    return list_records(work, &sampler, seed)


cdef inline bint write_leaf(const Workspace* work, Output* out, int64_t index) noexcept nogil:
    cdef const Channel* channels = work.node.items.channels
    cdef const Channel* last = &channels[work.node.n_channels - 1]
    cdef double value
    cdef double* row
    cdef int32_t c
    if work.recipe.criterion.estimate != MEAN:
        value = clamp_value(work, work.node.value)
    elif work.data.value_width == 1:
        # With two classes, the value is the share of the second.
        value = last.mean * last.index if work.data.n_classes else last.mean
        value = clamp_value(work, value)
    elif work.data.n_classes and work.node.n_channels == 1:
        value = -1 - last.index
    else:
        value = (out.values.size // 8 - out.first_value) // work.data.value_width
        row = <double*>extend(&out.values, 8 * work.data.value_width)
        if row == NULL:
            return False
        memset(row, 0, 8 * work.data.value_width)
        for c in range(work.node.n_channels):
            row[channels[c].index] = channels[c].mean
    node_at(out, index)[0] = Node(value, -1, 0)
    figures_at(out, index)[0] = Figures(work.node.weight, work.node.n_rows, 0)
    return True


cdef inline bint defers_impurity(const Workspace* work) noexcept nogil:
    """Whether a node that waits to be split is measured only if it stays a leaf.

    That saves a pass over its records. Classes need none, and medians need the records in order.
    """
    return work.recipe.criterion.estimate == MEAN and not work.data.n_classes


cdef inline void forget_constants(Workspace* work, int32_t n_kept) noexcept nogil:
    while work.tree.n_constant > n_kept:
        work.tree.n_constant -= 1
        work.tree.is_constant[work.tree.constant_features[work.tree.n_constant]] = False


cdef int propose_split(Workspace* work, Output* out, Proposal* proposal) noexcept nogil:
    """Return 1 if the node can be split, 0 if it is a leaf, and -1 if memory has run out."""
    cdef NodeState* node = &work.node
    cdef const LeafRule* rule = &work.recipe.leaves
    cdef Pending* pending = &proposal.pending
    cdef bint splits, is_impure
    node.records, node.n_records = work.tree.records + pending.start, pending.end - pending.start
    node.lowest, node.highest = pending.lowest, pending.highest
    if work.recipe.score_records != NULL:
        if not work.recipe.score_records(work, pending.node, &out.values):
            return -1
    summarise_node(work)
    if pending.node == 0:
        work.tree.root_weight = node.weight
    splits = (
        (node.spread > 0) & (node.n_rows >= rule.min_samples_split)
        & (pending.depth < rule.max_depth)
    )
    if splits:
        forget_constants(work, pending.n_constant)
        splits = find_best_cut(work)
    if splits:
        proposal.division.gain = relative_gain(work, node.best.gain)
        splits = proposal.division.gain >= rule.min_gain
    if not splits or rule.max_leaf_nodes:
        if not write_leaf(work, out, pending.node):
            return -1
        is_impure = node.spread > 0 or node.n_rows > node.n_records
        if is_impure and not (splits and defers_impurity(work)):
            figures_at(out, pending.node).impurity = measure_impurity(work)
    if not splits:
        return 0
    # Best-first growth leaves and returns to subtrees, so it cannot keep a stack of constants.
    pending.n_constant = 0 if rule.max_leaf_nodes else work.tree.n_constant
    return 1 if divide_node(work, &out.category_words, out.first_word, &proposal.division) else -1


cdef inline bint accept_split(
    Output* out, const Proposal* proposal, Pending* left, Pending* right
) noexcept nogil:
    cdef const Division* division = &proposal.division
    cdef int64_t index = proposal.pending.node, child = nodes_so_far(out)
    if child + 2 > MAX_NODES or not add_nodes(out, 2):
        return False
    node_at(out, index)[0] = division.node
    node_at(out, index).link |= <uint32_t>(child - index) << FLAG_BITS
    figures_at(out, index)[0] = Figures(division.gain, 0, 0)
    left[0] = proposal.pending
    left.depth += 1
    right[0] = left[0]
    left.node, right.node = child, child + 1
    left.end = right.start = left.start + division.n_left
    if division.direction > 0:
        left.highest = right.lowest = division.middle
    elif division.direction < 0:
        left.lowest = right.highest = division.middle
    return True


cdef bint grow_depth_first(Workspace* work, Output* out, Pending root) noexcept nogil:
    cdef Proposal proposal
    cdef Pending left
    cdef Pending* right
    cdef int outcome
    proposal.pending = root
    while not is_cancelled(work.tree.cancel):
        outcome = propose_split(work, out, &proposal)
        if outcome < 0:
            return False
        if outcome:
            right = <Pending*>extend(&out.queue, sizeof(Pending))
            if right == NULL or not accept_split(out, &proposal, &left, right):
                return False
            proposal.pending = left
        elif out.queue.size:
            out.queue.size -= sizeof(Pending)
            proposal.pending = (<Pending*>(out.queue.data + out.queue.size))[0]
        else:
            break
    return True


cdef bint queue_by_gain(Workspace* work, Output* out, Pending pending) noexcept nogil:
    cdef Proposal proposal
    proposal.pending = pending
    cdef int outcome = propose_split(work, out, &proposal)
    cdef int64_t i = out.queue.size // sizeof(Proposal)
    if outcome <= 0 or extend(&out.queue, sizeof(Proposal)) == NULL:
        return outcome == 0
    cdef Proposal* heap = <Proposal*>out.queue.data
    while i > 0 and heap[(i - 1) // 2].division.gain < proposal.division.gain:
        heap[i] = heap[(i - 1) // 2]
        i = (i - 1) // 2
    heap[i] = proposal
    return True


cdef Proposal take_highest_gain(Output* out) noexcept nogil:
    cdef Proposal* heap = <Proposal*>out.queue.data
    cdef Proposal top = heap[0]
    out.queue.size -= sizeof(Proposal)
    cdef int64_t n = out.queue.size // sizeof(Proposal), i = 0, child = 1
    while child < n:
        child += child + 1 < n and heap[child + 1].division.gain > heap[child].division.gain
        if heap[child].division.gain <= heap[n].division.gain:
            break
        heap[i] = heap[child]
        i, child = child, 2 * child + 1
    heap[i] = heap[n]
    return top


cdef void measure_waiting_leaves(Workspace* work, Output* out) noexcept nogil:
    cdef const Pending* pending
    cdef int64_t i, n_waiting = out.queue.size // sizeof(Proposal)
    for i in range(n_waiting):
        pending = &(<Proposal*>out.queue.data)[i].pending
        work.node.records = work.tree.records + pending.start
        work.node.n_records = pending.end - pending.start
        summarise_node(work)
        figures_at(out, pending.node).impurity = measure_impurity(work)


cdef bint grow_best_first(Workspace* work, Output* out, Pending root) noexcept nogil:
    cdef Proposal proposal
    cdef Pending left, right
    cdef int64_t n_leaves = 1
    cdef bint has_memory = queue_by_gain(work, out, root)
    while has_memory and out.queue.size and n_leaves < work.recipe.leaves.max_leaf_nodes:
        if is_cancelled(work.tree.cancel):
            break
        proposal = take_highest_gain(out)
        n_leaves += 1
        has_memory = (
            accept_split(out, &proposal, &left, &right)
            and queue_by_gain(work, out, left) and queue_by_gain(work, out, right)
        )
    if has_memory and defers_impurity(work):
        measure_waiting_leaves(work, out)
    return has_memory


cdef bint finish_tree(const Workspace* work, Output* out) noexcept nogil:
    """Read the values beside each cut in one pass, where their cache misses overlap."""
    cdef int64_t i, n_nodes = nodes_so_far(out), n_leaves = 0, n_splits = 0
    cdef double* weights = <double*>extend(&out.leaf_weights, 8 * (n_nodes // 2 + 2))
    cdef float* gains = <float*>extend(&out.split_gains, 4 * (n_nodes // 2 + 1))
    cdef int32_t* rows = <int32_t*>extend(&out.leaf_rows, 4 * (n_nodes // 2 + 1))
    cdef float* impurities = <float*>extend(&out.leaf_impurities, 4 * (n_nodes // 2 + 1))
    cdef const Figures* figures = figures_at(out, 0)
    cdef bint is_impure = False
    cdef Node* nodes = node_at(out, 0)
    cdef Node* node
    if weights == NULL or gains == NULL or rows == NULL or impurities == NULL:
        return False
    for i in range(n_nodes):
        weights[n_leaves], gains[n_splits] = figures[i].amount, <float>min(figures[i].amount, 1e38)
        # The last node is a leaf, so these need no spare place.
        rows[n_leaves], impurities[n_leaves] = figures[i].n_rows, figures[i].impurity
        is_impure |= figures[i].impurity > 0
        work.scratch.pairs[n_splits] = i
        n_leaves += nodes[i].link == 0
        n_splits += nodes[i].link != 0
    out.leaf_weights.size -= 8  # the spare place that the branch-free loop wrote to
    out.split_gains.size -= 4
    out.leaf_impurities.size -= 0 if is_impure else 4 * n_leaves
    for i in range(0 if work.recipe.splitter.is_random else n_splits):
        node = &nodes[work.scratch.pairs[i]]
        if not node.link & (LEVEL_BITSET | LEVEL_LIST):
            node.payload = threshold_between(work, node.feature, neighbours_of(node))
    return True


cdef bint grow_tree(Workspace* work, Output* out, uint64_t seed) noexcept nogil:
    """Append a tree to the output. Return False if memory has run out."""
    cdef Pending root = Pending(0, 0, sample_records(work, seed), 0, 0, -INFINITY, INFINITY)
    work.tree.seed, work.tree.root_records = seed, root.end
    work.tree.random = shuffle_features(
        seed, <int32_t>work.data.matrix.n_columns, work.recipe.splitter.n_tree_features,
        work.tree.features,
    )
    out.first_node = out.nodes.size // sizeof(Node)
    out.first_value, out.first_word = out.values.size // 8, out.category_words.size // 4
    out.figures.size = out.queue.size = 0
    if not add_nodes(out, 1):
        return False
    cdef bint is_limited = work.recipe.leaves.max_leaf_nodes != 0
    if not (grow_best_first if is_limited else grow_depth_first)(work, out, root):
        return False
    if is_cancelled(work.tree.cancel):
        return True
    if work.recipe.criterion.estimate == HAZARD:
        sample_records(work, seed)
        if not write_steps(work, &out.values):
            return False
    return finish_tree(work, out)
