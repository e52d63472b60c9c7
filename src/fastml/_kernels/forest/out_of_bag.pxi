# Walk each training row down the trees whose samples lack it.
#
# Uses: buffers.pxi, matrix.pxi, nodes.pxi, predict.pxi, walk.pxi

cdef struct Truth:
    # What predictions are compared with.
    const double* targets       # [row][output]: numbers, or class indices
    int64_t n_outputs
    const int64_t* class_ends   # where each output's classes end among the values; NULL for numbers
    double scale                # numeric errors are multiplied by this before they are squared


@cython.final
cdef class Targets:
    """A Truth, with the arrays that it points to."""

    cdef Truth truth
    cdef tuple arrays

    def __cinit__(self, const double[:, ::1] targets, const int64_t[::1] class_ends, double scale):
        self.arrays = targets, class_ends
        self.truth = Truth(
            &targets[0, 0], targets.shape[1], first_item(class_ends, targets.shape[1]), scale
        )


cdef inline double prediction_error(
    const Truth* truth, int64_t row, const double* sums, int64_t width, double n_trees
) noexcept nogil:
    """Return the squared error or 0/1 loss of the mean of `n_trees`, averaged over the outputs."""
    cdef const double* targets = truth.targets + row * truth.n_outputs
    cdef double error = 0, difference
    cdef int64_t output, k, best, start = 0
    for output in range(truth.n_outputs):
        if truth.class_ends == NULL:
            difference = (sums[output] / n_trees - targets[output]) * truth.scale
            error += difference * difference
        elif width == 1:
            error += (sums[0] / n_trees > 0.5) != targets[0]
        else:
            best = start
            for k in range(start + 1, truth.class_ends[output]):
                best = k if sums[k] > sums[best] else best
            error += best - start != targets[output]
            start = truth.class_ends[output]
    return error / truth.n_outputs


@cython.final
cdef class OutOfBag:
    """`in_bag` has a row of bits for each tree, one for each unit.

    `units` gives each row's unit, or is None if that is its index. A row of unit -1 took no part in
    training: it is out of every bag, and its errors do not count.
    """

    cdef Walker walker
    cdef Matrix matrix
    cdef Truth truth
    cdef const uint8_t[:, ::1] in_bag
    cdef const int32_t* units
    cdef list memory

    def __cinit__(
        self, Walker walker, MatrixView X, const uint8_t[:, ::1] in_bag, const int32_t[::1] units,
        Targets targets,
    ):
        self.walker, self.matrix, self.in_bag = walker, X.matrix, in_bag
        self.memory = [X, units, targets]
        self.units, self.truth = first_item(units, X.matrix.n_rows), targets.truth

    cdef inline bint took_part(self, int64_t row) noexcept nogil:
        return self.units == NULL or self.units[row] >= 0

    cdef int64_t walk_some(
        self, const Block* block, int64_t tree, int64_t* position, int64_t* rows_out,
        const Node** leaves_out,
    ) noexcept nogil:
        """Walk the block's next out-of-bag rows, at most MAX_CURSORS; return how many."""
        cdef Cursor cursors[MAX_CURSORS]
        cdef const uint8_t* bits = &self.in_bag[tree, 0]
        cdef const TreeView* view = self.walker.trees + tree
        cdef int64_t i = position[0], n = 0, row, unit
        while i < block.size and n < MAX_CURSORS:
            rows_out[n] = row = row_in_matrix(block, i)
            cursors[n] = Cursor(view.nodes, start_of_row(block, i), n, 0)
            unit = row if self.units == NULL else self.units[row]
            n += 1 if unit < 0 else 1 - (bits[unit >> 3] >> (unit & 7) & 1)
            i += 1
        position[0] = i
        walk_to_leaves(cursors, n, block.cells, view, leaves_out, block.kind)
        return n

    def average(
        self, int64_t start, int64_t stop, double[:, ::1] sums_out, double[::1] counts_out,
        const uint8_t[::1] cancel,
    ):
        """Add up rows [start, stop). Return the error and the rows that each tree adds."""
        changes = np.zeros((self.walker.n_trees, 2))
        cdef double[:, ::1] changes_out = changes
        cdef double[::1] errors = np.zeros(stop - start)
        cdef int64_t rows[MAX_CURSORS]
        cdef const Node* leaves[MAX_CURSORS]
        cdef int64_t tree, position, i, row, width = self.walker.width
        cdef double error, change, n_new
        cdef Block block
        _order = self.walker.open_grouped(&block, &self.matrix, start, stop)
        with nogil:
            while next_block(&block, self.walker.has_categories, &cancel[0]):
                for tree in range(self.walker.n_trees):
                    position, change, n_new = 0, 0, 0
                    while position < block.size and not is_cancelled(&cancel[0]):
                        for i in range(self.walk_some(&block, tree, &position, rows, leaves)):
                            row = rows[i]
                            add_leaf(
                                leaves[i].payload, self.walker.trees[tree].values, width, 1.0,
                                &sums_out[row, 0],
                            )
                            counts_out[row] += 1
                            if self.took_part(row):
                                error = prediction_error(
                                    &self.truth, row, &sums_out[row, 0], width, counts_out[row]
                                )
                                change += error - errors[row - start]
                                errors[row - start] = error
                                n_new += counts_out[row] == 1
                    changes_out[tree, 0] += change
                    changes_out[tree, 1] += n_new
        return changes

    def compare_trees(
        self, int64_t start, int64_t stop, const int64_t[::1] order, const uint8_t[::1] cancel
    ):
        """For each tree, return its error on rows [start, stop), its rows, and the rows it wins.

        A row goes to the tree with the lowest error on it that comes first in `order`.
        """
        figures = np.zeros((self.walker.n_trees, 3))
        cdef double[:, ::1] figures_out = figures
        cdef double[::1] lowest = np.full(stop - start, INFINITY)
        cdef int64_t[::1] winners = np.full(stop - start, -1, np.int64)
        cdef double[::1] values = np.empty(self.walker.width)
        cdef int64_t rows[MAX_CURSORS]
        cdef const Node* leaves[MAX_CURSORS]
        cdef int64_t turn, tree, position, i, row, width = self.walker.width
        cdef double error
        cdef Block block
        _order = self.walker.open_grouped(&block, &self.matrix, start, stop)
        with nogil:
            while next_block(&block, self.walker.has_categories, &cancel[0]):
                for turn in range(order.shape[0]):
                    tree, position = order[turn], 0
                    while position < block.size and not is_cancelled(&cancel[0]):
                        for i in range(self.walk_some(&block, tree, &position, rows, leaves)):
                            row = rows[i]
                            if not self.took_part(row):
                                continue
                            memset(&values[0], 0, 8 * width)
                            add_leaf(
                                leaves[i].payload, self.walker.trees[tree].values, width, 1.0,
                                &values[0],
                            )
                            error = prediction_error(&self.truth, row, &values[0], width, 1.0)
                            figures_out[tree, 0] += error
                            figures_out[tree, 1] += 1
                            if error < lowest[row - start]:
                                lowest[row - start], winners[row - start] = error, tree
            for i in range(stop - start):
                if winners[i] >= 0:
                    figures_out[winners[i], 2] += 1
        return figures
