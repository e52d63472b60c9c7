# Where each training row's target falls among the others in its leaves, in the trees that did not
# draw it. The row's own unit (itself, or its group) is left out, as a new row's would be.
#
# Uses: forest/buffers.pxi, leaf_index.pxi

cdef struct Standing:
    # Sums over a row's out-of-bag trees.
    double below        # of the share of the leaf with a lower target
    double through      # ... or an equal one
    double n_trees

cdef struct UnitWeight:
    # Of a unit's rows in the current leaf.
    double total
    double passed


cdef inline void add_standings(
    const int32_t* members, int64_t size, const double* targets, const double* weights,
    const int32_t* units, const uint8_t* in_bag, UnitWeight* own, Standing* standings,
) noexcept nogil:
    cdef int64_t i, first = 0, last
    cdef int32_t unit
    cdef double weight, total = 0, passed = 0, others
    for i in range(size):
        weight = 1.0 if weights == NULL else weights[members[i]]
        own[units[members[i]]].total += weight
        total += weight
    while first < size:
        last = first + 1
        while last < size and targets[members[last]] == targets[members[first]]:
            last += 1
        for i in range(first, last):
            unit = units[members[i]]
            others = out_of_bag_share(in_bag, unit, total - own[unit].total)
            standings[members[i]].below += (passed - own[unit].passed) * others
        for i in range(first, last):
            weight = 1.0 if weights == NULL else weights[members[i]]
            own[units[members[i]]].passed += weight
            passed += weight
        for i in range(first, last):
            unit = units[members[i]]
            others = out_of_bag_share(in_bag, unit, total - own[unit].total)
            standings[members[i]].through += (passed - own[unit].passed) * others
            standings[members[i]].n_trees += others > 0
        first = last
    for i in range(size):
        own[units[members[i]]] = UnitWeight(0, 0)


cdef inline double out_of_bag_share(
    const uint8_t* in_bag, int32_t unit, double weight
) noexcept nogil:
    """Return 1 / weight for a unit that is out of bag, and otherwise 0."""
    return masked(1 / weight, (weight > 0) & ~(in_bag[unit >> 3] >> (unit & 7)))


def sum_standings(
    LeafIndex index, int64_t first, int64_t last, const double[::1] targets,
    const int32_t[::1] units, const uint8_t[:, ::1] in_bag, const uint8_t[::1] cancel,
):
    """Return a Standing for each position, from trees [first, last).

    `targets` and `units` go by position, and `in_bag` has a row of bits for each tree.
    """
    sums = np.zeros((index.n_rows, 3))
    cdef Standing* standings = <Standing*>start_of(sums, FLOAT64)
    cdef list memory = []
    cdef UnitWeight* own = <UnitWeight*>allocate(
        memory, 8 * in_bag.shape[1] * sizeof(UnitWeight), True
    )
    cdef const int32_t* starts
    cdef int64_t tree, node
    with nogil:
        for tree in range(first, last):
            starts = index.starts + index.offsets[tree]
            for node in range(0 if is_cancelled(&cancel[0]) else index.count_nodes(tree)):
                add_standings(
                    index.members_of(tree) + starts[node], starts[node + 1] - starts[node],
                    &targets[0], index.weights, &units[0], &in_bag[tree, 0], own, standings,
                )
    return sums
