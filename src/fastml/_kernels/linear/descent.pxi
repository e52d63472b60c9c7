# Gradient descent: one update rule, fed by a Gram matrix, by whole passes, or by mini-batches.
#
# Uses: algebra.pxi, block.pxi, lines.pxi, losses.pxi, passes.pxi, penalty.pxi, task.pxi

@cython.final
cdef class LinearObjective:
    """The mean loss of some rows. If they need threads or a cluster, `delegate` makes the pass."""

    cdef LinearTask task
    cdef LinearBlock block
    cdef LinearLoss loss
    cdef double weight
    cdef object delegate

    def __init__(self, LinearTask task, LinearLoss loss, double weight, delegate):
        self.task, self.loss, self.weight, self.delegate = task, loss, weight, delegate
        self.block = None if task is None else new_linear_block(task, loss.n_outputs, FOR_SCORES)

    cdef int evaluate(self, double[::1] theta, double[::1] out) except -1 nogil:
        """Write the gradient, and then the loss's two totals."""
        cdef Py_ssize_t j
        if self.block is None:
            with gil:
                np.asarray(out)[:] = self.delegate(theta.base)
        else:
            out[:] = 0
            self.task.start = 0
            sum_gradient(self.task, self.block, self.loss, &theta[0], &out[0])
        for j in range(out.shape[0]):
            out[j] /= self.weight
        return 0

    cdef inline void add_block(self, const double* theta, double* out) noexcept nogil:
        """Add the summed gradient of the rows that are in the block."""
        cdef double[2] totals = [0, 0]
        self.block.use_theta(theta)
        add_block_gradient(self.block, self.loss, out, totals)
        self.block.flush_sums(out, False)


