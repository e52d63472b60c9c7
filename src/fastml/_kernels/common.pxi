# Types and helpers that every kernel shares.

cimport cython
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport (
    INT32_MAX, UINT32_MAX, UINT64_MAX, int8_t, int32_t, int64_t,
    uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset

import numpy as np

cdef extern from "compiler.h" nogil:
    void prefetch "fastml_prefetch"(const void* address)
    # a * b + c, fused where the CPU can. Never in tree code, whose bits must not depend on the CPU.
    double multiply_add "fastml_multiply_add"(double a, double b, double c)
    # Pointers that alias no other argument, so that loops which write through them vectorise.
    ctypedef float* float_out "fastml_float_out"
    ctypedef double* double_out "fastml_double_out"

ctypedef fused real:
    float
    double


cdef inline void* start_of_line(const void* address) noexcept nogil:
    """Round up to the start of a cache line."""
    return <void*>((<size_t>address + 63) & ~<size_t>63)


cdef inline bint is_cancelled(const uint8_t* cancel) noexcept nogil:
    """Poll the flag that fastml._threads sets on Ctrl-C or when another task fails."""
    return (<volatile uint8_t*>cancel)[0] != 0
