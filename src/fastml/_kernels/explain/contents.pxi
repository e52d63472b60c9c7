# The explain kernels, in dependency order.

include "paths.pxi"
include "permute.pxi"
include "shap.pxi"
include "dependence.pxi"
include "neighbors.pxi"
