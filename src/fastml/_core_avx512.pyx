"""The same kernels as _core, which setup.py compiles here for AVX512."""

include "_core.pyx"
