# Right-censored times: a node's Nelson-Aalen hazard, its log-rank scores, and its leaves' curves.
#
# A target is 2 × place + event, as _engine/trees/survival.py describes. Records are in order of
# their targets, so the latest come first, and those at risk at any time are a prefix.
#
# Uses: buffers.pxi, sort.pxi, walk.pxi, workspace.pxi

cdef inline double find_hazards(const Workspace* work, Record* records, int64_t n) noexcept nogil:
    """Put each time's hazard in the last record of its events, and 0 elsewhere. Return the risk."""
    cdef const double* targets = work.data.targets
    cdef double at_risk = 0, events = 0, risk = 0, weight, hazard
    cdef int64_t i, code, following = <int64_t>targets[records[0].row]
    for i in range(n):
        code, weight = following, weight_of(work, &records[i])
        following = <int64_t>targets[records[i + 1].row] if i + 1 < n else -1
        at_risk += weight
        events += masked(weight, code & 1)
        hazard = masked(events / at_risk, code != following)
        events = masked(events, code == following)
        records[i].target = hazard
        risk += hazard * (code >> 1)
    return risk


cdef bint score_by_log_rank(Workspace* work, int64_t index, Growable* _values) noexcept nogil:
    """Give each record its event less its cumulative hazard.

    The sum of these over a side is the log-rank statistic's observed less expected events.
    """
    cdef Record* records = work.node.records
    cdef double cumulative = 0
    cdef int64_t i
    work.node.value = find_hazards(work, records, work.node.n_records)
    for i in range(work.node.n_records - 1, -1, -1):
        cumulative += records[i].target
        records[i].target = (<int64_t>work.data.targets[records[i].row] & 1) - cumulative
        work.tree.leaf_of_row[records[i].row] = <uint32_t>index  # until a child claims it
    return True


cdef bint write_steps(const Workspace* work, Growable* values) noexcept nogil:
    """Append (leaf, place, hazard) for each leaf's event times, by leaf and then by time.

    The records must be as they were drawn. Return False if memory has run out.
    """
    cdef uint64_t* pairs = work.scratch.pairs
    cdef const Record* records = work.tree.records
    cdef Record* leaf = work.scratch.leaf_records
    cdef int64_t n = work.tree.root_records, start = 0, size, i
    cdef double* step
    for i in range(n):
        pairs[i] = make_pair(work.tree.leaf_of_row[records[i].row], <uint32_t>i)
    sort_pairs(pairs, work.scratch.spare_pairs, n)
    while start < n:
        size = 0
        while start + size < n and key_of(pairs[start + size]) == key_of(pairs[start]):
            leaf[size] = records[<uint32_t>pairs[start + size]]
            size += 1
        find_hazards(work, leaf, size)
        for i in range(size - 1, -1, -1):
            if leaf[i].target > 0:
                step = <double*>extend(values, 24)
                if step == NULL:
                    return False
                step[0], step[2] = key_of(pairs[start]), leaf[i].target
                step[1] = <int64_t>work.data.targets[leaf[i].row] >> 1
        start += size
    return True


def add_steps(
    const double[:, ::1] steps, const int32_t[::1] leaves, const int64_t[::1] column_of_place,
    bint is_survival, double[:, ::1] sums_out,
):
    """Add to each row its leaf's steps in one tree: hazards, or falls in Kaplan-Meier's curve."""
    cdef int64_t row, first, remaining, half, column, n_steps = steps.shape[0]
    cdef double surviving, change
    with nogil:
        for row in range(leaves.shape[0] if n_steps else 0):
            first, remaining, surviving = 0, n_steps, 1
            while remaining > 1:
                half = remaining >> 1
                first += half if steps[first + half, 0] < leaves[row] else 0
                remaining -= half
            first += steps[first, 0] < leaves[row]
            while first < n_steps and steps[first, 0] == leaves[row]:
                column, change = column_of_place[<int64_t>steps[first, 1]], steps[first, 2]
                if is_survival:
                    change *= surviving
                    surviving -= change
                if column < sums_out.shape[1]:
                    sums_out[row, column] += change
                first += 1


def count_concordant(const int64_t[::1] codes, const int64_t[::1] ranks, const double[::1] weights):
    """Return the weight of the concordant pairs, with half for a tie, and of all comparable pairs.

    Rows are in order of their targets, `codes`. `ranks` number their distinct risks from 1.
    """
    cdef int64_t n = codes.shape[0], i, n_added = 0, cell, top
    cdef double[::1] fenwick = np.zeros(n + 1)
    cdef double later = 0, concordant = 0, comparable = 0
    with nogil:
        for i in range(n):
            if not codes[i] & 1:
                continue
            while codes[n_added] < codes[i]:
                cell = ranks[n_added]
                while cell <= n:
                    fenwick[cell] += weights[n_added]
                    cell += cell & -cell
                later += weights[n_added]
                n_added += 1
            comparable += weights[i] * later
            for top in range(ranks[i] - 1, ranks[i] + 1):
                cell = top
                while cell:
                    concordant += weights[i] * fenwick[cell] / 2
                    cell &= cell - 1
    return concordant, comparable
