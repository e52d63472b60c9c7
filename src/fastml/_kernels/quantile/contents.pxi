# The quantile forest's kernels, in dependency order.

include "leaf_index.pxi"
include "quantiles.pxi"
include "calibrate.pxi"
