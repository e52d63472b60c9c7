# The losses: each turns a block's scores into slopes or curvatures.

cdef enum:
    SOFTMAX_ROWS = 32


@cython.final
cdef class LinearLoss:
    """Log loss over `n_classes`; with none, half the squared residual, linear past `threshold`.

    A regression's target is measured from `origin`. Hessians by class, which only precondition,
    leave out rows that have less than the `negligible` share of the mean curvature.
    """

    cdef readonly Py_ssize_t n_classes, n_outputs
    cdef readonly double threshold, origin, negligible

    def __init__(
        self, Py_ssize_t n_classes=0, double threshold=INFINITY, double origin=0,
        double negligible=0,
    ):
        self.n_classes, self.threshold, self.origin = n_classes, threshold, origin
        self.n_outputs = n_classes if n_classes > 2 else 1
        self.negligible = negligible

    def __reduce__(self):
        return LinearLoss, (self.n_classes, self.threshold, self.origin, self.negligible)


cdef inline double exp_of_negative(double x) noexcept nogil:
    """exp(x) for x ≤ 0, without the call or branch that would keep a loop from vectorising."""
    cdef double rounder = 6755399441055744.0  # adding 1.5 × 2⁵² leaves an integer in the low bits
    cdef double clipped = -708.0 if x < -708.0 else x
    cdef double shifted = multiply_add(clipped, 1.4426950408889634, rounder)
    cdef double whole = shifted - rounder
    cdef double rest = multiply_add(whole, -0.6931471803691238, clipped)
    rest = multiply_add(whole, -1.9082149292705877e-10, rest)
    cdef double series = multiply_add(rest, 1 / 479001600.0, 1 / 39916800.0)
    series = multiply_add(multiply_add(series, rest, 1 / 3628800.0), rest, 1 / 362880.0)
    series = multiply_add(multiply_add(series, rest, 1 / 40320.0), rest, 1 / 5040.0)
    series = multiply_add(multiply_add(series, rest, 1 / 720.0), rest, 1 / 120.0)
    series = multiply_add(multiply_add(series, rest, 1 / 24.0), rest, 1 / 6.0)
    series = multiply_add(multiply_add(multiply_add(series, rest, 0.5), rest, 1), rest, 1)
    cdef double power = from_bits((bits_of(shifted) + 1023) << 52)
    # Flushing early keeps products of probabilities clear of slow subnormal numbers.
    return 0.0 if x < -300.0 else series * power


cdef inline double log1p_of_fraction(double x) noexcept nogil:
    """log(1 + x) for x in [0, 1], by the series of 2 atanh."""
    cdef bint is_halved = x > 0.41421356237309503
    cdef double z = (x - 1 if is_halved else x) / (x + 3 if is_halved else x + 2)
    cdef double square = z * z
    cdef double series = multiply_add(square, 1 / 19.0, 1 / 17.0)
    series = multiply_add(multiply_add(series, square, 1 / 15.0), square, 1 / 13.0)
    series = multiply_add(multiply_add(series, square, 1 / 11.0), square, 1 / 9.0)
    series = multiply_add(multiply_add(series, square, 1 / 7.0), square, 1 / 5.0)
    series = multiply_add(multiply_add(series, square, 1 / 3.0), square, 1)
    return multiply_add(2 * z, series, 0.6931471805599453 if is_halved else 0.0)


