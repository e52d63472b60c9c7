# The Python face of the tree grower.
#
# Uses: bootstrap.pxi, buffers.pxi, gather.pxi, grow.pxi, matrix.pxi, nodes.pxi, pairs.pxi,
#       workspace.pxi

cdef const void* view_ranks(const rank_type[:, :] ranks, TrainingData* data) except NULL:
    if ranks.shape[0] != data.matrix.n_rows or ranks.shape[1] != data.matrix.n_columns:
        raise ValueError("the ranks do not match the matrix")
    data.rank_bytes = sizeof(rank_type)
    data.row_stride = ranks.strides[0] // data.rank_bytes
    data.column_stride = ranks.strides[1] // data.rank_bytes
    # Short rows lie close enough together for the CPU to fetch them ahead by itself.
    data.prefetches_rows = (
        data.column_stride == 1 and ranks.strides[0] > 8
        and ranks.shape[0] * ranks.shape[1] * data.rank_bytes > 1 << 20
    )
    return &ranks[0, 0]


@cython.final
cdef class GrowerData:
    """An encoded training set, which every thread's grower reads."""

    cdef TrainingData data
    cdef tuple arrays

    def __cinit__(
        self, MatrixView X, ranks, const uint32_t[::1] zero_ranks, const int32_t[::1] level_counts,
        const uint32_t[::1] other_ranks, const double[::1] independence, const double[::1] dropout,
        const double[:, ::1] targets, double target_scale, int32_t n_classes,
        const int32_t[::1] row_order, const double[::1] values, const int64_t[::1] first_values,
        const int32_t[::1] distinct_rows, const double[:, ::1] all_targets,
    ):
        cdef TrainingData* data = &self.data
        cdef int64_t n_features = X.matrix.n_columns
        self.arrays = (
            X, ranks, zero_ranks, level_counts, other_ranks, independence, dropout, targets,
            row_order, values, first_values, distinct_rows, all_targets,
        )
        data.matrix, data.zero_ranks = X.matrix, first_item(zero_ranks, n_features)
        if zero_ranks is not None:
            data.ranks = start_of(ranks, UINT32)
        elif ranks.itemsize == 1:
            data.ranks = view_ranks[uint8_t](ranks, data)
        elif ranks.itemsize == 2:
            data.ranks = view_ranks[uint16_t](ranks, data)
        else:
            data.ranks = view_ranks[uint32_t](ranks, data)
        data.level_counts = first_item(level_counts, n_features)
        data.other_ranks = first_item(other_ranks, n_features)
        data.independence = first_item(independence, n_features)
        data.dropout = first_item(dropout, n_features)
        data.most_levels = np.max(level_counts)
        data.targets, data.n_targets = &targets[0, 0], targets.shape[1]
        data.target_scale, data.n_classes = target_scale, n_classes
        data.value_width = n_classes if n_classes > 2 else data.n_targets
        data.max_bins = MAX_BINS if max(n_classes, data.n_targets) <= 1024 else SMALL_EXACT_NODE
        data.row_order = first_item(row_order, X.matrix.n_rows)
        data.repeats = Repeats(all_targets.shape[0], NULL, &all_targets[0, 0])
        data.repeats.distinct_rows = first_item(distinct_rows, data.repeats.n_rows)
        if values is not None:
            data.first_values = first_item(first_values, n_features + 1)
            data.values = first_item(values, first_values[n_features])


@cython.final
cdef class TreeGrower:
    """Grows trees by one recipe. Each thread needs its own."""

    cdef Workspace work
    cdef Output out
    cdef list memory

    def __cinit__(
        self, GrowerData data, RowSampler sampler, Splitter splitter, Criterion criterion,
        LeafRule leaves, const int8_t[::1] monotonic,
    ):
        cdef Recipe* recipe = &self.work.recipe
        self.memory, self.work.data = [data, sampler, monotonic], data.data
        recipe.sampler, recipe.splitter = sampler.sampler, splitter
        recipe.criterion, recipe.leaves = criterion, leaves
        recipe.monotonic = first_item(monotonic, data.data.matrix.n_columns)
        if criterion.estimate == MEDIAN:
            recipe.score_records = score_by_sign
        elif criterion.estimate == HAZARD:
            recipe.score_records = score_by_log_rank
        self.work.tree.is_plain = not (
            data.data.zero_ranks != NULL or splitter.is_random or criterion.estimate == MEDIAN
        )
        allocate_workspace(&self.work, self.memory)

    def __dealloc__(self):
        free(self.out.nodes.data)
        free(self.out.leaf_weights.data)
        free(self.out.split_gains.data)
        free(self.out.values.data)
        free(self.out.category_words.data)
        free(self.out.leaf_rows.data)
        free(self.out.leaf_impurities.data)
        free(self.out.figures.data)
        free(self.out.queue.data)

    def grow(self, const uint64_t[::1] seeds, const double[::1] weights, const uint8_t[::1] cancel):
        """Grow a tree for each seed, and return their arrays end to end.

        The first array holds each tree's numbers of nodes, values, category words, leaves' row
        counts and leaves' impurities.
        """
        cdef Workspace* work = &self.work
        cdef Output* out = &self.out
        cdef bint has_memory = True
        cdef Py_ssize_t tree
        cdef int64_t first_impurity
        sizes = np.zeros((seeds.shape[0], 5), np.int64)
        cdef int64_t[:, ::1] sizes_out = sizes
        work.tree.weights = work.tree.row_weights = first_item(weights, work.data.repeats.n_rows)
        if weights is not None and work.tree.merged != NULL:
            work.tree.weights = work.tree.merged_weights
        work.tree.cancel = &cancel[0]
        work.tree.counts_rows = weights is not None or work.recipe.leaves.min_samples_leaf > 1
        out.nodes.size = out.leaf_weights.size = out.split_gains.size = 0
        out.values.size = out.category_words.size = 0
        out.leaf_rows.size = out.leaf_impurities.size = 0
        with nogil:
            for tree in range(seeds.shape[0]):
                first_impurity = out.leaf_impurities.size // 4
                has_memory = grow_tree(work, out, seeds[tree])
                if not has_memory or is_cancelled(&cancel[0]):
                    break
                sizes_out[tree, 0] = out.nodes.size // sizeof(Node) - out.first_node
                sizes_out[tree, 1] = out.values.size // 8 - out.first_value
                sizes_out[tree, 2] = out.category_words.size // 4 - out.first_word
                sizes_out[tree, 3] = sizes_out[tree, 0] // 2 + 1
                sizes_out[tree, 4] = out.leaf_impurities.size // 4 - first_impurity
        if not has_memory and nodes_so_far(out) + 2 > MAX_NODES:
            raise MemoryError(f"a tree can have at most {MAX_NODES:,} nodes; set min_samples_leaf")
        if not has_memory:
            raise MemoryError("there is not enough memory to grow the trees")
        return (
            sizes,
            copy_to_array(&out.nodes, NODE),
            copy_to_array(&out.leaf_weights, FLOAT64),
            copy_to_array(&out.split_gains, FLOAT32),
            copy_to_array(&out.values, FLOAT64),
            copy_to_array(&out.category_words, UINT32),
            copy_to_array(&out.leaf_rows, INT32),
            copy_to_array(&out.leaf_impurities, FLOAT32),
        )


