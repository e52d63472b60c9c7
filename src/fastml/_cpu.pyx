"""Ask the CPU what it can run. This is compiled for any CPU, so it is safe to import first."""

from libc.stdint cimport uint32_t


cdef extern from "cpu.h":
    void fastml_cpuid(uint32_t leaf, uint32_t* out)
    uint32_t fastml_xcr0()

cdef uint32_t EXTENDED_LEAVES = 0x80000000
cdef uint32_t HAS_XGETBV = 1 << 27


def cpuid(uint32_t leaf):
    """Return EAX, EBX, ECX and EDX for a leaf, or zeros if the CPU lacks it."""
    cdef uint32_t registers[4]
    fastml_cpuid(leaf & EXTENDED_LEAVES, registers)  # the first leaf of a range gives the last
    if leaf > registers[0]:
        return [0, 0, 0, 0]
    fastml_cpuid(leaf, registers)
    return registers


def saved_registers():
    """Return XCR0, which has a bit for each kind of register that the system saves."""
    return fastml_xcr0() if cpuid(1)[2] & HAS_XGETBV else 0
