"""Compile the kernels once for each instruction set; the rest is in pyproject.toml.

FASTML_BUILD names the instruction sets to build (comma-separated) when not all are wanted.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("src/fastml/_kernels")
MODULES = {"baseline": "_core", "avx2": "_core_avx2", "avx512": "_core_avx512"}

# Contraction stays off so that trees have the same bits on every CPU. Linear kernels ask for
# fused arithmetic by name, with multiply_add.
GNU_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
# gcc unrolls a short fixed loop into scalar code before its vectoriser sees it, unless told not to.
GCC_FLAGS = ["--param=max-completely-peel-times=4", "-fno-wrapv", "-fno-loop-unroll-and-jam"]
GNU_AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
GNU_AVX512 = [*GNU_AVX2, "-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw"]
GNU_TARGETS = {"_core_avx2": GNU_AVX2, "_core_avx512": GNU_AVX512}
MSVC_FLAGS = ["/O2", "/fp:precise"]
MSVC_TARGETS = {"_core_avx2": ["/arch:AVX2"], "_core_avx512": ["/arch:AVX512"]}


class BuildKernels(build_ext):
    """Choose the flags once the compiler is known."""

    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            flags, targets = MSVC_FLAGS, MSVC_TARGETS
        else:
            is_gcc = "gcc" in Path(self.compiler.compiler_so[0]).name
            flags, targets = GNU_FLAGS + (GCC_FLAGS if is_gcc else []), GNU_TARGETS
        for extension in self.extensions:
            extension.extra_compile_args = flags + targets.get(extension.name.split(".")[-1], [])
        super().build_extensions()


def instruction_sets() -> list[str]:
    if requested := os.environ.get("FASTML_BUILD"):
        return requested.split(",")
    is_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return list(MODULES) if is_x86 else ["baseline"]


extensions = [
    Extension(
        f"fastml.{MODULES[name]}",
        [f"src/fastml/{MODULES[name]}.pyx"],
        include_dirs=[str(KERNELS)],
        depends=[str(KERNELS / "compiler.h")],
    )
    for name in instruction_sets()
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
