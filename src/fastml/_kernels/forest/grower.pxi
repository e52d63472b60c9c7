# The Python face of the tree grower: it owns one thread's workspace.

NODE = np.dtype([("threshold", np.float64), ("feature", np.int32), ("link", np.uint32)])
cdef object FLOAT64 = np.dtype(np.float64), FLOAT32 = np.dtype(np.float32)
cdef object UINT32 = np.dtype(np.uint32)


@cython.final
cdef class TreeGrower:
    """Grows trees on one training set. Each thread needs its own."""

    cdef Workspace work
    cdef Output out
    cdef list memory

    def __cinit__(
        self, Settings settings, MatrixView X, ranks, zero_ranks, level_counts, other_ranks,
        independence, dropout, monotonic, targets, row_order, RowSampler sampler,
    ):
        cdef Workspace* work = &self.work
        cdef Matrix layout
        self.memory = [
            X, ranks, zero_ranks, level_counts, other_ranks, independence, dropout, monotonic, targets,
            row_order, sampler,
        ]
        work.settings, work.matrix, work.rank_bytes = settings, X.matrix, ranks.itemsize
        if zero_ranks is None:
            view_matrix(ranks, &layout)
            work.ranks = layout.data
            work.rank_row_stride = layout.row_stride // work.rank_bytes
            work.rank_column_stride = layout.column_stride // work.rank_bytes
            # Short rows lie close enough together for the CPU to fetch them ahead by itself.
            work.prefetches_rows = (
                work.rank_column_stride == 1 and layout.row_stride > 8 and ranks.nbytes > 1 << 20
            )
        else:
            work.ranks = address_of(ranks)
        work.zero_ranks = <const uint32_t*>address_of(zero_ranks)
        work.level_counts = <const int32_t*>address_of(level_counts)
        work.other_ranks = <const uint32_t*>address_of(other_ranks)
        work.independence = <const double*>address_of(independence)
        work.dropout = <const double*>address_of(dropout)
        work.most_levels = level_counts.max()
        work.monotonic = <const int8_t*>address_of(monotonic)
        work.targets, work.n_targets = <const double*>address_of(targets), targets.shape[1]
        work.value_width = settings.n_classes if settings.n_classes > 2 else work.n_targets
        work.row_order = <const int32_t*>address_of(row_order)
        work.sampler = sampler.sampler
        self.allocate_workspace()

    def __dealloc__(self):
        free(self.out.nodes.data)
        free(self.out.leaf_weights.data)
        free(self.out.split_gains.data)
        free(self.out.values.data)
        free(self.out.category_words.data)
        free(self.out.figures.data)
        free(self.out.queue.data)

    cdef allocate_workspace(self):
        cdef Workspace* work = &self.work
        cdef list memory = self.memory
        # The spare rows take what branch-free loops write past the end.
        cdef int64_t n = work.matrix.n_rows + LANES, n_features = work.matrix.n_columns
        cdef int64_t n_channels = max(work.settings.n_classes, work.n_targets)
        cdef int64_t n_amounts = 0 if work.settings.n_classes else n * work.n_targets
        cdef int64_t plane_bytes
        work.unit_counts = <uint8_t*>allocate(memory, n)
        work.all_records = <Record*>allocate(memory, n * sizeof(Record))
        work.spare_records = <Record*>allocate(memory, n * sizeof(Record))
        # Sorting and partitioning never overlap in time.
        work.pairs = <uint64_t*>work.spare_records
        work.spare_pairs = work.pairs + n
        work.features = <int32_t*>allocate(memory, 4 * n_features)
        work.is_constant = <uint8_t*>allocate(memory, n_features, True)
        work.constant_features = <int32_t*>allocate(memory, 4 * (n_features + 1))
        work.panel = <uint32_t*>allocate(memory, 4 * LANES * n, True)
        work.amounts = allocate(memory, 8 * n_amounts)
        allocate_items(memory, &work.node_items, n, n_channels)

        work.max_bins = MAX_BINS if n_channels <= 1024 else SMALL_EXACT_NODE
        plane_bytes = 8 * LANES * (work.max_bins + 4)
        work.planes = allocate(memory, (3 + n_channels) * plane_bytes, True)
        work.fine_planes = allocate(memory, (2 + n_channels) * 8 * work.max_bins)
        work.bundled_sums = allocate(memory, 4 * plane_bytes)
        work.gains = allocate(memory, plane_bytes)
        work.running_sums = <double*>allocate(memory, 8 * (2 + n_channels))
        if work.most_levels:
            work.levels = <Level*>allocate(memory, (work.most_levels + 1) * sizeof(Level), True)
            work.lane_levels = <uint32_t*>allocate(
                memory, 4 * LANES * (<int64_t>work.most_levels + 2)
            )
            work.level_rarities = <double*>allocate(
                memory, 8 * LANES * (<int64_t>work.most_levels + 2)
            )
        if work.zero_ranks != NULL:
            work.position_of_row = <uint32_t*>allocate(memory, 4 * n, True)
            work.is_touched = <uint8_t*>allocate(memory, n, True)
            work.reduced_amounts = allocate(memory, 8 * n_amounts)
            allocate_items(memory, &work.reduced_items, n, n_channels)

    def grow(self, const uint64_t[::1] seeds, weights, const uint8_t[::1] cancel):
        """Grow a tree for each seed, and return their arrays end to end.

        The first array holds each tree's numbers of nodes, values and category words.
        """
        cdef Output* out = &self.out
        cdef bint has_memory = True
        cdef Py_ssize_t tree
        sizes = np.zeros((seeds.shape[0], 3), np.int64)
        cdef int64_t* sizes_out = <int64_t*>address_of(sizes)
        self.work.weights, self.work.cancel = <const double*>address_of(weights), &cancel[0]
        self.work.counts_rows = weights is not None or self.work.settings.min_samples_leaf > 1
        out.nodes.size = out.leaf_weights.size = out.split_gains.size = 0
        out.values.size = out.category_words.size = 0
        with nogil:
            for tree in range(seeds.shape[0]):
                has_memory = grow_tree(&self.work, out, seeds[tree])
                if not has_memory or is_cancelled(&cancel[0]):
                    break
                sizes_out[3 * tree] = out.nodes.size // sizeof(Node) - out.first_node
                sizes_out[3 * tree + 1] = out.values.size // 8 - out.first_value
                sizes_out[3 * tree + 2] = out.category_words.size // 4 - out.first_word
        if not has_memory and out.figures.size // 8 + 2 > MAX_NODES:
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
        )


cdef allocate_items(list memory, Items* items, int64_t n, int64_t n_channels):
    items.weights = allocate(memory, 8 * n)
    items.counts = allocate(memory, 8 * n)
    items.channels = <Channel*>allocate(memory, (n_channels + 1) * sizeof(Channel))
