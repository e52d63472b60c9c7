# What is asked of the parameters besides a small loss.
#
# Uses: cholesky.pxi

@cython.final
cdef class LinearPenalty:
    """Σ factor × (l1 |w| + l2 w²/2), and w ≥ 0 if `positive`, on all of theta but its intercepts.

    `factors` is None where all are 1; `ridge_factors`, if given, replace them in the L2 term.
    Parameters that are not `free` keep their starting value.
    """

    cdef readonly double l1, l2
    cdef readonly bint positive, is_smooth, is_zero
    cdef readonly object free, factors, ridge_factors
    cdef readonly Py_ssize_t size, n_penalised
    cdef const uint8_t[::1] is_free
    cdef double[::1] factor_of, ridge_factor_of  # 0 for an intercept

    def __init__(
        self, double l1, double l2, bint positive, free, Py_ssize_t n_intercepts=1, factors=None,
        ridge_factors=None,
    ):
        self.l1, self.l2, self.positive, self.free, self.factors = l1, l2, positive, free, factors
        self.is_smooth = l1 == 0 and not positive
        self.is_zero = self.is_smooth and l2 == 0
        self.is_free = free
        self.size = self.is_free.shape[0]
        self.n_penalised = self.size - n_intercepts
        self.factor_of = np.empty(self.size) if factors is None else np.array(factors)
        if factors is None:
            self.factor_of[:] = 1
        self.factor_of[self.n_penalised :] = 0
        self.ridge_factors, self.ridge_factor_of = ridge_factors, self.factor_of
        if ridge_factors is not None:
            self.ridge_factor_of = np.array(ridge_factors)
            self.ridge_factor_of[self.n_penalised :] = 0

    def strengths(self):
        """Return each parameter's L1 strength, and its L2 strength."""
        return self.factor_of.base * self.l1, self.ridge_factor_of.base * self.l2

    cdef inline double lasso(self, Py_ssize_t j) noexcept nogil:
        return self.l1 * self.factor_of[j]

    cdef inline double ridge(self, Py_ssize_t j) noexcept nogil:
        return self.l2 * self.ridge_factor_of[j]

    cdef inline bint has_kink(self, Py_ssize_t j) noexcept nogil:
        return self.lasso(j) > 0 or (self.positive and j < self.n_penalised)

    cdef inline double soft_threshold(self, Py_ssize_t j, double value, double rate) noexcept nogil:
        """Return the proximal point of the L1 term and the bound, for a step of `rate`."""
        cdef double threshold = rate * self.lasso(j)
        if value > threshold:
            return value - threshold
        if self.positive and j < self.n_penalised:
            return 0
        return 0 if value >= -threshold else value + threshold

    cdef inline double least_slope(self, Py_ssize_t j, double value, double slope) noexcept nogil:
        """Return the least subgradient of the objective, given the slope of its smooth part."""
        if not self.is_free[j]:
            return 0
        if self.is_smooth:
            return slope
        if value == 0:
            return -self.soft_threshold(j, -slope, 1)
        return slope + self.lasso(j) if value > 0 else slope - self.lasso(j)

    cdef double value_at(self, const double* theta) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(0 if self.is_zero else self.n_penalised):
            total += fabs(theta[j]) * (self.lasso(j) + self.ridge(j) / 2 * fabs(theta[j]))
        return total

    def value(self, const double[::1] theta):
        """Return the penalty on theta."""
        return self.value_at(&theta[0])

    def subgradient(self, const double[::1] theta, const double[::1] gradient):
        """Return the least subgradient of the objective, given the gradient of the loss."""
        result = np.empty(self.size)
        cdef double[::1] out = result
        cdef Py_ssize_t j
        for j in range(self.size):
            out[j] = self.least_slope(j, theta[j], gradient[j] + self.ridge(j) * theta[j])
        return result

    def duality_gap(self, const double[::1] theta, const double[::1] gradient, double loss):
        """Bound how far squared loss, of this value and gradient, plus the penalty can still fall.

        The dual point is the residuals, shrunk until no slope passes its L1 strength. Parameters
        that have no penalty are taken to be at their best.
        """
        cdef double shrink = 1, gap = 0, slope, pull
        cdef Py_ssize_t j
        for j in range(self.n_penalised):
            slope = gradient[j] + self.ridge(j) * theta[j]
            pull = -slope if self.positive else fabs(slope)
            if self.is_free[j] and pull > self.lasso(j) > 0:
                shrink = min(shrink, self.lasso(j) / pull)
        for j in range(self.n_penalised):
            slope = gradient[j] + self.ridge(j) * theta[j]
            if self.lasso(j) == 0 and self.ridge(j) > 0:
                slope = self.least_slope(j, theta[j], slope + (shrink - 1) * gradient[j])
                gap += slope * slope / (2 * self.ridge(j))
            else:
                loss += self.ridge(j) * theta[j] * theta[j] / 2
                gap += self.lasso(j) * fabs(theta[j]) + shrink * slope * theta[j]
        return max(gap + (1 - shrink) * (1 - shrink) * loss, 0.0)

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
            if self.has_kink(j) and out[j] * (theta[j] if theta[j] != 0 else -subgradient[j]) <= 0:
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
    """Mark the columns that can explain anything, followed by the intercept.

    Also return the largest ratio of squared mean to variance among those that will be centred.
    """
    cdef double largest = 0
    cdef Py_ssize_t size = means.shape[0], j
    free = np.empty(size, np.bool_)
    cdef uint8_t[::1] out = free
    for j in range(size - 1):
        # A spread of a unit or two in the last place is rounding, as in 0.1 + 0.2 beside 0.3.
        out[j] = variances[j] > 1e-31 * means[j] * means[j] or (means[j] != 0 and not fit_intercept)
        if out[j] and fit_intercept:
            largest = max(largest, means[j] * means[j] / variances[j])
    out[size - 1] = fit_intercept
    return free, largest
