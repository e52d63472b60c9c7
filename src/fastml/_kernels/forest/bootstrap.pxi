# The random draws that a tree's seed decides: its rows and, in a selection forest, its features.
#
# The bootstrap draws units: rows, or whole groups. They are numbered stratum by stratum. There is
# one stratum, unless classes are drawn equally; a row of `strata` is its size and its draws.
#
# Uses: buffers.pxi

cdef double HIGHEST_RATE = 2

cdef struct Sampler:
    int64_t n_units
    const int32_t* units        # each row's unit, or NULL if that is its index
    const int64_t* strata       # NULL for no bootstrap
    int64_t n_strata
    const float* unit_rates     # how often each unit is drawn on average; NULL if all are equal
    const float* row_rates      # NULL unless a row may be drawn less often than its unit


cdef inline void draw_equally(
    uint64_t* random, uint64_t size, int64_t n_left, uint8_t* counts_out
) noexcept nogil:
    # Each half of the bits is a draw. Rejecting a few makes them exactly uniform (Lemire).
    cdef uint64_t unfair = (1ULL << 32) % size if size else 0, bits, first, second
    cdef uint64_t state = random[0]
    while n_left > 0:
        bits = next_random(&state)
        first, second = (bits >> 32) * size, (bits & 0xFFFFFFFFULL) * size
        if <uint32_t>first < unfair or <uint32_t>second < unfair:
            continue
        counts_out[first >> 32] += 1
        counts_out[second >> 32] += n_left > 1
        n_left -= 2
    random[0] = state


cdef inline void draw_at_rates(
    uint64_t* random, uint64_t size, int64_t n_left, const float* rates, uint8_t* counts_out
) noexcept nogil:
    """Rejection sampling."""
    cdef uint32_t unit
    cdef bint is_accepted
    while n_left > 0:
        unit = random_below(random, <uint32_t>size)
        is_accepted = random_share(random) * HIGHEST_RATE < rates[unit]
        counts_out[unit] += is_accepted & (counts_out[unit] < 255)
        n_left -= is_accepted


cdef inline void draw_units(
    const Sampler* sampler, uint64_t seed, uint8_t* counts_out
) noexcept nogil:
    """A byte is enough for a count, since a stratum's draws are at most 100 times its size."""
    cdef int64_t stratum, first = 0, size, n_draws
    memset(counts_out, sampler.strata == NULL, sampler.n_units)
    for stratum in range(sampler.n_strata):
        size, n_draws = sampler.strata[2 * stratum], sampler.strata[2 * stratum + 1]
        if sampler.unit_rates == NULL:
            draw_equally(&seed, size, n_draws, counts_out + first)
        else:
            draw_at_rates(&seed, size, n_draws, sampler.unit_rates + first, counts_out + first)
        first += size


cdef inline uint32_t count_of_row(
    const Sampler* sampler, uint64_t seed, const uint8_t* unit_counts, int32_t row
) noexcept nogil:
    """A row of a drawn group is left out at random, to bring it down to its own rate."""
    cdef int32_t unit = row if sampler.units == NULL else sampler.units[row]
    cdef uint64_t random
    if sampler.row_rates != NULL:
        random = stream_for(seed, row + 1)
        if random_share(&random) * sampler.unit_rates[unit] >= sampler.row_rates[row]:
            return 0
    return unit_counts[unit]


@cython.final
cdef class RowSampler:
    """Draws each tree's rows from its seed. Only rows that have weight are numbered."""

    cdef Sampler sampler
    cdef int64_t n_rows
    cdef tuple arrays

    def __cinit__(
        self, int64_t n_units, const int32_t[::1] units, const int64_t[:, ::1] strata,
        const float[::1] unit_rates=None, const float[::1] row_rates=None,
    ):
        self.arrays = units, strata, unit_rates, row_rates
        self.n_rows = n_units if units is None else units.shape[0]
        self.sampler.n_units, self.sampler.units = n_units, first_item(units, self.n_rows)
        self.sampler.unit_rates = first_item(unit_rates, n_units)
        self.sampler.row_rates = first_item(row_rates, self.n_rows)
        if strata is not None:
            self.sampler.strata, self.sampler.n_strata = &strata[0, 0], strata.shape[0]

    def unit_counts(self, uint64_t seed):
        """Return how often each unit is drawn."""
        counts = np.empty(self.sampler.n_units, np.uint8)
        cdef uint8_t[::1] counts_out = counts
        with nogil:
            draw_units(&self.sampler, seed, &counts_out[0])
        return counts

    def row_counts(self, uint64_t seed):
        """Return how often each row is drawn."""
        cdef const uint8_t[::1] unit_counts = self.unit_counts(seed)
        counts = np.empty(self.n_rows, np.uint8)
        cdef uint8_t[::1] counts_out = counts
        cdef int32_t row
        with nogil:
            for row in range(self.n_rows):
                counts_out[row] = count_of_row(&self.sampler, seed, &unit_counts[0], row)
        return counts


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


def tree_features(uint64_t seed, int32_t n_features, int32_t n_wanted):
    """Return the features that the tree with this seed may use, in ascending order."""
    features = np.empty(n_features, np.int32)
    shuffle_features(seed, n_features, n_wanted, <int32_t*>start_of(features, INT32))
    return np.sort(features[:n_wanted])
