"""Train and predict on a Dask cluster, with the same kernels and solvers as on one machine.

`_blocks` cuts X and y into the same rows, and `_partitions` encodes them on the workers as `_rows`.
`_linear` trains on those, and `_sampled_trees` on what `_sampling` draws from them;
`_spread_trees` is for a table in memory.
"""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ModuleNotFoundError(
        'fastml.dask needs Dask: pip install "dask[array,dataframe,distributed]"'
    ) from error

from fastml.dask._predict import predict
from fastml.dask._train import train

__all__ = ["predict", "train"]
