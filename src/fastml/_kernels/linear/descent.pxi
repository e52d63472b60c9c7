# Gradient descent: one update rule, fed by a Gram matrix, by whole passes, or by mini-batches.

@cython.final
cdef class LinearDescent:
    """Steps of θ ← θ − rates × gradient + momentum × the last step, which update theta in place.

    It has converged when the error of the coefficients, estimated as gradient / `flattest` with
    everything measured by `scales`, is within `tolerance` of their size. Unless `is_known`,
    `flattest` falls to the least curvature met along a step.
    """

    cdef LinearPenalty penalty
    cdef double[::1] theta
    cdef const double[::1] rates, scales
    cdef double[::1] scratch
    cdef double* step
    cdef double* previous  # the smooth part's gradient before that step
    cdef double* gradient
    cdef double* inverse_scales
    cdef double momentum, tolerance, flattest
    cdef bint is_known
    cdef readonly bint converged

    def __init__(
        self, theta, LinearPenalty penalty, rates, scales, double momentum, double tolerance,
        double flattest, bint is_known,
    ):
        cdef Py_ssize_t size = penalty.size, j
        self.theta, self.penalty, self.rates, self.scales = theta, penalty, rates, scales
        self.momentum, self.tolerance = momentum, tolerance
        self.flattest, self.is_known = flattest, is_known
        self.scratch = np.zeros(4 * size)
        self.step = &self.scratch[0]
        self.previous, self.gradient = self.step + size, self.step + 2 * size
        self.inverse_scales = self.step + 3 * size
        for j in range(size):
            self.inverse_scales[j] = 1 / self.scales[j] if self.scales[j] > 0 else 0

    cdef inline double absorb(self) noexcept nogil:
        """Add the ridge to the gradient; return the last step's change in a quadratic objective."""
        cdef double change = 0, l1 = self.penalty.l1, l2 = self.penalty.l2
        cdef Py_ssize_t j
        if l2 != 0:
            add_multiple(self.gradient, &self.theta[0], l2, self.penalty.n_penalised)
        for j in range(self.penalty.size):
            change += 0.5 * self.step[j] * (self.gradient[j] + self.previous[j])
        for j in range(self.penalty.n_penalised if l1 != 0 else 0):
            change += l1 * (fabs(self.theta[j]) - fabs(self.theta[j] - self.step[j]))
        return change

    cdef inline bint has_converged(self) noexcept nogil:
        cdef double error = 0, size = 0, whole = 0, term
        cdef Py_ssize_t j
        if self.tolerance == 0:
            return False
        for j in range(self.penalty.size):
            term = self.penalty.steepest(j, self.theta[j], self.gradient[j])
            error += (term * self.inverse_scales[j]) ** 2
            whole += (self.theta[j] * self.scales[j]) ** 2
            if j < self.penalty.n_penalised:
                size = whole
        # The second term is the rounding of the gradient, which a large intercept raises.
        self.converged = (
            error <= (self.tolerance * self.flattest) ** 2 * size + 1e-29 * whole < INFINITY
        )
        return self.converged

    cdef inline void take_step(self, double fraction) noexcept nogil:
        cdef double rate, value
        cdef Py_ssize_t j
        if self.penalty.is_smooth:
            take_smooth_step(
                &self.theta[0], self.step, self.gradient, &self.rates[0], fraction, self.momentum,
                self.penalty.size,
            )
            return
        for j in range(self.penalty.size):
            rate = fraction * self.rates[j]
            value = self.theta[j] + self.momentum * self.step[j] - rate * self.gradient[j]
            value = self.penalty.shrink(j, value, rate)
            self.step[j], self.theta[j] = value - self.theta[j], value

    cdef inline void advance(self) noexcept nogil:
        self.take_step(1)
        self.previous, self.gradient = self.gradient, self.previous

    def run_on_gram(self, const double[:, ::1] gram, const double[::1] linear, double[::1] changes):
        """Descend θᵀGθ/2 − linear · θ, noting each step's change; return the number of steps."""
        cdef Py_ssize_t size = self.penalty.size, n_steps = 0, i, j
        cdef double change, total
        with nogil:
            while True:
                if size < 8:  # too short for vector loops to pay
                    for i in range(size):
                        total = -linear[i]
                        for j in range(size):
                            total = multiply_add(gram[i, j], self.theta[j], total)
                        self.gradient[i] = total
                else:
                    for i in range(size):
                        self.gradient[i] = -linear[i]
                    add_combination(self.gradient, &gram[0, 0], size, size, &self.theta[0], size)
                change = self.absorb()
                if n_steps:
                    changes[n_steps - 1] = change
                if self.has_converged() or n_steps == changes.shape[0]:
                    break
                self.advance()
                n_steps += 1
        return n_steps

    def check(self, const double[::1] gradient):
        """Take the loss's gradient at theta, and return whether the descent has converged."""
        cdef double bend = 0, length = 0
        cdef Py_ssize_t j
        memcpy(self.gradient, &gradient[0], self.penalty.size * sizeof(double))
        self.absorb()
        for j in range(0 if self.is_known else self.penalty.size):
            bend += self.step[j] * (self.gradient[j] - self.previous[j])
            length += (self.step[j] * self.scales[j]) ** 2
        if bend > 0 and length > 0:
            self.flattest = min(self.flattest, bend / length)
        return self.has_converged()

    def step_once(self):
        """Step along the gradient last checked."""
        self.advance()

    def forget_step(self):
        """Drop the momentum of a step that the caller has undone."""
        memset(self.step, 0, self.penalty.size * sizeof(double))

    def run_epoch(
        self, LinearRows data, const double[::1] centre, const int64_t[::1] order, LinearLoss loss,
        Py_ssize_t batch_size, double row_weight, const double[::1] anchor_gradient,
    ):
        """Step once for each batch of `order`; `row_weight` is the mean weight of a row.

        Given the loss's whole gradient at the start, each batch contributes only how its own
        gradient has changed since, so the noise dies out. Otherwise the steps shrink to nothing.
        """
        cdef Py_ssize_t size = self.penalty.size, n_rows = order.shape[0], start = 0, stop, j
        cdef bint is_anchored = anchor_gradient is not None
        cdef double[::1] anchor = np.array(self.theta)
        cdef double[::1] anchor_sums = np.zeros(size)
        cdef LinearBlock block = new_linear_block(data, centre, order, loss.n_outputs, FOR_SCORES)
        cdef double totals[2]
        cdef double factor, fraction
        cdef Py_ssize_t work = 0
        totals[0] = totals[1] = 0
        with nogil:
            memcpy(self.previous, self.gradient, size * sizeof(double))
            memset(self.step, 0, size * sizeof(double))
            while start < n_rows:
                stop = min(start + batch_size, n_rows)
                factor = 1 / (row_weight * (stop - start))
                fraction = <double>(stop - start) / min(batch_size, n_rows)
                if not is_anchored:
                    fraction *= 1 - <double>start / n_rows
                memset(self.gradient, 0, size * sizeof(double))
                while start < stop:
                    block.load(start, stop)
                    add_centred_gradient(block, loss, &self.theta[0], self.gradient, totals)
                    if is_anchored:
                        add_centred_gradient(block, loss, &anchor[0], &anchor_sums[0], totals)
                    start += block.count
                    work += size + block.count * (block.width + 16) * loss.n_outputs
                    if work > 20_000_000:
                        work = raise_if_interrupted()
                if is_anchored:
                    for j in range(size):
                        self.gradient[j] = (
                            factor * (self.gradient[j] - anchor_sums[j]) + anchor_gradient[j]
                        )
                        anchor_sums[j] = 0
                else:
                    for j in range(size):
                        self.gradient[j] *= factor
                add_multiple(
                    self.gradient, &self.theta[0], self.penalty.l2, self.penalty.n_penalised
                )
                self.take_step(fraction)
            # To the convergence test, the whole epoch is one step.
            for j in range(size):
                self.step[j] = self.theta[j] - anchor[j]


