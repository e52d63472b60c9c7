"""From a file as people save it to typed columns, one block of rows at a time.

`formats` opens a file as blocks of `cells`, with `delimited` and `parquet`, and with `layout` to
find where the table starts and ends. `reader` drops the `totals`, and `convert` settles how values
are spelled and gives them the types that `fastml._data` decides. `job` holds the options and the
faults found, and `frame` is the public `read_table`.
"""
