# SplitMix64: the whole state is one integer, so every task can carry its own stream.

cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = state[0]
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL
    return mixed ^ (mixed >> 31)


cdef inline uint32_t random_below(uint64_t* state, uint32_t bound) noexcept nogil:
    """Scale 64 random bits to [0, bound); the bias is under bound / 2**64."""
    cdef uint64_t bits = next_random(state)
    return <uint32_t>(((bits >> 32) * bound + (((bits & 0xFFFFFFFFULL) * bound) >> 32)) >> 32)


cdef inline double random_share(uint64_t* state) noexcept nogil:
    """Return a number in [0, 1)."""
    return <int64_t>(next_random(state) >> 11) * 2.0 ** -53


cdef inline uint64_t stream_for(uint64_t seed, uint64_t key) noexcept nogil:
    """Start a stream of its own for each key above zero."""
    return seed + key * 0xD1342543DE82EF95ULL


def random_integers(uint64_t seed, Py_ssize_t count):
    """Return the first `count` outputs of the stream that starts at `seed`."""
    integers = np.empty(count, np.uint64)
    cdef uint64_t[::1] integers_out = integers
    cdef Py_ssize_t i
    for i in range(count):
        integers_out[i] = next_random(&seed)
    return integers
