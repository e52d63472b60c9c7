# Rows that have the same ranks, and the same class, always go the same way, so one record can stand
# for them all. The grower's matrix then holds only the distinct rows.
#
# Uses: bootstrap.pxi, workspace.pxi

from libc.string cimport memcmp


cdef inline uint64_t hash_bytes(const uint8_t* cells, int64_t n, uint64_t state) noexcept nogil:
    cdef uint64_t word = 0
    cdef int64_t i
    for i in range(n >> 3):
        memcpy(&word, cells + 8 * i, 8)
        state = ((state ^ word) * 0x9E3779B97F4A7C15ULL) ^ (state >> 29)
    for i in range(n & ~7, n):
        word = word << 8 | cells[i]
    state ^= word
    return next_random(&state)


def number_distinct_rows(
    const uint8_t[:, ::1] cells, const double[:, ::1] labels, const int32_t[::1] rows,
    int32_t[::1] numbers_out,
):
    """Number the distinct ones of these rows as they appear; return the first row of each."""
    cdef int64_t i, n_distinct = 0, width = cells.shape[1], n_slots = 1024, slot
    cdef int32_t row, first
    cdef double label = 0
    firsts = np.empty(rows.shape[0], np.int32)
    cdef int32_t[::1] firsts_out = firsts
    while n_slots < 2 * rows.shape[0]:
        n_slots *= 2
    cdef int32_t[::1] slots = np.zeros(n_slots, np.int32)  # a number plus one, or 0 when free
    with nogil:
        for i in range(rows.shape[0]):
            row = rows[i]
            if labels is not None:
                label = labels[row, 0]
            slot = hash_bytes(&cells[row, 0], width, <uint64_t>label) & (n_slots - 1)
            while slots[slot]:
                first = firsts_out[slots[slot] - 1]
                if memcmp(&cells[row, 0], &cells[first, 0], width) == 0:
                    if labels is None or labels[first, 0] == label:
                        break
                slot = (slot + 1) & (n_slots - 1)
            else:
                firsts_out[n_distinct] = row
                n_distinct += 1
                slots[slot] = <int32_t>n_distinct
            numbers_out[row] = slots[slot] - 1
    return firsts[:n_distinct]


cdef inline void add_repeats(Workspace* work, uint64_t seed, bint has_numbers) noexcept nogil:
    cdef const double* weights = work.tree.row_weights
    cdef const uint8_t* unit_counts = work.tree.unit_counts
    cdef Sampler sampler = work.recipe.sampler
    cdef Repeats repeats = work.data.repeats
    cdef Merged* all_merged = work.tree.merged
    cdef Merged* merged
    cdef double weight, difference, scale = 1 / work.data.target_scale
    cdef int32_t row, count
    for row in range(<int32_t>repeats.n_rows):
        count = count_of_row(&sampler, seed, unit_counts, row)
        merged = all_merged + repeats.distinct_rows[row]
        weight = count if weights == NULL else count * weights[row]
        if has_numbers:
            # Differences from the first drawn row, so that a large offset costs no precision.
            merged.origin = merged.origin if merged.n_rows else repeats.targets[row]
            difference = (repeats.targets[row] - merged.origin) * scale
            merged.total += weight * difference
            merged.variation += weight * difference * difference
        merged.n_rows += count != 0
        merged.count += count
        merged.weight += weight
        merged.squared_weight += weight * weight


cdef int32_t merge_records(Workspace* work, uint64_t seed) noexcept nogil:
    """Make a record of each distinct row that was drawn; return how many."""
    cdef const TrainingData* data = &work.data
    cdef Merged* merged
    cdef double target, mean
    cdef int32_t row, n = 0
    memset(work.tree.merged, 0, data.matrix.n_rows * sizeof(Merged))
    if data.n_classes:
        add_repeats(work, seed, False)
    else:
        add_repeats(work, seed, True)
    for row in range(<int32_t>data.matrix.n_rows):
        merged, target = work.tree.merged + row, data.targets[row]
        if merged.n_rows == 0:
            continue
        if not data.n_classes:
            mean = merged.total / merged.weight
            merged.variation = max(merged.variation - mean * merged.total, 0.0)
            target = merged.origin + mean * data.target_scale
        work.tree.merged_weights[row] = merged.weight / merged.count
        work.tree.records[n] = Record(row, merged.count, target)
        n += 1
    return n
