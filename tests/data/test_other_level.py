"""Trees tell a level that training never saw from a gap."""

import numpy as np
import pandas as pd
import pytest

from fastml._data import Schema, learn_schema

PLAIN = learn_schema({"city": ["Lima", "Oslo", None], "size": [1, 2, 3]})[0]
OPEN = PLAIN.with_other_levels()
CITIES = ["Oslo", "Pune", None]


@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical])
def test_an_unseen_level_takes_the_code_after_the_last(wrap):
    X = {"city": wrap(CITIES), "size": [1, 2, 3]}
    np.testing.assert_array_equal(OPEN.read(X, "model")[:, 0], [1, 2, np.nan])
    np.testing.assert_array_equal(PLAIN.read(X, "model")[:, 0], [1, np.nan, np.nan])


def test_single_rows_and_saved_schemas_agree():
    schema = Schema.from_state(OPEN.to_state())
    codes = [schema.read({"city": city, "size": 1}, "model")[0, 0] for city in CITIES]
    np.testing.assert_array_equal(codes, [1, 2, np.nan])
    assert schema.level_counts.tolist() == [3, 0]
