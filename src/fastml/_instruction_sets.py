"""The builds of the kernels, and what each needs of a CPU. setup.py compiles from this table."""

from typing import NamedTuple


class Feature(NamedTuple):
    """Where CPUID reports an extension."""

    leaf: int
    register: int  # EAX, EBX, ECX and EDX are 0 to 3
    bit: int


class InstructionSet(NamedTuple):
    module: str
    features: dict[str, Feature]  # by the name that gcc and Clang take after -m
    saved_registers: int  # the bits of XCR0 by which the system says that it keeps their registers
    msvc_flags: list[str]


# These are the levels x86-64-v3 and v4, which are also what MSVC's /arch lets it use.
_AVX2 = {
    "sse3": Feature(1, 2, 0),
    "ssse3": Feature(1, 2, 9),
    "fma": Feature(1, 2, 12),
    "sse4.1": Feature(1, 2, 19),
    "sse4.2": Feature(1, 2, 20),
    "movbe": Feature(1, 2, 22),
    "popcnt": Feature(1, 2, 23),
    "avx": Feature(1, 2, 28),
    "f16c": Feature(1, 2, 29),
    "bmi": Feature(7, 1, 3),
    "avx2": Feature(7, 1, 5),
    "bmi2": Feature(7, 1, 8),
    "lzcnt": Feature(0x80000001, 2, 5),
}
_AVX512 = _AVX2 | {
    "avx512f": Feature(7, 1, 16),
    "avx512dq": Feature(7, 1, 17),
    "avx512cd": Feature(7, 1, 28),
    "avx512bw": Feature(7, 1, 30),
    "avx512vl": Feature(7, 1, 31),
}

INSTRUCTION_SETS = {  # fastest first
    "avx512": InstructionSet("_core_avx512", _AVX512, 0b1110_0110, ["/arch:AVX512"]),
    "avx2": InstructionSet("_core_avx2", _AVX2, 0b0000_0110, ["/arch:AVX2"]),
    "baseline": InstructionSet("_core", {}, 0, []),
}