cdef allocate_workspace(Workspace* work, list memory):
    cdef const TrainingData* data = &work.data
    cdef Scratch* scratch = &work.scratch
    # The spare rows take what branch-free loops write past the end.
    cdef int64_t n = data.matrix.n_rows + LANES, n_features = data.matrix.n_columns
    cdef int64_t n_channels = max(data.n_classes, data.n_targets)
    cdef int64_t n_amounts = 0 if data.n_classes else n * data.n_targets
    cdef int64_t plane_bytes = 8 * LANES * (data.max_bins + 4), n_levels = data.most_levels
    work.tree.unit_counts = <uint8_t*>allocate(memory, data.repeats.n_rows)
    work.tree.records = <Record*>allocate(memory, n * sizeof(Record), True)
    work.tree.features = <int32_t*>allocate(memory, 4 * n_features)
    work.tree.is_constant = <uint8_t*>allocate(memory, n_features, True)
    work.tree.constant_features = <int32_t*>allocate(memory, 4 * (n_features + 1))
    work.node.amounts = allocate(memory, 8 * n_amounts)
    allocate_items(memory, &work.node.items, n, n_channels)
    work.panel.ranks = <uint32_t*>allocate(memory, 4 * LANES * n, True)
    scratch.spare_records = <Record*>allocate(memory, n * sizeof(Record))
    # Sorting and partitioning never overlap in time.
    scratch.pairs = <uint64_t*>scratch.spare_records
    scratch.spare_pairs = scratch.pairs + n
    scratch.planes = allocate(memory, (3 + n_channels) * plane_bytes, True)
    scratch.fine_planes = allocate(memory, (2 + n_channels) * 8 * data.max_bins)
    scratch.bundled_sums = allocate(memory, 4 * plane_bytes)
    scratch.second_sums = allocate(memory, 4 * plane_bytes)
    scratch.gains = allocate(memory, plane_bytes)
    scratch.running_sums = <double*>allocate(memory, 8 * (2 + n_channels))
    if work.recipe.criterion.estimate == MEDIAN:
        work.node.deviations = <double*>allocate(memory, 8 * n)
        scratch.links = <Link*>allocate(memory, n * sizeof(Link))
        scratch.errors = <double*>allocate(memory, 3 * 8 * n)
    elif work.recipe.criterion.estimate == HAZARD:
        work.tree.leaf_of_row = <uint32_t*>allocate(memory, 4 * n)
        scratch.leaf_records = <Record*>allocate(memory, n * sizeof(Record))
    if data.repeats.distinct_rows != NULL:
        work.tree.merged = <Merged*>allocate(memory, n * sizeof(Merged))
        work.tree.merged_weights = <double*>allocate(memory, 8 * n)
    if n_levels:
        scratch.levels = <Level*>allocate(memory, (n_levels + 1) * sizeof(Level), True)
        work.panel.levels = <uint32_t*>allocate(memory, 4 * LANES * (n_levels + 2))
        work.panel.rarities = <double*>allocate(memory, 8 * LANES * (n_levels + 2))
    if data.zero_ranks != NULL:
        work.tree.position_of_row = <uint32_t*>allocate(memory, 4 * n, True)
        scratch.is_touched = <uint8_t*>allocate(memory, n, True)
        work.panel.reduced_amounts = allocate(memory, 8 * n_amounts)
        allocate_items(memory, &work.panel.reduced_items, n, n_channels)


cdef allocate_items(list memory, Items* items, int64_t n, int64_t n_channels):
    items.weights = allocate(memory, 8 * n)
    items.counts = allocate(memory, 8 * n, True)
    items.channels = <Channel*>allocate(memory, (n_channels + 1) * sizeof(Channel))
