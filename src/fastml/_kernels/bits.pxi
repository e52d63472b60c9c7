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


cdef inline double exp_of_negative(double x) noexcept nogil:
    """exp(x) for x ≤ 0, which vectorises. Its last bits depend on the CPU, so trees avoid it."""
    cdef double rounder = 6755399441055744.0  # adding 1.5 × 2⁵² leaves an integer in the low bits
    cdef double clipped = -708.0 if x < -708.0 else x
    cdef double shifted = multiply_add(clipped, 1.4426950408889634, rounder)
    cdef double whole = shifted - rounder
    cdef double rest = multiply_add(whole, -0.6931471803691238, clipped)
    rest = multiply_add(whole, -1.9082149292705877e-10, rest)
    cdef double series = multiply_add(rest, 1 / 479001600.0, 1 / 39916800.0)
    series = multiply_add(multiply_add(series, rest, 1 / 3628800.0), rest, 1 / 362880.0)
    series = multiply_add(multiply_add(series, rest, 1 / 40320.0), rest, 1 / 5040.0)
    series = multiply_add(multiply_add(series, rest, 1 / 720.0), rest, 1 / 120.0)
    series = multiply_add(multiply_add(series, rest, 1 / 24.0), rest, 1 / 6.0)
    series = multiply_add(multiply_add(multiply_add(series, rest, 0.5), rest, 1), rest, 1)
    cdef double power = from_bits((bits_of(shifted) + 1023) << 52)
    # Flushing early keeps products of probabilities clear of slow subnormal numbers.
    return 0.0 if x < -300.0 else series * power
