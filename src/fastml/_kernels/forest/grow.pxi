# Grow one tree: depth first, or best first when the number of leaves is limited.

cdef struct Output:
    # Trees are appended one after another.
    Growable nodes
    Growable leaf_weights       # a double for each leaf, in node order
    Growable split_gains        # a float for each split, in node order
    Growable values
    Growable category_words
    # For the tree that is growing.
    Growable figures            # a double for each node: a leaf's weight or a split's gain
    Growable queue
    int64_t first_node
    int64_t first_value
    int64_t first_word

cdef struct Proposal:
    Pending pending
    Division division


cdef inline Node* node_at(const Output* out, int64_t index) noexcept nogil:
    return <Node*>out.nodes.data + out.first_node + index


cdef inline int32_t sample_records(Workspace* work, uint64_t seed) noexcept nogil:
    cdef int32_t i, row, n = 0
    cdef uint32_t count
    cdef Sampler sampler = work.sampler
    draw_units(&sampler, seed, work.unit_counts)
    for i in range(work.matrix.n_rows):
        row = i if work.row_order == NULL else work.row_order[i]
        count = count_of_row(&sampler, seed, work.unit_counts, row)
        work.all_records[n] = Record(row, count, work.targets[<int64_t>row * work.n_targets])
        n += count != 0
    return n


cdef inline bint write_leaf(const Workspace* work, Output* out, int64_t index) noexcept nogil:
    cdef const Channel* channels = work.node_items.channels
    cdef const Channel* last = &channels[work.n_channels - 1]
    cdef double value
    cdef double* row
    cdef int32_t c
    if work.value_width == 1:
        # With two classes, the value is the share of the second.
        value = last.mean * last.index if work.settings.n_classes else last.mean
        value = clamp_value(work, value)
    elif work.settings.n_classes and work.n_channels == 1:
        value = -1 - last.index
    else:
        value = (out.values.size // 8 - out.first_value) // work.value_width
        row = <double*>extend(&out.values, 8 * work.value_width)
        if row == NULL:
            return False
        memset(row, 0, 8 * work.value_width)
        for c in range(work.n_channels):
            row[channels[c].index] = channels[c].mean
    node_at(out, index)[0] = Node(value, -1, 0)
    (<double*>out.figures.data)[index] = work.weight
    return True


cdef inline void forget_constants(Workspace* work, int32_t n_kept) noexcept nogil:
    while work.n_constant > n_kept:
        work.n_constant -= 1
        work.is_constant[work.constant_features[work.n_constant]] = False


cdef int propose_split(Workspace* work, Output* out, Proposal* proposal) noexcept nogil:
    """Return 1 if the node can be split, 0 if it is a leaf, and -1 if memory has run out."""
    cdef const Settings* settings = &work.settings
    cdef Pending* pending = &proposal.pending
    cdef bint splits
    work.records, work.n_records = work.all_records + pending.start, pending.end - pending.start
    work.lowest, work.highest = pending.lowest, pending.highest
    summarise_node(work)
    if pending.node == 0:
        work.root_weight = work.weight
    splits = (
        (work.spread > 0) & (work.n_records >= settings.min_samples_split)
        & (pending.depth < settings.max_depth)
    )
    if splits:
        forget_constants(work, pending.n_constant)
        splits = find_best_cut(work)
    if splits:
        proposal.division.gain = relative_gain(work, work.best.gain)
        splits = proposal.division.gain >= settings.min_gain
    if (not splits or settings.max_leaf_nodes) and not write_leaf(work, out, pending.node):
        return -1
    if not splits:
        return 0
    # Best-first growth leaves and returns to subtrees, so it cannot keep a stack of constants.
    pending.n_constant = 0 if settings.max_leaf_nodes else work.n_constant
    return 1 if divide_node(work, &out.category_words, out.first_word, &proposal.division) else -1


cdef inline bint accept_split(
    Output* out, const Proposal* proposal, Pending* left, Pending* right
) noexcept nogil:
    cdef const Division* division = &proposal.division
    cdef int64_t index = proposal.pending.node, child = out.figures.size // 8
    if child + 2 > MAX_NODES:
        return False
    if extend(&out.nodes, 2 * sizeof(Node)) == NULL or extend(&out.figures, 16) == NULL:
        return False
    node_at(out, index)[0] = division.node
    node_at(out, index).link |= <uint32_t>(child - index) << FLAG_BITS
    (<double*>out.figures.data)[index] = division.gain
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
    while not is_cancelled(work.cancel):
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


cdef bint grow_best_first(Workspace* work, Output* out, Pending root) noexcept nogil:
    cdef Proposal proposal
    cdef Pending left, right
    cdef int64_t n_leaves = 1
    cdef bint has_memory = queue_by_gain(work, out, root)
    while has_memory and out.queue.size and n_leaves < work.settings.max_leaf_nodes:
        if is_cancelled(work.cancel):
            break
        proposal = take_highest_gain(out)
        n_leaves += 1
        has_memory = (
            accept_split(out, &proposal, &left, &right)
            and queue_by_gain(work, out, left) and queue_by_gain(work, out, right)
        )
    return has_memory


cdef bint finish_tree(const Workspace* work, Output* out) noexcept nogil:
    """Read the values beside each cut in one pass, where their cache misses overlap."""
    cdef int64_t i, n_nodes = out.figures.size // 8, n_leaves = 0, n_splits = 0
    cdef double* weights = <double*>extend(&out.leaf_weights, 8 * (n_nodes // 2 + 2))
    cdef float* gains = <float*>extend(&out.split_gains, 4 * (n_nodes // 2 + 1))
    cdef const double* figures = <const double*>out.figures.data
    cdef Node* nodes = node_at(out, 0)
    cdef Node* node
    cdef uint64_t neighbours
    if weights == NULL or gains == NULL:
        return False
    for i in range(n_nodes):
        weights[n_leaves], gains[n_splits] = figures[i], <float>min(figures[i], 1e38)
        work.pairs[n_splits] = i
        n_leaves += nodes[i].link == 0
        n_splits += nodes[i].link != 0
    out.leaf_weights.size -= 8  # the spare place that the branch-free loop wrote to
    out.split_gains.size -= 4
    for i in range(n_splits):
        node = &nodes[work.pairs[i]]
        if not node.link & (LEVEL_BITSET | LEVEL_LIST):
            memcpy(&neighbours, &node.threshold, 8)
            node.threshold = threshold_between(work, node.feature, neighbours)
    return True


cdef bint grow_tree(Workspace* work, Output* out, uint64_t seed) noexcept nogil:
    """Append a tree to the output. Return False if memory has run out."""
    cdef Pending root = Pending(0, 0, sample_records(work, seed), 0, 0, -INFINITY, INFINITY)
    work.seed, work.root_records = seed, root.end
    work.random = shuffle_features(
        seed, <int32_t>work.matrix.n_columns, work.settings.n_tree_features, work.features
    )
    out.first_node = out.nodes.size // sizeof(Node)
    out.first_value, out.first_word = out.values.size // 8, out.category_words.size // 4
    out.figures.size = out.queue.size = 0
    if extend(&out.nodes, sizeof(Node)) == NULL or extend(&out.figures, 8) == NULL:
        return False
    if not (grow_best_first if work.settings.max_leaf_nodes else grow_depth_first)(work, out, root):
        return False
    return is_cancelled(work.cancel) or finish_tree(work, out)
