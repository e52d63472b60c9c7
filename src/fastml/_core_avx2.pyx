"""The same kernels as _core, which setup.py compiles here for AVX2."""

include "_core.pyx"
