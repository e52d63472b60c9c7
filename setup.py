"""Compile the kernels once for each instruction set; the rest is in pyproject.toml.

FASTML_BUILD names the instruction sets to build (comma-separated) when not all are wanted.
"""

import os
import runpy
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("src/fastml/_kernels")
INSTRUCTION_SETS = runpy.run_path("src/fastml/_instruction_sets.py")["INSTRUCTION_SETS"]

# Contraction stays off so that trees have the same bits on every CPU. Linear kernels ask for
# fused arithmetic by name, with multiply_add.
GNU_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
# gcc unrolls a short fixed loop into scalar code before its vectoriser sees it, unless told not to.
# A compiler's name does not say what it is, so each of these is used if the compiler accepts it.
OPTIONAL_FLAGS = ["--param=max-completely-peel-times=4", "-fno-wrapv", "-fno-loop-unroll-and-jam"]
OPTIONAL_FLAGS += ["-mllvm -unroll-full-max-count=4"]  # the same for Clang
# Otherwise gcc merges the rarely used searches into the usual one, which slows it by 3%.
OPTIONAL_FLAGS += ["-fno-inline-functions-called-once"]
# ... and it turns a loop that copies one vector into a memcpy of two halves, through the stack.
OPTIONAL_FLAGS += ["-fno-tree-loop-distribute-patterns"]
MSVC_FLAGS = ["/O2", "/fp:precise"]


class BuildKernels(build_ext):
    """Choose the flags once the compiler is known."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        accepted = [] if is_msvc else filter(self.accepts, OPTIONAL_FLAGS)
        flags = MSVC_FLAGS if is_msvc else GNU_FLAGS + " ".join(accepted).split()
        targets = {
            f"fastml.{build.module}": (
                build.msvc_flags if is_msvc else [f"-m{feature}" for feature in build.features]
            )
            for build in INSTRUCTION_SETS.values()
        }
        for extension in self.extensions:
            extension.extra_compile_args = flags + targets.get(extension.name, [])
        super().build_extensions()

    def accepts(self, flag: str) -> bool:
        """Try a flag on a tiny file. Clang only warns of some flags that it ignores."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("int main(void) { return 0; }\n")
            command = [*self.compiler.compiler_so, "-c", source, "-o", source.with_suffix(".o")]
            plain, flagged = (
                subprocess.run(command + extra.split(), capture_output=True) for extra in ("", flag)
            )
        return flagged.returncode == 0 and flagged.stderr == plain.stderr


def instruction_sets() -> list[str]:
    if requested := os.environ.get("FASTML_BUILD"):
        return requested.split(",")
    is_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return list(INSTRUCTION_SETS) if is_x86 else ["baseline"]


extensions = [
    Extension(
        f"fastml.{module}",
        [f"src/fastml/{module}.pyx"],
        include_dirs=[str(KERNELS)],
        depends=sorted(map(str, KERNELS.glob("*.h"))),
    )
    for module in ["_cpu", *(INSTRUCTION_SETS[name].module for name in instruction_sets())]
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
