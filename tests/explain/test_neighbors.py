"""Neighbours against the full matrix of shared leaves."""

import numpy as np
import pytest

from fastml._errors import ParameterError
from fastml.explain import neighbors
from tests.explain import cases


@pytest.mark.parametrize("k", [1, 7, 150])
@pytest.mark.parametrize("name", cases.ALL)
def test_equals_the_full_matrix(name, k):
    model, X, _ = cases.trained(name)
    searched, asked = X[:150], X[130:200]
    first, second = (model.apply(part).reshape(part.shape[0], -1) for part in (asked, searched))
    votes = model.ensemble.votes
    shared = (first[:, None] == second) @ votes / votes.sum()
    expected = np.argsort(-shared, axis=1, kind="stable")[:, :k]
    indices, shares = neighbors(model, searched, asked, k)
    assert np.array_equal(indices, expected)
    assert np.array_equal(shares, np.take_along_axis(shared, expected, axis=1))


@pytest.mark.parametrize("k", [0, 241, 2.0])
def test_k_is_checked(k):
    model, X, _ = cases.trained("numbers")
    with pytest.raises(ParameterError, match="k must be an integer from 1 to 240"):
        neighbors(model, X, X, k)
