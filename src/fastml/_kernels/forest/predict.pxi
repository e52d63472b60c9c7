# Predict with a list of trees: the mean of their leaves' values, or the leaves themselves.

from libc.stdlib cimport calloc, malloc

cdef enum:
    # Rows are walked in blocks this large, so that a tree serves many while it is in the cache.
    BLOCK_CELLS = 1 << 18
    MAX_BLOCK_ROWS = 1 << 14

cdef uint32_t[1] NO_CATEGORY_WORDS = [0]


cdef inline void add_leaf(
    const Node* leaf, const double* values, int64_t width, double weight, double* row_out
) noexcept nogil:
    cdef int64_t k, index
    if width == 1:
        row_out[0] += weight * leaf.threshold
        return
    index = <int64_t>leaf.threshold
    if index < 0:
        row_out[-1 - index] += weight
    else:
        for k in range(width):
            row_out[k] += weight * values[index * width + k]


cdef struct Block:
    # Consecutive rows of a matrix, copied for walking.
    const Matrix* matrix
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
    block[0] = Block(matrix, <double*>cells, capacity, start, 0, stop, WALK_NUMBERS)
    return 0


cdef bint next_block(Block* block, bint has_categories, const uint8_t* cancel) noexcept nogil:
    unload_rows(block.matrix, block.start, block.size, block.cells)
    block.start += block.size
    if block.start >= block.stop or (cancel != NULL and is_cancelled(cancel)):
        free(block.cells)
        return False
    block.size = min(block.capacity, block.stop - block.start)
    block.kind = WALK_MISSING if load_rows(
        block.matrix, block.start, block.size, block.cells
    ) else WALK_NUMBERS
    if has_categories:
        block.kind = WALK_CATEGORIES
    return True


cdef inline int32_t start_of_row(const Block* block, int64_t row) noexcept nogil:
    return <int32_t>(row * (block.matrix.n_columns + 1) + 1)


@cython.final
cdef class Walker:
    """Trees ready for walking. They must have come from the grower or passed `check_tree`."""

    cdef TreeView* trees
    cdef const double* weights
    cdef double total_weight
    cdef int64_t n_trees
    cdef int64_t width
    cdef bint has_categories
    cdef list memory

    def __cinit__(self, trees, weights, int64_t width):
        cdef Py_ssize_t i
        self.n_trees, self.width, self.total_weight = len(trees), width, weights.sum()
        self.memory = [weights]
        self.weights = <const double*>address_of(weights)
        self.trees = <TreeView*>allocate(self.memory, self.n_trees * sizeof(TreeView))
        for i, tree in enumerate(trees):
            nodes, values, words = arrays = tree.nodes, tree.values, tree.category_words
            self.memory.append(arrays)
            self.trees[i].nodes = <const Node*>address_of(nodes)
            self.trees[i].values = <const double*>address_of(values)
            self.trees[i].category_words = NO_CATEGORY_WORDS
            if len(words):
                self.trees[i].category_words = <const uint32_t*>address_of(words)
                self.has_categories = True

    cdef void walk_block(
        self, const Block* block, double* means_out, int64_t* leaves_out, const uint8_t* cancel
    ) noexcept nogil:
        """Add up each row's leaves in tree order, or list them. Few rows take trees together."""
        cdef Cursor cursors[MAX_CURSORS]
        cdef const Node* leaves[MAX_CURSORS]
        cdef int64_t n_together = max(MAX_CURSORS // block.size, 1), width = self.width
        cdef int64_t first = 0, n_trees, start, n, tree, row, slot
        cdef const TreeView* trees
        cdef double weight
        while first < self.n_trees and not (cancel != NULL and is_cancelled(cancel)):
            n_trees, trees = min(n_together, self.n_trees - first), self.trees + first
            start = 0
            while start < block.size:
                n, slot = min(MAX_CURSORS, block.size - start), 0
                for tree in range(n_trees):
                    for row in range(start, start + n):
                        cursors[slot] = Cursor(
                            trees[tree].nodes, start_of_row(block, row), slot, tree
                        )
                        slot += 1
                walk_to_leaves(cursors, slot, block.cells, trees, leaves, block.kind)
                slot = 0
                for tree in range(n_trees):
                    weight = self.weights[first + tree]
                    for row in range(block.start + start, block.start + start + n):
                        if means_out != NULL:
                            add_leaf(
                                leaves[slot], trees[tree].values, width, weight,
                                means_out + row * width,
                            )
                        else:
                            leaves_out[row * self.n_trees + first + tree] = (
                                leaves[slot] - trees[tree].nodes
                            )
                        slot += 1
                start += n
            first += n_trees

    cdef int walk_rows(
        self, const Matrix* matrix, int64_t start, int64_t stop, double* means_out,
        int64_t* leaves_out, const uint8_t* cancel,
    ) except -1:
        cdef Block block
        cdef int64_t i
        open_block(&block, matrix, start, stop)
        with nogil:
            if means_out != NULL:
                memset(means_out + start * self.width, 0, 8 * (stop - start) * self.width)
            while next_block(&block, self.has_categories, cancel):
                self.walk_block(&block, means_out, leaves_out, cancel)
            if means_out != NULL:
                for i in range(start * self.width, stop * self.width):
                    means_out[i] /= self.total_weight
        return 0

    def average(self, MatrixView X, int64_t start, int64_t stop, means_out, cancel):
        """Fill rows [start, stop) of `means_out` with the weighted mean of the trees' values."""
        self.walk_rows(
            &X.matrix, start, stop, <double*>address_of(means_out), NULL,
            <const uint8_t*>address_of(cancel),
        )

    def average_all(self, X):
        """Return the means of every row, with the least overhead; for a few rows."""
        cdef Matrix matrix
        _owner = view_matrix(X, &matrix)
        means = np.empty((matrix.n_rows, self.width))
        self.walk_rows(&matrix, 0, matrix.n_rows, <double*>address_of(means), NULL, NULL)
        return means

    def find_leaves(self, MatrixView X, int64_t start, int64_t stop, leaves_out, cancel):
        """Fill rows [start, stop) of `leaves_out` (int64, rows × trees) with node indices."""
        self.walk_rows(
            &X.matrix, start, stop, NULL, <int64_t*>address_of(leaves_out),
            <const uint8_t*>address_of(cancel),
        )
