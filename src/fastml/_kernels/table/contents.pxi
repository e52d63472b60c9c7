# The kernels that read a table's columns, in dependency order.

include "arrow.pxi"
include "chunks.pxi"
include "objects.pxi"
include "texts.pxi"
include "outlines.pxi"
include "dates.pxi"
include "coder.pxi"
