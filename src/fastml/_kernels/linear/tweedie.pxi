# The Tweedie family with a log link, of which Poisson (power 1) and gamma (2) are members.
#
# Uses: algebra.pxi, block.pxi, losses.pxi

cdef inline double bounded_exp(double x) noexcept nogil:
    """exp(x), held between exp(±300) so that products of two stay finite. It passes on a NaN."""
    x = 300.0 if x > 300.0 else x
    return exp_of_negative(-300.0 if x < -300.0 else x)  # whose method holds for either sign


@cython.final
cdef class TweedieLoss(LinearLoss):
    """Half the deviance, with the target and its mean both measured in `unit`s.

    If `for_inference`, curvatures are their expected values (Fisher's information), and totals[1]
    sums the squares of Pearson's residuals.
    """

    cdef double power, unit
    cdef bint for_inference

    def __init__(self, double power, double unit, bint for_inference):
        self.n_outputs, self.power, self.unit, self.for_inference = 1, power, unit, for_inference

    cdef void find_terms(self, LinearBlock block) noexcept nogil:
        """The slope is mean^(2 − power), put in `slopes`, less y mean^(1 − power), in `roots`."""
        tweedie_terms(
            block.slopes, block.roots, block.scores, block.targets, block.count, self.power,
            self.unit,
        )

    cdef void find_slopes(self, LinearBlock block, double* totals) noexcept nogil:
        cdef double* slopes = block.slopes
        cdef double* per_row = block.per_row
        cdef const double* observed = block.roots
        cdef const double* weights = block.weights
        cdef Py_ssize_t count = block.count, i
        self.find_terms(block)
        half_deviances(
            per_row, slopes, observed, block.scores, block.targets, count, self.power, self.unit
        )
        totals[0] += dot_product(per_row, weights, count)
        if self.for_inference:
            for i in range(count):
                per_row[i] = (slopes[i] - observed[i]) * (1 - observed[i] / slopes[i])
            totals[1] += dot_product(per_row, weights, count)
        for i in range(count):
            slopes[i] = weights[i] * (slopes[i] - observed[i])

    cdef void find_curvatures(self, LinearBlock block) noexcept nogil:
        cdef double* slopes = block.slopes
        cdef const double* observed = block.roots
        cdef const double* weights = block.weights
        cdef double share = 0 if self.for_inference else self.power - 1, curvature
        cdef Py_ssize_t i
        self.find_terms(block)
        for i in range(block.count):
            # Outside powers 1 to 2 the loss is not convex everywhere.
            curvature = (1 - share) * slopes[i] + share * observed[i]
            slopes[i] = weights[i] * (0.0 if curvature < 0 else curvature)


cdef inline void tweedie_terms(
    double_out fitted, double_out observed, double_out scores, const double* targets,
    Py_ssize_t count, double power, double unit,
) noexcept nogil:
    cdef double origin = portable_log(unit), inverse = 1 / unit
    cdef Py_ssize_t i
    for i in range(count):
        scores[i] -= origin
        fitted[i], observed[i] = 1, targets[i] * inverse
    if power != 2:
        for i in range(count):
            fitted[i] = bounded_exp((2 - power) * scores[i])
    if power != 1:
        for i in range(count):
            observed[i] *= bounded_exp((1 - power) * scores[i])


cdef inline void half_deviances(
    double_out out, const double* fitted, const double* observed, const double* scores,
    const double* targets, Py_ssize_t count, double power, double unit,
) noexcept nogil:
    cdef double inverse = 1 / unit, low, high, own
    cdef Py_ssize_t i
    for i in range(count):
        own = targets[i] * inverse
        out[i] = portable_log(own if own > 1e-300 else 1e-300)
    if power == 1:
        for i in range(count):
            out[i] = observed[i] * (out[i] - scores[i] - 1) + fitted[i]
    elif power == 2:
        for i in range(count):
            out[i] = scores[i] - out[i] + observed[i] - 1
    else:
        low, high = 1 / (1 - power), 1 / (2 - power)
        for i in range(count):
            own = bounded_exp((2 - power) * out[i])
            own = own if targets[i] > 0 else 0.0
            out[i] = own * low * high - observed[i] * low + fitted[i] * high
    if power == 0:  # the one family in which y may be negative
        for i in range(count):
            own = targets[i] * inverse
            out[i] += 0.5 * own * own if own < 0 else 0.0
