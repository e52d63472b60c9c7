# Exact path-dependent SHAP values, by quadrature.
#
# On the path to a leaf, let z be the share of the training weight that passes a feature's splits,
# and o be 1 if the row passes them all and 0 if not. With f(t) = z (1 - t) + o t, the leaf gives
# that feature
#
#     value * integral over [0, 1] of (o - z) / f(t) * (the product of every feature's f(t)),
#
# and the integrand is a polynomial, which Gauss-Legendre points integrate exactly. Going down, each
# edge updates the *product* at every point. Coming up, the leaves' value * product are added into
# a *sum*, and each edge credits its feature with the sum times the change that it made to
# (o - z) / f. These changes telescope along a path, and have closed forms with no cancellation.
#
# Rows are *lanes*: the innermost index of every array. A subtree keeps sums only for the outputs
# that are not zero in it, so pure leaves make many classes cheap.
#
# Uses: forest/buffers.pxi, forest/descend.pxi, forest/matrix.pxi, forest/nodes.pxi,
#       forest/predict.pxi, forest/walk.pxi

cdef enum:
    SHAP_LANES = 64
    MAX_SHAP_CELLS = 1 << 23

cdef struct ShapEdge:
    # The edge into a node of the current path. The root has a made-up one.
    int64_t node
    int64_t earlier     # the level of the last edge above on the same feature, or 0
    int64_t first_sum   # of the node's subtree, on the stack of sums
    int64_t n_entered   # how many of its children
    double passing      # z, from the root to here

cdef struct ShapSum:
    double* cells       # [point][lane]
    int64_t output


cdef inline void multiply_lanes(
    double_out out, const double* product, const double* passes, const double* passed,
    double if_passes, double if_fails, double if_failed, int64_t n,
) noexcept nogil:
    cdef int64_t i
    cdef double factor
    for i in range(n):
        factor = if_fails if passed[i] > 0 else if_failed
        out[i] = product[i] * (if_passes if passes[i] > 0 else factor)


cdef inline void credit_lanes(
    double_out credits, const double* sums, const double* passes, const double* passed,
    double if_passes, double if_fails, int64_t n,
) noexcept nogil:
    cdef int64_t i
    cdef double factor
    for i in range(n):
        factor = if_fails * passed[i]
        credits[i] += sums[i] * (if_passes if passes[i] > 0 else factor)


cdef inline void scale_lanes(
    double_out out, const double* cells, double factor, int64_t n
) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        out[i] = cells[i] * factor


cdef inline void add_lanes(double_out out, const double* cells, int64_t n) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        out[i] += cells[i]


