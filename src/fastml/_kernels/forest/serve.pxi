# Predict many rows with compact trees: one tree after another, over a batch of rows.
#
# Uses: buffers.pxi, compact.pxi, descend.pxi, matrix.pxi, nodes.pxi, predict.pxi, sort.pxi,
#       tiles.pxi

cdef enum:
    MIN_BATCH_BYTES = 1 << 18
    MAX_BATCH_BYTES = 1 << 24
    CACHED_TILE_BYTES = 1 << 21
    GROUPING_STEPS = 10     # below the crown
    MIN_GROUPED_ROWS = 512
    # Grouping a row costs about as much, for each feature, as it saves in a forest this large.
    GROUPED_NODES_PER_FEATURE = 1 << 14
    # A tree is fetched whole only if each row pays for no more than this many nodes.
    MAX_FETCHED_NODES = 64


cdef inline void prefetch_part(
    const void* start, int64_t n_bytes, int64_t part, int64_t n_rows
) noexcept nogil:
    """Fetch one part of some memory, which has a part for every ROWS_TOGETHER of `n_rows`."""
    cdef double n_lines = n_bytes >> 6, share = <double>ROWS_TOGETHER / n_rows
    cdef int64_t line, end = <int64_t>(min((part + 1) * share, 1.0) * n_lines)
    for line in range(<int64_t>(part * share * n_lines), end):
        prefetch(<const char*>start + 64 * line)


cdef inline void add_leaves(
    const CompactNode* leaves, int64_t n, const double* numbers, const double* values,
    int64_t width, double weight, double_out sums,
) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        add_leaf(numbers[key_of(leaves[i])], values, width, weight, sums + i * width)


