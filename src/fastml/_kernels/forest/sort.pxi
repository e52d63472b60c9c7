# A stable radix sort of pairs: 64-bit words that hold a key above a 32-bit payload.

cdef enum:
    DIGIT_BITS = 11
    INSERTION_SORT_LIMIT = 20


cdef inline uint64_t make_pair(uint32_t key, uint32_t payload) noexcept nogil:
    return <uint64_t>key << 32 | payload


cdef inline uint32_t key_of(uint64_t pair) noexcept nogil:
    return <uint32_t>(pair >> 32)


cdef inline int bit_length(uint32_t value) noexcept nogil:
    # The exponent of a double, which needs no instruction that some CPUs lack.
    return <int>(bits_of(<double>value + 0.5) >> 52) - 1022


cdef inline uint32_t float_key(float value) noexcept nogil:
    """Map a float to an integer in the same order."""
    cdef uint32_t bits = bits_of_float(value)
    return bits ^ ((0 - (bits >> 31)) | 0x80000000U)


cdef inline void insertion_sort(const uint64_t* pairs, uint64_t* out, int64_t n) noexcept nogil:
    cdef int64_t i, j
    cdef uint64_t pair
    for i in range(n):
        pair = pairs[i]
        j = i
        while j > 0 and out[j - 1] > (pair | 0xFFFFFFFFULL):
            out[j] = out[j - 1]
            j -= 1
        out[j] = pair


cdef inline uint32_t distribute(
    const uint64_t* pairs, uint64_t* out, int64_t n, uint32_t low, int shift, int bits,
    uint32_t* ends,
) noexcept nogil:
    """Order by one digit of key - low. Leave the buckets' `ends`; return the largest size."""
    cdef uint32_t mask = (1U << bits) - 1, total = 0, largest = 0, size, digit
    cdef int64_t i
    memset(ends, 0, 4 << bits)
    for i in range(n):
        ends[((key_of(pairs[i]) - low) >> shift) & mask] += 1
    for i in range(mask + 1):
        size = ends[i]
        ends[i] = total
        total += size
        largest = max(largest, size)
    for i in range(n):
        digit = ((key_of(pairs[i]) - low) >> shift) & mask
        out[ends[digit]] = pairs[i]
        ends[digit] += 1
    return largest


cdef void sort_pairs(uint64_t* pairs, uint64_t* spare, int64_t n) noexcept nogil:
    cdef uint32_t ends[1 << DIGIT_BITS]
    cdef uint32_t low = UINT32_MAX, high = 0, start = 0
    cdef int64_t i
    cdef int width, bits, n_digits
    if n <= INSERTION_SORT_LIMIT:
        insertion_sort(pairs, pairs, n)
        return
    for i in range(n):
        low = min(low, key_of(pairs[i]))
        high = max(high, key_of(pairs[i]))
    width = bit_length(high - low)
    if width == 0:
        return

    if n > 1024:
        n_digits = (width + DIGIT_BITS - 1) // DIGIT_BITS
        bits = (width + n_digits - 1) // n_digits
        for i in range(n_digits):
            distribute(pairs, spare, n, low, <int>i * bits, bits, ends)
            pairs, spare = spare, pairs
        if n_digits & 1:
            memcpy(spare, pairs, 8 * n)
        return

    # With about a bucket per pair, the leading digit leaves little for an insertion sort to do.
    bits = min(width, bit_length(<uint32_t>n))
    if distribute(pairs, spare, n, low, width - bits, bits, ends) > INSERTION_SORT_LIMIT:
        for i in range(1 << bits):
            if ends[i] - start > INSERTION_SORT_LIMIT:
                sort_pairs(spare + start, pairs + start, ends[i] - start)
            start = ends[i]
    insertion_sort(spare, pairs, n)
