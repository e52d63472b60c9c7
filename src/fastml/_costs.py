"""Rough seconds on one core for a unit of each kind of work.

They decide only whether threads are worth waking, how large a task is, and when to show progress.
No result depends on them.
"""

# Threads
INLINE = 1.5e-4  # a job below this costs less than waking threads
SHARED = 1e-2  # below this, the calling thread works too, and is deaf to Ctrl-C meanwhile
BATCH = 2e-3  # small tasks are joined into batches of this size
LONG = 3.0  # above this, a job shows its progress unasked

# Files
PACK_BYTE = 3e-9

# Trees
ENCODE_CELL = 5e-9
COPY_CELL = 3e-10
DRAW_UNIT = 3e-9
GROW_STEP = 2e-9  # one row, at one level, in one feature
WALK = 1e-8  # one row down one tree
LOAD_CELL = 5e-10  # before a walk
COMPACT_NODE = 4e-9
INDEX_ROW = 4e-9  # to list one row under its leaf
SUM_VALUE = 2e-9  # to add one row's value in one tree
SHAP_POINT = 3e-10  # one row at one node
SHAP_TASK = 0.01

# Linear models. These also cut the rows into blocks, so changing one changes a fit's last bits.
READ_VALUE = 3e-10  # one dense value, in a pass
READ_ENTRY = 1.5e-9  # one sparse entry
DENSE_PRODUCT = 1.2e-11  # one row's part in one cell of a Gram matrix
PRECISE_PRODUCT = 3e-10  # the same in double-double
SHORTEST_PASS = 1.5e-4  # the least work worth a task
# The work that repays a task's own copy of one cell of the sums, or of one parameter.
MERGE_CELL = 2e-8
MERGE_PRECISE_CELL = 1e-7
LOAD_PARAMETER = 1e-8
SOFTMAX_CELL = 3e-8  # one score of one row, in a partial dependence