cdef inline void residual_slopes(
    double_out slopes, double_out losses, double_out clipped_squares, const double* scores,
    const double* targets, const double* weights, Py_ssize_t count, double threshold, double origin,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double residual, clipped
    for i in range(count):
        residual = scores[i] - (targets[i] - origin)
        clipped = threshold if residual > threshold else residual
        clipped = -threshold if clipped < -threshold else clipped
        slopes[i] = weights[i] * clipped
        losses[i] = clipped * (residual - 0.5 * clipped)
        clipped_squares[i] = clipped * clipped


cdef inline void logistic_slopes(
    double_out slopes, double_out losses, const double* scores,
    const double* targets, const double* weights, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double sign, error, odds
    for i in range(count):
        sign = 1 - 2 * targets[i]
        error = sign * scores[i]  # positive when the wrong class is favoured
        odds = exp_of_negative(-fabs(error))
        slopes[i] = weights[i] * sign * (1.0 if error > 0 else odds) / (1 + odds)
        losses[i] = log1p_of_fraction(odds) + (error if error > 0 else 0.0)


cdef inline void softmax_few_rows(
    double* scores, Py_ssize_t count, Py_ssize_t n_classes, Py_ssize_t stride, double_out turned,
    const double* labels, double* losses,
) noexcept nogil:
    """Work on a copy laid out [class][row], where any number of classes fills the vectors."""
    cdef double largest[SOFTMAX_ROWS]
    cdef double totals[SOFTMAX_ROWS]
    cdef Py_ssize_t i, j
    cdef double* line
    for i in range(count):
        largest[i], totals[i] = -INFINITY, 0
    for j in range(n_classes):
        line = turned + j * count
        for i in range(count):
            line[i] = scores[i * stride + j]
            largest[i] = line[i] if line[i] > largest[i] else largest[i]
    for j in range(n_classes):
        line = turned + j * count
        for i in range(count):
            line[i] = exp_of_negative(line[i] - largest[i])
            totals[i] += line[i]
    if labels != NULL:
        for i in range(count):
            losses[i] = largest[i] - scores[i * stride + <Py_ssize_t>labels[i]]
        for i in range(count):
            # The last term passes on a NaN, which the logarithm would lose.
            losses[i] += portable_log(totals[i]) + 0 * totals[i]
    for i in range(count):
        totals[i] = 1 / totals[i]
    for j in range(n_classes):
        for i in range(count):
            scores[i * stride + j] = turned[j * count + i] * totals[i]


cdef void softmax_rows(
    double* scores, Py_ssize_t count, Py_ssize_t n_classes, Py_ssize_t stride, double* scratch,
    const double* labels, double* losses,
) noexcept nogil:
    """Turn scores into probabilities; given labels, also write each row's log loss."""
    while count > 0:
        softmax_few_rows(
            scores, min(count, <Py_ssize_t>SOFTMAX_ROWS), n_classes, stride, scratch, labels, losses
        )
        scores, count = scores + SOFTMAX_ROWS * stride, count - SOFTMAX_ROWS
        if labels != NULL:
            labels, losses = labels + SOFTMAX_ROWS, losses + SOFTMAX_ROWS


cdef inline void weigh_rows(
    double_out out, const double* rows, const double* weights, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t group, i, lane
    for group in range(stride >> 3):
        for i in range(count):
            for lane in range(8):
                out[i * stride + 8 * group + lane] = (
                    weights[i] * rows[i * stride + 8 * group + lane]
                )


cdef void find_slopes(LinearBlock block, LinearLoss loss, double* totals) noexcept nogil:
    """Turn scores into slopes. Add the loss, and then clipped squared residuals, to `totals`."""
    cdef Py_ssize_t count = block.count, stride = block.output_stride, i
    if loss.n_classes == 0:
        residual_slopes(
            block.slopes, block.per_row, block.roots, block.scores, block.targets, block.weights,
            count, loss.threshold, loss.origin,
        )
        if loss.threshold < INFINITY:
            totals[1] += dot_product(block.roots, block.weights, count)
    elif loss.n_classes == 2:
        logistic_slopes(
            block.slopes, block.per_row, block.scores, block.targets, block.weights, count
        )
    else:
        softmax_rows(
            block.scores, count, loss.n_classes, stride, block.slopes, block.targets, block.per_row
        )
        for i in range(count):
            block.scores[i * stride + <Py_ssize_t>block.targets[i]] -= 1
        weigh_rows(block.slopes, block.scores, block.weights, count, stride)
    totals[0] += dot_product(block.per_row, block.weights, count)


cdef void find_curvatures(LinearBlock block, LinearLoss loss) noexcept nogil:
    """Put each output's own curvature in the slopes; several classes leave their probabilities."""
    cdef Py_ssize_t stride = block.output_stride, i
    cdef double* out = block.slopes
    cdef const double* scores = block.scores
    cdef const double* weights = block.weights
    cdef double size, odds
    block.find_scores()
    if loss.n_classes == 0:
        for i in range(block.count):
            size = fabs(scores[i] - (block.targets[i] - loss.origin))
            # Outliers have no curvature; a little keeps the Hessian regular when they abound.
            out[i] = weights[i] * (1.0 if size <= loss.threshold else 0.01 * loss.threshold / size)
    elif loss.n_classes == 2:
        for i in range(block.count):
            odds = exp_of_negative(-fabs(scores[i]))
            out[i] = weights[i] * odds / ((1 + odds) * (1 + odds))
    else:
        softmax_rows(block.scores, block.count, loss.n_classes, stride, out, NULL, NULL)
        weigh_rows(out, scores, weights, block.count, stride)
        for i in range(block.count * stride):
            out[i] *= 1 - scores[i]


def softmax_in_place(double[:, ::1] scores):
    """Turn each row of scores into probabilities."""
    cdef Py_ssize_t n_rows = scores.shape[0], n_classes = scores.shape[1]
    cdef double[::1] scratch = np.empty(min(n_rows, <Py_ssize_t>SOFTMAX_ROWS) * n_classes)
    with nogil:
        softmax_rows(&scores[0, 0], n_rows, n_classes, n_classes, &scratch[0], NULL, NULL)
