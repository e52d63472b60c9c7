# The random draws that a tree's seed decides: its rows and, in a selection forest, its features.
#
# The bootstrap draws units: rows, or whole groups. They are numbered stratum by stratum. There is
# one stratum, unless classes are drawn equally; a row of `strata` is its size and its draws.

cdef inline void draw_counts(
    uint64_t seed, const int64_t* strata, int64_t n_strata, uint8_t* counts_out
) noexcept nogil:
    """A byte is enough for a count, since a stratum's draws are at most 100 times its size."""
    cdef int64_t stratum, n_left
    cdef uint64_t size, unfair, bits, first, second
    for stratum in range(n_strata):
        size, n_left = strata[2 * stratum], strata[2 * stratum + 1]
        memset(counts_out, 0, size)
        # Each half of the bits is a draw. Rejecting a few makes them exactly uniform (Lemire).
        unfair = (1ULL << 32) % size if size else 0
        while n_left > 0:
            bits = next_random(&seed)
            first, second = (bits >> 32) * size, (bits & 0xFFFFFFFFULL) * size
            if <uint32_t>first < unfair or <uint32_t>second < unfair:
                continue
            counts_out[first >> 32] += 1
            counts_out[second >> 32] += n_left > 1
            n_left -= 2
        counts_out += size


cdef inline int32_t draw_next(
    uint64_t* random, int32_t* pool, int32_t n_drawn, int32_t size
) noexcept nogil:
    """Take one step of a Fisher-Yates shuffle."""
    cdef int32_t other = n_drawn + <int32_t>random_below(random, size - n_drawn)
    pool[n_drawn], pool[other] = pool[other], pool[n_drawn]
    return pool[n_drawn]


cdef inline uint64_t shuffle_features(
    uint64_t seed, int32_t n_features, int32_t n_wanted, int32_t* features_out
) noexcept nogil:
    """Put a tree's features first. Return the state of its stream, which its rows do not share."""
    cdef uint64_t random = ~seed
    cdef int32_t i
    for i in range(n_features):
        features_out[i] = i
    for i in range(n_wanted):
        draw_next(&random, features_out, i, n_features)
    return random


def bootstrap_counts(uint64_t seed, const int64_t[:, ::1] strata, int64_t n_units):
    """Return how often each unit is drawn, with replacement."""
    counts = np.empty(n_units, np.uint8)
    cdef uint8_t* counts_out = <uint8_t*>address_of(counts)
    with nogil:
        draw_counts(seed, &strata[0, 0], strata.shape[0], counts_out)
    return counts


def tree_features(uint64_t seed, int32_t n_features, int32_t n_wanted):
    """Return the features that the tree with this seed may use, in ascending order."""
    features = np.empty(n_features, np.int32)
    shuffle_features(seed, n_features, n_wanted, <int32_t*>address_of(features))
    return np.sort(features[:n_wanted])