cdef inline void take_smooth_step(
    double_out theta, double_out step, const double* gradient, const double* rates,
    double fraction, double momentum, Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        step[j] = multiply_add(-fraction * rates[j], gradient[j], momentum * step[j])
        theta[j] += step[j]


cdef inline void add_centred_gradient(
    LinearBlock block, LinearLoss loss, const double* theta, double* out, double* totals
) noexcept nogil:
    block.use_theta(theta)
    add_block_gradient(block, loss, out, totals)
    block.flush_sums(out, False)


def steepest_curvature(const double[:, ::1] gram, const double[::1] roots, LinearPenalty penalty):
    """Estimate, from below, the largest eigenvalue of R(G + ridge)R for the diagonal R = roots."""
    cdef Py_ssize_t size = penalty.size, j, turn
    cdef double[::1] scratch = np.zeros(2 * size)
    cdef double* vector = &scratch[0]
    cdef double* image = vector + size
    cdef double length = 1, before, largest
    cdef uint64_t state = 0
    with nogil:
        for j in range(size):
            image[j] = <double>(next_random(&state) >> 11) / 9007199254740992.0 - 0.4
        for turn in range(60):
            for j in range(size):
                vector[j] = image[j] * roots[j] / length
                image[j] = penalty.ridge(j) * vector[j]
            add_combination(image, &gram[0, 0], size, size, vector, size)
            before, length, largest = length, 0, 0
            for j in range(size):
                image[j] *= roots[j]
                largest = max(largest, fabs(image[j]))
            if largest == 0:
                break
            for j in range(size):
                length += (image[j] / largest) ** 2
            length = largest * sqrt(length)
            if turn > 8 and length < 1.001 * before:
                break
            if size > 1000:
                raise_if_interrupted()
    return length


def losses_from_changes(const double[::1] changes, double final):
    """Sum the changes back from the final loss, which keeps small losses accurate."""
    cdef Py_ssize_t n_steps = changes.shape[0], i
    losses = np.empty(n_steps + 1)
    cdef double[::1] out = losses
    out[n_steps] = final
    for i in range(n_steps - 1, -1, -1):
        final -= changes[i]
        out[i] = max(final, 0.0)
    return losses