@cython.final
cdef class CompactWalker(RowAverager):
    """A walker's trees in the compact layout. If it `fits`, `build` every tree before use."""

    cdef Walker walker
    cdef Columns columns
    cdef CompactTree* trees
    cdef readonly bint fits
    cdef list memory

    def __cinit__(self, Walker walker, trees, level_counts):
        cdef Columns* columns = &self.columns
        ends = np.cumsum([1, *(level_counts // LEVELS_PER_COLUMN + 1).tolist()]) * COLUMN_WORDS
        capacities = [len(tree.nodes) + 2 * len(tree.category_words) for tree in trees]
        end = int(ends.max())
        columns.offset_bits = (end - 1).bit_length()
        self.fits = (
            level_counts.max() <= MAX_BITSET_LEVELS
            and max(capacities).bit_length() + columns.offset_bits <= 32
        )
        if not self.fits:
            return
        offsets = ends.astype(np.uint32)
        self.walker, self.width, self.memory = walker, walker.width, [level_counts, offsets]
        columns.level_counts = <const int32_t*>start_of(level_counts, INT32)
        columns.offsets = <const uint32_t*>start_of(offsets, UINT32)
        columns.end, columns.offset_mask = end, (1U << columns.offset_bits) - COLUMN_WORDS
        self.allocate_trees(trees, capacities)

    cdef allocate_trees(self, trees, list capacities):
        cdef int64_t n_trees = len(trees), total = sum(capacities), i
        # Besides a number for each leaf: those from -width to 1, and a spare place.
        cdef int64_t n_common = self.width + 3
        cdef list memory = self.memory
        cdef CompactNode* nodes = <CompactNode*>allocate(memory, 8 * total)
        cdef uint32_t* lower_keys = <uint32_t*>allocate(memory, 2 * (total + n_trees), True)
        cdef double* numbers = <double*>allocate(
            memory, 4 * (self.walker.n_nodes + n_trees) + 8 * n_trees * n_common
        )
        cdef CompactTree* tree
        self.trees = <CompactTree*>allocate(memory, n_trees * sizeof(CompactTree))
        for i in range(n_trees):
            tree = self.trees + i
            tree.nodes, tree.lower_keys, tree.numbers = nodes, lower_keys, numbers
            tree.n_nodes, tree.capacity = len(trees[i].nodes), capacities[i]
            nodes += tree.capacity
            lower_keys += tree.capacity // 2 + 1
            numbers += tree.n_nodes // 2 + 1 + n_common

    def build(self, int64_t first, int64_t last):
        """Fill in trees [first, last), once. Return False if one does not suit the layout."""
        cdef int64_t i, capacity = 0
        cdef bint fits = True
        cdef list memory = []
        for i in range(first, last):
            capacity = max(capacity, self.trees[i].capacity)
        cdef uint32_t* scratch = <uint32_t*>allocate(memory, 8 * (capacity + 2))
        with nogil:
            for i in range(first, last):
                fits &= compact_tree(
                    self.trees + i, &self.columns, self.walker.trees + i, self.width, scratch
                )
        return fits

    cdef void group_rows(self, Batch* batch) noexcept nogil:
        """Rows that meet in the first tree take similar paths in all, and miss the cache less."""
        cdef CompactNode reached[ROWS_TOGETHER]
        cdef int64_t first = 0, n, i
        while first < batch.size:
            n = min(ROWS_TOGETHER, batch.size - first)
            descend(self.trees, &self.columns, batch, first, n, GROUPING_STEPS, reached)
            for i in range(n):
                batch.order[first + i] |= make_pair(
                    <uint32_t>reached[i] >> self.columns.offset_bits, 0
                )
            first += n
        sort_pairs(batch.order, batch.order + batch.size, batch.size)
        load_tiles(batch, &self.columns)

    cdef void add_tree(self, int64_t number, const Batch* batch, double* sums) noexcept nogil:
        """Meanwhile fetch the next tree, in order, which is far quicker than when it is needed."""
        cdef CompactNode reached[ROWS_TOGETHER]
        cdef const CompactTree* tree = self.trees + number
        cdef int64_t next_number = number + 1 if number + 1 < self.walker.n_trees else 0
        cdef const CompactTree* following = self.trees + next_number
        cdef const double* numbers = tree.numbers
        cdef const double* values = self.walker.trees[number].values
        cdef int64_t part, first, n, width = self.width
        cdef double weight = self.walker.weights[number]
        cdef bint fetches = (
            self.walker.n_nodes > CACHED_NODES
            and following.n_nodes < MAX_FETCHED_NODES * batch.size
        )
        cdef int64_t cell_bytes = 8 if batch.needs & NEEDS_WHOLE_KEYS else 4
        cdef int64_t tile_bytes = batch.size * (self.columns.end // COLUMN_WORDS) * cell_bytes
        for part in range((batch.size + ROWS_TOGETHER - 1) // ROWS_TOGETHER):
            if fetches:
                prefetch_part(following.nodes, 8 * following.n_nodes, part, batch.size)
                prefetch_part(following.numbers, 8 * following.n_numbers, part, batch.size)
                if batch.needs & NEEDS_WHOLE_KEYS:
                    prefetch_part(following.lower_keys, 2 * following.n_nodes, part, batch.size)
            if tile_bytes > CACHED_TILE_BYTES:
                prefetch_part(batch.tiles, tile_bytes, part + 1, batch.size)
            first = part * ROWS_TOGETHER
            n = min(ROWS_TOGETHER, batch.size - first)
            descend(tree, &self.columns, batch, first, n, 0, reached)
            # A width that the compiler knows spares each row a loop.
            if width == 1:
                add_leaves(reached, n, numbers, values, 1, weight, sums + first)
            elif width == 3:
                add_leaves(reached, n, numbers, values, 3, weight, sums + first * 3)
            elif width == 4:
                add_leaves(reached, n, numbers, values, 4, weight, sums + first * 4)
            else:
                add_leaves(reached, n, numbers, values, width, weight, sums + first * width)

    cdef void average_batch(
        self, Batch* batch, double* sums, double* means_out, const uint8_t* cancel
    ) noexcept nogil:
        cdef int64_t i, k, width = self.width
        cdef double total_weight = self.walker.total_weight
        cdef double* mean
        for i in range(batch.size):
            batch.order[i] = i
        load_tiles(batch, &self.columns)
        if (
            batch.size >= MIN_GROUPED_ROWS and self.walker.n_trees >= 4
            and self.walker.n_nodes > GROUPED_NODES_PER_FEATURE * (10 + batch.matrix.n_columns)
        ):
            self.group_rows(batch)
        memset(sums, 0, 8 * batch.size * width)
        for i in range(self.walker.n_trees):
            if cancel != NULL and is_cancelled(cancel):
                return
            self.add_tree(i, batch, sums)
        for i in range(batch.size):
            mean = means_out + (batch.start + <uint32_t>batch.order[i]) * width
            for k in range(width):
                mean[k] = sums[i * width + k] / total_weight

    cdef int average_rows(
        self, const Matrix* matrix, int64_t start, int64_t stop, double* means_out,
        const uint8_t* cancel,
    ) except -1:
        # Small trees stay in the cache, and then the rows should too. Large ones must serve many
        # rows each time they are fetched.
        cdef int64_t width = self.width, row_bytes = self.columns.end // 4 + 8 * width
        cdef int64_t most_rows = max(
            min(self.walker.n_nodes // self.walker.n_trees, MAX_BATCH_BYTES // row_bytes),
            MIN_BATCH_BYTES // row_bytes, ROWS_TOGETHER,
        )
        cdef int64_t n_batches = (stop - start) // most_rows + 1
        cdef int64_t capacity = ((stop - start) // n_batches + MAX_TILE_ROWS) & -MAX_TILE_ROWS
        cdef int64_t row_words = width + 2 + self.columns.end // COLUMN_WORDS
        cdef void* memory = malloc(64 + 8 * capacity * row_words)
        if memory == NULL:
            raise MemoryError("there is not enough memory to predict")
        cdef double* sums = <double*>start_of_line(memory)
        cdef Batch batch
        batch.order = <uint64_t*>(sums + capacity * width)
        batch.tiles = batch.order + 2 * capacity
        batch.matrix, batch.start, batch.needs = matrix, start, 0
        with nogil:
            while batch.start < stop and not (cancel != NULL and is_cancelled(cancel)):
                batch.size = min(capacity, stop - batch.start)
                self.average_batch(&batch, sums, means_out, cancel)
                batch.start += batch.size
        free(memory)
        return 0
