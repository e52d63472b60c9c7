# Predict with a list of trees: the mean of their leaves' values, or the leaves themselves.
#
# Uses: buffers.pxi, matrix.pxi, nodes.pxi, sort.pxi, walk.pxi

from libc.stdlib cimport calloc, malloc

cdef enum:
    # Rows are walked in blocks this large, so that a tree serves many while it is in the cache.
    BLOCK_CELLS = 1 << 16
    MAX_BLOCK_ROWS = 1 << 12
    CACHED_NODES = 1 << 16  # of a whole forest

cdef uint32_t[1] NO_CATEGORY_WORDS = [0]


cdef inline void add_leaf(
    double payload, const double* values, int64_t width, double weight, double_out row_out
) noexcept nogil:
    cdef int64_t k
    if width == 1:
        row_out[0] += weight * payload
    elif pure_class(payload) >= 0:
        row_out[pure_class(payload)] += weight
    else:
        values = value_row(payload, values, width)
        for k in range(width):
            row_out[k] += weight * values[k]


cdef struct Block:
    # Rows of a matrix, copied for walking.
    const Matrix* matrix
    const uint64_t* order   # pairs whose payloads are the rows to take; NULL for all in turn
    double* cells
    int64_t capacity
    int64_t start
    int64_t size
    int64_t stop        # of the last block
    int kind            # of walk that these rows need


