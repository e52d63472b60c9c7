"""Race fastml against its peers: `python -m bench.race --help`.

`cases` and `fresh` list the jobs. `forests`, with its `adapters`, and `linear` run one library on
one job, in that library's `worker` process. `report` turns the results into tables and a chart.
"""