@cython.final
cdef class LinearDescent:
    """Steps of θ ← θ − rates × gradient + momentum × the last step, which update theta in place.

    It has converged when the error of the coefficients, estimated as gradient / `least_curvature`
    with everything measured by `scales`, is within `tolerance` of their size. Unless `is_known`,
    `least_curvature` falls to the least met along a step.
    """

    cdef LinearPenalty penalty
    cdef double[::1] theta, rates, scratch, anchor_sums
    cdef const double[::1] scales
    cdef double* step
    cdef double* previous  # the smooth part's gradient before that step
    cdef double* gradient
    cdef double* inverse_scales
    cdef double momentum, tolerance, least_curvature
    cdef bint is_known
    cdef readonly bint converged
    cdef LinearObjective batches  # None, unless each step is an epoch
    cdef Py_ssize_t batch_size, run_length
    cdef uint64_t random_state

    def __init__(
        self, double[::1] theta, LinearPenalty penalty, double[::1] rates, const double[::1] scales,
        double momentum, double tolerance, double least_curvature, bint is_known,
    ):
        cdef Py_ssize_t size = penalty.size, j
        self.theta, self.penalty, self.rates, self.scales = theta, penalty, rates, scales
        self.momentum, self.tolerance = momentum, tolerance
        self.least_curvature, self.is_known = least_curvature, is_known
        self.scratch = np.zeros(4 * size)
        self.step = &self.scratch[0]
        self.previous, self.gradient = self.step + size, self.step + 2 * size
        self.inverse_scales = self.step + 3 * size
        for j in range(size):
            self.inverse_scales[j] = 1 / self.scales[j] if self.scales[j] > 0 else 0

    cdef inline void add_ridge(self) noexcept nogil:
        cdef double l2 = self.penalty.l2
        cdef Py_ssize_t j
        for j in range(self.penalty.n_penalised if l2 != 0 else 0):
            self.gradient[j] += l2 * self.penalty.ridge_factor_of[j] * self.theta[j]

    cdef inline double quadratic_change(self) noexcept nogil:
        """Return the last step's change in the objective, if its loss is quadratic."""
        cdef double change = 0
        cdef Py_ssize_t j
        for j in range(self.penalty.size):
            change += 0.5 * self.step[j] * (self.gradient[j] + self.previous[j])
        for j in range(self.penalty.n_penalised if self.penalty.l1 != 0 else 0):
            change += self.penalty.lasso(j) * (
                fabs(self.theta[j]) - fabs(self.theta[j] - self.step[j])
            )
        return change

    cdef inline bint has_converged(self) noexcept nogil:
        cdef double error = 0, size = 0, whole = 0, term
        cdef Py_ssize_t j
        if self.tolerance == 0:
            return False
        for j in range(self.penalty.size):
            term = self.penalty.least_slope(j, self.theta[j], self.gradient[j])
            error += (term * self.inverse_scales[j]) ** 2
            whole += (self.theta[j] * self.scales[j]) ** 2
            if j < self.penalty.n_penalised:
                size = whole
        # The second term is the rounding of the gradient, which a large intercept raises.
        self.converged = (
            error <= (self.tolerance * self.least_curvature) ** 2 * size + 1e-29 * whole < INFINITY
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
            value = self.penalty.soft_threshold(j, value, rate)
            self.step[j], self.theta[j] = value - self.theta[j], value

    cdef inline void advance(self) noexcept nogil:
        self.take_step(1)
        self.previous, self.gradient = self.gradient, self.previous

    def run_on_gram(self, const double[:, ::1] gram, const double[::1] linear, double[::1] changes):
        """Descend θᵀGθ/2 − linear · θ, noting each step's change; return the number of steps."""
        cdef Py_ssize_t size = self.penalty.size, n_steps = 0, i, j
        cdef double total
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
                self.add_ridge()
                if n_steps:
                    changes[n_steps - 1] = self.quadratic_change()
                if self.has_converged() or n_steps == changes.shape[0]:
                    break
                self.advance()
                n_steps += 1
        return n_steps

    cdef bint check(self, const double* gradient) noexcept nogil:
        """Take the loss's gradient at theta, and return whether the descent has converged."""
        cdef double curvature = 0, length = 0
        cdef Py_ssize_t j
        memcpy(self.gradient, gradient, self.penalty.size * sizeof(double))
        self.add_ridge()
        for j in range(0 if self.is_known else self.penalty.size):
            curvature += self.step[j] * (self.gradient[j] - self.previous[j])
            length += (self.step[j] * self.scales[j]) ** 2
        if curvature > 0 and length > 0:
            self.least_curvature = min(self.least_curvature, curvature / length)
        return self.has_converged()

    def run(
        self, LinearObjective objective, double[::1] sums, bint has_gradient, double[::1] history,
        Py_ssize_t n_steps, bint is_automatic, double slack,
    ):
        """Step on from `n_steps` until `history` is full; return their number, or -1 on divergence.

        `sums` stays the objective's output at theta. With an automatic rate, a step that raises the
        objective by over `slack` is undone.
        """
        cdef Py_ssize_t size = self.penalty.size, j
        cdef double[::1] before = np.empty(size), trial = np.empty(size + 2)
        cdef bint may_rise = self.momentum > 0 and self.batches is None
        cdef double value
        has_gradient |= n_steps > 0
        with nogil:
            while not (has_gradient and self.check(&sums[0])) and n_steps + 1 < history.shape[0]:
                memcpy(&before[0], &self.theta[0], size * sizeof(double))
                if self.batches is None:
                    self.advance()
                else:
                    self.run_epoch(&before[0], &sums[0] if n_steps else NULL)
                objective.evaluate(self.theta, trial)
                value = trial[size] + self.penalty.value_at(&self.theta[0])
                if not is_automatic and not value <= 4 * history[0]:
                    n_steps = -1
                    break
                if is_automatic and not value <= history[0 if may_rise else n_steps] * (1 + slack):
                    # The estimate of the curvature missed something, such as a few extreme rows.
                    for j in range(size):
                        self.theta[j], self.step[j] = before[j], 0
                        self.rates[j] *= 0.5 if trial[size] < 4 * history[0] else 0.1
                    value = history[n_steps]
                    if not has_gradient:
                        objective.evaluate(self.theta, sums)
                else:
                    memcpy(&sums[0], &trial[0], (size + 2) * sizeof(double))
                n_steps, has_gradient = n_steps + 1, True
                history[n_steps] = value
                if n_steps % 64 == 0:
                    raise_if_interrupted()
        return n_steps

    def use_batches(
        self, LinearTask task, LinearLoss loss, Py_ssize_t batch_size, double row_weight,
        Py_ssize_t run_length, uint64_t seed,
    ):
        """Make each step an epoch, which shuffles the task's order in runs of `run_length`.

        `row_weight` is the mean weight of a row.
        """
        self.batches = LinearObjective(task, loss, row_weight, None)
        self.batch_size, self.run_length, self.random_state = batch_size, run_length, seed
        self.anchor_sums = np.zeros(self.penalty.size)

    cdef void shuffle(self) noexcept nogil:
        cdef int64_t* order = <int64_t*>self.batches.block.order
        cdef Py_ssize_t length = self.run_length, run, a, b, k
        for run in range(1, self.batches.task.stop // length):
            a, b = run * length, random_below(&self.random_state, run + 1) * length
            for k in range(length):
                order[a + k], order[b + k] = order[b + k], order[a + k]

    cdef int run_epoch(self, const double* anchor, const double* anchor_gradient) except -1 nogil:
        """Step once for each batch, from `anchor`, which is a copy of theta.

        Given the loss's whole gradient there, each batch contributes only how its own gradient has
        changed since, so the noise dies out (SVRG). Otherwise the steps shrink to nothing.
        """
        cdef Py_ssize_t size = self.penalty.size, n_rows = self.batches.task.stop, work = 0
        cdef Py_ssize_t start = 0, stop, j
        cdef double* anchor_sums = &self.anchor_sums[0]
        cdef double factor, fraction
        self.shuffle()
        memcpy(self.previous, self.gradient, size * sizeof(double))
        memset(self.step, 0, size * sizeof(double))
        while start < n_rows:
            stop = min(start + self.batch_size, n_rows)
            factor = 1 / (self.batches.weight * (stop - start))
            fraction = <double>(stop - start) / min(self.batch_size, n_rows)
            if anchor_gradient == NULL:
                fraction *= 1 - <double>start / n_rows
            memset(self.gradient, 0, size * sizeof(double))
            while start < stop:
                self.batches.block.load(start, stop)
                self.batches.add_block(&self.theta[0], self.gradient)
                if anchor_gradient != NULL:
                    self.batches.add_block(anchor, anchor_sums)
                start += self.batches.block.count
                work += size + self.batches.block.count * (min(size, 4096) + 16)
                if work > 20_000_000:
                    work = raise_if_interrupted()
            for j in range(size):
                self.gradient[j] = factor * (self.gradient[j] - anchor_sums[j])
                anchor_sums[j] = 0
            if anchor_gradient != NULL:
                add_multiple(self.gradient, anchor_gradient, 1, size)
            self.add_ridge()
            self.take_step(fraction)
        # To the convergence test, the whole epoch is one step.
        for j in range(size):
            self.step[j] = self.theta[j] - anchor[j]
        return 0


cdef inline void take_smooth_step(
    double_out theta, double_out delta, const double* gradient, const double* rates,
    double fraction, double momentum, Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        delta[j] = multiply_add(-fraction * rates[j], gradient[j], momentum * delta[j])
        theta[j] += delta[j]
