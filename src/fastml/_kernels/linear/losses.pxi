# The losses. Each is one subclass of LinearLoss, which a pass calls once for a block of rows.
#
# Uses: algebra.pxi, block.pxi

cdef enum:
    SOFTMAX_ROWS = 32


cdef class LinearLoss:
    """A row's loss as a function of its `n_outputs` scores. Both methods find the block scored.

    They may overwrite the scores, and the block's scratch. Their loops vectorise if they go through
    `double_out` or local pointers, and call no library.
    """

    cdef readonly Py_ssize_t n_outputs

    cdef void find_slopes(self, LinearBlock block, double* totals) noexcept nogil:
        """Fill `block.slopes`, and add the weighted loss to totals[0]; totals[1] is its own."""

    cdef void find_curvatures(self, LinearBlock block) noexcept nogil:
        """Put each output's own weighted curvature, which is never negative, in `block.slopes`.

        With several outputs, leave probabilities as the scores: the cross terms are their products.
        """


@cython.final
cdef class ResidualLoss(LinearLoss):
    """Half the squared residual from a target less `origin`; past `threshold`, linear (Huber).

    With a threshold, totals[1] sums the squares of the residuals clipped at it.
    """

    cdef double origin, threshold

    def __init__(self, double origin=0, double threshold=INFINITY):
        self.n_outputs, self.origin, self.threshold = 1, origin, threshold

    cdef void find_slopes(self, LinearBlock block, double* totals) noexcept nogil:
        residual_slopes(
            block.slopes, block.per_row, block.roots, block.scores, block.targets, block.weights,
            block.count, self.threshold, self.origin,
        )
        totals[0] += dot_product(block.per_row, block.weights, block.count)
        if self.threshold < INFINITY:
            totals[1] += dot_product(block.roots, block.weights, block.count)

    cdef void find_curvatures(self, LinearBlock block) noexcept nogil:
        cdef double size, origin = self.origin, threshold = self.threshold
        cdef Py_ssize_t i
        for i in range(block.count):
            size = fabs(block.scores[i] - (block.targets[i] - origin))
            # Outliers have no curvature; a little keeps the Hessian regular when they abound.
            size = 1.0 if size <= threshold else 0.01 * threshold / size
            block.slopes[i] = block.weights[i] * size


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


@cython.final
cdef class BinomialLoss(LinearLoss):
    """The log loss of two classes; the score is the log odds of the second."""

    def __init__(self):
        self.n_outputs = 1

    cdef void find_slopes(self, LinearBlock block, double* totals) noexcept nogil:
        binomial_slopes(
            block.slopes, block.per_row, block.scores, block.targets, block.weights, block.count
        )
        totals[0] += dot_product(block.per_row, block.weights, block.count)

    cdef void find_curvatures(self, LinearBlock block) noexcept nogil:
        cdef double odds
        cdef Py_ssize_t i
        for i in range(block.count):
            odds = exp_of_negative(-fabs(block.scores[i]))
            block.slopes[i] = block.weights[i] * odds / ((1 + odds) * (1 + odds))


cdef inline void binomial_slopes(
    double_out slopes, double_out losses, const double* scores,
    const double* targets, const double* weights, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double sign, error, odds, total
    for i in range(count):
        sign = 1 - 2 * targets[i]
        error = sign * scores[i]  # positive when the wrong class is favoured
        odds = exp_of_negative(-fabs(error))
        total = 1 + odds
        slopes[i] = weights[i] * sign * (1.0 if error > 0 else odds) / total
        # The second term restores what rounding took from small odds, and passes on a NaN.
        losses[i] = portable_log(total) + (odds - (total - 1)) + (error if error > 0 else 0.0)


@cython.final
cdef class MultinomialLoss(LinearLoss):
    """The log loss of a softmax over the scores, one for each class."""

    def __init__(self, Py_ssize_t n_classes):
        self.n_outputs = n_classes

    cdef void find_slopes(self, LinearBlock block, double* totals) noexcept nogil:
        cdef Py_ssize_t count = block.count, stride = block.output_stride, i
        softmax_rows(
            block.scores, count, self.n_outputs, stride, block.slopes, block.targets, block.per_row
        )
        for i in range(count):
            block.scores[i * stride + <Py_ssize_t>block.targets[i]] -= 1
        weigh_rows(block.slopes, block.scores, block.weights, count, stride)
        totals[0] += dot_product(block.per_row, block.weights, count)

    cdef void find_curvatures(self, LinearBlock block) noexcept nogil:
        cdef Py_ssize_t count = block.count, stride = block.output_stride, i
        softmax_rows(block.scores, count, self.n_outputs, stride, block.slopes, NULL, NULL)
        weigh_rows(block.slopes, block.scores, block.weights, count, stride)
        for i in range(count * stride):
            block.slopes[i] *= 1 - block.scores[i]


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
    cdef Py_ssize_t i, v, j
    for v in range(count_vectors(stride)):
        for i in range(count):
            j = i * stride + v * VECTOR_LENGTH
            store_doubles(
                out + j, multiply_doubles(repeat_double(weights[i]), load_doubles(rows + j))
            )


def softmax_in_place(double[:, ::1] scores):
    """Turn each row of scores into probabilities."""
    cdef Py_ssize_t n_rows = scores.shape[0], n_classes = scores.shape[1]
    cdef double[::1] scratch = np.empty(min(n_rows, <Py_ssize_t>SOFTMAX_ROWS) * n_classes)
    with nogil:
        softmax_rows(&scores[0, 0], n_rows, n_classes, n_classes, &scratch[0], NULL, NULL)
