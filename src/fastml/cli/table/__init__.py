"""From a file as people save it to typed columns, one block of rows at a time.

    source    a path -> UTF-8 text           (compression, encoding, xlsx, Parquet)
    layout    the first lines -> separator, header and first data line
    records   text -> whole rows             (line numbers, field counts)
    parsing   rows -> a block of cells       (pandas' C parser)
    totals    drops rows that sum up other rows
    reader    the stages above, as a `Table`

    values    one cell -> the numbers or dates that it could mean
    survey    cells -> each column's type    (training; prediction asks the model)
    convert   cells and types -> arrays

`cells`, `fields`, `values` and `convert` also read values typed on the command line, which must
start quickly: they need only NumPy.
"""
