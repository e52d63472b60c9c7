import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastml._data import learn_schema
from fastml._errors import DataError

DENSE = np.array([[0, 2, 0], [3, 0, 1]])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("cls", [sparse.csr_array, sparse.csr_matrix])
def test_every_format_becomes_canonical(form, dtype, cls):
    X = cls(DENSE.astype(dtype)).asformat(form)
    schema, matrix = learn_schema(X)
    for result in (matrix, schema.read(X, "M")):
        assert result.format == ("csc" if form == "csc" else "csr")
        assert result.dtype == (np.float64 if dtype is np.float64 else np.float32)
        assert_array_equal(result.toarray(), DENSE.astype(dtype))
    assert X.dtype == dtype


def test_a_canonical_matrix_is_not_copied():
    X = sparse.csr_array(DENSE * 1.0)
    matrix = learn_schema(X)[1]
    assert np.shares_memory(matrix.data, X.data) and np.shares_memory(matrix.indices, X.indices)


def test_disorder_is_mended_in_a_copy_whatever_the_flags_say():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    X.has_canonical_format = True
    before = pickle.dumps(X)
    matrix = learn_schema(X)[1]
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 2], [2, 5])
    assert pickle.dumps(X) == before


@pytest.mark.parametrize(
    ("form", "part", "value"),
    [("csr", "indices", 3), ("csc", "indices", -1), ("csr", "indptr", 99), ("coo", "row", 99)],
)
def test_indices_out_of_range_are_refused(form, part, value):
    X = sparse.csr_array(DENSE).asformat(form)
    getattr(X, part)[1] = value
    with pytest.raises(DataError, match="not a valid sparse matrix"):
        learn_schema(X)


def test_a_very_wide_matrix_costs_nothing_per_column():
    schema, matrix = learn_schema(sparse.csr_array((3, 2**31 - 1)))
    assert schema.read(matrix, "M").shape == (3, schema.n_features)
    with pytest.raises(DataError, match="the limit is"):
        learn_schema(sparse.csr_array((3, 2**31)))


def test_sparse_input_has_no_categories():
    X = sparse.csr_array(DENSE)
    with pytest.raises(DataError, match="sparse X cannot have categorical_features"):
        learn_schema(X, [0])
    with pytest.raises(DataError, match="sparse X cannot hold"):
        learn_schema(DENSE, [0])[0].read(X, "M")
