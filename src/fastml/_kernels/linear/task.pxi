# One task of a pass: which rows it visits, and the block that it reads them into.
#
# Uses: algebra.pxi, block.pxi, lines.pxi, rows.pxi

cdef enum BlockUse:
    FOR_SCORES  # products with theta
    FOR_CELLS  # always a copy
    FOR_SUMS  # also holds the targets, as further columns
    FOR_HESSIAN  # deeper, with room for panels
    FOR_GRAM  # both of those
    FOR_THIN_HESSIAN  # deeper still, so that the few rows which count fill a panel


@cython.final
cdef class LinearTask:
    """The visits from `start` to `stop`, which are places in `order`, or else plain rows.

    Rows are read less `centre`. Of a matrix, the task fills only its `share` of the strips.
    """

    cdef LinearRows data
    cdef const double[::1] centre
    cdef const int64_t[::1] order
    cdef const uint8_t[::1] cancel
    cdef Py_ssize_t start, stop, share, n_shares

    def __init__(
        self, LinearRows data, const double[::1] centre, const int64_t[::1] order,
        Py_ssize_t start, Py_ssize_t stop, const uint8_t[::1] cancel=None, Py_ssize_t share=0,
        Py_ssize_t n_shares=1,
    ):
        self.data, self.centre, self.order, self.cancel = data, centre, order, cancel
        self.start, self.stop, self.share, self.n_shares = start, stop, share, n_shares

    cdef inline bint has_more(self) noexcept nogil:
        return self.start < self.stop and (self.cancel is None or not is_cancelled(&self.cancel[0]))

    cdef inline bint load_next(self, LinearBlock block) noexcept nogil:
        """Fill the block with the next visits, and return whether there were any."""
        if not self.has_more():
            return False
        block.load(self.start, self.stop)
        self.start += block.count
        return True


cdef LinearBlock new_linear_block(LinearTask task, Py_ssize_t n_outputs, BlockUse use):
    """Allocate a block, which must not outlive its task."""
    cdef LinearRows data = task.data
    cdef LinearBlock block = LinearBlock.__new__(LinearBlock)
    block.data, block.centre, block.n_outputs = data, &task.centre[0], n_outputs
    block.n_visits = data.n_rows if task.order is None else task.order.shape[0]
    if task.order is not None:
        block.order = &task.order[0]
    block.width = data.n_dense + 1 + (data.n_targets if use == FOR_SUMS or use == FOR_GRAM else 0)
    if task.centre.shape[0] < data.n_sparse + block.width:
        raise ValueError("the centre is shorter than a row")
    block.output_stride = 1 if n_outputs == 1 else count_vectors(n_outputs) * VECTOR_LENGTH
    # Short rows fill vectors badly, so they are held by column whatever the source.
    block.by_row = data.n_dense >= 8 and abs(data.column_stride) <= abs(data.row_stride)
    if n_outputs == 1 and data.fills is None and data.n_dense and use in (FOR_SCORES, FOR_SUMS):
        if data.column_stride == 1 and data.n_dense >= 32 and data.dense_columns is None:
            block.in_place = BY_PLACE
        elif data.row_stride == 1 and task.order is None and not block.by_row:
            block.in_place = BY_LINE
    if block.in_place:
        block.by_row, block.first_held = False, data.n_dense

    cdef Py_ssize_t width = whole_lanes(block.width), capacity, i
    if use == FOR_THIN_HESSIAN:
        capacity = PANEL_DEPTH * (4 if width > 64 else 1)
    elif use == FOR_HESSIAN or use == FOR_GRAM:
        capacity = 64 if width <= 64 and block.by_row else PANEL_DEPTH
    elif block.in_place == BY_PLACE:  # two blocks stay in the first cache, or else the second
        capacity = 16 if width <= 128 else 8 if width <= 2048 else 4
    elif block.in_place:
        capacity = 512 if width > MANY_COLUMNS else 256 if width <= 64 else 128
    elif block.by_row:
        capacity = 32 if width <= 32 or n_outputs > 1 or use == FOR_CELLS else 8
    else:
        capacity = max(32, min(256, whole_lanes(65536 // (width + block.output_stride))))
    block.capacity = capacity = min(capacity, whole_lanes(block.n_visits))
    # A spare lane keeps the columns from sharing cache sets.
    block.n_cells = capacity if block.by_row else capacity + 8
    block.n_cells *= block.width - block.first_held if block.in_place else width
    block.cells.row_stride = width if block.by_row else 1
    block.cells.column_stride = 1 if block.by_row else capacity + 8

    cdef Py_ssize_t n_panels = block.n_cells if use > FOR_CELLS else 0
    cdef Py_ssize_t n_entries = capacity * data.n_categories
    block.memory = PyMem_Calloc(
        8 + block.n_cells + n_panels + 2 * (capacity + width) * block.output_stride
        + 8 * capacity + 2 * n_entries,
        sizeof(double),
    )
    if block.memory == NULL:
        raise MemoryError("there is not enough memory for a block of rows")
    block.cells.values = <double*>start_of_line(block.memory)
    block.panels = block.cells.values + block.n_cells
    block.scores = block.panels + n_panels
    block.slopes = block.scores + capacity * block.output_stride
    block.dense_theta = block.slopes + capacity * block.output_stride
    block.dense_sums = block.dense_theta + width * block.output_stride
    block.weights = block.dense_sums + width * block.output_stride
    block.targets = block.weights + capacity
    block.per_row = block.targets + capacity
    block.roots = block.per_row + capacity
    block.rows = <int64_t*>(block.roots + capacity)
    block.entry_starts = block.rows + capacity
    block.entry_stops = block.entry_starts + capacity
    block.by_length = block.entry_stops + capacity
    for i in range(capacity):
        block.weights[i] = 1
        block.cell(i, data.n_dense)[0] = 1
    cdef double* ones = <double*>(block.by_length + capacity)
    if data.n_categories:
        for i in range(n_entries):
            ones[i] = 1
        block.entry_values, block.entry_columns = ones, <int32_t*>(ones + n_entries)
    elif data.n_sparse:
        block.entry_values, block.entry_columns = &data.entry_values[0], &data.entry_columns[0]
    return block
