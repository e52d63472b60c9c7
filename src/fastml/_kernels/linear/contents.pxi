# The linear kernels, in dependency order.
#
# Glossary
#   design column  a number that gets a coefficient: a numeric input column, or one category level
#   sparse column  a design column held as entries (index, value): levels, and sparse input
#   dense column   any other design column; it is centred as it is read
#   theta          parameters × outputs, ordered as sparse columns, dense columns, intercept
#   score          (row − centre) · coefficients + intercept + the row's offset, if any
#   slope          the derivative of a row's weighted loss by its score; curvature is the second

include "algebra.pxi"
include "lines.pxi"
include "cholesky.pxi"
include "rows.pxi"
include "block.pxi"
include "dense.pxi"
include "task.pxi"
include "losses.pxi"
include "tweedie.pxi"
include "passes.pxi"
include "statistics.pxi"
include "penalty.pxi"
include "quadratic.pxi"
include "columns.pxi"
include "path.pxi"
include "levels.pxi"
include "lbfgs.pxi"
include "descent.pxi"
include "precise.pxi"
