"""The compiled kernels. They know only typed buffers, and release the GIL while they work."""

include "_kernels/common.pxi"
include "_kernels/random.pxi"
include "_kernels/objects.pxi"
include "_kernels/forest/contents.pxi"
include "_kernels/linear/contents.pxi"
include "_kernels/quantile/contents.pxi"
include "_kernels/explain/contents.pxi"
