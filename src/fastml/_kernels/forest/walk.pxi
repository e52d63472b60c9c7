# Take many rows down trees at once. Each sweep moves every unfinished cursor a few steps without
# branches, so that the cache misses of different cursors overlap.

cdef enum:
    MAX_CURSORS = 512
    STEPS_PER_SWEEP = 4

cdef enum:
    # What a walk must allow for; each costs more than the one before.
    WALK_NUMBERS
    WALK_MISSING
    WALK_CATEGORIES

cdef struct Cursor:
    const Node* node
    int32_t row_start   # where its row starts in the block
    uint16_t slot       # where its leaf goes
    uint16_t tree       # counted from the first tree of the walk


cdef inline const Node* step(
    const Node* node, const double* row, const uint32_t* category_words, int kind
) noexcept nogil:
    """A leaf stays put: it reads the NaN before its row, and its link is zero."""
    cdef double x = row[node.feature]
    cdef uint32_t right = x > node.threshold
    if kind == WALK_MISSING:
        right |= (x != x) & node.link
    elif kind == WALK_CATEGORIES:
        right = goes_right(node, x, category_words)
    return node + ((node.link >> FLAG_BITS) + right)


cdef inline void sweep_until_leaves(
    Cursor* cursors, int64_t n, const double* block, const TreeView* trees,
    const Node** leaves_out, int kind,
) noexcept nogil:
    cdef Cursor cursor
    cdef int64_t i, n_active
    cdef int _
    while n > 0:
        n_active = 0
        for i in range(n):
            cursor = cursors[i]
            for _ in range(STEPS_PER_SWEEP):
                cursor.node = step(
                    cursor.node, block + cursor.row_start, trees[cursor.tree].category_words, kind
                )
            leaves_out[cursor.slot] = cursor.node
            cursors[n_active] = cursor
            n_active += cursor.node.link != 0
        n = n_active


cdef void walk_to_leaves(
    Cursor* cursors, int64_t n, const double* block, const TreeView* trees,
    const Node** leaves_out, int kind,
) noexcept nogil:
    if kind == WALK_NUMBERS:
        sweep_until_leaves(cursors, n, block, trees, leaves_out, WALK_NUMBERS)
    elif kind == WALK_MISSING:
        sweep_until_leaves(cursors, n, block, trees, leaves_out, WALK_MISSING)
    else:
        sweep_until_leaves(cursors, n, block, trees, leaves_out, WALK_CATEGORIES)


cdef bint load_rows(const Matrix* matrix, int64_t start, int64_t n, double* block) noexcept nogil:
    """Copy rows of a dense or CSR matrix, each after a NaN. Return whether any value is missing.

    For sparse rows the block must hold zeros, and `unload_rows` puts them back.
    """
    cdef int64_t i, j, entry, width = matrix.n_columns
    cdef const char* cells
    cdef double* row
    cdef int64_t n_missing = 0
    for i in range(n):
        row = block + i * (width + 1) + 1
        (row - 1)[0] = NAN
        if matrix.starts != NULL:
            for entry in range(matrix.starts[start + i], matrix.starts[start + i + 1]):
                row[matrix.indices[entry]] = read_stored(matrix, entry)
                n_missing += row[matrix.indices[entry]] != row[matrix.indices[entry]]
            continue
        cells = matrix.data + (start + i) * matrix.row_stride
        for j in range(width):
            row[j] = read_number(cells + j * matrix.column_stride, matrix.is_double)
            n_missing += row[j] != row[j]
    return n_missing != 0


cdef void unload_rows(const Matrix* matrix, int64_t start, int64_t n, double* block) noexcept nogil:
    cdef int64_t i, entry
    for i in range(n if matrix.starts != NULL else 0):
        for entry in range(matrix.starts[start + i], matrix.starts[start + i + 1]):
            block[i * (matrix.n_columns + 1) + 1 + matrix.indices[entry]] = 0
