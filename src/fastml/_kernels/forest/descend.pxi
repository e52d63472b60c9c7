# Take tiles down a compact tree: through the crown with vectors, and then 16 rows in step.
#
# Uses: compact.pxi, nodes.pxi, sort.pxi, tiles.pxi

cdef enum:
    ROWS_TOGETHER = 2 * MAX_TILE_ROWS
    ROWS_IN_STEP = 16   # in loops of four, because the compiler is told not to unroll longer ones


cdef inline bint goes_left(cell_type cell, cell_type key, cell_type link, int kind) noexcept nogil:
    cdef cell_type turn = link & MISSING_GOES_RIGHT if kind & NEEDS_MISSING else 0
    if kind & NEEDS_LEVELS:
        key |= cell & -(link >> 1 & 1)  # LEVEL_BITSET
    # Whole keys are eight apart, so one less from the cell alone changes nothing else.
    return cell - turn < (key if sizeof(cell_type) == 8 else key - turn)


cdef inline void pass_crown(
    const CompactTree* tree, const cell_type* tile, uint32_t offset_mask, int kind,
    uint32_t* exits_out,
) noexcept nogil:
    cdef cell_type closed[MAX_TILE_ROWS]
    cdef cell_type key, on_left, link
    cdef const cell_type* cells
    cdef const CrownSplit* split
    cdef uint32_t lowest
    cdef int i, number, n = rows_per_tile(tile)
    for i in range(n):
        closed[i] = 0
    for number in range(tree.n_exits - 1):
        split = tree.crown + number
        cells = <const cell_type*>(<const uint64_t*>tile + (split.link & offset_mask))
        key, on_left, link = as_cell(split.key, tile), split.left_exits, split.link
        for i in range(n):
            closed[i] = closed[i] if goes_left(cells[i], key, link, kind) else closed[i] | on_left
    for i in range(n):
        # A power of two has its logarithm in a float's exponent.
        lowest = <uint32_t>(~closed[i] & (closed[i] + 1))
        exits_out[i] = (bits_of_float(<float><int32_t>lowest) >> 23) + 1 & 31


cdef inline void descend_four(
    const CompactNode* nodes, const uint32_t* lower_keys, const cell_type* rows,
    uint64_t offset_mask, int offset_bits, int kind, CompactNode* at,
) noexcept nogil:
    cdef cell_type key, cell
    cdef uint32_t lower
    cdef uint64_t right
    cdef int k
    for k in range(4):
        cell = (<const cell_type*>(<const char*>rows + 8 * (at[k] & offset_mask)))[k]
        right = <uint32_t>at[k] >> offset_bits
        if cell_type is uint64_t:
            # A split's right child is even, and to a leaf any key will do.
            memcpy(&lower, <const char*>lower_keys + 2 * right, 4)
            key = at[k] & 0xFFFFFFFF00000000ULL | lower
        else:
            key = key_of(at[k])
        at[k] = nodes[right - goes_left(cell, key, <cell_type>at[k], kind)]


cdef inline uint64_t any_bits(const CompactNode* four) noexcept nogil:
    return four[0] | four[1] | four[2] | four[3]


cdef inline void descend_tiles(
    const CompactTree* tree, const Columns* columns, const cell_type* tiles, int64_t first,
    int64_t n, int kind, int most_steps, CompactNode* nodes_out,
) noexcept nogil:
    cdef const CompactNode* nodes = tree.nodes
    cdef const uint32_t* lower_keys = tree.lower_keys
    cdef const cell_type* rows
    cdef uint32_t exits[ROWS_TOGETHER]
    cdef uint32_t mask = columns.offset_mask
    cdef CompactNode at[ROWS_IN_STEP]
    cdef uint64_t group, i, j, k, n_rows = rows_per_tile(tiles)
    cdef uint64_t tile_cells = 8 * columns.end // sizeof(cell_type)
    cdef int n_steps, offset_bits = columns.offset_bits
    tiles += first // n_rows * tile_cells
    for i in range((n + n_rows - 1) // n_rows):
        pass_crown(tree, tiles + i * tile_cells, mask, kind, exits + i * n_rows)
    for group in range(<uint64_t>(n + ROWS_IN_STEP - 1) // ROWS_IN_STEP):
        i = group * ROWS_IN_STEP
        rows, n_steps = tiles + i // n_rows * tile_cells + i % n_rows, 0
        for j in range(4):
            for k in range(4):
                at[4 * j + k] = tree.exits[exits[i + 4 * j + k]]
        while (any_bits(at) | any_bits(at + 4) | any_bits(at + 8) | any_bits(at + 12)) & mask:
            for j in range(4):
                descend_four(nodes, lower_keys, rows + 4 * j, mask, offset_bits, kind, at + 4 * j)
            n_steps += 1
            if most_steps and n_steps == most_steps:
                break
        for j in range(4):
            for k in range(4):
                nodes_out[i + 4 * j + k] = at[4 * j + k]


cdef inline void descend_by_kind(
    const CompactTree* tree, const Columns* columns, const cell_type* tiles, int64_t first,
    int64_t n, int kind, int most_steps, CompactNode* out,
) noexcept nogil:
    if kind == 0:
        descend_tiles(tree, columns, tiles, first, n, 0, most_steps, out)
    elif kind == NEEDS_MISSING:
        descend_tiles(tree, columns, tiles, first, n, NEEDS_MISSING, most_steps, out)
    elif kind == NEEDS_LEVELS:
        descend_tiles(tree, columns, tiles, first, n, NEEDS_LEVELS, most_steps, out)
    else:
        descend_tiles(tree, columns, tiles, first, n, NEEDS_MISSING | NEEDS_LEVELS, most_steps, out)


cdef inline void descend(
    const CompactTree* tree, const Columns* columns, const Batch* batch, int64_t first, int64_t n,
    int most_steps, CompactNode* out,
) noexcept nogil:
    """Find where `n` rows end up, at most ROWS_TOGETHER. `most_steps` is 0 for no limit."""
    cdef int kind = batch.needs & ~NEEDS_WHOLE_KEYS
    if batch.needs & NEEDS_WHOLE_KEYS:
        descend_by_kind(tree, columns, batch.tiles, first, n, kind, most_steps, out)
    else:
        descend_by_kind(tree, columns, <uint32_t*>batch.tiles, first, n, kind, most_steps, out)
