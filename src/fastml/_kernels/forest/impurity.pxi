# The impurity of a leaf. A split's follows from its leaves' and the gains, so it is not measured.
#
# Like the gains, it is that of the targets divided by `target_scale`, summed over the outputs.
#
# Uses: targets.pxi, workspace.pxi

cdef inline double class_impurity(const Workspace* work) noexcept nogil:
    cdef double total = 0, share
    cdef int32_t c
    for c in range(work.node.n_channels):
        share = work.node.items.channels[c].mean
        total += share * (1 - share if work.recipe.criterion.is_quadratic else -portable_log(share))
    return total


cdef inline double squared_error(const Workspace* work, int32_t output) noexcept nogil:
    cdef const Record* records = work.node.records
    cdef double mean = work.node.items.channels[output].mean, scale = 1 / work.data.target_scale
    cdef double squares = 0, excess = 0, deviation, amount
    cdef int64_t i
    for i in range(work.node.n_records):
        deviation = (target_of(work, &records[i], output) - mean) * scale
        amount = weight_of(work, &records[i]) * deviation
        squares += amount * deviation
        excess += amount
    # The mean is rounded, which shows when the spread is a few units in the last place.
    return squares - excess * excess / work.node.weight + merged_variation(work)


cdef inline double half_deviance(const Workspace* work, int32_t output) noexcept nogil:
    cdef const Record* records = work.node.records
    cdef double mean = work.node.items.channels[output].mean, total = 0, ratio
    cdef int64_t i
    for i in range(work.node.n_records if mean > 0 else 0):
        ratio = max(target_of(work, &records[i], output) / mean, 1e-300)
        total += weight_of(work, &records[i]) * (ratio * portable_log(ratio) - (ratio - 1))
    return total * (mean / work.data.target_scale)


cdef inline double absolute_error(const Workspace* work) noexcept nogil:
    cdef const Record* records = work.node.records
    cdef double total = 0, deviation
    cdef int64_t i
    for i in range(work.node.n_records):
        deviation = work.data.targets[records[i].row] - work.node.value
        total += weight_of(work, &records[i]) * fabs(deviation)
    return total / work.data.target_scale


cdef float measure_impurity(const Workspace* work) noexcept nogil:
    """The node must be summarised. Hazards have none: each node scores its rows afresh."""
    cdef const Criterion* criterion = &work.recipe.criterion
    cdef double total = 0
    cdef int32_t output
    if work.data.n_classes:
        return <float>class_impurity(work)
    if criterion.estimate == MEDIAN:
        total = absolute_error(work)
    elif criterion.estimate == MEAN:
        for output in range(work.data.n_targets):
            total += (squared_error if criterion.is_quadratic else half_deviance)(work, output)
    return <float>(max(total, 0.0) / work.node.weight)
