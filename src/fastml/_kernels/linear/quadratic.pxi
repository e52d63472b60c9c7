# The exact minimum of a penalised quadratic. Coordinate sweeps find which coefficients are
# non-zero, and Newton steps on those finish the job however correlated the columns are.
#
# Uses: algebra.pxi, cholesky.pxi, penalty.pxi

cdef struct Moves:
    # The largest in a sweep, squared and in units of the loss.
    double change
    double term


cdef inline double minimise_coordinate(
    LinearPenalty penalty, Py_ssize_t j, double old, double slope, double diagonal, Moves* moves
) noexcept nogil:
    """Return the best value of one parameter, given the loss's slope and curvature along it."""
    cdef double curvature = diagonal + penalty.ridge(j)
    if not (penalty.is_free[j] and curvature > 0):
        return old
    cdef double value = (diagonal * old - slope) / curvature
    value = penalty.soft_threshold(j, value, 1 / curvature)
    moves.term = max(moves.term, curvature * value * value)
    moves.change = max(moves.change, curvature * (value - old) * (value - old))
    return value


cdef inline double relative_move(Moves moves) noexcept nogil:
    return sqrt(moves.change / moves.term) if moves.term > 0 else 0


@cython.final
cdef class QuadraticSearch:
    cdef LinearPenalty penalty
    cdef const double[:, :] hessian  # symmetric, with contiguous rows
    cdef double* theta
    cdef double* gradient  # of the quadratic alone, kept current
    cdef double* step
    cdef int64_t* active
    cdef Py_ssize_t size, n_active
    cdef double[::1] vectors, matrix

    cdef void open(self, LinearPenalty penalty, double[::1] theta):
        """Make room to search from theta, which the caller keeps alive."""
        cdef Py_ssize_t size = theta.shape[0]
        self.penalty, self.matrix, self.vectors = penalty, None, np.empty(3 * size)
        self.theta, self.gradient = &theta[0], &self.vectors[0]
        self.step, self.active = self.gradient + size, <int64_t*>(self.gradient + 2 * size)

    cdef inline void move(self, Py_ssize_t j, double value) noexcept nogil:
        add_multiple(self.gradient, &self.hessian[j, 0], value - self.theta[j], self.size)
        self.theta[j] = value

    cdef double sweep(self) noexcept nogil:
        """Minimise along each coordinate, and return the relative move."""
        cdef Moves moves = Moves(0, 0)
        cdef double value
        cdef Py_ssize_t j
        for j in range(self.size):
            value = minimise_coordinate(
                self.penalty, j, self.theta[j], self.gradient[j], self.hessian[j, j], &moves
            )
            if value != self.theta[j]:
                self.move(j, value)
        return relative_move(moves)

    cdef void list_active(self) noexcept nogil:
        cdef Py_ssize_t j
        self.n_active = 0
        for j in range(self.size):
            if self.penalty.is_free[j] and (self.theta[j] != 0 or not self.penalty.has_kink(j)):
                self.active[self.n_active] = j
                self.n_active += 1

    cdef bint is_stalled(self) noexcept nogil:
        """Tell whether a sweep only crept along a flat direction, which Newton's step skipped."""
        cdef Py_ssize_t count = self.n_active
        self.list_active()
        return self.penalty.l1 == 0 and self.n_active == count

    cdef int newton_step(self) except -1 nogil:
        """Take Newton's step on the active set; return 1 if no coefficient reached zero."""
        self.list_active()
        cdef Py_ssize_t count = self.n_active, a, b, j
        cdef Py_ssize_t needed = count * count + cholesky_scratch(count) + 3 * count
        if self.matrix is None or self.matrix.shape[0] < needed:
            with gil:
                self.matrix = np.empty(needed)
        cdef double* upper = &self.matrix[0]
        # Damping turns a flat direction into a long step, which a change of sign then ends. Without
        # a penalty nothing would, so rounding comes off the diagonal, and the direction is skipped.
        cdef double damping = 1e-13 if self.penalty.l2 or not self.penalty.is_smooth else -1e-14
        memset(upper, 0, count * count * sizeof(double))
        for a in range(count):
            j = self.active[a]
            for b in range(a, count):
                upper[a * count + b] = self.hessian[j, self.active[b]]
            upper[a * count + a] = (upper[a * count + a] + self.penalty.ridge(j)) * (1 + damping)
            self.step[a] = -self.penalty.least_slope(
                j, self.theta[j], self.gradient[j] + self.penalty.ridge(j) * self.theta[j]
            )
        factor_in_place(upper, count, 2e-14 if self.penalty.l1 else 1e-11, upper + count * count)
        solve_transposed(upper, count, self.step)
        solve_upper(upper, count, self.step)
        return self.follow_step(upper)

    cdef bint follow_step(self, double* scratch) noexcept nogil:
        """Go along the step, leaving coefficients at zero as they reach it, while that descends.

        One factorisation then drops many coefficients. Returns whether there was none to drop.
        """
        cdef Py_ssize_t count = self.n_active, blocker, n_dropped = 0, a, j
        cdef double* delta = self.step
        cdef double* values = scratch
        cdef double* slopes = scratch + count
        cdef double* image = scratch + 2 * count  # the Hessian times the step
        cdef double fraction = 1, curvature
        for a in range(count):
            j = self.active[a]
            values[a] = self.theta[j]
            slopes[a] = self.penalty.least_slope(
                j, self.theta[j], self.gradient[j] + self.penalty.ridge(j) * self.theta[j]
            )
        while fraction > 0:
            blocker = -1
            for a in range(count):
                if -fraction * delta[a] / values[a] > 1 and self.penalty.has_kink(self.active[a]):
                    fraction, blocker = -values[a] / delta[a], a
            add_multiple(values, delta, fraction, count)
            if blocker < 0:
                break
            if n_dropped == 0:
                memset(image, 0, count * sizeof(double))
                for a in range(count):
                    self.add_row(image, a, delta[a])
            add_multiple(slopes, image, fraction, count)
            self.add_row(image, blocker, -delta[blocker])
            values[blocker] = delta[blocker] = 0
            n_dropped += 1
            curvature = dot_product(delta, image, count)
            if curvature <= 0:
                break
            fraction = min(-dot_product(delta, slopes, count) / curvature, 1.0)
        for a in range(count):
            self.move(self.active[a], values[a])
        return n_dropped == 0

    cdef inline void add_row(self, double* image, Py_ssize_t a, double amount) noexcept nogil:
        cdef const double* row = &self.hessian[self.active[a], 0]
        cdef Py_ssize_t b
        for b in range(self.n_active):
            image[b] += amount * row[self.active[b]]
        image[a] += amount * self.penalty.ridge(self.active[a])

    cdef Py_ssize_t run(self, double tolerance, Py_ssize_t max_sweeps) except -2 nogil:
        """Return the number of sweeps, or -1 if they ran out."""
        cdef Py_ssize_t n_sweeps = 0, patience = 1, work = 0, budget, _turn
        cdef bint is_exact = False
        cdef double change
        while n_sweeps < max_sweeps:
            # Sweep for about as long as the Newton steps that follow may take.
            self.list_active()
            budget = min(patience, 16) * (2 + self.n_active * self.n_active // (32 * self.size))
            for _turn in range(min(budget, max_sweeps - n_sweeps)):
                change = self.sweep()
                n_sweeps += 1
                if change <= tolerance or (is_exact and change < 1e-6 and self.is_stalled()):
                    break
                is_exact = False
                work += self.size * (self.n_active + 16)
                if work > 20_000_000:
                    work = raise_if_interrupted()
            if is_exact:
                return n_sweeps
            for _turn in range(patience):
                is_exact = self.newton_step()
                if self.n_active > 100:
                    raise_if_interrupted()
                if is_exact:
                    break
            patience = min(2 * patience, self.size)
        return -1


def minimise_quadratic(
    const double[:, :] hessian, const double[::1] gradient, const double[::1] start,
    LinearPenalty penalty, double tolerance, Py_ssize_t max_sweeps,
):
    """Minimise the penalty plus the quadratic that has this gradient at `start`.

    Returns the minimum, how much lower the linear part plus the penalty is there, the number of
    sweeps (-1 if they ran out), and the quadratic's gradient there.
    """
    cdef Py_ssize_t size = penalty.size, n_sweeps = 1, j
    if size > 1 and hessian.strides[1] != sizeof(double):
        raise ValueError("the Hessian's rows must be contiguous")
    minimum = np.empty(size)
    cdef double[::1] theta = minimum
    cdef QuadraticSearch search = QuadraticSearch.__new__(QuadraticSearch)
    search.open(penalty, theta)
    search.hessian, search.size = hessian, size
    cdef double decrease = 0
    with nogil:
        memcpy(search.theta, &start[0], size * sizeof(double))
        memcpy(search.gradient, &gradient[0], size * sizeof(double))
        if penalty.is_smooth:
            search.newton_step()
        else:
            n_sweeps = search.run(tolerance, max_sweeps)
        for j in range(size):
            decrease -= (gradient[j] + penalty.ridge(j) * start[j]) * (theta[j] - start[j])
            decrease -= penalty.lasso(j) * (fabs(theta[j]) - fabs(start[j]))
    return minimum, decrease, n_sweeps, search.vectors.base[:size]


def relative_change(const double[::1] old, const double[::1] new, const double[::1] scales):
    """Return ‖new − old‖ / ‖new‖, each parameter measured by its column's scale."""
    cdef double change = 0, size = 0
    cdef Py_ssize_t j
    for j in range(scales.shape[0]):
        change += (scales[j] * (new[j] - old[j])) ** 2
        size += (scales[j] * new[j]) ** 2
    return sqrt(change / size) if size > 0 else INFINITY if change > 0 else 0.0
