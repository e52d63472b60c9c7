"""Cut tables into Dask collections."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd


def arrays(*values, n_parts=3):
    return [da.from_array(value, chunks=-(-len(value) // n_parts)) for value in values]


def frames(*values, n_parts=3):
    tables = [pd.Series(value) if isinstance(value, np.ndarray) else value for value in values]
    return [dd.from_pandas(table.reset_index(drop=True), n_parts) for table in tables]


def by_target(X, y):
    order = np.argsort(y, kind="stable")
    return getattr(X, "iloc", X)[order], y[order]
