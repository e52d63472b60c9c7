"""Check that setup.py gives each compiler the flags that suit it, whatever it is called."""

import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from Cython.Build import cythonize

GCC_ONLY = {"--param=max-completely-peel-times=4", "-fno-loop-unroll-and-jam"}


def flags_for(compiler: str, folder: str) -> set[str]:
    """Build the one small extension, and return the flags that it was given."""
    built = []

    def keep_smallest(extensions, **options):
        built.extend(cythonize([each for each in extensions if "_cpu" in each.name], **options))
        return built

    arguments = ["setup.py", "-q", "build_ext", "--force", "-b", folder, "-t", folder]
    with (
        mock.patch("Cython.Build.cythonize", keep_smallest),
        mock.patch.dict(os.environ, CC=compiler, CCACHE_DIR=folder),
        mock.patch.object(sys, "argv", arguments),
    ):
        runpy.run_path("setup.py")
    return set(built[0].extra_compile_args)


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "cc").symlink_to(shutil.which("gcc"))
    Path(folder, "gcc").symlink_to(shutil.which("clang"))
    for gcc in (f"{folder}/cc", "ccache gcc"):
        assert flags_for(gcc, folder) >= GCC_ONLY, gcc
    assert not flags_for(f"{folder}/gcc", folder) >= GCC_ONLY
print("gcc gets its flags under any name, and Clang builds when it is called gcc.")
