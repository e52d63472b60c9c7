# Which rows each leaf holds. Quantile forests and the search for neighbours both start here.
#
# Uses: forest/buffers.pxi, forest/matrix.pxi, forest/nodes.pxi, forest/predict.pxi, forest/walk.pxi

cdef enum:
    # Members are copied this many at a time, so that most leaves take one step and no branch.
    MEMBER_CHUNK = 16

cdef struct LeafSpan:
    # Where a leaf's members are among those of its tree.
    int32_t start
    int32_t stop


cdef inline int64_t walk_run(
    const Block* block, const TreeView* tree, int64_t first, const Node** leaves_out
) noexcept nogil:
    """Walk up to MAX_CURSORS of a block's rows, from `first` on; return how many."""
    cdef Cursor cursors[MAX_CURSORS]
    cdef int64_t i, n = min(MAX_CURSORS, block.size - first)
    for i in range(n):
        cursors[i] = Cursor(tree.nodes, start_of_row(block, first + i), i, 0)
    walk_to_leaves(cursors, n, block.cells, tree, leaves_out, block.kind)
    return n


@cython.final
cdef class LeafIndex:
    """For each tree, every row's position in some order, grouped by leaf and ascending in each.

    `weights` has one for each position, or is None if they are equal.
    """

    cdef Walker walker
    cdef int64_t n_rows
    cdef int32_t* members       # [tree][place]
    cdef double* cumulative     # the share of its leaf's weight up to each member; NULL if equal
    cdef const double* weights
    cdef int32_t* starts        # the first place of each node, and then the end, tree after tree
    cdef int64_t* offsets       # where each tree begins in `starts`
    cdef list memory

    def __cinit__(self, Walker walker, node_counts, int64_t n_rows, const double[::1] weights):
        cdef int64_t n_places = walker.n_trees * n_rows
        offsets = np.concatenate([[0], np.cumsum(np.add(node_counts, 1, dtype=np.int64))])
        self.walker, self.n_rows, self.memory = walker, n_rows, [offsets, weights]
        self.offsets = <int64_t*>start_of(offsets, INT64)
        self.starts = <int32_t*>allocate(self.memory, 4 * self.offsets[walker.n_trees], True)
        self.members = <int32_t*>allocate(self.memory, 4 * (n_places + MEMBER_CHUNK))
        self.weights = first_item(weights, n_rows)
        if weights is not None:
            self.cumulative = <double*>allocate(self.memory, 8 * n_places)

    cdef inline int64_t count_nodes(self, int64_t tree) noexcept nogil:
        return self.offsets[tree + 1] - self.offsets[tree] - 1

    def fill(self, int64_t tree, const int32_t[::1] leaves, const int32_t[::1] order):
        """Sort one tree's rows by leaf, once. `order` gives the row at each position."""
        cdef int32_t* starts = self.starts + self.offsets[tree]
        cdef int32_t* members = self.members + tree * self.n_rows
        cdef int64_t i
        cdef int32_t leaf
        with nogil:
            for i in range(self.n_rows):
                starts[leaves[i]] += 1
            for i in range(self.count_nodes(tree)):
                starts[i + 1] += starts[i]
            for i in range(self.n_rows - 1, -1, -1):
                leaf = leaves[order[i]]
                starts[leaf] -= 1
                members[starts[leaf]] = <int32_t>i
            if self.weights != NULL:
                self.accumulate_weights(tree)

    cdef void accumulate_weights(self, int64_t tree) noexcept nogil:
        cdef const int32_t* starts = self.starts + self.offsets[tree]
        cdef const int32_t* members = self.members + tree * self.n_rows
        cdef double* cumulative = self.cumulative + tree * self.n_rows
        cdef int64_t node, i
        cdef double total
        for node in range(self.count_nodes(tree)):
            total = 0
            for i in range(starts[node], starts[node + 1]):
                total += self.weights[members[i]]
                cumulative[i] = total
            for i in range(starts[node], starts[node + 1]):
                cumulative[i] /= total

    def recover_leaves(self, const int32_t[::1] order):
        """Return what `fill` was given, as trees × rows."""
        leaves = np.empty((self.walker.n_trees, self.n_rows), np.int32)
        cdef int32_t[:, ::1] leaves_out = leaves
        cdef const int32_t* starts
        cdef int64_t tree, node, i
        with nogil:
            for tree in range(self.walker.n_trees):
                starts = self.starts + self.offsets[tree]
                for node in range(self.count_nodes(tree)):
                    for i in range(starts[node], starts[node + 1]):
                        leaves_out[tree, order[self.members[tree * self.n_rows + i]]] = node
        return leaves

    cdef int find_spans(
        self, MatrixView X, int64_t start, int64_t stop, LeafSpan* spans_out, const uint8_t* cancel
    ) except -1:
        """Fill `spans_out` (rows × trees) for rows [start, stop), unless cancelled."""
        cdef const Node* leaves[MAX_CURSORS]
        cdef const int32_t* span
        cdef const TreeView* view
        cdef int64_t tree, first, n, i, row, n_trees = self.walker.n_trees
        cdef Block block
        open_block(&block, &X.matrix, start, stop)
        with nogil:
            while next_block(&block, self.walker.has_categories, cancel):
                for tree in range(n_trees):
                    first, view = 0, self.walker.trees + tree
                    while first < block.size and not is_cancelled(cancel):
                        n, row = walk_run(&block, view, first, leaves), block.start + first - start
                        for i in range(n):
                            span = self.starts + self.offsets[tree] + (leaves[i] - view.nodes)
                            spans_out[(row + i) * n_trees + tree] = LeafSpan(span[0], span[1])
                        first += n
        return 0

    cdef inline const int32_t* members_of(self, int64_t tree) noexcept nogil:
        return self.members + tree * self.n_rows
