# The recent steps of L-BFGS, and the changes of gradient that they caused.
#
# Uses: algebra.pxi, penalty.pxi

@cython.final
cdef class LbfgsMemory:
    """Turns gradients into quasi-Newton directions."""

    cdef double[:, ::1] steps, changes  # of theta, and of the gradient
    cdef double[::1] inverses, amounts  # 1 / (step · change), or 0 for an unusable pair; scratch
    cdef const uint8_t[::1] is_moving  # None when every parameter may move
    cdef Py_ssize_t size, depth, count

    def __init__(self, Py_ssize_t size, Py_ssize_t depth):
        self.size, self.depth, self.is_moving = size, depth, None
        self.steps, self.changes = np.empty((depth, size)), np.empty((depth, size))
        self.inverses, self.amounts = np.zeros(depth), np.zeros(depth)

    def remember(
        self, const double[::1] delta, const double[::1] gradient, const double[::1] before,
        LinearPenalty penalty,
    ):
        """Note a step, given the loss's gradient after and before it."""
        cdef Py_ssize_t at = self.count % self.depth, j
        for j in range(self.size):
            self.steps[at, j] = delta[j]
            self.changes[at, j] = (gradient[j] - before[j] + penalty.ridge(j) * delta[j]) * (
                penalty.is_free[j] != 0
            )
        cdef double product = dot_product(&delta[0], &self.changes[at, 0], self.size)
        self.inverses[at] = 1 / product if product > 0 else 0
        self.count += 1

    def restrict(self, const uint8_t[::1] is_moving):
        """Keep later directions to these parameters."""
        self.is_moving = is_moving

    cdef void mask(self, double* vector) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size if self.is_moving is not None else 0):
            vector[j] = vector[j] if self.is_moving[j] else 0

    def direction(self, const double[::1] gradient, precondition):
        """Return minus the gradient times the estimate of the inverse Hessian."""
        cdef Py_ssize_t size = self.size, oldest = max(0, self.count - self.depth), turn, at, j
        cdef double scale = 1, product
        result = np.negative(gradient)
        cdef double[::1] vector = result
        with nogil:
            for turn in range(self.count - 1, oldest - 1, -1):
                at = turn % self.depth
                product = dot_product(&self.steps[at, 0], &vector[0], size)
                self.amounts[at] = self.inverses[at] * product
                add_multiple(&vector[0], &self.changes[at, 0], -self.amounts[at], size)
            self.mask(&vector[0])
        result = precondition(result)
        if self.count:
            at = (self.count - 1) % self.depth
            change = np.array(self.changes[at])
            vector = change
            self.mask(&vector[0])
            product = self.inverses[at] * inner_product(change, precondition(change))
            scale = 1 / product if product > 0 else 1
        vector = result
        with nogil:
            for j in range(size):
                vector[j] *= scale
            for turn in range(oldest, self.count):
                at = turn % self.depth
                product = self.inverses[at] * dot_product(&self.changes[at, 0], &vector[0], size)
                add_multiple(&vector[0], &self.steps[at, 0], self.amounts[at] - product, size)
            self.mask(&vector[0])
        return result
