# Squared loss under a falling sequence of penalties, each solved from the solutions before it.
#
# Uses: algebra.pxi, penalty.pxi, quadratic.pxi

cdef enum:
    JOINING_AT_ONCE = 16


@cython.final
cdef class PenaltyPath:
    """Solves on the Gram matrix of a working set, whose members are in the order they joined.

    Given the whole Gram matrix, every column is a member. Given columns, those join whose slopes
    pass their thresholds. A bound on each slope is carried along, so few have to be computed.
    """

    cdef QuadraticSearch search
    cdef LinearPenalty whole, own  # at a strength of 1, on every column; as it is now, on members
    cdef double[:, ::1] gram
    cdef const double[:, ::1] columns
    cdef const double[::1] target
    cdef double[::1] theta, earlier, bounds, lengths, residuals, old_residuals
    cdef int64_t[::1] members

    def __init__(self, LinearPenalty penalty, Py_ssize_t capacity):
        self.whole, self.columns = penalty, None
        self.own = LinearPenalty(
            penalty.l1, penalty.l2, penalty.positive, np.ones(capacity, np.bool_), 0, None,
            np.empty(capacity),
        )
        self.theta, self.earlier = np.zeros(capacity), np.zeros(capacity)
        self.members = np.empty(capacity, np.int64)
        self.search = QuadraticSearch.__new__(QuadraticSearch)
        self.search.open(self.own, self.theta)

    def use_gram(self, const double[:, :] gram, const double[::1] linear):
        """Minimise θᵀ gram θ / 2 − linear · θ. The rows of `gram` are contiguous."""
        cdef Py_ssize_t j
        self.search.hessian = gram
        self.own.is_free = self.whole.is_free
        for j in range(linear.shape[0]):
            self.enrol(j, -linear[j])

    def use_columns(self, const double[:, ::1] columns, const double[::1] target):
        """Minimise ‖Σ θ × columns − target‖² / 2."""
        cdef Py_ssize_t size = columns.shape[0], j
        self.columns, self.target = columns, target
        self.gram = np.empty((self.theta.shape[0], self.theta.shape[0]))
        self.search.hessian = self.gram
        self.residuals, self.old_residuals = np.zeros(len(target)), np.zeros(len(target))
        self.bounds, self.lengths = np.zeros(size), np.zeros(size)
        for j in range(size):
            if self.whole.is_free[j]:
                self.lengths[j] = sqrt(dot_product(&columns[j, 0], &columns[j, 0], len(target)))

    cdef void enrol(self, Py_ssize_t column, double slope) noexcept nogil:
        cdef Py_ssize_t place = self.search.size
        self.members[place], self.search.gradient[place] = column, slope
        self.own.factor_of[place] = self.whole.factor_of[column]
        self.own.ridge_factor_of[place] = self.whole.ridge_factor_of[column]
        self.search.size += 1

    cdef void join(self, Py_ssize_t column, double slope) noexcept nogil:
        cdef Py_ssize_t place = self.search.size, a
        self.enrol(column, slope)
        self.lengths[column] = self.bounds[column] = 0  # so that it is never looked at again
        for a in range(place + 1):
            self.gram[a, place] = self.gram[place, a] = dot_product(
                &self.columns[column, 0], &self.columns[self.members[a], 0], self.target.shape[0]
            )

    cdef Py_ssize_t add_violators(self) noexcept nogil:
        """Let the worst violators join, and return how many did; -1 if there is no room."""
        cdef Py_ssize_t length = self.target.shape[0], count = 0, a, i, j
        cdef double* new = &self.residuals[0]
        cdef double* old = &self.old_residuals[0]
        cdef double* bounds = &self.bounds[0]
        cdef const double* lengths = &self.lengths[0]
        cdef const double* factors = &self.whole.factor_of[0]
        cdef double excesses[JOINING_AT_ONCE + 1]
        cdef int64_t worst[JOINING_AT_ONCE + 1]
        cdef double kept, distance, slope, excess, l1 = self.own.l1
        for i in range(length):
            old[i], new[i] = new[i], -self.target[i]
        for a in range(self.search.size):
            if self.theta[a] != 0:
                add_multiple(new, &self.columns[self.members[a], 0], self.theta[a], length)
        # The new residuals are a multiple of the old plus a rest, which Cauchy-Schwarz bounds.
        kept = dot_product(old, old, length)
        kept = dot_product(old, new, length) / kept if kept > 0 else 0
        for i in range(length):
            old[i] = new[i] - kept * old[i]
        kept, distance = fabs(kept), sqrt(dot_product(old, old, length))
        for j in range(self.columns.shape[0]):
            bounds[j] = kept * bounds[j] + distance * lengths[j]
        for j in range(self.columns.shape[0]):
            if bounds[j] <= l1 * factors[j]:
                continue
            slope = dot_product(&self.columns[j, 0], new, length)
            bounds[j] = fabs(slope)
            excess = ((-slope if self.own.positive else bounds[j]) - l1 * factors[j]) / lengths[j]
            if excess > 0:
                a = count
                while a and excesses[a - 1] < excess:
                    excesses[a], worst[a] = excesses[a - 1], worst[a - 1]
                    a -= 1
                excesses[a], worst[a] = excess, j
                count = min(count + 1, <Py_ssize_t>JOINING_AT_ONCE)
        if self.search.size + count > self.theta.shape[0]:
            return -1
        for a in range(count):
            self.join(worst[a], dot_product(&self.columns[worst[a], 0], new, length))
        return count

    cdef void extrapolate(self, double ratio) noexcept nogil:
        """Repeat a multiple of the last change: a lasso's path is straight between its kinks."""
        cdef Py_ssize_t a
        cdef double value
        for a in range(self.search.size):
            value = self.theta[a] + ratio * (self.theta[a] - self.earlier[a])
            self.earlier[a] = self.theta[a]
            if self.theta[a] != 0:
                self.search.move(a, value if value * self.theta[a] > 0 else 0)

    cdef Py_ssize_t settle(self, double tolerance, Py_ssize_t max_sweeps) except -2 nogil:
        """Sweep for about as long as a Newton step would take, before resorting to those."""
        cdef Py_ssize_t n_sweeps
        if self.own.is_smooth:  # then one step is exact, and sweeps only confirm it
            self.search.newton_step()
        self.search.list_active()
        cdef Py_ssize_t count = self.search.n_active
        for n_sweeps in range(min(2 + count * count // (16 * self.search.size + 1), max_sweeps)):
            if self.search.sweep() <= tolerance:
                return n_sweeps + 1
        return self.search.run(tolerance, max_sweeps)

    def follow(
        self, const double[::1] strengths, double tolerance, Py_ssize_t max_sweeps,
        double[:, :] out, int64_t[::1] counts,
    ):
        """Write each solution over zeros in `out`, and its sweeps (-1 if they ran out) in `counts`.

        Returns how many were solved before the working set outgrew its capacity.
        """
        cdef Py_ssize_t at, a, n_joined
        cdef double ratio
        for at in range(strengths.shape[0]):
            with nogil:
                self.own.l1 = self.whole.l1 * strengths[at]
                self.own.l2 = self.whole.l2 * strengths[at]
                ratio = 0
                if at > 1 and strengths[at - 1] < strengths[at - 2]:
                    ratio = strengths[at] - strengths[at - 1]
                    ratio /= strengths[at - 1] - strengths[at - 2]
                self.extrapolate(min(ratio, 1.0))
                n_joined = 1
                while n_joined > 0:
                    counts[at] = self.settle(tolerance, max_sweeps)
                    n_joined = 0 if self.columns is None else self.add_violators()
                    raise_if_interrupted()
            if n_joined < 0:
                return at
            for a in range(self.search.size):
                out[at, self.members[a]] = self.theta[a]
        return strengths.shape[0]
