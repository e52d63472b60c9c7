# Take rows down trees, eight in step and without branches, so that their loads overlap.
#
# Uses: matrix.pxi, nodes.pxi

cdef enum:
    MAX_CURSORS = 512
    WALKED_TOGETHER = 8
    # After this many steps, the rows that are still going are put into new groups.
    STEPS_TOGETHER = 32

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
    cdef uint32_t right = x > threshold_of(node)
    if kind == WALK_MISSING:
        right |= (x != x) & node.link
    elif kind == WALK_CATEGORIES:
        right = goes_right(node, x, category_words)
    return node + ((node.link >> FLAG_BITS) + right)


cdef inline void step_four(
    const Node** nodes, const double** rows, const uint32_t** words, int kind
) noexcept nogil:
    cdef int k
    for k in range(4):
        nodes[k] = step(nodes[k], rows[k], words[k], kind)


cdef inline int32_t are_leaves(const Node** four) noexcept nogil:
    """Return a negative number if all four are."""
    return four[0].feature & four[1].feature & four[2].feature & four[3].feature


cdef inline void take_four(
    const Cursor* cursors, const double* block, const TreeView* trees, const Node** nodes,
    const double** rows, const uint32_t** words,
) noexcept nogil:
    cdef int k
    for k in range(4):
        nodes[k], rows[k] = cursors[k].node, block + cursors[k].row_start
        words[k] = trees[cursors[k].tree].category_words


cdef inline void put_four(
    const Cursor* cursors, const Node** nodes, const Node** leaves_out
) noexcept nogil:
    cdef int k
    for k in range(4):
        leaves_out[cursors[k].slot] = nodes[k]


cdef inline void sweep_until_leaves(
    Cursor* cursors, int64_t n, const double* block, const TreeView* trees,
    const Node** leaves_out, int kind,
) noexcept nogil:
    """Loops of four, because the compiler is told not to unroll longer ones."""
    cdef const Node* nodes[WALKED_TOGETHER]
    cdef const double* rows[WALKED_TOGETHER]
    cdef const uint32_t* words[WALKED_TOGETHER]
    cdef Cursor* group
    cdef int64_t i, n_left
    cdef int _
    while n > 0:
        n_left = 0
        for i in range(n, (n + WALKED_TOGETHER - 1) & -WALKED_TOGETHER):
            cursors[i] = cursors[n - 1]
        group = cursors
        while group < cursors + n:
            take_four(group, block, trees, nodes, rows, words)
            take_four(group + 4, block, trees, nodes + 4, rows + 4, words + 4)
            for _ in range(STEPS_TOGETHER // 2):
                step_four(nodes, rows, words, kind)
                step_four(nodes + 4, rows + 4, words + 4, kind)
                step_four(nodes, rows, words, kind)
                step_four(nodes + 4, rows + 4, words + 4, kind)
                if are_leaves(nodes) & are_leaves(nodes + 4) < 0:
                    break
            put_four(group, nodes, leaves_out)
            put_four(group + 4, nodes + 4, leaves_out)
            if _ == STEPS_TOGETHER // 2 - 1:
                for i in range(min(WALKED_TOGETHER, cursors + n - group)):
                    cursors[n_left] = group[i]
                    cursors[n_left].node = leaves_out[group[i].slot]
                    n_left += cursors[n_left].node.link != 0
            group += WALKED_TOGETHER
        n = n_left


cdef void walk_to_leaves(
    Cursor* cursors, int64_t n, const double* block, const TreeView* trees,
    const Node** leaves_out, int kind,
) noexcept nogil:
    """`cursors` has room for MAX_CURSORS, and is used up."""
    if kind == WALK_NUMBERS:
        sweep_until_leaves(cursors, n, block, trees, leaves_out, WALK_NUMBERS)
    elif kind == WALK_MISSING:
        sweep_until_leaves(cursors, n, block, trees, leaves_out, WALK_MISSING)
    else:
        sweep_until_leaves(cursors, n, block, trees, leaves_out, WALK_CATEGORIES)


cdef inline int64_t copy_row(
    const real* cells, int64_t stride, int64_t width, double_out row_out
) noexcept nogil:
    """Return how many values are missing."""
    cdef int64_t j, n_missing = 0
    for j in range(width):
        row_out[j] = cells[j * stride]
        n_missing += row_out[j] != row_out[j]
    return n_missing


cdef bint load_rows(const Matrix* matrix, int64_t start, int64_t n, double* block) noexcept nogil:
    """Copy rows of a dense or CSR matrix, each after a NaN. Return whether any value is missing.

    For sparse rows the block must hold zeros, and `unload_rows` puts them back.
    """
    cdef int64_t i, entry, width = matrix.n_columns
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
        if matrix.column_stride == 8 and matrix.is_double:
            n_missing += copy_row(<const double*>cells, 1, width, row)
        elif matrix.is_double:
            n_missing += copy_row(<const double*>cells, matrix.column_stride // 8, width, row)
        elif matrix.column_stride == 4:
            n_missing += copy_row(<const float*>cells, 1, width, row)
        else:
            n_missing += copy_row(<const float*>cells, matrix.column_stride // 4, width, row)
    return n_missing != 0


cdef void unload_rows(const Matrix* matrix, int64_t start, int64_t n, double* block) noexcept nogil:
    cdef int64_t i, entry
    for i in range(n if matrix.starts != NULL else 0):
        for entry in range(matrix.starts[start + i], matrix.starts[start + i + 1]):
            block[i * (matrix.n_columns + 1) + 1 + matrix.indices[entry]] = 0
