# Partial dependence, averaged over rows. All rows and all grid values go down a tree together, as
# lists: a split on a varied feature divides its grid values and sends every row both ways, and
# any other split divides the rows. A leaf then counts for each row and grid cell that reach it.
#
# Uses: forest/buffers.pxi, forest/matrix.pxi, forest/nodes.pxi, forest/predict.pxi

cdef struct Reach:
    # What reaches a node: a stretch of each list. The lists are the two grids, and the rows.
    const Node* node
    int32_t starts[3]
    int32_t stops[3]


cdef inline int32_t divide_list(
    const Node* node, const uint32_t* category_words, const double* values, int64_t stride,
    int32_t* items, int32_t start, int32_t stop,
) noexcept nogil:
    """Put the items that go left first, and return where the others start."""
    cdef Node split = node[0]
    cdef int32_t i, item, middle = start
    for i in range(start, stop):
        item = items[i]
        items[i] = items[middle]
        items[middle] = item
        middle += 1 - goes_right(&split, values[item * stride], category_words)
    return middle


@cython.final
cdef class GridWalker:
    """Scratch for one task. With one feature, the second is -1 and its grid has one value."""

    cdef Walker walker
    cdef int32_t features[2]
    cdef const double* grids[2]
    cdef int32_t sizes[3]
    cdef int32_t* lists[3]
    cdef Reach* stack
    # Successive leaves mostly reach the same cells, so their values are added up first.
    cdef Reach pending_cells
    cdef double* pending
    cdef double* sums           # [first grid][second grid][output]
    cdef list memory

    def __cinit__(self, Walker walker, int64_t depth, features, grids):
        self.walker, self.memory = walker, [grids]
        for axis in range(2):
            self.features[axis], self.sizes[axis] = features[axis], len(grids[axis])
            self.grids[axis] = <const double*>start_of(grids[axis], FLOAT64)
            self.memory.append(np.arange(len(grids[axis]), dtype=np.int32))
            self.lists[axis] = <int32_t*>start_of(self.memory[axis + 1], INT32)
        self.stack = <Reach*>allocate(self.memory, (depth + 2) * sizeof(Reach))
        self.pending = <double*>allocate(self.memory, 8 * walker.width, True)

    cdef void flush(self) noexcept nogil:
        cdef Reach* cells = &self.pending_cells
        cdef int64_t i, j, k, width = self.walker.width
        cdef double* line
        for k in range(width):
            if self.pending[k] == 0:
                continue
            for i in range(cells.starts[0], cells.stops[0]):
                line = self.sums + <int64_t>self.lists[0][i] * self.sizes[1] * width + k
                for j in range(cells.starts[1], cells.stops[1]):
                    line[self.lists[1][j] * width] += self.pending[k]
            self.pending[k] = 0

    cdef inline void count_leaf(
        self, const TreeView* tree, const Reach* reach, const double* weights, double vote
    ) noexcept nogil:
        cdef double weight = 0
        cdef int64_t i
        for i in range(2):
            if (
                reach.starts[i] != self.pending_cells.starts[i]
                or reach.stops[i] != self.pending_cells.stops[i]
            ):
                self.flush()
                self.pending_cells = reach[0]
        if weights == NULL:
            weight = reach.stops[2] - reach.starts[2]
        else:
            for i in range(reach.starts[2], reach.stops[2]):
                weight += weights[self.lists[2][i]]
        add_leaf(reach.node.payload, tree.values, self.walker.width, vote * weight, self.pending)

    cdef void add_tree(
        self, int64_t number, const Block* block, const double* weights, double unit,
        const uint8_t* cancel,
    ) noexcept nogil:
        cdef const TreeView* tree = self.walker.trees + number
        cdef double vote = unit * self.walker.weights[number] / self.walker.total_weight
        cdef const double* values
        cdef int64_t axis, stride, size = 1
        cdef int32_t middle
        cdef Reach reach
        self.stack[0].node, self.sizes[2] = tree.nodes, <int32_t>block.size
        for axis in range(3):
            self.stack[0].starts[axis], self.stack[0].stops[axis] = 0, self.sizes[axis]
        while size and not is_cancelled(cancel):
            size -= 1
            reach = self.stack[size]
            if reach.node.link == 0:
                self.count_leaf(tree, &reach, weights, vote)
                continue
            if reach.node.feature == self.features[0] or reach.node.feature == self.features[1]:
                self.flush()  # before its lists are reordered
                axis = reach.node.feature == self.features[1]
                values, stride = self.grids[axis], 1
            else:
                axis = 2
                values, stride = block.cells + 1 + reach.node.feature, block.matrix.n_columns + 1
            middle = divide_list(
                reach.node, tree.category_words, values, stride, self.lists[axis],
                reach.starts[axis], reach.stops[axis],
            )
            reach.node += (reach.node.link >> FLAG_BITS) + 1
            self.stack[size] = reach
            self.stack[size].starts[axis] = middle
            size += middle < reach.stops[axis]
            reach.node -= 1
            self.stack[size] = reach
            self.stack[size].stops[axis] = middle
            size += middle > reach.starts[axis]

    def add_up(
        self, MatrixView X, int64_t start, int64_t stop, int64_t first_tree, int64_t last_tree,
        const double[::1] weights, double unit, const uint8_t[::1] cancel,
    ):
        """Return what these rows and trees add to each cell; a row of weight 1 counts `unit`."""
        sums = np.zeros((self.sizes[0], self.sizes[1], self.walker.width))
        cdef const double* row_weights = first_item(weights, X.matrix.n_rows)
        cdef int64_t tree, i
        cdef Block block
        if row_weights != NULL:
            row_weights += start
        self.sums = <double*>start_of(sums, FLOAT64)
        self.lists[2] = <int32_t*>allocate(self.memory, 4 * (stop - start))
        open_block(&block, &X.matrix, start, stop)
        with nogil:
            while next_block(&block, self.walker.has_categories, &cancel[0]):
                for i in range(block.size):
                    self.lists[2][i] = <int32_t>i
                for tree in range(first_tree, last_tree):
                    self.add_tree(tree, &block, row_weights, unit, &cancel[0])
                if row_weights != NULL:
                    row_weights += block.size
            self.flush()
        return sums