cdef int open_block(Block* block, const Matrix* matrix, int64_t start, int64_t stop) except -1:
    """Prepare to go through rows [start, stop) with `next_block`, which frees the memory."""
    cdef int64_t width = matrix.n_columns + 1
    cdef int64_t capacity = max(min(BLOCK_CELLS // width, MAX_BLOCK_ROWS, stop - start), 1)
    cdef int64_t n_cells = capacity * width
    cdef void* cells = malloc(8 * n_cells) if matrix.starts == NULL else calloc(n_cells, 8)
    if cells == NULL:
        raise MemoryError("there is not enough memory to predict")
    block[0] = Block(matrix, NULL, <double*>cells, capacity, start, 0, stop, WALK_NUMBERS)
    return 0


cdef inline int64_t row_in_matrix(const Block* block, int64_t row) noexcept nogil:
    return block.start + row if block.order == NULL else <uint32_t>block.order[block.start + row]


cdef bint next_block(Block* block, bint has_categories, const uint8_t* cancel) noexcept nogil:
    cdef const Matrix* matrix = block.matrix
    cdef int64_t i, width = matrix.n_columns + 1
    cdef bint has_missing = False
    for i in range(block.size if matrix.starts != NULL else 0):
        unload_rows(matrix, row_in_matrix(block, i), 1, block.cells + i * width)
    block.start += block.size
    if block.start >= block.stop or (cancel != NULL and is_cancelled(cancel)):
        free(block.cells)
        return False
    block.size = min(block.capacity, block.stop - block.start)
    for i in range(block.size):
        if matrix.starts == NULL:
            prefetch(
                matrix.data + row_in_matrix(block, min(i + 16, block.size - 1)) * matrix.row_stride
            )
        has_missing |= load_rows(matrix, row_in_matrix(block, i), 1, block.cells + i * width)
    block.kind = WALK_MISSING if has_missing else WALK_NUMBERS
    if has_categories:
        block.kind = WALK_CATEGORIES
    return True


cdef inline int32_t start_of_row(const Block* block, int64_t row) noexcept nogil:
    return <int32_t>(row * (block.matrix.n_columns + 1) + 1)


cdef struct LeafTable:
    # Trees × rows of node indices.
    void* cells
    int64_t n_rows
    bint is_wide        # int64 rather than int32


cdef inline void note_leaf(
    const LeafTable* table, int64_t tree, int64_t row, int64_t leaf
) noexcept nogil:
    if table.is_wide:
        (<int64_t*>table.cells)[tree * table.n_rows + row] = leaf
    else:
        (<int32_t*>table.cells)[tree * table.n_rows + row] = <int32_t>leaf


cdef class RowAverager:
    """What Python calls to predict, whichever layout the trees have."""

    cdef int64_t width

    cdef int average_rows(
        self, const Matrix* matrix, int64_t start, int64_t stop, double* means_out,
        const uint8_t* cancel,
    ) except -1:
        raise NotImplementedError

    def average(
        self, MatrixView X, int64_t start, int64_t stop, double[:, ::1] means_out,
        const uint8_t[::1] cancel,
    ):
        """Fill rows [start, stop) of `means_out` with the weighted mean of the trees' values."""
        self.average_rows(&X.matrix, start, stop, &means_out[0, 0], &cancel[0])

    def average_all(self, X):
        """Return the means of every row, with the least overhead; for a few rows."""
        cdef Matrix matrix
        _owner = view_matrix(X, &matrix)
        means = np.empty((matrix.n_rows, self.width))
        self.average_rows(&matrix, 0, matrix.n_rows, <double*>start_of(means, FLOAT64), NULL)
        return means


@cython.final
cdef class Walker(RowAverager):
    """Trees ready for walking. They must have come from the grower or passed `check_tree`."""

    cdef TreeView* trees
    cdef const double* weights
    cdef double total_weight
    cdef int64_t n_trees
    cdef int64_t n_nodes
    cdef bint has_categories
    cdef list memory

    def __cinit__(self, trees, const double[::1] weights, int64_t width):
        cdef Py_ssize_t i
        self.n_trees, self.width, self.total_weight = len(trees), width, np.sum(weights)
        self.memory, self.weights = [weights], first_item(weights, self.n_trees)
        self.trees = <TreeView*>allocate(self.memory, self.n_trees * sizeof(TreeView))
        for i, tree in enumerate(trees):
            nodes, values, words = arrays = tree.nodes, tree.values, tree.category_words
            self.memory.append(arrays)
            self.n_nodes += len(nodes)
            self.trees[i].nodes = <const Node*>start_of(nodes, NODE)
            self.trees[i].values = <const double*>start_of(values, FLOAT64)
            self.trees[i].category_words = NO_CATEGORY_WORDS
            if len(words):
                self.trees[i].category_words = <const uint32_t*>start_of(words, UINT32)
                self.has_categories = True

    cdef void walk_block(
        self, const Block* block, int64_t n_used, double* sums_out, const LeafTable* table,
        const uint8_t* cancel,
    ) noexcept nogil:
        """Add up each row's leaves in tree order, or list them. Few rows take trees together."""
        cdef Cursor cursors[MAX_CURSORS]
        cdef const Node* leaves[MAX_CURSORS]
        cdef int64_t n_together = max(MAX_CURSORS // block.size, 1), width = self.width
        cdef int64_t first = 0, n_trees, start, n, tree, i
        cdef int32_t row_length = <int32_t>block.matrix.n_columns + 1
        cdef const TreeView* trees
        cdef TreeView view
        cdef double weight
        while first < n_used and not (cancel != NULL and is_cancelled(cancel)):
            n_trees, trees = min(n_together, n_used - first), self.trees + first
            start = 0
            while start < block.size:
                n = min(MAX_CURSORS, block.size - start)
                for tree in range(n_trees):
                    view = trees[tree]
                    for i in range(n):
                        cursors[tree * n + i] = Cursor(
                            view.nodes, i * row_length + 1, tree * n + i, tree
                        )
                walk_to_leaves(
                    cursors, n_trees * n, block.cells + start * row_length, trees, leaves,
                    block.kind,
                )
                for tree in range(n_trees):
                    view, weight = trees[tree], self.weights[first + tree]
                    for i in range(n):
                        if sums_out != NULL:
                            add_leaf(
                                leaves[tree * n + i].payload, view.values, width, weight,
                                sums_out + (start + i) * width,
                            )
                        else:
                            note_leaf(
                                table, first + tree, row_in_matrix(block, start + i),
                                leaves[tree * n + i] - view.nodes,
                            )
                start += n
            first += n_trees

    cdef object open_grouped(self, Block* block, const Matrix* matrix, int64_t start, int64_t stop):
        """Open a block, with similar rows together if that pays. Keep the result while it is used.

        Rows that share a leaf in the first tree take similar paths in all, and so miss the cache
        less. Finding them costs a walk and a copy of each row.
        """
        if (
            stop - start < MAX_CURSORS or stop > UINT32_MAX or self.n_nodes < CACHED_NODES
            or self.n_trees < 4 + (matrix.n_columns // 8 if matrix.starts == NULL else 0)
        ):
            open_block(block, matrix, start, stop)
            return None
        cdef int64_t i, n = stop - start
        cdef list memory = []
        cdef uint64_t* pairs_out = <uint64_t*>allocate(memory, 16 * n)
        cdef LeafTable table = LeafTable(pairs_out - start, 0, True)
        open_block(block, matrix, start, stop)
        with nogil:
            while next_block(block, self.has_categories, NULL):
                self.walk_block(block, 1, NULL, &table, NULL)
            for i in range(n):
                pairs_out[i] = make_pair(<uint32_t>pairs_out[i], <uint32_t>(start + i))
            sort_pairs(pairs_out, pairs_out + n, n)
        open_block(block, matrix, 0, n)
        block.order = pairs_out
        return memory

    cdef int average_rows(
        self, const Matrix* matrix, int64_t start, int64_t stop, double* means_out,
        const uint8_t* cancel,
    ) except -1:
        cdef Block block
        cdef int64_t i, k, width = self.width
        cdef double* mean
        cdef double* sums = <double*>malloc(8 * width * min(stop - start, MAX_BLOCK_ROWS))
        if sums == NULL:
            raise MemoryError("there is not enough memory to predict")
        try:
            _order = self.open_grouped(&block, matrix, start, stop)
            with nogil:
                while next_block(&block, self.has_categories, cancel):
                    memset(sums, 0, 8 * block.size * width)
                    self.walk_block(&block, self.n_trees, sums, NULL, cancel)
                    for i in range(block.size):
                        mean = means_out + row_in_matrix(&block, i) * width
                        for k in range(width):
                            mean[k] = sums[i * width + k] / self.total_weight
        finally:
            free(sums)
        return 0

    def find_leaves(
        self, MatrixView X, int64_t start, int64_t stop, leaves_out, const uint8_t[::1] cancel
    ):
        """Fill columns [start, stop) of trees × rows of int32 or int64 with node indices."""
        if leaves_out.shape != (self.n_trees, X.matrix.n_rows):
            raise ValueError("the table of leaves does not match the trees and rows")
        cdef bint is_wide = leaves_out.itemsize == 8
        cdef LeafTable table = LeafTable(
            start_of(leaves_out, INT64 if is_wide else INT32), X.matrix.n_rows, is_wide
        )
        cdef Block block
        _order = self.open_grouped(&block, &X.matrix, start, stop)
        with nogil:
            while next_block(&block, self.has_categories, &cancel[0]):
                self.walk_block(&block, self.n_trees, NULL, &table, &cancel[0])
