# Number the distinct objects in a column.

cdef enum:
    REMEMBERED_OBJECTS = 1024


def number_objects(cells):
    """Return each cell's code, and the distinct cells in the order that they first appear.

    Readers of files mostly repeat one object for each value, so its address finds its code.
    """
    cdef tuple held = tuple(cells)  # so that no address is reused meanwhile
    cdef size_t addresses[REMEMBERED_OBJECTS]
    cdef Py_ssize_t known_codes[REMEMBERED_OBJECTS]
    cdef Py_ssize_t i
    cdef size_t address, slot
    cdef dict seen = {}
    codes = np.empty(len(held), np.intp)
    cdef Py_ssize_t[::1] codes_out = codes
    memset(addresses, 0, sizeof(addresses))
    for i, cell in enumerate(held):
        address = <size_t><void*>cell
        slot = (address * 0x9E3779B97F4A7C15ULL >> 40) % REMEMBERED_OBJECTS
        if addresses[slot] != address:
            code = seen.get(cell)
            if code is None:
                code = seen[cell] = len(seen)
            addresses[slot], known_codes[slot] = address, code
        codes_out[i] = known_codes[slot]
    return codes, list(seen)
