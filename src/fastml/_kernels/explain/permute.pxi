# How much one tree's loss grows when a feature is permuted among some rows. The loss is the error,
# or minus the covariance of the target with the prediction.
#
# The rows are shuffled once. A repeat then pairs each with the *donor* a random number of places
# later, which is a permutation. One pass over a row's path with its donor's values finds every
# feature that would lead it elsewhere, and where. Only those *detours* are walked.
#
# Uses: forest/bootstrap.pxi, forest/buffers.pxi, forest/matrix.pxi, forest/nodes.pxi,
#       forest/out_of_bag.pxi, forest/predict.pxi, forest/walk.pxi

cdef enum:
    PATHS_TOGETHER = 16
    MAX_PATH_CELLS = 1 << 18
    MAX_CHUNK_CELLS = 1 << 15
    REACHED = -1        # in place of a node's slot

cdef struct Detour:
    int32_t node        # the first that is off the row's own path
    int32_t feature


cdef inline double leaf_error(
    const Truth* truth, int64_t row, const Node* leaf, const double* values, int64_t width,
    double* scratch,
) noexcept nogil:
    if width == 1:
        return prediction_error(truth, row, &leaf.payload, 1, 1.0)
    if pure_class(leaf.payload) >= 0 and truth.n_outputs == 1:
        return pure_class(leaf.payload) != truth.targets[row]
    memset(scratch, 0, 8 * width)
    add_leaf(leaf.payload, values, width, 1.0, scratch)
    return prediction_error(truth, row, scratch, width, 1.0)


cdef inline double covariance_term(
    const Truth* truth, int64_t row, const double* values, int64_t width, const double* means,
    const double* factors,
) noexcept nogil:
    """Return the sum of a row's centred targets times its values, with a factor for each output."""
    cdef const double* targets = truth.targets + row * truth.n_outputs
    cdef double total = 0, term
    cdef int64_t output, k, start = 0
    for output in range(truth.n_outputs):
        if truth.class_ends == NULL or width == 1:
            term = (targets[output] - means[output]) * truth.scale
            term *= (values[output] - means[output]) * truth.scale
        else:
            term = values[start + <int64_t>targets[output]]
            for k in range(start, truth.class_ends[output]):
                term -= means[k] * values[k]
            start = truth.class_ends[output]
        total += factors[output] * term
    return total


