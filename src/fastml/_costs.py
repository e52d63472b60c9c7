"""Rough seconds on one core for a unit of each kind of work.

They decide only whether threads are worth waking, how large a task is, and when to show progress.
No result depends on them.
"""

# Trees
ENCODE_CELL = 5e-9
COPY_CELL = 3e-10
DRAW_UNIT = 3e-9
GROW_STEP = 1e-9  # one row, at one level, in one feature
WALK = 1e-8  # one row down one tree
LOAD_CELL = 5e-10  # before a walk
COMPACT_NODE = 4e-9
INDEX_ROW = 4e-9  # to list one row under its leaf
