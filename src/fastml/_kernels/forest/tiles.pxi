# Copy rows into tiles, for compact trees. A row goes left when its cell is below the node's key.
#
# A number's cell is its key less one. A missing number's is zero; to send it right, one is taken
# from both cell and key. A category's has every bit but its level's, and is or-ed into the key.
# Cells are upper halves, which doubles the rows in a tile, until a number needs the lower half too.
#
# Uses: compact.pxi, matrix.pxi, sort.pxi

ctypedef fused cell_type:
    uint32_t
    uint64_t

cdef enum:
    MAX_TILE_ROWS = 2 * COLUMN_WORDS
    # What the tiles must allow for, as flags.
    NEEDS_MISSING = 1
    NEEDS_LEVELS = 2
    NEEDS_WHOLE_KEYS = 4

cdef struct Batch:
    const Matrix* matrix
    int64_t start
    uint64_t* order         # pairs whose payloads count rows from `start`
    int64_t size
    uint64_t* tiles
    int needs


cdef inline int rows_per_tile(const cell_type* _cells) noexcept nogil:
    return 8 * COLUMN_WORDS // sizeof(cell_type)


cdef inline cell_type as_cell(uint64_t word, const cell_type* _cells) noexcept nogil:
    return <cell_type>(word >> (64 - 8 * sizeof(cell_type)))


cdef inline int load_numbers(const double* values, cell_type* out) noexcept nogil:
    """Return what the values need."""
    cdef uint64_t key, lower_halves = 0, missing = 0
    cdef int i
    for i in range(rows_per_tile(out)):
        key = number_key(values[i]) if values[i] == values[i] else 0
        lower_halves |= key << 32
        missing |= key == 0
        out[i] = as_cell(key - (key != 0), out)
    return NEEDS_MISSING * (missing != 0) | NEEDS_WHOLE_KEYS * (lower_halves != 0)


cdef inline void load_levels(const double* codes, int32_t n_levels, cell_type* out) noexcept nogil:
    cdef uint32_t places[MAX_TILE_ROWS]
    cdef uint32_t bit
    cdef int i
    for i in range(rows_per_tile(out)):
        places[i] = <int32_t>(codes[i] if codes[i] == codes[i] else n_levels)
    for _ in range(n_levels // LEVELS_PER_COLUMN + 1):
        for i in range(rows_per_tile(out)):
            bit = 2U << (places[i] & 31) if places[i] < LEVELS_PER_COLUMN else 1U
            out[i] = as_cell(make_pair(~bit, 0), out)
            places[i] -= LEVELS_PER_COLUMN
        out += rows_per_tile(out)


cdef inline int load_tile(
    const Batch* batch, const Columns* columns, int64_t first, cell_type* out
) noexcept nogil:
    """Return what the rows need. The batch's last row fills up its tile."""
    cdef const Matrix* matrix = batch.matrix
    cdef const char* cells = matrix.data + batch.start * matrix.row_stride
    cdef const char* ahead
    cdef double values[MAX_TILE_ROWS]
    cdef int64_t rows[MAX_TILE_ROWS]
    cdef int64_t feature, last = batch.size - 1, per_word = 8 // sizeof(cell_type)
    cdef int i, needs = 0, n = rows_per_tile(out)
    for i in range(n):
        rows[i] = <uint32_t>batch.order[min(first + i, last)] * matrix.row_stride
        ahead = cells + <uint32_t>batch.order[min(first + n + i, last)] * matrix.row_stride
        prefetch(ahead)
        prefetch(ahead + (matrix.n_columns - 1) * matrix.column_stride)
    memset(out, 0xFF, 8 * COLUMN_WORDS)
    for feature in range(matrix.n_columns):
        if matrix.is_double:
            for i in range(n):
                values[i] = read_number(cells + rows[i], True)
        else:
            for i in range(n):
                values[i] = read_number(cells + rows[i], False)
        cells += matrix.column_stride
        if columns.level_counts[feature]:
            load_levels(
                values, columns.level_counts[feature], out + columns.offsets[feature] * per_word
            )
            needs |= NEEDS_LEVELS
        else:
            needs |= load_numbers(values, out + columns.offsets[feature] * per_word)
    return needs


cdef void load_tiles(Batch* batch, const Columns* columns) noexcept nogil:
    cdef uint64_t* tile = batch.tiles
    cdef int64_t first = 0
    while first < batch.size and not batch.needs & NEEDS_WHOLE_KEYS:
        batch.needs |= load_tile(batch, columns, first, <uint32_t*>tile)
        first, tile = first + rows_per_tile(<uint32_t*>tile), tile + columns.end
    first, tile = 0, batch.tiles
    while first < batch.size and batch.needs & NEEDS_WHOLE_KEYS:
        batch.needs |= load_tile(batch, columns, first, tile)
        first, tile = first + rows_per_tile(tile), tile + columns.end
