# Number the distinct objects in a column.
# Uses: chunks.pxi

cdef enum:
    REMEMBERED_OBJECTS = 4096


def number_objects(cells):
    """Return each cell's code, and the distinct cells in the order that they first appear.

    Readers of files mostly repeat one object for each value, so its address finds its code.
    """
    # The chunk holds every cell, so no address is reused meanwhile.
    cdef ColumnChunk held = open_cells(cells)
    if held is None or held.storage != AS_OBJECT:
        held = open_cells(tuple(cells))
    cdef size_t addresses[REMEMBERED_OBJECTS]
    cdef Py_ssize_t known_codes[REMEMBERED_OBJECTS]
    cdef Py_ssize_t i
    cdef size_t address, slot
    cdef dict seen = {}
    codes = np.empty(held.length, np.intp)
    cdef Py_ssize_t[::1] codes_out = codes
    memset(addresses, 255, sizeof(addresses))
    for i in range(held.length):
        address = (<const size_t*>held.cell(i))[0]
        slot = (address * 0x9E3779B97F4A7C15ULL >> 40) % REMEMBERED_OBJECTS
        if addresses[slot] != address:
            cell = object_in(held, i)
            code = seen.get(cell)
            if code is None:
                code = seen[cell] = len(seen)
            addresses[slot], known_codes[slot] = address, code
        codes_out[i] = known_codes[slot]
    return codes, list(seen)
