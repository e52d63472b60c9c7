# The indexed rows that share the most leaves with a row.
#
# Uses: forest/buffers.pxi, forest/matrix.pxi, quantile/leaf_index.pxi

cdef struct Neighbor:
    double votes
    int64_t row


cdef inline bint is_nearer(Neighbor first, Neighbor second) noexcept nogil:
    return (first.votes > second.votes) | ((first.votes == second.votes) & (first.row < second.row))


cdef inline void replace_farthest(Neighbor* heap, int64_t size, Neighbor entry) noexcept nogil:
    """Put `entry` in place of the top of a heap that has the farthest neighbour on top."""
    cdef int64_t place = 0, child = 1
    while child < size:
        child += child + 1 < size and is_nearer(heap[child], heap[child + 1])
        if not is_nearer(entry, heap[child]):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = entry


def find_neighbors(
    LeafIndex index, MatrixView X, int64_t start, int64_t stop, int64_t[:, ::1] rows_out,
    double[:, ::1] shares_out, const uint8_t[::1] cancel,
):
    """Fill rows [start, stop) of the outputs, nearest first. Ties go to the lowest position."""
    cdef int64_t row, tree, i, n_met, k = rows_out.shape[1], n_trees = index.walker.n_trees
    cdef list memory = []
    cdef LeafSpan* spans = <LeafSpan*>allocate(memory, (stop - start) * n_trees * sizeof(LeafSpan))
    cdef double* votes = <double*>allocate(memory, 8 * index.n_rows, True)
    cdef int32_t* met = <int32_t*>allocate(memory, 4 * (index.n_rows + 1))
    cdef Neighbor* heap = <Neighbor*>allocate(memory, k * sizeof(Neighbor))
    cdef const int32_t* members
    cdef Neighbor entry
    index.find_spans(X, start, stop, spans, &cancel[0])
    with nogil:
        for row in range(start, stop):
            if is_cancelled(&cancel[0]):
                break
            n_met = 0
            for tree in range(n_trees):
                members = index.members_of(tree)
                if row + 1 < stop:
                    prefetch(members + spans[n_trees + tree].start)
                for i in range(spans[tree].start, spans[tree].stop):
                    met[n_met] = members[i]
                    n_met += votes[members[i]] == 0
                    votes[members[i]] += index.walker.weights[tree]
            # The first k rows stand in for any that share no leaf.
            for i in range(k):
                heap[i] = Neighbor(-1, 0)
            for i in range(k):
                replace_farthest(heap, k, Neighbor(votes[i], i))
            for i in range(n_met):
                entry = Neighbor(votes[met[i]], met[i])
                votes[met[i]] = 0
                if entry.row >= k and is_nearer(entry, heap[0]):
                    replace_farthest(heap, k, entry)
            for i in range(k - 1, -1, -1):
                rows_out[row, i] = heap[0].row
                shares_out[row, i] = heap[0].votes / index.walker.total_weight
                replace_farthest(heap, i, heap[i])
            spans += n_trees
