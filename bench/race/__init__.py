"""Race fastml against its peers: `python -m bench.race --help`.

`cases` lists the jobs, `forests` and `linear` run one library on one of them, `isolate` gives that
run a process of its own, and `report` turns the results into tables and a chart.
"""
