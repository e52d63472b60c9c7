# Turn each column into ranks, once for all trees: 0 for a missing value, and from 1 upwards for
# the distinct values in order. A category's rank is its code plus one.
#
# Uses: buffers.pxi, matrix.pxi, sort.pxi

cdef enum:
    MAX_HASHED_VALUES = 1 << 14

cdef struct Encoder:
    uint64_t* keys          # one per value of the column, in the values' order; 0 for NaN
    bint keys_are_short     # those of float32 values, which fit in the upper half
    uint64_t* pairs
    uint64_t* spare
    uint32_t* slots         # a hash table of 1 + index into distinct_keys; 0 when free
    int slot_bits
    uint64_t* distinct_keys
    uint32_t* distinct_slots
    uint32_t* distinct_ranks


cdef inline uint64_t value_key(const Encoder* encoder, double value) noexcept nogil:
    if encoder.keys_are_short:
        return make_pair(float_key(<float>(value + 0.0)), 0) if value == value else 0
    cdef uint64_t bits = bits_of(value + 0.0)  # adding zero turns -0 into +0
    return (bits ^ ((0 - (bits >> 63)) | 0x8000000000000000ULL)) if value == value else 0


cdef uint32_t rank_by_sorting(
    Encoder* encoder, const uint64_t* keys, int64_t n, uint32_t* ranks_out
) noexcept nogil:
    """Sort by the keys' upper halves, and then each run of equals by the lower halves."""
    cdef uint64_t* pairs = encoder.pairs
    cdef int64_t i, start = 0, end
    cdef uint32_t rank = 0, index
    cdef uint64_t previous = 0
    for i in range(n):
        pairs[i] = make_pair(key_of(keys[i]), <uint32_t>i)
    sort_pairs(pairs, encoder.spare, n)
    while start < n:
        end = start + 1
        index = <uint32_t>pairs[min(start + 24, n - 1)]
        prefetch(ranks_out + index)
        if not encoder.keys_are_short:
            prefetch(keys + index)
        while end < n and key_of(pairs[end]) == key_of(pairs[start]):
            end += 1
        if end == start + 1 or encoder.keys_are_short:
            rank += key_of(pairs[start]) != 0
            for i in range(start, end):
                ranks_out[<uint32_t>pairs[i]] = rank
        else:
            for i in range(start, end):
                pairs[i] = make_pair(<uint32_t>keys[<uint32_t>pairs[i]], <uint32_t>pairs[i])
            sort_pairs(pairs + start, encoder.spare, end - start)
            for i in range(start, end):
                index = <uint32_t>pairs[i]
                rank += keys[index] != previous
                previous = keys[index]
                ranks_out[index] = rank
        start = end
    return rank


cdef int64_t rank_by_hashing(Encoder* encoder, int64_t n, uint32_t* ranks_out) noexcept nogil:
    """Sort only the distinct values. Return -1 on finding too many for that to pay."""
    cdef uint32_t mask = (1U << encoder.slot_bits) - 1, slot, entry
    cdef int64_t i, n_distinct = 0, limit = mask >> 2, highest = -1
    cdef uint64_t key
    for i in range(n):
        key = encoder.keys[i]
        slot = <uint32_t>(((key ^ (key >> 32)) * 0x9E3779B97F4A7C15ULL) >> (64 - encoder.slot_bits))
        entry = encoder.slots[slot]
        while entry != 0 and encoder.distinct_keys[entry - 1] != key:
            slot = (slot + 1) & mask
            entry = encoder.slots[slot]
        if entry == 0:
            if n_distinct == limit or (n_distinct == 256 and i == 256):
                break
            encoder.distinct_keys[n_distinct] = key
            encoder.distinct_slots[n_distinct] = slot
            n_distinct += 1
            entry = encoder.slots[slot] = <uint32_t>n_distinct
        ranks_out[i] = entry - 1
    else:
        highest = rank_by_sorting(
            encoder, encoder.distinct_keys, n_distinct, encoder.distinct_ranks
        )
        for i in range(n):
            ranks_out[i] = encoder.distinct_ranks[ranks_out[i]]
    for i in range(n_distinct):
        encoder.slots[encoder.distinct_slots[i]] = 0
    return highest


