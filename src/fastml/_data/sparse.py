"""Check SciPy sparse input and bring it to the one form that kernels read."""

import sys
from typing import Any

import numpy as np

from fastml._data.encode import encode_block
from fastml._errors import DataError


def is_sparse(value: Any) -> bool:
    """Tell whether `value` is a SciPy sparse matrix or array, without importing SciPy."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(value)


def canonical(matrix: Any) -> Any:
    """Return a float CSR or CSC with sorted, distinct, valid indices; `matrix` is not changed."""
    if matrix.dtype.kind not in "fiub":
        raise DataError(f"Complex data not supported: sparse X has dtype {matrix.dtype}")
    try:
        # SciPy's conversions trust the indices, so they are checked first.
        if matrix.format == "coo":
            matrix = type(matrix)((matrix.data, matrix.coords), shape=matrix.shape)
        elif matrix.format == "bsr":
            matrix = _checked(matrix)
        matrix = _checked(matrix if matrix.format in ("csr", "csc") else matrix.tocsr())
    except ValueError as error:
        raise DataError(f"X is not a valid sparse matrix: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    matrix.data = encode_block(matrix.data)
    return matrix


def _checked(matrix: Any) -> Any:
    """Wrap the same arrays anew, which forgets cached flags that may have gone stale."""
    parts = matrix.data, matrix.indices, matrix.indptr
    data, indices, starts = (np.require(part, requirements=["C", "A"]) for part in parts)
    fresh = type(matrix)((data, indices, starts), shape=matrix.shape)
    if (starts[1:] < starts[:-1]).any():  # SciPy skips this test when no value is stored
        raise ValueError("indptr must be a non-decreasing sequence")
    fresh.check_format(full_check=True)
    return fresh