@cython.final
cdef class Permuter:
    """Scratch for one tree, which takes its rows a chunk at a time."""

    cdef const TreeView* tree
    cdef Matrix matrix
    cdef Truth truth
    cdef const double* weights  # of all rows; NULL if equal
    cdef int32_t* slots         # each node's row of `estimates`; NULL for the tree's own values
    cdef double* estimates
    cdef const double* means    # NULL if the loss is the error
    cdef const double* factors
    cdef int64_t width
    cdef bint has_categories
    cdef int64_t capacity       # of a chunk, in rows
    cdef int64_t row_length     # in `cells` and `donors`
    cdef int64_t path_length    # in `paths` and `detours`
    cdef double* cells
    cdef double* donors
    cdef const Node** paths
    cdef Detour* detours
    cdef int64_t* last_detour   # for each feature, the last search that found one
    cdef int64_t n_searches
    cdef double* scratch
    cdef const uint8_t* batches     # each row's; NULL unless increases are also summed by batch
    cdef const int64_t* first_cells  # for each feature, in `batch_sums`
    cdef double* batch_sums
    cdef int32_t depths[MAX_CURSORS]
    cdef int32_t n_detours[MAX_CURSORS]
    cdef double losses[MAX_CURSORS]
    cdef list memory

    def __cinit__(
        self, Walker walker, int64_t tree, int64_t depth, MatrixView X, Targets targets,
        const double[::1] weights,
    ):
        self.tree, self.matrix, self.width = walker.trees + tree, X.matrix, walker.width
        self.has_categories = walker.has_categories
        self.memory = memory = [walker, X, targets, weights]
        self.truth, self.weights = targets.truth, first_item(weights, X.matrix.n_rows)
        self.row_length, self.path_length = X.matrix.n_columns + 1, depth + 2
        self.capacity = max(1, min(
            MAX_CURSORS, MAX_CHUNK_CELLS // self.row_length, MAX_PATH_CELLS // self.path_length
        ))
        self.cells = <double*>allocate(memory, 8 * self.capacity * self.row_length, True)
        self.donors = <double*>allocate(memory, 8 * self.capacity * self.row_length, True)
        self.paths = <const Node**>allocate(memory, 8 * self.capacity * self.path_length)
        self.detours = <Detour*>allocate(memory, 8 * self.capacity * self.path_length)
        self.last_detour = <int64_t*>allocate(memory, 8 * self.row_length, True)
        self.scratch = <double*>allocate(memory, 8 * self.width)

    cdef inline double loss(self, int64_t row, const Node* leaf) noexcept nogil:
        cdef const Truth* truth = &self.truth
        cdef const double* values
        if self.means == NULL:
            return leaf_error(truth, row, leaf, self.tree.values, self.width, self.scratch)
        if self.slots != NULL:
            values = self.estimates + self.slots[leaf - self.tree.nodes] * self.width
        elif self.width == 1:
            values = &leaf.payload
        else:
            values = value_row(leaf.payload, self.tree.values, self.width)
        return -covariance_term(truth, row, values, self.width, self.means, self.factors)

    cdef int load(self, const int32_t* rows, int64_t n, double* cells) noexcept nogil:
        """Copy rows, and return the kind of walk that they need."""
        cdef bint has_missing = False
        cdef int64_t i
        for i in range(n):
            if self.matrix.starts == NULL:
                prefetch(self.matrix.data + rows[min(i + 8, n - 1)] * self.matrix.row_stride)
            has_missing |= load_rows(&self.matrix, rows[i], 1, cells + i * self.row_length)
        if self.has_categories:
            return WALK_CATEGORIES
        return WALK_MISSING if has_missing else WALK_NUMBERS

    cdef void unload(self, const int32_t* rows, int64_t n, double* cells) noexcept nogil:
        cdef int64_t i
        for i in range(n if self.matrix.starts != NULL else 0):
            unload_rows(&self.matrix, rows[i], 1, cells + i * self.row_length)

    cdef void record_paths(self, int64_t n, int kind) noexcept nogil:
        """Keep the nodes that each row passes."""
        cdef const Node** path
        cdef int64_t first = 0, last, i, level
        cdef uint32_t any_link
        for i in range(n):
            self.paths[i * self.path_length], self.depths[i] = self.tree.nodes, 0
        while first < n:
            last, level, any_link = min(first + PATHS_TOGETHER, n), 0, 1
            while any_link:
                any_link = 0
                for i in range(first, last):
                    path = self.paths + i * self.path_length + level
                    any_link |= path[0].link
                    self.depths[i] += path[0].link != 0
                    path[1] = step(
                        path[0], self.cells + i * self.row_length + 1, self.tree.category_words,
                        kind,
                    )
                level += 1
            first = last

    cdef inline void find_detours(self, int64_t n, int kind) noexcept nogil:
        cdef const Node* root = self.tree.nodes
        cdef const uint32_t* words = self.tree.category_words
        cdef int64_t* last_detour = self.last_detour
        cdef const Node** path
        cdef const Node* taken
        cdef const double* donor
        cdef Detour* detours
        cdef int64_t i, level, count, search, last, differs
        cdef int32_t feature
        for i in range(n):
            path, detours = self.paths + i * self.path_length, self.detours + i * self.path_length
            donor, count, search = self.donors + i * self.row_length + 1, 0, self.n_searches + i + 1
            for level in range(self.depths[i]):
                feature, taken = path[level].feature, step(path[level], donor, words, kind)
                differs, last = taken != path[level + 1], last_detour[feature]
                detours[count] = Detour(<int32_t>(taken - root), feature)
                count += differs & (last != search)
                last_detour[feature] = max(last, search & -differs)
            self.n_detours[i] = <int32_t>count
        self.n_searches += n

    cdef void walk_detours(
        self, const int32_t* rows, int64_t n, int kind, double* increases
    ) noexcept nogil:
        """Take every row's first detour, then every row's second, and so on."""
        cdef Cursor cursors[MAX_CURSORS]
        cdef const Node* leaves[MAX_CURSORS]
        cdef int32_t active[MAX_CURSORS]
        cdef double own_values[MAX_CURSORS]
        cdef int64_t turn = 0, n_active = 0, slot, i, start
        cdef Detour detour
        cdef double increase
        for i in range(n):
            active[n_active] = <int32_t>i
            n_active += self.n_detours[i] > 0
        while n_active:
            for slot in range(n_active):
                i = active[slot]
                detour, start = self.detours[i * self.path_length + turn], i * self.row_length + 1
                own_values[slot] = self.cells[start + detour.feature]
                self.cells[start + detour.feature] = self.donors[start + detour.feature]
                cursors[slot] = Cursor(self.tree.nodes + detour.node, start, slot, 0)
            walk_to_leaves(cursors, n_active, self.cells, self.tree, leaves, kind)
            n, n_active = n_active, 0
            for slot in range(n):
                i = active[slot]
                detour = self.detours[i * self.path_length + turn]
                self.cells[i * self.row_length + 1 + detour.feature] = own_values[slot]
                increase = self.loss(rows[i], leaves[slot]) - self.losses[i]
                if self.weights != NULL:
                    increase *= self.weights[rows[i]]
                increases[detour.feature] += increase
                if self.batches != NULL:
                    start = self.first_cells[detour.feature]
                    self.batch_sums[start + self.batches[rows[i]]] += increase
                active[n_active] = <int32_t>i
                n_active += self.n_detours[i] > turn + 1
            turn += 1

    cdef void visit_paths(self, const int32_t[::1] rows, double* totals) noexcept nogil:
        """Mark the nodes that the rows pass; or, given `totals`, add each row to their slots."""
        cdef int64_t first = 0, n, i, level, node
        while first < rows.shape[0]:
            n = min(self.capacity, rows.shape[0] - first)
            self.record_paths(n, self.load(&rows[first], n, self.cells))
            for i in range(n):
                for level in range(self.depths[i] + 1):
                    node = self.paths[i * self.path_length + level] - self.tree.nodes
                    if totals == NULL:
                        self.slots[node] = REACHED
                    elif self.slots[node] >= 0:
                        self.add_row(rows[first + i], self.slots[node], totals)
            self.unload(&rows[first], n, self.cells)
            first += n

    cdef inline void add_row(self, int64_t row, int64_t slot, double* totals) noexcept nogil:
        cdef const double* targets = self.truth.targets + row * self.truth.n_outputs
        cdef double* sums = self.estimates + slot * self.width
        cdef double weight = 1 if self.weights == NULL else self.weights[row]
        cdef int64_t output, start = 0
        totals[slot] += weight
        for output in range(self.truth.n_outputs):
            if self.truth.class_ends == NULL or self.width == 1:
                sums[output] += weight * targets[output]
            else:
                sums[start + <int64_t>targets[output]] += weight
                start = self.truth.class_ends[output]

    cdef int32_t assign_slots(self, int64_t n_nodes) noexcept nogil:
        """Give a slot to each node whose estimate some leaf takes, and return how many that is."""
        cdef int32_t* slots = self.slots
        cdef int32_t n_slots = 0
        cdef int64_t node, left, child
        for node in range(n_nodes):  # children come after their parent; a leaf is its own "left"
            left = node + (self.tree.nodes[node].link >> FLAG_BITS)
            if slots[node] == REACHED:
                if left != node and slots[left] == REACHED and slots[left + 1] == REACHED:
                    continue
                slots[node] = n_slots
                n_slots += 1
            for child in range(left, left + 2 * (left != node)):
                if slots[child] != REACHED:
                    slots[child] = slots[node]
        return n_slots

    def use_covariance(
        self, const int32_t[::1] rows, int64_t n_nodes, const double[::1] means,
        const double[::1] factors,
    ):
        """Make the loss minus the covariance, with the leaves' values estimated from these rows.

        There must be some, all with weight; or None, to keep a regression tree's own values. A leaf
        that none reaches takes the mean of the nearest node above it that some do. `means` centres
        each of a leaf's values, and `factors` says what each output counts for.
        """
        cdef int64_t n_slots, slot, k
        self.memory += [means, factors]
        self.means = first_item(means, self.width)
        self.factors = first_item(factors, self.truth.n_outputs)
        if rows is None:
            return
        self.slots = <int32_t*>allocate(self.memory, 4 * n_nodes, True)
        with nogil:
            self.visit_paths(rows, NULL)
            n_slots = self.assign_slots(n_nodes)
        cdef double* totals = <double*>allocate(self.memory, 8 * n_slots, True)
        self.estimates = <double*>allocate(self.memory, 8 * n_slots * self.width, True)
        with nogil:
            self.visit_paths(rows, totals)
            for slot in range(n_slots):
                for k in range(self.width):
                    self.estimates[slot * self.width + k] /= totals[slot]

    def sum_by_batch(
        self, const uint8_t[::1] batches, const int64_t[::1] first_cells, double[:, ::1] sums_out
    ):
        """Also add each increase to its row's batch, in the row of `sums_out` for its feature."""
        self.memory += [batches, first_cells, sums_out]
        self.batches = first_item(batches, self.matrix.n_rows)
        self.first_cells = first_item(first_cells, self.matrix.n_columns)
        self.batch_sums = &sums_out[0, 0]

    def sum_increases(
        self, const int32_t[::1] rows, const int64_t[::1] shifts, const uint8_t[::1] cancel
    ):
        """Return shifts × features sums of the increase in loss. `rows` holds its rows twice."""
        increases = np.zeros((shifts.shape[0], self.matrix.n_columns))
        cdef double[:, ::1] increases_out = increases
        cdef int64_t first = 0, n, i, repeat, n_rows = rows.shape[0] // 2
        cdef const Node* leaf
        cdef int own_kind, kind
        with nogil:
            while first < n_rows and not is_cancelled(&cancel[0]):
                n = min(self.capacity, n_rows - first)
                own_kind = self.load(&rows[first], n, self.cells)
                self.record_paths(n, own_kind)
                for i in range(n):
                    leaf = self.paths[i * self.path_length + self.depths[i]]
                    self.losses[i] = self.loss(rows[first + i], leaf)
                for repeat in range(shifts.shape[0]):
                    kind = max(own_kind, self.load(&rows[first + shifts[repeat]], n, self.donors))
                    if kind == WALK_NUMBERS:
                        self.find_detours(n, WALK_NUMBERS)
                    else:
                        self.find_detours(n, kind)
                    self.walk_detours(&rows[first], n, kind, &increases_out[repeat, 0])
                    self.unload(&rows[first + shifts[repeat]], n, self.donors)
                self.unload(&rows[first], n, self.cells)
                first += n
        return increases


def plan_permutations(uint64_t seed, int32_t[::1] rows, int64_t n_repeats):
    """Shuffle two or more rows in place, and return a shift for each repeat."""
    shifts = np.empty(n_repeats, np.int64)
    cdef int64_t[::1] shifts_out = shifts
    cdef int32_t i, n_rows = <int32_t>rows.shape[0]
    with nogil:
        for i in range(n_rows):
            draw_next(&seed, &rows[0], i, n_rows)
        for i in range(n_repeats):
            shifts_out[i] = 1 + random_below(&seed, n_rows - 1)
    return shifts
