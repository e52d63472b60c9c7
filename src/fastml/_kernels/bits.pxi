# Arithmetic on the bits of floating-point numbers.

cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline uint32_t bits_of_float(float value) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double masked(double value, uint64_t keep) noexcept nogil:
    """Return `value` if `keep` is 1 and zero if it is 0, without a branch."""
    return from_bits(bits_of(value) & (0 - keep))


cdef inline double portable_log(double x) noexcept nogil:
    """A logarithm of positive normal numbers that vectorises, and has the same bits everywhere."""
    # x = 2**exponent * m, with m within a factor of sqrt(2) of 1.
    cdef uint64_t bits = bits_of(x) + 0x00095F619980C433ULL
    cdef double exponent = from_bits(0x4330000000000000ULL | bits >> 52) - 4503599627371519.0
    cdef double m = from_bits((bits & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)
    # log m = 2 atanh(s), whose series has converged to 1e-15 after these terms.
    cdef double s = (m - 1) / (m + 1)
    cdef double z = s * s
    cdef double z2 = z * z
    cdef double even = 2 + z2 * (2.0 / 5 + z2 * (2.0 / 9 + z2 * (2.0 / 13 + z2 * (2.0 / 17))))
    cdef double odd = 2.0 / 3 + z2 * (2.0 / 7 + z2 * (2.0 / 11 + z2 * (2.0 / 15)))
    return exponent * 0.6931471805599453 + s * (even + z * odd)