cdef inline uint32_t rank_column(Encoder* encoder, int64_t n, uint32_t* ranks_out) noexcept nogil:
    cdef int64_t highest = rank_by_hashing(encoder, n, ranks_out)
    if highest < 0:
        return rank_by_sorting(encoder, encoder.keys, n, ranks_out)
    return <uint32_t>highest


cdef inline uint64_t cell_fingerprint(double value, uint64_t row) noexcept nogil:
    """Zero for a zero, so that a sum over cells is the same for dense and sparse input."""
    cdef uint64_t bits = bits_of(value + 0.0) if value == value else 1
    return (bits ^ (bits >> 32)) * (2 * row + 1)


def encode_columns(
    MatrixView X, const int32_t[::1] level_counts, int64_t first, int64_t last,
    uint32_t[::1] ranks_out, uint32_t[::1] zero_ranks_out, const uint8_t[::1] cancel,
):
    """Rank columns [first, last) of a dense or CSC matrix; return the top rank and a fingerprint.

    Dense columns follow each other in `ranks_out`. For a sparse matrix it has a place for every
    stored entry, and `zero_ranks_out` gets the rank of zero in each column.
    """
    cdef const Matrix* matrix = &X.matrix
    cdef int64_t column, i, start, n = matrix.n_rows, longest = n
    cdef uint32_t highest = 0
    cdef uint64_t column_sum, fingerprint = 0
    cdef uint32_t* ranks = NULL
    cdef const char* cells
    cdef double value
    cdef Encoder encoder
    cdef list memory = []
    if matrix.starts != NULL:
        longest = 1
        for column in range(first, last):
            longest = max(longest, matrix.starts[column + 1] - matrix.starts[column] + 1)
        ranks = <uint32_t*>allocate(memory, 4 * longest)
    encoder.keys_are_short = not matrix.is_double
    encoder.slot_bits = max(6, bit_length(<uint32_t>min(longest, 4 * MAX_HASHED_VALUES - 1)))
    encoder.keys = <uint64_t*>allocate(memory, 8 * longest)
    encoder.pairs = <uint64_t*>allocate(memory, 8 * longest)
    encoder.spare = <uint64_t*>allocate(memory, 8 * longest)
    encoder.slots = <uint32_t*>allocate(memory, 4 << encoder.slot_bits, True)
    encoder.distinct_keys = <uint64_t*>allocate(memory, 2 << encoder.slot_bits)
    encoder.distinct_slots = <uint32_t*>allocate(memory, 1 << encoder.slot_bits)
    encoder.distinct_ranks = <uint32_t*>allocate(memory, 1 << encoder.slot_bits)

    with nogil:
        for column in range(first, last):
            if is_cancelled(&cancel[0]):
                break
            column_sum = column
            if matrix.starts != NULL:
                start = matrix.starts[column]
                n = matrix.starts[column + 1] - start
                for i in range(n):
                    value = read_stored(matrix, start + i)
                    encoder.keys[i] = value_key(&encoder, value)
                    column_sum += cell_fingerprint(value, matrix.indices[start + i])
                encoder.keys[n] = value_key(&encoder, 0.0)
                highest = max(highest, rank_column(&encoder, n + 1, ranks))
                for i in range(n):
                    ranks_out[start + i] = ranks[i]
                zero_ranks_out[column] = ranks[n]
            else:
                ranks = &ranks_out[(column - first) * n]
                cells = matrix.data + column * matrix.column_stride
                for i in range(n):
                    value = read_number(cells + i * matrix.row_stride, matrix.is_double)
                    encoder.keys[i] = value_key(&encoder, value)
                    column_sum += cell_fingerprint(value, i)
                if level_counts[column]:
                    for i in range(n):
                        value = read_number(cells + i * matrix.row_stride, matrix.is_double)
                        ranks[i] = <uint32_t>((value if value == value else -1.0) + 1.0)
                    highest = max(highest, <uint32_t>level_counts[column])
                else:
                    highest = max(highest, rank_column(&encoder, n, ranks))
            fingerprint += next_random(&column_sum) * (2 * column + 1)
    return highest, fingerprint