@cython.final
cdef class ShapWalker:
    """Scratch for one thread, for trees of at most this depth and number of points.

    `centres` is subtracted from the leaves' values, which changes only the rounding.
    """

    cdef Walker walker
    cdef const double** covers      # for each tree, the training weight in each node
    cdef const double** rules       # ... and its points, followed by their weights
    cdef int64_t* point_counts
    cdef const double* centres
    cdef int64_t capacity           # in lanes
    cdef ShapEdge* edges
    cdef double* products           # [level][point][lane]
    cdef double* passes             # [level][lane]: o
    cdef int64_t* last_levels       # of each feature's last edge on the path, or 0
    cdef ShapSum* sums
    cdef int64_t n_sums
    cdef int64_t* places            # of each output among the sums being merged, or -1
    cdef double* credits            # [feature][output][lane]
    cdef int64_t n_lanes
    cdef int64_t n_points
    cdef const double* points
    cdef list memory

    def __cinit__(
        self, Walker walker, list covers, list rules, const double[::1] centres, int64_t depth,
        int64_t n_features,
    ):
        cdef int64_t i, most_points = 1, width = walker.width, n_levels = depth + 1
        self.walker, self.centres = walker, first_item(centres, width)
        self.memory = memory = [covers, rules, centres]
        self.covers = <const double**>allocate(memory, 8 * walker.n_trees)
        self.rules = <const double**>allocate(memory, 8 * walker.n_trees)
        self.point_counts = <int64_t*>allocate(memory, 8 * walker.n_trees)
        for i in range(walker.n_trees):
            self.covers[i] = <const double*>start_of(covers[i], FLOAT64)
            self.rules[i] = <const double*>start_of(rules[i], FLOAT64)
            self.point_counts[i] = rules[i].shape[1]
            most_points = max(most_points, self.point_counts[i])
        cdef int64_t lane_cells = n_levels * most_points * (width + 1) + n_features * width
        self.capacity = max(1, min(SHAP_LANES, MAX_SHAP_CELLS // lane_cells))
        cdef int64_t size = most_points * self.capacity
        self.edges = <ShapEdge*>allocate(memory, n_levels * sizeof(ShapEdge))
        self.products = <double*>allocate(memory, 8 * n_levels * size)
        self.passes = <double*>allocate(memory, 8 * n_levels * self.capacity)
        self.last_levels = <int64_t*>allocate(memory, 8 * n_features, True)
        self.places = <int64_t*>allocate(memory, 8 * width)
        memset(self.places, -1, 8 * width)
        self.credits = <double*>allocate(memory, 8 * n_features * width * self.capacity)
        self.sums = <ShapSum*>allocate(memory, n_levels * width * sizeof(ShapSum))
        cdef double* cells = <double*>allocate(memory, 8 * n_levels * width * size)
        for i in range(n_levels * width):
            self.sums[i].cells = cells + i * size

    cdef inline void find_passes(
        self, const TreeView* tree, int64_t level, const Block* block, int64_t first, int kind
    ) noexcept nogil:
        """Find which lanes pass the edge to a left child."""
        cdef const Node* parent = tree.nodes + self.edges[level - 1].node
        cdef const Node* left = tree.nodes + self.edges[level].node
        cdef const double* passed = self.passes + self.edges[level].earlier * self.n_lanes
        cdef const double* row = block.cells + start_of_row(block, first)
        cdef double* passes = self.passes + level * self.n_lanes
        cdef int64_t i, row_length = block.matrix.n_columns + 1
        for i in range(self.n_lanes):
            passes[i] = masked(
                passed[i], step(parent, row + i * row_length, tree.category_words, kind) == left
            )

    cdef inline void descend(self, int64_t level, double share) noexcept nogil:
        """Multiply in an edge that takes `share` of its parent's weight."""
        cdef ShapEdge* edge = self.edges + level
        cdef int64_t point, n = self.n_lanes, size = self.n_points * n
        cdef double t, scale, before = self.edges[edge.earlier].passing
        cdef double* product = self.products + level * size
        edge.passing = before * share
        for point in range(self.n_points):
            t = self.points[point]
            scale = 1 / (before * (1 - t) + t)
            multiply_lanes(
                product + point * n, product - size + point * n, self.passes + level * n,
                self.passes + edge.earlier * n, (edge.passing * (1 - t) + t) * scale,
                edge.passing * (1 - t) * scale, share, n,
            )

    cdef inline void push_sum(self, int64_t level, int64_t output, double value) noexcept nogil:
        cdef int64_t size = self.n_points * self.n_lanes
        if value != 0:
            self.sums[self.n_sums].output = output
            scale_lanes(self.sums[self.n_sums].cells, self.products + level * size, value, size)
            self.n_sums += 1

    cdef inline void push_leaf(
        self, const TreeView* tree, int64_t level, double vote
    ) noexcept nogil:
        cdef double payload = tree.nodes[self.edges[level].node].payload
        cdef const double* values
        cdef int64_t k, width = self.walker.width
        if width == 1:
            self.push_sum(level, 0, vote * (payload - self.centres[0]))
        elif pure_class(payload) >= 0:
            self.push_sum(level, pure_class(payload), vote)
        else:
            values = value_row(payload, tree.values, width)
            for k in range(width):
                self.push_sum(level, k, vote * (values[k] - self.centres[k]))

    cdef inline void credit(self, int64_t level, int64_t feature, double dropped) noexcept nogil:
        """Credit an edge's feature. `dropped` is the share of the weight that goes elsewhere."""
        cdef const ShapEdge* edge = self.edges + level
        cdef int64_t point, k, n = self.n_lanes
        cdef double t, scale, if_passes, if_fails, before = self.edges[edge.earlier].passing
        for point in range(self.n_points if self.n_sums > edge.first_sum else 0):
            t = self.points[point]
            scale = self.points[self.n_points + point] / (
                (before * (1 - t) + t) * (edge.passing * (1 - t) + t) * (1 - t)
            )
            if_passes = scale * before * dropped * (1 - t)
            if_fails = -scale * (edge.passing * (1 - t) + t)
            for k in range(edge.first_sum, self.n_sums):
                credit_lanes(
                    self.credits + (feature * self.walker.width + self.sums[k].output) * n,
                    self.sums[k].cells + point * n, self.passes + level * n,
                    self.passes + edge.earlier * n, if_passes, if_fails, n,
                )

    cdef inline void merge_sums(self, int64_t left, int64_t right) noexcept nogil:
        """Join the sums from `right` on to those from `left` on, leaving one for each output."""
        cdef int64_t k, place, end = right
        cdef ShapSum entry
        for k in range(left, right):
            self.places[self.sums[k].output] = k
        for k in range(right, self.n_sums):
            entry = self.sums[k]
            place = self.places[entry.output]
            if place >= 0:
                add_lanes(self.sums[place].cells, entry.cells, self.n_points * self.n_lanes)
            else:
                self.sums[k] = self.sums[end]
                self.sums[end] = entry
                end += 1
        for k in range(left, right):
            self.places[self.sums[k].output] = -1
        self.n_sums = end

    cdef void add_tree(
        self, int64_t number, const Block* block, int64_t first, const uint8_t* cancel
    ) noexcept nogil:
        """Credit the lanes, which are a block's rows from `first` on. Cancelling spoils `self`."""
        cdef const TreeView* tree = self.walker.trees + number
        cdef const double* covers = self.covers[number]
        cdef double vote = self.walker.weights[number] / self.walker.total_weight
        cdef int64_t i, child, level = 0, n = self.n_lanes
        cdef const Node* node
        cdef ShapEdge* edge
        cdef double* passes
        cdef const double* passed
        self.points, self.n_points, self.n_sums = self.rules[number], self.point_counts[number], 0
        self.edges[0] = ShapEdge(0, 0, 0, 0, 1.0)
        for i in range(self.n_points * n):
            self.products[i] = 1
        for i in range(n):
            self.passes[i] = 1
        while level >= 0 and not is_cancelled(cancel):
            edge = self.edges + level
            node = tree.nodes + edge.node
            if node.link == 0:
                self.push_leaf(tree, level, vote)
                level -= 1
                continue
            child = edge.node + (node.link >> FLAG_BITS)
            if edge.n_entered:  # back from a child
                self.last_levels[node.feature] = edge[1].earlier
                self.credit(
                    level + 1, node.feature, covers[child + 2 - edge.n_entered] / covers[edge.node]
                )
            if edge.n_entered == 2:
                self.merge_sums(edge.first_sum, edge[1].first_sum)
                level -= 1
                continue
            child += edge.n_entered
            edge.n_entered += 1
            level += 1
            edge[1] = ShapEdge(child, self.last_levels[node.feature], self.n_sums, 0, 0)
            self.last_levels[node.feature] = level
            if edge.n_entered == 2:
                passes, passed = self.passes + level * n, self.passes + edge[1].earlier * n
                for i in range(n):
                    passes[i] = passed[i] - passes[i]
            elif node.link & (LEVEL_BITSET | LEVEL_LIST):
                self.find_passes(tree, level, block, first, WALK_CATEGORIES)
            else:
                self.find_passes(tree, level, block, first, WALK_MISSING)
            self.descend(level, covers[child] / covers[edge.node])

    def explain(
        self, MatrixView X, int64_t start, int64_t stop, double[:, ::1] values_out,
        const uint8_t[::1] cancel,
    ):
        """Fill rows [start, stop) of `values_out`, each of features × outputs."""
        cdef int64_t first, tree, i, k, n, n_values = values_out.shape[1]
        cdef Block block
        open_block(&block, &X.matrix, start, stop)
        with nogil:
            while next_block(&block, self.walker.has_categories, &cancel[0]):
                first = 0
                while first < block.size:
                    n = self.n_lanes = min(self.capacity, block.size - first)
                    memset(self.credits, 0, 8 * n_values * n)
                    for tree in range(self.walker.n_trees):
                        self.add_tree(tree, &block, first, &cancel[0])
                    for i in range(n):
                        for k in range(n_values):
                            values_out[block.start + first + i, k] = self.credits[k * n + i]
                    first += n
