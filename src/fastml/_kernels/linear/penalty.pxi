# What is asked of the parameters besides a small loss.

@cython.final
cdef class LinearPenalty:
    """l1 ‖w‖₁ + l2 ‖w‖²/2, and w ≥ 0 if `positive`, on all of theta but its intercepts.

    Parameters that are not `free` keep their starting value.
    """

    cdef readonly double l1, l2
    cdef readonly bint positive, is_smooth
    cdef readonly object free
    cdef readonly Py_ssize_t size, n_penalised
    cdef const uint8_t[::1] is_free

    def __init__(self, double l1, double l2, bint positive, free, Py_ssize_t n_intercepts=1):
        self.l1, self.l2, self.positive, self.free = l1, l2, positive, free
        self.is_smooth = l1 == 0 and not positive
        self.is_free = free
        self.size = self.is_free.shape[0]
        self.n_penalised = self.size - n_intercepts

    cdef inline double ridge(self, Py_ssize_t j) noexcept nogil:
        return self.l2 if j < self.n_penalised else 0

    cdef inline double shrink(self, Py_ssize_t j, double value, double rate) noexcept nogil:
        """Return the proximal point of the L1 term and the bound, for a step of `rate`."""
        if self.is_smooth or j >= self.n_penalised:
            return value
        if value > rate * self.l1:
            return value - rate * self.l1
        return 0 if self.positive or value >= -rate * self.l1 else value + rate * self.l1

    cdef inline double steepest(self, Py_ssize_t j, double value, double slope) noexcept nogil:
        """Return the least subgradient of the objective, given the slope of its smooth part."""
        if not self.is_free[j]:
            return 0
        if self.is_smooth or j >= self.n_penalised:
            return slope
        if value == 0:
            return -self.shrink(j, -slope, 1)
        return slope + self.l1 if value > 0 else slope - self.l1

    def value(self, const double[::1] theta):
        """Return the penalty on theta."""
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.n_penalised if self.l1 else 0):
            total += self.l1 * fabs(theta[j])
        if self.l2:
            total += 0.5 * self.l2 * dot_product(&theta[0], &theta[0], self.n_penalised)
        return total

    def subgradient(self, const double[::1] theta, const double[::1] gradient):
        """Return the least subgradient of the objective, given the gradient of the loss."""
        result = np.empty(self.size)
        cdef double[::1] out = result
        cdef Py_ssize_t j
        for j in range(self.size):
            out[j] = self.steepest(j, theta[j], gradient[j] + self.ridge(j) * theta[j])
        return result

    def step_within_orthant(
        self, const double[::1] theta, const double[::1] direction, double fraction,
        const double[::1] subgradient,
    ):
        """Return theta + fraction × direction, stopping at zero what would cross a kink."""
        result = np.empty(self.size)
        cdef double[::1] out = result
        cdef Py_ssize_t j
        for j in range(self.size):
            out[j] = theta[j] + fraction * direction[j]
        for j in range(0 if self.is_smooth else self.n_penalised):
            if out[j] * (theta[j] if theta[j] != 0 else -subgradient[j]) <= 0:
                out[j] = 0
        return result

    def factor(self, const double[:, :] hessian, double tolerance):
        """Return U with UᵀU = hessian + ridge over the free parameters, and how many it skipped."""
        cdef Py_ssize_t size = self.size, n_skipped = 0, i, j
        factor = np.zeros((size, size))
        cdef double[:, ::1] upper = factor
        cdef double[::1] scratch = np.empty(cholesky_scratch(size))
        with nogil:
            for i in range(size):
                if self.is_free[i]:
                    n_skipped += 1
                    for j in range(i, size):
                        upper[i, j] = hessian[i, j] if self.is_free[j] else 0
                    upper[i, i] += self.ridge(i)
            n_skipped -= factor_in_place(&upper[0, 0], size, tolerance, &scratch[0])
        return factor, n_skipped


def free_parameters(const double[::1] means, const double[:] variances, bint fit_intercept):
    """Mark the columns that can explain anything, followed by the intercept."""
    cdef Py_ssize_t size = means.shape[0], j
    free = np.empty(size, np.bool_)
    cdef uint8_t[::1] out = free
    for j in range(size - 1):
        # A spread of a unit or two in the last place is rounding, as in 0.1 + 0.2 beside 0.3.
        out[j] = variances[j] > 1e-31 * means[j] * means[j] or (means[j] != 0 and not fit_intercept)
    out[size - 1] = fit_intercept
    return free
