# Coordinate descent on columns themselves, which beats their Gram matrix when it converges soon.
#
# Uses: algebra.pxi, penalty.pxi, quadratic.pxi

cdef enum:
    SWEEPS_PER_RATE = 6


def sweep_columns(
    const double[:, ::1] columns, double[::1] residuals, double[::1] theta, LinearPenalty penalty,
    double tolerance, Py_ssize_t max_sweeps,
):
    """Lower the penalty plus half the squared residuals, which are Σ theta × columns less a target.

    Updates `theta` and `residuals`. Returns the number of sweeps, and whether they converged. It
    gives up as soon as their rate shows that they will run out.
    """
    cdef Py_ssize_t length = columns.shape[1], n_sweeps = 0, work = 0, n_rates, j
    cdef double[::1] squares = np.empty(penalty.size)
    cdef double value, slope, move = INFINITY, earlier = INFINITY
    cdef Moves moves
    with nogil:
        for n_sweeps in range(1, max_sweeps + 1):
            moves = Moves(0, 0)
            for j in range(penalty.size):
                slope = dot_product(&columns[j, 0], &residuals[0], length)
                if n_sweeps == 1:
                    squares[j] = dot_product(&columns[j, 0], &columns[j, 0], length)
                value = minimise_coordinate(penalty, j, theta[j], slope, squares[j], &moves)
                if value != theta[j]:
                    add_multiple(&residuals[0], &columns[j, 0], value - theta[j], length)
                    theta[j] = value
            move = relative_move(moves)
            if move <= tolerance:
                break
            if n_sweeps % SWEEPS_PER_RATE == 0:
                n_rates = (max_sweeps - n_sweeps) // SWEEPS_PER_RATE
                if move * (move / earlier) ** n_rates > tolerance:
                    break
                earlier = move
            work += penalty.size * length
            if work > 20_000_000:
                work = raise_if_interrupted()
    return n_sweeps, move <= tolerance


def combine_columns(const double[:, ::1] columns, const double[::1] factors):
    """Return Σ factors × columns."""
    total = np.zeros(columns.shape[1])
    cdef double[::1] out = total
    cdef Py_ssize_t j
    with nogil:
        for j in range(columns.shape[0]):
            if factors[j] != 0:
                add_multiple(&out[0], &columns[j, 0], factors[j], columns.shape[1])
    return total


def column_products(const double[:, ::1] columns, const double[::1] vector):
    """Return each column's product with the vector."""
    products = np.empty(columns.shape[0])
    cdef double[::1] out = products
    cdef Py_ssize_t j
    with nogil:
        for j in range(columns.shape[0]):
            out[j] = dot_product(&columns[j, 0], &vector[0], columns.shape[1])
    return products
