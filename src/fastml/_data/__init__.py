"""Turn what users bring into float matrices, targets and weights.

`table` opens any X as columns, `vector` and `frames` reduce a column to plain arrays, `infer`
decides what it means, and `schema` remembers that. `learn` runs these steps on training data.
`encode` writes the matrix, with the kernels in `_kernels/table/`.
"""

from fastml._data.column import Column
from fastml._data.encode import Matrix
from fastml._data.learn import learn_schema
from fastml._data.schema import Schema
from fastml._data.targets import read_groups, read_labels, read_targets
from fastml._data.weights import class_weights, read_weights

__all__ = [
    "Column",
    "Matrix",
    "Schema",
    "class_weights",
    "learn_schema",
    "read_groups",
    "read_labels",
    "read_targets",
    "read_weights",
]
